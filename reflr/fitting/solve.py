"""The optimum of a smooth objective: a list of strategies, each dearer than the one before.

A strategy *proposes* a point by Newton's method, and :mod:`reflr.fitting.accuracy` *checks* it. If
the error bound is too large, the next strategy that suits the problem carries on from there. So a
poor strategy costs time, but never accuracy. After the last comes ball arithmetic.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from reflr.fitting.accuracy.tolerance import ErrorBound, is_tiny
from reflr.fitting.curvature.by_factor import ByFactor
from reflr.fitting.curvature.factor import FAR
from reflr.fitting.curvature.hessian import EarlierHessian, Method
from reflr.fitting.curvature.newton_cg import ByProducts
from reflr.fitting.curvature.preconditioners import BlockJacobi, Jacobi, exact_kind, has_blocks
from reflr.fitting.curvature.products import FEWEST_PARAMETERS, has_many_classes, products_suit
from reflr.fitting.curvature.protocol import Curvature
from reflr.fitting.interior_point import has_interior, interior_start
from reflr.fitting.loss import Precision
from reflr.fitting.objective import Objective, Point
from reflr.fitting.solution import Solution, Start
from reflr.fitting.start import cold_start, is_tall
from reflr.limits import MOST_FITTED_PARAMETERS
from reflr.numerics.arrays import Floats
from reflr.numerics.newton import MOST_STEPS, newton

FLOAT64_DIGITS = 15  # what is asked of balls, if no strategy met the tolerance
RUNNING_OFF = 0.5  # on separated data each step moves a score by about 1
AT_REST = 1e-2  # after so short a move, what is lacking is digits and not steps
PATIENCE = 40  # steps, which is about as many as the interior-point method takes
ROUNDS_OF_REFINEMENT = 300  # for each score: about as many products cost what its gradients do
WELL_APART = 0.5  # a margin that no rounding of a score accounts for


def _nothing_to_solve(start: Start) -> Solution | None:
    objective, zeros = start.objective, np.zeros_like(start.theta)
    if objective.predictor.parameters:
        return None
    bound = ErrorBound.met(0.0, zeros)
    point = objective.at(zeros)
    return Solution(
        objective=objective, theta=zeros, is_warm=True, bound=bound, point=point, step=zeros
    )


def _newton_cg(start: Start) -> Solution | None:
    """With a penalty and many parameters, products with the Hessian beat forming it."""
    if not products_suit(start.objective):
        return None
    return _newton(ByProducts(start.objective, Jacobi), start)


def _block_newton_cg(start: Start) -> Solution | None:
    """The same with a factor of each score's own columns, where H's matrix would cost far more."""
    objective, data = start.objective, start.objective.data
    if start.curvature:  # the diagonal has had its turn
        is_wanted = not start.bound.exists
        is_only_way = not (_has_matrix(objective) or exact_kind(data))
    else:  # the matrix is cheap, and a subsample's start would make it cheaper still
        is_wanted, is_only_way = not is_tall(data), False
    if (is_wanted and has_many_classes(objective)) or (is_only_way and has_blocks(data)):
        return _newton(ByProducts(objective, BlockJacobi), start)
    return None


def _exact_newton_cg(start: Start) -> Solution | None:
    """If neither came near, a preconditioner that is as good as a factor.

    Classes that only the penalty keeps from being separated are left to the interior-point method.
    """
    objective, kind = start.objective, _exact_kind_after(start)
    if not kind or start.bound.exists:
        return None
    if _is_impatient(start) and _is_apart(objective, objective.sample.scores(start.theta)):
        return None
    return _newton(ByProducts(objective, kind), start, is_impatient=_is_impatient(start))


def _cholesky(start: Start) -> Solution | None:
    """The usual fit. After products it runs only if they are not near, and have no exact kind."""
    objective, last = start.objective, start.curvature
    if start.bound.exists or _exact_kind_after(start) or not _has_matrix(objective):
        return None
    if start.is_warm or (isinstance(last, ByProducts) and last.kind is not Jacobi):
        curvature = ByFactor(objective, Method.CHOLESKY_32)
        point = curvature.point_at(start.theta)
        if start.earlier:
            curvature.reuse(start.earlier, point)
    else:
        point, factor = cold_start(objective)
        curvature = ByFactor(objective, Method.CHOLESKY_32, factor)
    return _newton(curvature, start, point, _is_impatient(start))


def _interior_point(start: Start) -> Solution | None:
    """If Newton's steps have not come to rest, begin again by steps that fling no rows far out."""
    objective, kind = start.objective, _exact_kind_after(start)
    is_near = start.bound.exists or start.moved < AT_REST
    if is_near or not (_may_restart(objective) and (kind or _has_matrix(objective))):
        return None
    theta = min(interior_start(objective), start.theta, key=objective.value_at)
    curvature = ByProducts(objective, kind) if kind else ByFactor(objective, Method.CHOLESKY_32)
    return _newton(curvature, replace(start, theta=theta, is_warm=True))


def _refinement(start: Start) -> Solution | None:
    """If products came near only after many rounds, gradients in balls cost less than a check."""
    if not (isinstance(start, Solution) and isinstance(start.curvature, ByProducts)):
        return None
    enough = ROUNDS_OF_REFINEMENT * start.objective.predictor.scores
    is_cheaper = start.curvature.hessian.all_rounds > enough
    return refined(start) if is_cheaper and start.bound.exists else None


