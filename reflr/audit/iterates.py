"""Evidence of an early stop in the numbers alone: they are a point on a usual solver's way.

A small gradient is no such evidence, since the exact optimum of slightly different data has one
too. But a solver is deterministic, so its iterates can be made again and compared.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from reflr.audit.measures import ROUNDING
from reflr.numerics.arrays import EPSILON, Floats
from reflr.objective import MeanObjective, objective_of
from reflr.problem import Problem

LBFGS = "L-BFGS"
NEWTON = "Newton's method"
Gradient = Callable[[Floats], Floats]

MOST_LBFGS_STEPS = 1000  # ten times scikit-learn's default
# As scikit-learn calls SciPy, but with no tolerance on the gradient.
LBFGS_OPTIONS = {"maxls": 50, "gtol": 0.0, "ftol": 64 * EPSILON}
NEWTON_STEPS = 12  # where full steps converge at all, they have as a rule done so by then
MOST_NEWTON_PARAMETERS = 300  # with more, so many Hessians would take seconds
# Numbers match an iterate if they are much nearer to it than to the optimum. With p parameters,
# unrelated numbers come within a share s of that distance with a chance of about s to the power p.
CHANCE = 1e-5
LARGEST_SHARE = 0.05  # errors favour a few directions, so more parameters earn no more than this
EXACT_SHARE = 1e-4  # only rounding leaves so little
SAME_POINT = 1e-7  # about the typical error of a score, from numbers printed to eight places
NOISE_SLACK = 1e3  # errors grow exponentially along a path, so one trial gives only their order


class Match(NamedTuple):
    """A solver that starts from 0, and the number of steps after which it has the numbers."""

    solver: str
    steps: int
    is_exact: bool


def matching_iterate(problem: Problem, given: Floats, optimum: Floats) -> Match | None:
    """The iterate that ``given`` is, by distances in the Hessian's norm, if there is one."""
    if problem.l1:  # neither solver takes an L1 term
        return None
    objective = objective_of(problem)
    size = _hessian_norm(objective, optimum)
    allowed = min(CHANCE ** (1 / problem.observations.parameters), LARGEST_SHARE)
    whole = size(given - optimum)
    level = objective.loss(given)
    paths = {
        LBFGS: _of_lbfgs(objective, objective.gradient, MOST_LBFGS_STEPS, level),
        NEWTON: _of_newton(objective, objective.gradient, NEWTON_STEPS),
    }
    matches = []
    for solver, path in paths.items():
        for steps, point in enumerate(path, 1):
            if (share := size(given - point) / whole) < allowed:
                matches.append((share, Match(solver, steps, bool(share < EXACT_SHARE))))
    return min(matches)[1] if matches else None


def is_reproduced(
    solver: str, steps: int, problem: Problem, given: Floats, optimum: Floats
) -> bool:
    """Whether rounding can be all that parts ``given`` from this solver's iterate.

    If it cannot, they came from a slightly different problem. What rounding does to a path is
    measured by following it again with other rounding errors.
    """
    objective = objective_of(problem)
    size = _hessian_norm(objective, optimum)
    is_single = (given.astype(np.float32) == given).all()
    noise = float(np.finfo(np.float32).eps) if is_single else ROUNDING
    rng = np.random.default_rng(0)

    def noisy(w: Floats) -> Floats:
        return objective.gradient(w * (1 + noise * rng.standard_normal(len(w))))

    def end(gradient: Gradient) -> Floats:
        follow = _of_lbfgs if solver == LBFGS else _of_newton
        return [np.zeros_like(given), *follow(objective, gradient, steps)][-1]

    iterate = end(objective.gradient)
    gap = size(given - iterate)
    return bool(gap <= SAME_POINT or gap <= NOISE_SLACK * size(end(noisy) - iterate))


def _hessian_norm(objective: MeanObjective, optimum: Floats) -> Callable[[Floats], np.float64]:
    times_hessian = objective.hessian_product(optimum)
    return lambda v: np.float64(np.sqrt(abs(v @ times_hessian(v))))


def _of_lbfgs(
    objective: MeanObjective, gradient: Gradient, steps: int, level: float = 0.0
) -> Iterator[Floats]:
    """Its loss only falls, so it need not be followed far below ``level``."""
    from scipy.optimize import minimize

    points = []

    def record(intermediate_result: Any) -> None:
        points.append(intermediate_result.x.copy())
        if intermediate_result.fun < level - ROUNDING * level:
            raise StopIteration

    minimize(
        objective.loss,
        np.zeros_like(objective.l2),
        jac=gradient,
        method="L-BFGS-B",
        callback=record,
        options={**LBFGS_OPTIONS, "maxiter": steps},
    )
    yield from points


def _of_newton(objective: MeanObjective, gradient: Gradient, steps: int) -> Iterator[Floats]:
    point = np.zeros_like(objective.l2)
    if len(point) > MOST_NEWTON_PARAMETERS:
        return
    for _ in range(steps):
        H = objective.hessian(point)
        if not np.isfinite(H).all():
            return
        point = point - np.linalg.lstsq(H, gradient(point))[0]
        yield point
