"""Newton's method in as many digits as it takes, until the bound gives narrow enough intervals.

Only the bound needs to be rigorous. The steps use midpoints, and may use a rough Hessian.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from flint import arb, arb_mat, ctx

from reflr.arrays import Indices
from reflr.errors import ConvergenceError
from reflr.limits import MOST_CERTIFIED_PARAMETERS
from reflr.line_search import DAMPING, step_length
from reflr.observations import Observations
from reflr.proof.balls import (
    MOST_BITS,
    BallObjective,
    ball,
    dot,
    midpoint,
    tidy,
    upper_root,
)
from reflr.proof.bound import around, bound_at
from reflr.proof.intervals import Interval

MOST_STEPS = 2_000
FIRST_BITS = 192
TINY_ENTRIES = 500  # up to here, even the most bits take only seconds

_ONE_AT_A_TIME = threading.Lock()  # FLINT's working precision is shared by all threads


@dataclass(frozen=True)
class Guide:
    """An approximate H⁻¹, each sqrt((H⁻¹)ⱼⱼ), and the rows that the bound should use."""

    solve: Callable[[Sequence[arb]], list[arb]]
    deviations: list[arb]
    rows: Indices | None = None


@dataclass(frozen=True)
class Stage:
    """A point on the way, its scores, and at the last stage the proved intervals."""

    parameters: list[Fraction]
    z: list[arb]
    intervals: list[Interval] | None = None


def refine(
    data: Observations,
    start: Sequence[Fraction],
    guide: Guide | None,
    narrow_enough: Callable[[list[Interval]], bool],
) -> Iterator[Stage]:
    """The stages of the refinement. The last has intervals that are ``narrow_enough``."""
    if data.parameters > MOST_CERTIFIED_PARAMETERS:
        raise ConvergenceError(
            "The problem is too ill-conditioned for float64, and with more than "
            f"{MOST_CERTIFIED_PARAMETERS:,} parameters too large for higher precision. "
            "Drop nearly dependent columns, or raise l2."
        )
    refiner = _Refiner(data, start, guide, narrow_enough)
    most_bits = MOST_BITS if len(data) * data.parameters <= TINY_ENTRIES else MOST_BITS // 4
    for _ in range(MOST_STEPS):
        with _ONE_AT_A_TIME, ctx.workprec(refiner.bits):
            stage = refiner.advance()
        yield stage
        if stage.intervals is not None:
            return
        if refiner.bits > most_bits:
            break
    sizes = [abs(float(score)) for score in stage.z]
    farthest = sizes.index(max(sizes))
    raise ConvergenceError(
        f"No optimum was reached in up to {most_bits:,} bits of precision. Row "
        f"{farthest if data.source is None else data.source[farthest]} has a score of size "
        f"{max(sizes):.1e}: look there for a sentinel or an outlier, or raise l2."
    )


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
        self.objective = BallObjective(data)
        self.guide, self.narrow_enough = guide, narrow_enough
        self.bits, self.last_decrement, self.far = FIRST_BITS, arb.pos_inf(), False
        self.progress = arb(2) ** -40
        with _ONE_AT_A_TIME, ctx.workprec(self.bits):
            self.w = [tidy(ball(value)) for value in start]

    def advance(self) -> Stage:
        """Prove the current point if that looks possible; else step, or raise the precision."""
        z = self.objective.scores(self.w)
        g = self.objective.gradient(self.w, z)
        stage = Stage([midpoint(value) for value in self.w], z)
        if self.guide is not None and not self._still_helps(self.guide, g):
            self.guide = None
        if guide := self.guide or self._own_guide(z, g):
            if intervals := self._proved(guide, g):
                return replace(stage, intervals=intervals)
            if self._step(guide, z, g):
                return stage
        if not self.last_decrement.is_finite():  # more bits did not help the guide last time
            self.guide = None
        self.bits, self.last_decrement = 2 * self.bits, arb.pos_inf()
        return stage

    def _still_helps(self, guide: Guide, g: list[arb]) -> bool:
        decrement, noise = _decrement_and_noise(guide, g)
        return not self.far and (decrement < noise or decrement < self.last_decrement / 100)

    def _own_guide(self, z: list[arb], g: list[arb]) -> Guide | None:
        """From the Hessian here, damped in step with the progress that it expects."""
        c, expected = self.objective.curvatures(z), self.progress
        for _ in range(2):
            damping = DAMPING * expected / len(z)
            damped = [a + damping / (1 + abs(t.mid())) ** 2 for a, t in zip(c, z, strict=True)]
            try:
                inverse = self.objective.hessian([a.mid() for a in damped]).inv()
            except ZeroDivisionError:
                return None
            # Multiplying by an inverse loses as many bits again as inverting did.
            if min(inverse[j, j].rel_accuracy_bits() for j in range(len(g))) < 0.6 * self.bits:
                return None
            guide = _guide_from(inverse.mid())
            promised = _decrement_and_noise(guide, g)[0] ** 2
            if not promised > 100 * expected:
                break
            # Where damping is all the curvature there is, the two are inversely proportional.
            expected = (promised * expected).sqrt().mid()
        return guide

    def _proved(self, guide: Guide, g: list[arb]) -> list[Interval] | None:
        """Narrow enough intervals. The bound is costly, so it waits till the guide expects them."""
        data = self.objective.data
        # A subset has a smaller Hessian than all the rows, and so a looser bound.
        looseness = 2 if guide.rows is None else 10 * len(data) / len(guide.rows)
        r = looseness * sum(_decrement_and_noise(guide, g))
        if self.far or not self._around([r * each for each in guide.deviations]):
            return None
        bound = None
        if guide.rows is not None:
            bound = bound_at(self.w, g, BallObjective(data.take(guide.rows)))
        bound = bound or bound_at(self.w, g, self.objective)
        radii = None if bound is None else bound.radii()
        return None if radii is None else self._around(radii)

    def _around(self, radii: list[arb]) -> list[Interval] | None:
        """The intervals with these radii, if they are narrow enough."""
        intervals = around(self.w, radii)
        return intervals if intervals and self.narrow_enough(intervals) else None

    def _step(self, guide: Guide, z: list[arb], g: list[arb]) -> bool:
        """Take a Newton step, unless the gradient is lost in its own radius."""
        decrement, noise = _decrement_and_noise(guide, g)
        self.far = False
        if not decrement > noise:
            return False
        step = [-entry for entry in guide.solve(g)]
        change = self.objective.times(step)
        self.far = any(abs(entry) > 0.5 for entry in change)
        length = self._line_minimum(z, step, change) if self.far else 1.0
        self.w = [tidy(old + length * new) for old, new in zip(self.w, step, strict=True)]
        if length:
            self.last_decrement, self.progress = decrement, (length * decrement**2).mid()
        return length > 0

    def _line_minimum(self, z: list[arb], step: list[arb], change: list[arb]) -> float:
        objective = self.objective
        ridge_step = [a * b for a, b in zip(objective.ridge, step, strict=True)]

        def slope(length: float) -> arb:
            moved = [a + length * b for a, b in zip(z, change, strict=True)]
            penalty = dot(ridge_step, self.w) + length * dot(ridge_step, step)
            return (dot(objective.residuals(moved), change) + penalty).upper()

        initial = slope(0.0)
        return step_length(lambda length: float(slope(length) / initial)) if initial < 0 else 0.0


def _decrement_and_noise(guide: Guide, g: list[arb]) -> tuple[arb, arb]:
    """ν at the gradient's midpoint, and a generous allowance for its radius."""
    decrement = upper_root(dot([entry.mid() for entry in g], guide.solve(g)).mid())
    return decrement, 1000 * dot([entry.rad() for entry in g], guide.deviations)


def _guide_from(inverse: arb_mat) -> Guide:
    size = inverse.nrows()
    deviations = [upper_root(inverse[j, j]) for j in range(size)]
    return Guide(lambda g: (inverse * arb_mat(size, 1, g)).mid().entries(), deviations)
