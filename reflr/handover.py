"""From float64 to ball arithmetic: what the search has learned makes the proof cheap."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from flint import arb

from reflr.arrays import Floats, Indices
from reflr.limits import MOST_CERTIFIED_PARAMETERS, MOST_FITTED_PARAMETERS
from reflr.proof.balls import tidy
from reflr.proof.intervals import Interval
from reflr.proof.refinement import Guide, Stage, refine
from reflr.solver.accuracy import row_lengths
from reflr.solver.attempts import Attempt
from reflr.solver.design import Design
from reflr.solver.factor import factorise
from reflr.solver.gram import Method
from reflr.solver.products import HessianProducts

# A row is drawn with this many times its leverage, so every direction is covered about this often.
COVERAGE = 12
FEWEST_ROWS = 200
CONJUGATE_SHARE = 1e-12


def refine_attempt(
    attempt: Attempt, narrow_enough: Callable[[list[Interval]], bool]
) -> Iterator[Stage]:
    """Carry on in ball arithmetic from where float64 ended."""
    data = attempt.design.data
    with np.errstate(all="ignore"):
        wide = data.parameters > MOST_CERTIFIED_PARAMETERS
        guide = _wide_guide(attempt) if wide else _guide(attempt)
    return refine(data, attempt.parameters(), guide, narrow_enough)


def _guide(attempt: Attempt) -> Guide | None:
    design, z = attempt.design, attempt.point.z
    factor = factorise(design, z, Method.CHOLESKY_64) if attempt.factor else None
    if factor is None:
        return None
    lengths = np.hypot.reduce(design.unshifted(factor.root), axis=1)
    roots = np.sqrt(design.link.of_pairs(design.link.curvatures(z)))
    leverage = np.atleast_2d(np.square(roots * row_lengths(design, factor))).sum(axis=0)
    chance = leverage * max(COVERAGE, FEWEST_ROWS / np.nansum(leverage))
    rows = np.flatnonzero(np.random.default_rng(0).random(len(chance)) < chance)
    return _in_balls(design, factor.solve, lengths, rows if len(rows) else None)


def _wide_guide(attempt: Attempt) -> Guide | None:
    """The bound will use the ridge and one row: the one whose classes are most in doubt."""
    design, data, z = attempt.design, attempt.design.data, attempt.point.z
    if not data.l2:
        return None
    c = np.atleast_2d(design.link.curvatures(z)).min(axis=0)
    rows, lengths = c.argmax(keepdims=True), 1 / np.sqrt(design.ridge[: data.columns])
    anchor = data.features(rows)[0] * design.scale * lengths
    lengths = design.tiled(lengths, np.sqrt(1 / c.max() + anchor @ anchor))
    if attempt.factor and data.parameters <= MOST_FITTED_PARAMETERS:
        factor = factorise(design, z, Method.CHOLESKY_64)
        return _in_balls(design, factor.solve, lengths, rows) if factor else None
    hessian = HessianProducts(design, z)
    return _in_balls(design, lambda g: hessian.solve(g, CONJUGATE_SHARE), lengths, rows)


def _in_balls(
    design: Design, solve: Callable[[Floats], Floats], lengths: Floats, rows: Indices | None
) -> Guide | None:
    """A guide in the user's units, from H⁻¹ and each sqrt((H⁻¹)ⱼⱼ) in the design's."""
    if not np.isfinite(np.square(lengths)).all():
        return None

    def solve_in_balls(g: Sequence[arb]) -> list[arb]:
        gradient = design.gradient_from_original([tidy(entry) for entry in g], arb)
        size = max(abs(entry.mid()) for entry in gradient)  # it soon falls below float64's range
        size = arb(1) if size == 0 else size
        with np.errstate(all="ignore"):
            step = solve(np.array([float(entry / size) for entry in gradient]))
        return [entry.mid() for entry in design.original([size * a for a in step.tolist()], arb)]

    weight_unit, units = (arb(2) ** design.weight_exponent).sqrt(), design.tiled(design.scale, 1.0)
    pairs = zip(lengths.tolist(), units.tolist(), strict=True)
    return Guide(solve_in_balls, [weight_unit * a * b for a, b in pairs], rows)
