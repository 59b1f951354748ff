"""Iterative refinement: only the gradient needs more digits than float64 has.

The gradient is computed in balls, and each step is solved for in float64. With an exact gradient,
the steps shrink geometrically and the size of each is the error that it removes.

See https://en.wikipedia.org/wiki/Iterative_refinement.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from reflr.fitting import tuning
from reflr.fitting.factor import Factor
from reflr.fitting.objective import Point, ScaledObjective
from reflr.fitting.products import HessianProducts
from reflr.fitting.promise import Assessment, keeps_curvature, tolerances
from reflr.numerics.arrays import AnyArray, Floats
from reflr.numerics.balls import balls, precision
from reflr.numerics.line_search import WholeStep
from reflr.numerics.newton import newton
from reflr.proof.bound import bound_by_ridge
from reflr.proof.objective import BallObjective
from reflr.proof.refinement import FIRST_BITS

Solve = Callable[[Floats], Floats]
Errors = Callable[[AnyArray, AnyArray, float], Floats]  # from the point, its gradient, and ν


def refined_by_factor(
    objective: ScaledObjective, point: Point, step: Floats, factor: Factor
) -> tuple[Floats, Assessment] | None:
    """A better step from the point, if one can be found that keeps the promise."""
    deviations = np.hypot.reduce(objective.reported(factor.root))
    return _refined(objective, point, step, factor.solve, lambda _, __, nu: nu * deviations)


def refined_by_products(
    objective: ScaledObjective, point: Point, step: Floats, hessian: HessianProducts
) -> tuple[Floats, Assessment] | None:
    """The same. Conjugate gradients can miss a direction, so the ridge bounds the errors.

    A preconditioner that is as good as a factor solves alone. It rounds less than products do.
    """
    data = objective.data
    if (root := hessian.preconditioner.root) and root.rounding < tuning.MOST_ROOT_ROUNDING:
        return _refined(objective, point, step, hessian.solve_roughly, lambda *_: np.zeros(()))
    if not data.l2:
        return None
    most_in_doubt = objective.curvatures(point.z).min(axis=0).argmax(keepdims=True)
    one_row = BallObjective(data.take(most_in_doubt))

    def errors(w: AnyArray, g: AnyArray, _: float) -> Floats:
        bound = bound_by_ridge(w, g, one_row, [False] * len(w))
        radii = bound.radii() if bound else None
        largest = np.inf if radii is None else data.table(np.array(radii, float)).max(axis=0)
        return np.asarray(min(data.scores, 2) * largest / objective.scaling.scale)

    return _refined(objective, point, step, lambda g: hessian.solve(g, tuning.GUIDE_SHARE), errors)


def _refined(
    objective: ScaledObjective, point: Point, step: Floats, solve: Solve, errors_at: Errors
) -> tuple[Floats, Assessment] | None:
    data = objective.data
    scaling = objective.scaling
    exact = BallObjective(data)
    decrements = [np.inf]
    errors = []

    def correction(step: AnyArray, _: float) -> Floats | None:
        w = data.against_baseline(scaling.to_user(step + point.theta, balls))[data.free]
        gradient = exact.gradient(w, exact.scores(w))
        g = scaling.gradient_from_user(data.completed(data.table(gradient)), balls).astype(float)
        solved = solve(g)
        decrements.append(np.sqrt(abs(np.vdot(g, solved))))
        of_step = 2 * np.abs(objective.reported(solved))
        errors.append(errors_at(w, gradient, decrements[-1]) + of_step)
        return -solved if decrements[-1] <= decrements[-2] / tuning.REFINEMENT_GAIN else None

    with precision(FIRST_BITS):
        for iterate in newton(balls(step), correction, WholeStep, tuning.MOST_REFINEMENTS):
            if iterate.step is None:
                break
            step = (iterate.point + iterate.step).astype(float)
            if not keeps_curvature(
                point.z, np.abs(objective.rows.times(step)), tuning.REFINED_MOVE
            ):
                break
            allowed = tolerances(objective, point.theta + step, objective.squares)
            # Only a second step shows that the solver is good enough for its size to be the error.
            if len(errors) > 1 and (errors[-1] <= allowed).all():
                found = Assessment(exists=True, overlaps=True, independent=True, accurate=True)
                return step, replace(found, decrement=decrements[-1], errors=errors[-1])
    return None
