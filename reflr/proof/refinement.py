"""Newton's method in as many digits as it takes, until the bound gives narrow enough intervals.

Only the bound needs to be rigorous. The steps use midpoints, and may use a rough Hessian.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

from flint import arb, arb_mat, ctx

from reflr.arrays import Indices
from reflr.errors import ConvergenceError
from reflr.limits import MOST_CERTIFIED_PARAMETERS
from reflr.line_search import step_length
from reflr.observations import Observations
from reflr.proof.balls import BallObjective, ball, dot, midpoint, upper_root
from reflr.proof.bound import Bound, bound_at
from reflr.proof.intervals import Interval

MOST_STEPS = 2_000
FIRST_BITS = 192
MOST_BITS = 2**15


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
    bits: int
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
    for _ in range(MOST_STEPS):
        with ctx.workprec(refiner.bits):
            stage = refiner.advance()
        yield stage
        if stage.intervals is not None:
            return
        if refiner.bits > MOST_BITS:
            break
    raise ConvergenceError(
        f"No optimum was reached within {MOST_STEPS:,} steps and {MOST_BITS:,} bits. "
        "Look for extreme values in the columns, weights and offsets, or raise l2."
    )


class _Refiner:
    def __init__(
        self,
        data: Observations,
        start: Sequence[Fraction],
        guide: Guide | None,
        narrow_enough: Callable[[list[Interval]], bool],
    ) -> None:
        self.objective = BallObjective(data)
        self.guide, self.narrow_enough = guide, narrow_enough
        self.bits, self.last_decrement = FIRST_BITS, arb.pos_inf()
        with ctx.workprec(self.bits):
            self.w = [ball(value).mid() for value in start]

    def advance(self) -> Stage:
        """Prove the current point if that looks possible; else step, or raise the precision."""
        z = self.objective.scores(self.w)
        g = self.objective.gradient(self.w, z)
        parameters = [midpoint(value) for value in self.w]
        if self.guide is None or self._needs_bound(self.guide, g):
            radii = self._bound(g)
            if radii is not None and self.narrow_enough(intervals := self._around(radii)):
                return Stage(parameters, z, self.bits, intervals)
        stage = Stage(parameters, z, self.bits)
        if self.guide is None or not self._step(self.guide, z, g):
            self.bits, self.last_decrement = 2 * self.bits, arb.pos_inf()
        return stage

    def _needs_bound(self, guide: Guide, g: list[arb]) -> bool:
        """Whether the guide has stopped helping, or predicts that the bound will do."""
        decrement, noise = _decrement_and_noise(guide, g)
        if decrement > noise and not decrement < self.last_decrement / 100:
            self.guide = None
            return True
        # A subset has a smaller Hessian than all the rows, and so a looser bound.
        looseness = 2 if guide.rows is None else 10 * len(self.objective.data) / len(guide.rows)
        r = looseness * (decrement + noise)
        return self.narrow_enough(self._around([r * each for each in guide.deviations]))

    def _bound(self, g: list[arb]) -> list[arb] | None:
        if self.guide is not None and self.guide.rows is not None:
            bound = bound_at(self.w, g, BallObjective(self.objective.data.take(self.guide.rows)))
            if bound is not None:
                return bound.radii()
        bound = bound_at(self.w, g, self.objective)
        self.guide = None if bound is None else _guide_from(bound)
        return None if bound is None else bound.radii()

    def _around(self, radii: list[arb]) -> list[Interval]:
        # A radius far below the working precision gains nothing, and would be a vast fraction.
        least = arb(2) ** (-2 * MOST_BITS)
        widths = [radius if radius == 0 else radius.max(least).upper() for radius in radii]
        pairs = zip(map(midpoint, self.w), map(midpoint, widths), strict=True)
        return [(centre - width, centre + width) for centre, width in pairs]

    def _step(self, guide: Guide, z: list[arb], g: list[arb]) -> bool:
        """Take a Newton step, unless the gradient is lost in its own radius."""
        decrement, noise = _decrement_and_noise(guide, g)
        if not decrement > noise:
            return False
        step = [-entry for entry in guide.solve(g)]
        change = self.objective.times(step)
        length = 1.0
        if any(abs(entry) > 0.5 for entry in change):
            length, self.guide = self._line_minimum(z, step, change), None
        self.w = [(old + length * new).mid() for old, new in zip(self.w, step, strict=True)]
        self.last_decrement = decrement
        return length > 0

    def _line_minimum(self, z: list[arb], step: list[arb], change: list[arb]) -> float:
        objective = self.objective
        ridge_step = [a * b for a, b in zip(objective.ridge, step, strict=True)]

        def slope(length: float) -> arb:
            moved = [(a + length * b).mid() for a, b in zip(z, change, strict=True)]
            penalty = dot(ridge_step, self.w) + length * dot(ridge_step, step)
            return (dot(objective.residuals(moved), change) + penalty).mid()

        initial = slope(0.0)
        return step_length(lambda length: float(slope(length) / initial))


def _decrement_and_noise(guide: Guide, g: list[arb]) -> tuple[arb, arb]:
    """ν at the gradient's midpoint, and a generous allowance for its radius."""
    decrement = upper_root(dot([entry.mid() for entry in g], guide.solve(g)).mid())
    return decrement, 1000 * dot([entry.rad() for entry in g], guide.deviations)


def _guide_from(bound: Bound) -> Guide:
    inverse = bound.inverse.mid()

    def solve(g: Sequence[arb]) -> list[arb]:
        return list((inverse * arb_mat(len(g), 1, g)).mid().entries())

    return Guide(solve, bound.deviations)
