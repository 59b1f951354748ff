"""Newton's method, sparing with Hessians: on large data one serves several steps."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from reflr.arrays import Floats
from reflr.line_search import DAMPING
from reflr.quasi_newton import Secant, two_loop
from reflr.solver.design import Design
from reflr.solver.factor import Factor, factorise, patched
from reflr.solver.gram import Method
from reflr.solver.passes import Point, rough_pass
from reflr.solver.stepping import Pass, advance

MOST_STEPS = 200
FAR = 20.0  # a score, or a change in one, that leaves a row almost no curvature
FEW_ROWS_DRIFT = 0.03  # from here on, see whether only a few rows have drifted
TRUSTED_DRIFT = 0.25
ROUGH_ABOVE = 3e-5  # after a step that moves a typical score this far, another is sure to follow
MOST_ROUGH_STEPS = 10


@dataclass(frozen=True)
class Arithmetic:
    """How the gradient and the Hessian are computed, and whether an old Hessian will do."""

    evaluate: Pass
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
    method = max(arithmetic.cheapest, first_method(design))
    secants: list[Secant] = []
    moved = previous = np.inf
    progress = design.total_weight
    for count in range(MOST_STEPS):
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
        early = count < MOST_ROUGH_STEPS and decrement**2 > ROUGH_ABOVE**2 * factor.sums.curvature
        evaluate = rough_pass if early and point.rough and not stuck else arithmetic.evaluate
        new, moved = advance(design, point, direction, factor.sums.squares, evaluate)
        s, u = new.theta - point.theta, new.gradient - point.gradient
        secants += [(s, u)] if s @ u > 0 and moved < FAR else []
        point, previous, progress = new, decrement, abs(float(s @ point.gradient))


def first_method(design: Design) -> Method:
    """float32 saves time only in a large dense product."""
    return Method.CHOLESKY_64 if design.is_small or design.is_sparse else Method.CHOLESKY_32


def _refreshed(
    design: Design, z: Floats, method: Method, moved: float, progress: float
) -> Factor | None:
    """A new factor, damped in step with the last ``progress`` if rows have been flung far out."""
    if np.abs(z).max() < FAR:
        return factorise(design, z, method)
    undamped = None if FAR < moved < np.inf else factorise(design, z, method)
    return undamped or factorise(design, z, method, DAMPING * progress / len(design.data))


def _is_stale(design: Design, drift: float, moved: float, contraction: float) -> bool:
    """A new Hessian pays if progress is slow, or if so little way is left that it will last."""
    if design.is_small:
        return drift > 1e-3
    passes_a_hessian = 2.3 + design.data.parameters / 80
    slow = contraction > 1 - 2 / passes_a_hessian
    return drift > TRUSTED_DRIFT and (slow or moved * contraction < 0.02)


def _decrement(point: Point, factor: Factor) -> float:
    return np.float64(np.hypot.reduce(point.gradient @ factor.root))
