"""Newton's method in as many digits as it takes, until the bound gives narrow enough intervals.

Only the bound needs to be rigorous. The steps use midpoints, and may use a rough Hessian.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np
from flint import arb, arb_mat

from reflr.arrays import Indices
from reflr.errors import ConvergenceError
from reflr.limits import MOST_CERTIFIED_PARAMETERS
from reflr.line_search import DAMPING, step_length
from reflr.observations import Observations
from reflr.proof.balls import MOST_BITS, ball, dot, midpoint, precision, tidy, upper_root
from reflr.proof.bound import Bound, around, bound_at, bound_by_ridge
from reflr.proof.intervals import Interval
from reflr.proof.objective import objective_of

MOST_STEPS = 2_000
FIRST_BITS = 192
TINY_ENTRIES = 500  # up to here, even the most bits take only seconds


@dataclass(frozen=True)
class Guide:
    """An approximate H⁻¹, each sqrt((H⁻¹)ⱼⱼ), and the rows that the bound should use."""

    solve: Callable[[Sequence[arb]], list[arb]]
    deviations: list[arb]
    rows: Indices | None = None


@dataclass(frozen=True)
class Stage:
    """A point on the way, its margins, and at the last stage the proved intervals."""

    parameters: list[Fraction]
    margins: list[arb]
    intervals: list[Interval] | None = None


def refine(
    data: Observations,
    start: Sequence[Fraction],
    guide: Guide | None,
    narrow_enough: Callable[[list[Interval]], bool],
) -> Iterator[Stage]:
    """The stages of the refinement. The last has intervals that are ``narrow_enough``."""
    if guide is None:
        _require_room_for_a_matrix(data)
    refiner = _Refiner(data, start, guide, narrow_enough)
    most_bits = MOST_BITS if len(data) * data.parameters <= TINY_ENTRIES else MOST_BITS // 4
    for _ in range(MOST_STEPS):
        with precision(refiner.bits):
            stage = refiner.advance()
        yield stage
        if stage.intervals is not None:
            return
        if refiner.bits > most_bits:
            break
    sizes = [abs(float(margin)) for margin in stage.margins]
    farthest = sizes.index(max(sizes)) % len(data)
    raise ConvergenceError(
        f"No optimum was reached in up to {most_bits:,} bits of precision. Row "
        f"{data.sources()[farthest]} has a score of size "
        f"{max(sizes):.1e}: look there for a sentinel or an outlier, or raise l2."
    )


def _require_room_for_a_matrix(data: Observations) -> None:
    if data.parameters > MOST_CERTIFIED_PARAMETERS:
        raise ConvergenceError(
            "The problem is too ill-conditioned for float64, and with more than "
            f"{MOST_CERTIFIED_PARAMETERS:,} parameters too large for higher precision. "
            "Drop nearly dependent columns, or raise l2."
        )


class _Proposal:
    """What a guide makes of a gradient: H⁻¹g, ν, and a generous allowance for g's radius."""

    def __init__(self, guide: Guide, g: list[arb]) -> None:
        self.guide, self.solved = guide, guide.solve(g)
        self.decrement = upper_root(dot([entry.mid() for entry in g], self.solved).mid())
        self.noise = 1000 * dot([entry.rad() for entry in g], guide.deviations)


