"""Newton's method, sparing with Hessians: on large data one serves several steps."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from reflr.arrays import Floats
from reflr.gradient import signed_residual
from reflr.line_search import DAMPING, step_length
from reflr.penalty import ridge_gradient
from reflr.quasi_newton import Secant, two_loop
from reflr.solver.design import Design
from reflr.solver.factor import Factor, Method, distance, factorise, patched
from reflr.solver.passes import Point, change_in_scores

MOST_STEPS = 200
FAR = 20.0  # a score, or a change in one, that leaves a row almost no curvature
FEW_ROWS_DRIFT = 0.03  # from here on, see whether only a few rows have drifted
TRUSTED_DRIFT = 0.25


@dataclass(frozen=True)
class Arithmetic:
    """How the gradient and the Hessian are computed, and whether an old Hessian will do."""

    evaluate: Callable[[Design, Floats], Point]
    cheapest: Method
    always_fresh: bool = False


@dataclass(frozen=True)
class Iterate:
    """A point, and the Newton step −H⁻¹g that the factor proposes there.

    Attributes:
        decrement: ν = sqrt(gᵀH⁻¹g).
        drift: How far the scores are from those at which the factor was made.
        moved: How far the step that led here moved them.
        stuck: Whether that step was short and yet failed to shrink ν.
    """

    point: Point
    factor: Factor
    step: Floats
    decrement: float
    drift: float
    moved: float
    stuck: bool


def iterates(
    design: Design, point: Point, factor: Factor | None, arithmetic: Arithmetic
) -> Iterator[Iterate | Point]:
    """Each iterate in turn. If the Hessian turns singular, the last item is the bare point."""
    method = max(arithmetic.cheapest, Method.CHOLESKY_64 if design.is_small else Method.CHOLESKY_32)
    secants: list[Secant] = []
    moved = previous = np.inf
    progress = design.total_weight
    for _ in range(MOST_STEPS):
        drift = np.inf if factor is None else factor.drift(point.z)
        contraction = np.inf if factor is None else _decrement(point, factor) / previous
        stuck = drift <= TRUSTED_DRIFT and moved < 1e-2 and not contraction < 0.9
        patchable = not design.is_small and FEW_ROWS_DRIFT < drift < FAR
        if factor and patchable and (better := patched(design, point.z, factor)):
            factor, secants, drift = better, [], better.drift(point.z)
        if (
            factor is None
            or arithmetic.always_fresh
            or _is_stale(design, drift, moved, contraction)
        ):
            method = method if factor is None else max(method, factor.sums.method)
            factor, secants = _refreshed(design, point.z, method, moved, progress), []
            if factor is None:
                yield point
                return
            drift = np.inf if factor.z is None else 0.0
        decrement, step = _decrement(point, factor), -factor.solve(point.gradient)
        yield Iterate(point, factor, step, decrement, drift, moved, stuck)

        direction = -two_loop(point.gradient, secants, factor.solve) if secants else step
        new, moved = _advance(design, point, direction, factor, arithmetic)
        s, u = new.theta - point.theta, new.gradient - point.gradient
        secants += [(s, u)] if s @ u > 0 and moved < FAR else []
        point, previous, progress = new, decrement, abs(float(s @ point.gradient))


def _refreshed(
    design: Design, z: Floats, method: Method, moved: float, progress: float
) -> Factor | None:
    """A new factor, damped in step with the last ``progress`` if rows have been flung far out."""
    if np.abs(z).max() < FAR:
        return factorise(design, z, method)
    undamped = None if FAR < moved < np.inf else factorise(design, z, method)
    return undamped or factorise(design, z, method, DAMPING * progress / len(z))


def _is_stale(design: Design, drift: float, moved: float, contraction: float) -> bool:
    """A new Hessian pays if progress is slow, or if so little way is left that it will last."""
    if design.is_small:
        return drift > 1e-3
    passes_a_hessian = 2.3 + design.data.parameters / 80
    slow = contraction > 1 - 2 / passes_a_hessian
    return drift > TRUSTED_DRIFT and (slow or moved * contraction < 0.02)


def _decrement(point: Point, factor: Factor) -> float:
    return np.float64(np.hypot.reduce(point.gradient @ factor.root))


def _advance(
    design: Design, point: Point, direction: Floats, factor: Factor, arithmetic: Arithmetic
) -> tuple[Point, float]:
    """Take the whole step if it lands near the lowest point of its line; else search the line."""
    new = arithmetic.evaluate(design, point.theta + direction)
    moved = distance(new.z, point.z)
    initial = np.float64(point.gradient @ direction)
    steepness = (new.gradient @ direction) / initial
    # While no score moves by more than 1 the loss is nearly quadratic, and may overshoot a little.
    if moved < 1e-3 or (-0.3 if moved <= 1 else 0) <= steepness <= 0.35:
        return new, moved
    # The slope only rises, so the loss fell if the slopes at 1/2 and at 1 add up to a fall.
    if -0.3 <= steepness < 0:
        halfway = _slope(design, point, direction, new.z - point.z, 0.5) / initial
        if halfway + steepness > 0:
            return new, moved
    if steepness < 0 and np.isfinite(new.z).all():
        change = new.z - point.z
    else:
        # Going further magnifies rounding: that of a difference of scores, and that of parameters
        # which have converged. Its slope would drown that of a lone row on its way out.
        matters = np.abs(direction) * factor.largest(design) > 1e-6 * moved
        pure = np.where(matters, direction, 0.0)
        direction = pure if pure @ point.gradient < 0 else direction
        change = change_in_scores(design, direction)
    slope = partial(_slope, design, point, direction, change)
    initial = slope(0.0)
    length = step_length(lambda length: float(slope(length) / initial)) if initial < 0 else 0.0
    if length != 1:
        new = arithmetic.evaluate(design, point.theta + length * direction)
    return new, distance(new.z, point.z)


def _slope(
    design: Design, point: Point, direction: Floats, change: Floats, length: float
) -> np.float64:
    """The slope of the objective at ``length`` along a direction that adds ``change`` to z."""
    total = ridge_gradient(point.theta + length * direction, design.ridge) @ direction
    for block in design.blocks:
        r = signed_residual(point.z[block] + length * change[block], design.sign[block])
        total += (design.weight[block] * r) @ change[block]
    return np.float64(total)
