"""Iterative refinement: only the gradient needs more digits than float64 has.

The gradient is computed in balls, and each step is solved for in float64. With an exact gradient,
the steps shrink geometrically and the size of each is the error that it removes.

See https://en.wikipedia.org/wiki/Iterative_refinement.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from reflr.fitting.accuracy.tolerance import ErrorBound, keeps_curvature, tolerances
from reflr.fitting.curvature.by_factor import ByFactor
from reflr.fitting.curvature.newton_cg import ByProducts
from reflr.fitting.curvature.products import HessianProducts
from reflr.fitting.loss import Precision
from reflr.fitting.solution import Solution
from reflr.numerics.arrays import EPSILON, AnyArray, Floats
from reflr.numerics.balls import balls, precision
from reflr.numerics.line_search import WholeStep
from reflr.numerics.newton import newton
from reflr.proof.bound import bound_by_ridge
from reflr.proof.objective import BallObjective
from reflr.proof.refinement import FIRST_BITS

LEAST_GAIN = 30  # a step that shrinks ν less shows that its solver has failed
MOST_MOVE = 0.1  # within it no curvature changes by a quarter, so twice a step covers the error
MOST_ROOT_ROUNDING = 0.25  # nor does a preconditioner's error, if it is to solve alone
MOST_REFINEMENTS = 12  # each gains two digits or more, and at most some 20 are wanting
CLOSEST_SHARE = 1e-12  # a gradient in balls is dear, so each step should gain all it can

Solve = Callable[[Floats], Floats]
Errors = Callable[[AnyArray, AnyArray, float], Floats]  # from the point, its gradient, and ν


def refined(last: Solution) -> Solution | None:
    """The solution with a better last step, if one can be found that is within the tolerance."""
    curvature = last.curvature if last.intervals is None else None
    if isinstance(curvature, ByProducts):
        return _by_products(last, curvature.hessian)
    if not (isinstance(curvature, ByFactor) and curvature.is_trusted and curvature.factor):
        return None
    deviations = curvature.factor.deviations(last.objective.reported)
    return _refined(last, curvature.factor.solve, lambda _, __, nu: nu * deviations)


def _by_products(last: Solution, hessian: HessianProducts) -> Solution | None:
    """Conjugate gradients can miss a direction, so the last check or the ridge bounds the errors.

    A preconditioner that is as good as a factor solves alone. It rounds less than products do.
    """
    if (root := hessian.preconditioner.root) and root.rounding < MOST_ROOT_ROUNDING:
        return _refined(last, hessian.solve_roughly, lambda *_: np.zeros(()))
    return _by_last_bound(last, hessian) or _by_ridge(last, hessian)


def _by_last_bound(last: Solution, hessian: HessianProducts) -> Solution | None:
    """That bound covers the gradient which the check left, so it shrinks with the gradient.

    But what remains might lie all in one direction, and not be spread over every parameter.
    """
    if not last.bound.exists:
        return None
    objective, sizes = last.objective, []
    errors = np.sqrt(objective.predictor.parameters) * last.bound.errors
    allowed = tolerances(objective, last.theta, objective.mean_squares)
    wanted = np.fmin.reduce(allowed / errors, axis=None, initial=1) / LEAST_GAIN**2

    def solve(g: Floats) -> Floats:
        sizes.append(hessian.size(g))
        share = np.clip(wanted * sizes[0] / sizes[-1], CLOSEST_SHARE, 1 / LEAST_GAIN)
        return hessian.solve(g, share)

    return _refined(last, solve, lambda *_: errors * (sizes[-1] / sizes[0]))


def _by_ridge(last: Solution, hessian: HessianProducts) -> Solution | None:
    objective = last.objective
    data, predictor = objective.data, objective.predictor
    if not data.penalty.is_strictly_convex:
        return None
    most_in_doubt = objective.sample.curvatures(last.point.z).min(axis=0).argmax(keepdims=True)
    one_row = BallObjective(data.take(most_in_doubt))

    def errors(w: AnyArray, g: AnyArray, _: float) -> Floats:
        bound = bound_by_ridge(w, g, one_row, [False] * len(w))
        radii = bound.radii() if bound else None
        largest = np.inf if radii is None else predictor.table(np.array(radii, float)).max(axis=0)
        return np.asarray(min(predictor.scores, 2) * largest / objective.scaling.scale)

    return _refined(last, lambda g: hessian.solve(g, CLOSEST_SHARE), errors)


def _refined(last: Solution, solve: Solve, errors_at: Errors) -> Solution | None:
    objective, point = last.objective, last.point
    predictor, scaling = objective.predictor, objective.scaling
    exact = BallObjective(objective.data)
    decrements = [np.inf]
    errors = []

    def correction(step: AnyArray, _: float) -> Floats | None:
        w = predictor.against_baseline(scaling.to_user(step + point.theta, balls))[predictor.free]
        gradient = exact.gradient(w, exact.scores(w))
        table = predictor.completed(predictor.table(gradient))
        g = scaling.gradient_from_user(table, balls).astype(float)
        solved = solve(g)
        decrements.append(np.sqrt(abs(np.vdot(g, solved))))
        of_step = 2 * np.abs(objective.reported(solved))
        errors.append(errors_at(w, gradient, decrements[-1]) + of_step)
        return -solved if decrements[-1] <= decrements[-2] / LEAST_GAIN else None

    with precision(FIRST_BITS):
        for iterate in newton(balls(last.step), correction, WholeStep, MOST_REFINEMENTS):
            if iterate.step is None:
                break
            step = (iterate.point + iterate.step).astype(float)
            if not keeps_curvature(point.z, np.abs(objective.sample.times(step)), MOST_MOVE):
                break
            allowed = tolerances(objective, point.theta + step, objective.mean_squares)
            # Only a second step shows that the solver is good enough for its size to be the error.
            if len(errors) > 1 and (errors[-1] <= allowed).all():
                bound = ErrorBound.met(decrements[-1], errors[-1] + EPSILON * np.abs(step))
                if objective.precision is Precision.PLAIN:  # its scores lack the new digits
                    objective = replace(objective, precision=Precision.COMPENSATED)
                    last = replace(last, objective=objective, point=objective.at(point.theta))
                return replace(last, theta=point.theta + step, step=step, bound=bound)
    return None