class _Refiner:
    """The state between stages.

    Attributes:
        guide: The float64 one, for as long as each step gains two digits with it.
        far: Whether the last step moved a score so far that no quadratic model holds yet.
        progress: About how much the last step lowered the loss. It sizes the damping.
        last_decrement: ν before the last step, or infinity if none was taken at this precision.
    """

    def __init__(
        self,
        data: Observations,
        start: Sequence[Fraction],
        guide: Guide | None,
        narrow_enough: Callable[[list[Interval]], bool],
    ) -> None:
        self.objective = objective_of(data)
        self.guide, self.narrow_enough = guide, narrow_enough
        self.bits, self.last_decrement, self.far = FIRST_BITS, arb.pos_inf(), False
        self.progress = arb(2) ** -40
        with precision(self.bits):
            self.w = [tidy(ball(value)) for value in start]

    def advance(self) -> Stage:
        """Prove the current point if that looks possible; else step, or raise the precision."""
        m = self.objective.margins(self.w)
        g = self.objective.gradient(self.w, m)
        stage = Stage([midpoint(value) for value in self.w], m)
        proposal = self.guide and _Proposal(self.guide, g)
        if proposal and not self._still_helps(proposal):
            self.guide = proposal = None
        if proposal := proposal or self._own_proposal(m, g):
            if intervals := self._proved(proposal, g):
                return replace(stage, intervals=intervals)
            if self._step(proposal, m):
                return stage
        if not self.last_decrement.is_finite():  # more bits did not help the guide last time
            self.guide = None
        self.bits, self.last_decrement = 2 * self.bits, arb.pos_inf()
        return stage

    def _still_helps(self, proposal: _Proposal) -> bool:
        decrement = proposal.decrement
        return not self.far and (
            decrement < proposal.noise or decrement < self.last_decrement / 100
        )

    def _own_proposal(self, m: list[arb], g: list[arb]) -> _Proposal | None:
        """From the Hessian here, damped in step with the progress that it expects."""
        _require_room_for_a_matrix(self.objective.data)
        expected = self.progress
        for _ in range(2):
            try:
                inverse = self.objective.hessian(m, DAMPING * expected / len(m)).inv()
            except ZeroDivisionError:
                return None
            # Multiplying by an inverse loses as many bits again as inverting did.
            if min(inverse[j, j].rel_accuracy_bits() for j in range(len(g))) < 0.6 * self.bits:
                return None
            proposal = _Proposal(_guide_from(inverse.mid()), g)
            if not (promised := proposal.decrement**2) > 100 * expected:
                break
            # Where damping is all the curvature there is, the two are inversely proportional.
            expected = (promised * expected).sqrt().mid()
        return proposal

    def _proved(self, proposal: _Proposal, g: list[arb]) -> list[Interval] | None:
        """Narrow enough intervals, if the bound gives them here."""
        bound = None if self.far else self._bound(proposal, g)
        radii = None if bound is None else bound.radii()
        return None if radii is None else self._around(radii)

    def _bound(self, proposal: _Proposal, g: list[arb]) -> Bound | None:
        data, guide = self.objective.data, proposal.guide
        subset = self.objective if guide.rows is None else objective_of(data.take(guide.rows))
        if data.parameters > MOST_CERTIFIED_PARAMETERS:
            return bound_by_ridge(self.w, g, subset, self._unused)
        # The matrix is costly, so it waits till the guide expects narrow enough intervals. A subset
        # has a smaller Hessian than all the rows, and so a looser bound.
        looseness = 2 if guide.rows is None else 10 * len(data) / len(guide.rows)
        r = looseness * (proposal.decrement + proposal.noise)
        if not self._around([r * each for each in guide.deviations]):
            return None
        bound = bound_at(self.w, g, subset)
        return bound if bound or guide.rows is None else bound_at(self.w, g, self.objective)

    @cached_property
    def _unused(self) -> list[bool]:
        data = self.objective.data
        empty = np.asarray((data.stored() != 0).sum(axis=0) == 0) & (data.signs is None)
        return [*empty.tolist(), *[False] * data.intercept] * data.contrasts

    def _around(self, radii: list[arb]) -> list[Interval] | None:
        """The intervals with these radii, if they are narrow enough."""
        intervals = around(self.w, radii)
        return intervals if intervals and self.narrow_enough(intervals) else None

    def _step(self, proposal: _Proposal, m: list[arb]) -> bool:
        """Take a Newton step, unless the gradient is lost in its own radius."""
        self.far, decrement = False, proposal.decrement
        if not decrement > proposal.noise:
            return False
        step = [-entry for entry in proposal.solved]
        change = self.objective.times(step)
        self.far = any(abs(entry) > 0.5 for entry in change)
        length = self._line_minimum(m, step, change) if self.far else 1.0
        self.w = [tidy(old + length * new) for old, new in zip(self.w, step, strict=True)]
        if length:
            self.last_decrement, self.progress = decrement, (length * decrement**2).mid()
        return length > 0

    def _line_minimum(self, m: list[arb], step: list[arb], change: list[arb]) -> float:
        def slope(length: float) -> arb:
            moved = [a + length * b for a, b in zip(m, change, strict=True)]
            there = [a + length * b for a, b in zip(self.w, step, strict=True)]
            of_penalty = dot(self.objective.penalty_gradient(there), step)
            return (dot(self.objective.slopes(moved), change) + of_penalty).upper()

        initial = slope(0.0)
        return step_length(lambda length: float(slope(length) / initial)) if initial < 0 else 0.0


def _guide_from(inverse: arb_mat) -> Guide:
    size = inverse.nrows()
    deviations = [upper_root(inverse[j, j]) for j in range(size)]
    return Guide(lambda g: (inverse * arb_mat(size, 1, g)).mid().entries(), deviations)
