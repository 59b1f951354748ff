"""Where Newton's method begins. A poor start costs time, never accuracy."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from reflr.data.data import Data
from reflr.data.observations import Observations
from reflr.fitting.curvature.by_factor import ByFactor
from reflr.fitting.curvature.factor import InverseFactor
from reflr.fitting.curvature.hessian import Method
from reflr.fitting.loss import Loss
from reflr.fitting.objective import Objective, Point
from reflr.gradient import signed_residual
from reflr.hessian import curvature
from reflr.models import Softmax
from reflr.numerics.arrays import Floats, dense, floats, inner, widened
from reflr.numerics.factors import positive_solve
from reflr.numerics.newton import MOST_STEPS, newton
from reflr.softmax import softmax

SAMPLED_SHARE = 0.08  # of the rows: fitting them costs about the one pass that more would save
MOST_SAMPLED_SHARE = 0.25  # a larger subsample saves less than it costs
ROWS_A_PARAMETER = 20  # with so many rows for each, a Hessian is well conditioned and typical
FEWEST_SAMPLED = 2_000  # fewer rows cost as many calls of NumPy
SAMPLE_RIDGE = 0.05  # in rows' worth of curvature: it settles only what a subsample leaves open
ADDED_ROWS = 2  # as in Laplace's rule: a level with one outcome then has finite log-odds
MOST_WHOLE_STEPS = 10  # ordinary data take 4 to 7
MOST_WHOLE_CLASSES = 10  # the steps hold a product for every pair of classes
FIRST_LENGTH = 1.3  # the curvature falls as the scores spread, so the first step falls short
LAST_CHANGE = 6e-5  # after a step that changes a typical score so little, one more is enough

Derivatives = Callable[[Floats], tuple[Floats, Floats, float]]  # g, H and the total curvature


def cold_start(objective: Objective) -> tuple[Point, InverseFactor | None]:
    """A point near the optimum if there is a cheap way to one, and perhaps a rough factor."""
    theta = objective.base_rate()
    # On small data the calls cost more than the arithmetic, so the commonest cases make few.
    if objective.is_small and _suits_whole_steps(objective):
        return objective.at(_by_whole_steps(objective, theta)), None
    if subset := subsample(objective):
        # Sampling itself leaves ν² near this, so a closer fit to it would be no closer start.
        noise = subset.predictor.parameters * subset.sample.weight.mean()
        steps = ByFactor(subset, Method.CHOLESKY_32)
        for iterate in newton(subset.rough.at(theta), steps.step, steps.line, MOST_STEPS):
            is_close = steps.decrement**2 < noise / 4 and steps.drift < 1
            if is_close and iterate.step is not None:
                point = objective.rough.at(iterate.point.theta + iterate.step)
                # An outlier that was not drawn can lie so far on the wrong side as to spoil it.
                if objective.sample.margins(point.z).min() > -len(objective.data):
                    return point, steps.factor
                break
        return objective.rough.at(theta), None
    return objective.rough.at(_with_each_levels_rate(objective, theta)), None


def _with_each_levels_rate(objective: Objective, theta: Floats) -> Floats:
    """Each eliminated level starts at its own log-odds, with a few rows at the base rate added."""
    if (levels := objective.levels) is None or objective.penalty.has_ridge:
        return theta
    weight, y = objective.sample.weight, objective.data.y
    added, rate = ADDED_ROWS * weight.mean(), inner(weight, y) / weight.sum()
    shares = (levels.totals(weight * y) + added * rate) / (levels.totals(weight) + added)
    gains = np.log(shares / (1 - shares) * (1 - rate) / rate)
    return theta + widened(np.where(np.isfinite(gains), gains, 0), np.r_[levels.places], theta.size)


def _suits_whole_steps(objective: Objective) -> bool:
    is_plain = objective.data.offset is None and not objective.penalty.has_lasso
    has_few_classes = objective.predictor.scores <= MOST_WHOLE_CLASSES
    return isinstance(objective.family, Softmax) and is_plain and has_few_classes


def _by_whole_steps(objective: Objective, theta: Floats) -> Floats:
    """Newton's method as in the textbook. It returns ``theta`` unless the steps settle."""
    loss, predictor = objective.sample, objective.predictor
    A = np.ascontiguousarray(dense(loss.rows.whole()).T)
    derivatives = (_of_two_classes if predictor.scores == 1 else _of_many_classes)(loss, A)
    of_ridge, w = predictor.ridge_matrix(objective.penalty.l2, 1), theta[predictor.free]
    for count in range(MOST_WHOLE_STEPS):
        g, H, total_curvature = derivatives(w)
        g += of_ridge @ w
        if (step := positive_solve(H + of_ridge, g)) is None:
            break
        w = w - (step if count else FIRST_LENGTH * step)
        if step @ g < LAST_CHANGE**2 * total_curvature:
            return floats(predictor.table(w))
    return theta


def _of_two_classes(loss: Loss, A: Floats) -> Derivatives:
    sign = 2 * loss.data.y - 1

    def derivatives(w: Floats) -> tuple[Floats, Floats, float]:
        z = w @ A
        c = loss.weight * curvature(z)
        return A @ (loss.weight * signed_residual(z, sign)), (A * c) @ A.T, c.sum()

    return derivatives


def _of_many_classes(loss: Loss, A: Floats) -> Derivatives:
    """The Hessian's block for the classes k and l is Σ s pₖ([k = l] − pₗ) aaᵀ."""
    predictor, weighted = loss.data.predictor, A * loss.weight
    others = np.flatnonzero(predictor.free[:, 0])  # than the baseline
    own, is_same = loss.data.y == others[:, None], np.eye(len(others))[..., None]

    def derivatives(w: Floats) -> tuple[Floats, Floats, float]:
        p = softmax((predictor.table(w) @ A).T).T[others]
        W = p[:, None] * (is_same - p)
        H = ((W[:, :, None] * weighted) @ A.T).swapaxes(1, 2).reshape(len(w), -1)
        return ((p - own) @ weighted.T).ravel(), H, W.trace() @ loss.weight

    return derivatives


def subsample(objective: Objective) -> Objective | None:
    """Some rows of each class, weighted to stand for all, if fitting those first would pay."""
    data = objective.data
    if not is_tall(data):
        return None
    chosen, stands_for = data.family.subsample(data.y, _sample_size(data))
    loss = objective.sample.take(chosen)
    loss = replace(loss, rows=loss.rows.copied(), weight=loss.weight * stands_for)
    # A light ridge gives these rows an optimum even if they miss a rare flag or are separated.
    return with_ridge(Objective(Data(loss), objective.penalty, has_optimum=True), SAMPLE_RIDGE)


def is_tall(data: Observations) -> bool:
    """Whether a small share of the rows is enough for a start."""
    return _sample_size(data) <= MOST_SAMPLED_SHARE * len(data) and not data.rows.is_sparse


def _sample_size(data: Observations) -> int:
    enough = max(ROWS_A_PARAMETER * data.width * data.family.classes // 2, FEWEST_SAMPLED)
    return max(int(SAMPLED_SHARE * len(data)), enough)


def with_ridge(objective: Objective, rows: float) -> Objective:
    """With a further ridge on each column, worth the curvature of so many of the lightest rows."""
    l2, columns = objective.penalty.l2.copy(), slice(objective.data.columns)
    l2[columns] += rows * objective.sample.weight.min() * objective.scaling.size[columns] ** 2
    return replace(objective, penalty=replace(objective.penalty, l2=l2))
