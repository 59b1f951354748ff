"""Newton's method, sparing with Hessians: on large data one serves several steps."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from reflr.arrays import Floats
from reflr.gradient import signed_residual
from reflr.line_search import step_length
from reflr.penalty import ridge_gradient
from reflr.quasi_newton import Secant, two_loop
from reflr.solver.design import Design
from reflr.solver.factor import Factor, Method, distance, factorise
from reflr.solver.passes import Point, change_in_scores

MOST_STEPS = 200
SMALL_ENTRIES = 50_000  # up to here a Hessian costs no more than the calls around it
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
        stuck: Whether the step that led here neither moved the scores nor shrank ν.
    """

    point: Point
    factor: Factor
    step: Floats
    decrement: float
    drift: float
    stuck: bool


def iterates(
    design: Design, point: Point, factor: Factor | None, arithmetic: Arithmetic
) -> Iterator[Iterate | Point]:
    """Each iterate in turn. If the Hessian turns singular, the last item is the bare point."""
    small = len(design.data) * design.data.parameters <= SMALL_ENTRIES
    method = max(arithmetic.cheapest, Method.CHOLESKY_64 if small else Method.CHOLESKY_32)
    secants: list[Secant] = []
    moved = previous = np.inf
    for _ in range(MOST_STEPS):
        drift = np.inf if factor is None else factor.drift(point.z)
        if factor is None or arithmetic.always_fresh:
            stale = True
        elif small:
            stale = drift > 1e-3
        else:
            # A new Hessian pays when progress is slow, or when it can last to the end.
            slow = _decrement(point, factor) > 0.25 * previous
            stale = drift > TRUSTED_DRIFT and (slow or moved < 0.1)
        if stale:
            factor = factorise(design, point.z, max(method, factor.method if factor else method))
            secants, drift = [], 0.0
        if factor is None:
            yield point
            return
        decrement, step = _decrement(point, factor), -factor.solve(point.gradient)
        stuck = moved < 1e-6 and not decrement < 0.9 * previous
        yield Iterate(point, factor, step, decrement, drift, stuck)

        direction = -two_loop(point.gradient, secants, factor.solve) if secants else step
        new, moved = _advance(design, point, direction, arithmetic)
        s, u = new.theta - point.theta, new.gradient - point.gradient
        if not small and s @ u > 0:
            secants.append((s, u))
        point, previous = new, decrement


def _decrement(point: Point, factor: Factor) -> float:
    return float(np.hypot.reduce(point.gradient @ factor.root))


def _advance(
    design: Design, point: Point, direction: Floats, arithmetic: Arithmetic
) -> tuple[Point, float]:
    """Take the whole step if it lands near the lowest point of its line; else search the line."""
    new = arithmetic.evaluate(design, point.theta + direction)
    moved = distance(new.z, point.z)
    steepness = (new.gradient @ direction) / (point.gradient @ direction)
    # While no score moves by more than 1 the loss is nearly quadratic, and may overshoot a little.
    if moved < 1e-3 or (-0.3 if moved <= 1 else 0) <= steepness <= 0.35:
        return new, moved
    length = line_minimum(design, point, direction)
    if length != 1:
        new = arithmetic.evaluate(design, point.theta + length * direction)
    return new, distance(new.z, point.z)


def line_minimum(design: Design, point: Point, direction: Floats) -> float:
    """How far to go along ``direction``. The scores are linear in that, so X is read only once."""
    change = change_in_scores(design, direction)
    weighted_change = design.weight * change

    def slope(length: float) -> np.float64:
        r = signed_residual(point.z + length * change, design.sign)
        penalty = ridge_gradient(point.theta + length * direction, design.ridge)
        return np.float64(r @ weighted_change + penalty @ direction)

    initial = slope(0.0)
    return step_length(lambda length: float(slope(length) / initial)) if initial < 0 else 0.0
