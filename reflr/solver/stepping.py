"""How far to go along a Newton direction."""

from collections.abc import Callable
from functools import partial

import numpy as np

from reflr.arrays import Floats
from reflr.line_search import step_length
from reflr.solver.design import Design
from reflr.solver.factor import distance, largest_entries
from reflr.solver.passes import Point, change_in_scores

Pass = Callable[[Design, Floats], Point]


def advance(
    design: Design, point: Point, direction: Floats, squares: Floats, evaluate: Pass
) -> tuple[Point, float]:
    """Take the whole step if it lands near the lowest point of its line; else search the line."""
    new = evaluate(design, point.theta + direction)
    moved = distance(new.z, point.z)
    initial = np.float64(point.gradient @ direction)
    steepness = (new.gradient @ direction) / initial
    # While no score moves by more than 1 the loss is nearly quadratic, and may overshoot a little.
    if moved < 1e-3 or (-0.3 if moved <= 1 else 0) <= steepness <= 0.35:
        return new, moved
    # The slope only rises, so the loss fell if the slopes at 1/2 and at 1 add up to a fall.
    if -0.3 <= steepness < 0:
        halfway = slope_along(design, point, direction, new.z - point.z, 0.5) / initial
        if halfway + steepness > 0:
            return new, moved
    if steepness < 0 and np.isfinite(new.z).all():
        change = new.z - point.z
    else:
        # Going further magnifies rounding: that of a difference of scores, and that of parameters
        # which have converged. Its slope would drown that of a lone row on its way out.
        matters = np.abs(direction) * largest_entries(design, squares) > 1e-6 * moved
        pure = np.where(matters, direction, 0.0)
        direction = pure if pure @ point.gradient < 0 else direction
        change = change_in_scores(design, direction)
    slope = partial(slope_along, design, point, direction, change)
    initial = slope(0.0)
    length = step_length(lambda length: float(slope(length) / initial)) if initial < 0 else 0.0
    if length != 1:
        new = evaluate(design, point.theta + length * direction)
    return new, distance(new.z, point.z)


def slope_along(
    design: Design, point: Point, direction: Floats, change: Floats, length: float
) -> np.float64:
    """The slope of the objective at ``length`` along a direction that adds ``change`` to z."""
    link, total = design.link, design.penalty_gradient(point.theta + length * direction) @ direction
    for block in design.blocks:
        z = link.anchored(point.z[..., block] + length * change[..., block])
        total += np.vdot(link.residuals(z, block), change[..., block])
    return np.float64(total)