def _compensated_newton_cg(start: Start) -> Solution | None:
    """Products again, with sums that lose no digits."""
    if not isinstance(start.curvature, ByProducts):
        return None
    objective = replace(start.objective, precision=Precision.COMPENSATED)
    kind = _exact_kind_after(start) or start.curvature.kind
    return _refined_if_needed(_newton(ByProducts(objective, kind), start))


def _compensated_factor(method: Method, start: Start) -> Solution | None:
    """A factor again, with sums that lose no digits."""
    if not _has_matrix(start.objective):
        return None
    objective = replace(start.objective, precision=Precision.COMPENSATED)
    return _refined_if_needed(_newton(ByFactor(objective, method), start))


STRATEGIES: tuple[Callable[[Start], Solution | None], ...] = (
    _nothing_to_solve,
    _newton_cg,
    _block_newton_cg,
    _exact_newton_cg,
    _cholesky,
    _interior_point,
    _refinement,
    _compensated_newton_cg,
    partial(_compensated_factor, Method.CHOLESKY_32),
    partial(_compensated_factor, Method.QR),
)
"""Each returns ``None`` unless it suits the problem and what the one before it found."""


def first_solution(
    objective: Objective, near: Floats | None = None, earlier: EarlierHessian | None = None
) -> Solution:
    """That of the first strategy that suits, perhaps from parameters ``near`` the optimum."""
    if near is None and not objective.losses.is_in_memory:
        near = first_solution(objective.on_sample()).theta
    theta = objective.base_rate() if near is None else near
    start = Start(objective=objective, theta=theta, is_warm=near is not None, earlier=earlier)
    return next(_later_solutions(start))


def solutions(first: Solution) -> Iterator[Solution]:
    """That solution, and then those of the later strategies, for as long as they are wanted."""
    yield first
    yield from _later_solutions(first)


def accurate_solution(first: Solution) -> Solution:
    """The first solution that is within the tolerance or, failing all, that of ball arithmetic."""
    if (last := best_solution(first)).bound.accurate:
        return last
    from reflr.fitting.to_proof import proved

    return proved(last, FLOAT64_DIGITS)


def best_solution(first: Solution) -> Solution:
    """The first solution that is within the tolerance, or else the last."""
    for solution in solutions(first):
        if solution.bound.accurate:
            break
    return solution


@np.errstate(all="ignore")
def refined(solution: Solution) -> Solution:
    """With more digits by iterative refinement, if that succeeds."""
    objective = solution.objective
    if not (objective.has_optimum and objective.losses.is_whole):
        return solution
    from reflr.fitting.accuracy import by_refinement

    return by_refinement.refined(solution) or solution


def _later_solutions(last: Start) -> Iterator[Solution]:
    for k in range(last.tried, len(STRATEGIES)):
        with np.errstate(all="ignore"):
            solution = STRATEGIES[k](last)
        if solution:
            yield (last := replace(solution, tried=k + 1))


def _newton(
    curvature: Curvature, start: Start, point: Point | None = None, is_impatient: bool = False
) -> Solution:
    """Newton's method, until the check is content or this arithmetic can do no more."""
    objective = curvature.objective
    point = point or curvature.point_at(start.theta)
    if not np.isfinite(point.gradient).all():
        point = curvature.point_at(objective.base_rate())
    last_step = None
    most = PATIENCE if is_impatient else MOST_STEPS
    for iterate in newton(point, curvature.step, curvature.line, most):
        point = iterate.point
        if _runs_off(objective, point, iterate.moved) or (last_step := curvature.last_step(point)):
            break
    step, bound = last_step or (np.zeros_like(point.theta), ErrorBound())
    return Solution(
        objective=objective,
        theta=point.theta + step,
        is_warm=start.is_warm or bound.exists,
        bound=bound,
        curvature=curvature,
        moved=iterate.moved,
        point=point,
        step=step,
    )


def _refined_if_needed(solution: Solution) -> Solution:
    """On a tiny problem a proof costs no more."""
    return solution if solution.bound.accurate or is_tiny(solution.objective) else refined(solution)


def _has_matrix(objective: Objective) -> bool:
    return objective.predictor.parameters <= MOST_FITTED_PARAMETERS or objective.levels is not None


def _exact_kind_after(start: Start) -> type[Jacobi] | None:
    """Any exact preconditioner, if the last run was by products."""
    return exact_kind(start.objective.data) if isinstance(start.curvature, ByProducts) else None


def _is_impatient(start: Start) -> bool:
    """Whether steps are dear, and the interior-point method is there to take over."""
    is_dear = start.objective.predictor.parameters >= FEWEST_PARAMETERS
    return is_dear and not start.is_warm and _may_restart(start.objective)


def _may_restart(objective: Objective) -> bool:
    """Whether the interior-point method can serve. A lasso calls on it in its own first phase."""
    return objective.has_optimum and not objective.penalty.has_lasso and has_interior(objective)


def _runs_off(objective: Objective, point: Point, moved: float) -> bool:
    """Whether there seems to be no optimum to reach, which the caller should look into first.

    The classes look separated if every row is well on its own side. A lasso with fixed signs may
    have no optimum if a step has flung a coefficient to the wrong sign.
    """
    signs = objective.penalty.signs
    if signs is not None and FAR < moved < np.inf:
        return bool((point.theta * signs < 0).any())
    if objective.has_optimum or not RUNNING_OFF < moved < np.inf:
        return False
    return _is_apart(objective, point.z)


def _is_apart(objective: Objective, z: Floats) -> bool:
    offset = objective.data.offset
    return bool(objective.sample.margins(z if offset is None else z - offset).min() > WELL_APART)
