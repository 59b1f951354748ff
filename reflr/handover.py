"""From float64 to ball arithmetic: what the search has learned makes the proof cheap."""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction

import numpy as np
from flint import arb

from reflr.hessian import curvature
from reflr.proof.balls import ball, midpoint, tidy
from reflr.proof.intervals import Interval
from reflr.proof.refinement import Guide, Stage, refine
from reflr.solver.accuracy import row_lengths
from reflr.solver.attempts import Attempt
from reflr.solver.factor import Method, factorise

# A row is drawn with this many times its leverage, so every direction is covered about this often.
COVERAGE = 12
FEWEST_ROWS = 200


def refine_attempt(
    attempt: Attempt, narrow_enough: Callable[[list[Interval]], bool]
) -> Iterator[Stage]:
    """Carry on in ball arithmetic from where float64 ended."""
    guide = _guide(attempt) if attempt.factor else None
    return refine(attempt.design.data, attempt.parameters(), guide, narrow_enough)


@np.errstate(all="ignore")
def _guide(attempt: Attempt) -> Guide | None:
    design, z = attempt.design, attempt.point.z
    factor = factorise(design, z, Method.CHOLESKY_64)
    if factor is None:
        return None

    def solve(g: Sequence[arb]) -> list[arb]:
        gradient = design.gradient_from_original([midpoint(tidy(entry)) for entry in g])
        size = max(map(abs, gradient)) or Fraction(1)  # it soon falls below float64's range
        step = factor.solve(np.array([float(entry / size) for entry in gradient]))
        exact = design.original([Fraction(entry) * size for entry in step.tolist()])
        return [ball(entry).mid() for entry in exact]

    lengths = np.hypot.reduce(design.with_original_intercept(factor.root), axis=1)
    if not np.isfinite(np.square(lengths)).all():
        return None
    units = [*design.scale.tolist(), 1.0][: len(lengths)]
    weight_unit = (arb(2) ** design.weight_exponent).sqrt()
    deviations = [weight_unit * a * b for a, b in zip(lengths.tolist(), units, strict=True)]

    leverage = np.square(np.sqrt(design.weight * curvature(z)) * row_lengths(design, factor))
    chance = leverage * max(COVERAGE, FEWEST_ROWS / np.nansum(leverage))
    rows = np.flatnonzero(np.random.default_rng(0).random(len(z)) < chance)
    return Guide(solve, deviations, rows if len(rows) else None)
