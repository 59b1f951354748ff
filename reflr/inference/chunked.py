"""What a table needs of rows that Dask holds: the fit, and then a few sums at its optimum."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import xlogy

from reflr.chunked import Chunked, remade
from reflr.errors import ConvergenceError
from reflr.fitting.chunked.existence import with_true_relations
from reflr.fitting.chunked.passes import Passes, passes_over
from reflr.fitting.chunked.search import require_accuracy, smooth_optimum
from reflr.fitting.chunked.verbs import optimum_of
from reflr.fitting.factor import Factor, Method, inverted
from reflr.fitting.start import base_rate
from reflr.inference.chunked_sandwich import meat_triangle
from reflr.inference.counts import counts_from, require_counts, totals_of
from reflr.inference.deviance import (
    constant_terms,
    deviance,
    deviance_within_groups,
    saturated_log_likelihood,
)
from reflr.inference.sampling import Errors
from reflr.inference.sandwich import require_errors
from reflr.inference.tuning import ENOUGH_ROUNDING
from reflr.model import Model
from reflr.numerics.arrays import Floats, floats
from reflr.problem import Problem


@np.errstate(all="ignore")
def by_passes(
    problem: Problem,
    chunked: Chunked,
    names: list[str],
    mixing: Floats,
    errors: str | None,
    kind: Errors,
) -> dict[str, Any]:
    """The table's attributes that depend on the rows. ``mixing`` sets classes against one."""
    rows, draws, within, saturated, *rest = chunked.total(partial(_tallies, errors))
    counts, totals = np.reshape(rest, (2, -1))
    passes, attempt, _ = optimum_of(chunked)
    passes = passes.changed(attempt.objective)
    theta = attempt.point.theta + attempt.step
    factor = _accurate_factor(passes, theta)
    scaling = passes.objective.scaling
    root = (mixing @ scaling.to_user(factor.root)).reshape(len(factor.root), -1).T
    # Sampling weights are taken to have a mean of 1, so that nothing depends on their scale.
    is_survey = problem.sampling_weight is not None
    unit = draws / rows if is_survey else 1.0
    model_root = root * np.sqrt(np.ldexp(unit, scaling.weight_exponent))
    sampling = None
    if kind != "model":
        triangle, sampling = meat_triangle(problem, passes, theta, factor)
        root = root @ triangle.T
        require_errors(root, model_root, names)
    constant = constant_terms(
        (chunked if problem.intercept else with_true_relations(chunked)).sample
    )
    found = _deviance(passes, theta)
    null = _null_deviance(problem, totals, within, bool(constant))
    width = passes.objective.data.width
    return counts_from(problem, round(rows), counts) | {
        "estimates": (mixing @ attempt.answer()).ravel(),
        "deviance": found / unit,
        "null_deviance": null / unit,
        "log_likelihood": np.nan if is_survey else saturated - found / 2,
        "residual_df": draws / unit - len(names),
        "_within_groups": within / unit,
        "_model": Model.from_parameters(problem, attempt.answer().ravel()),
        "_root": root if sampling else model_root,
        "_model_root": model_root,
        "_sampling": sampling,
        "_intercepts": tuple([j % width] == constant for j in range(len(names))),
    }


def _tallies(errors: str | None, chunk: Problem) -> Floats:
    """The rows, their weight, two terms of the likelihood, and each class's count and weight."""
    require_counts(chunk, errors)
    data = chunk.observations
    used = np.unique(data.sources())
    weight = len(used) if chunk.sample_weight is None else chunk.sample_weight[used].sum()
    of_likelihood = deviance_within_groups(chunk), saturated_log_likelihood(chunk)
    totals = np.bincount(data.y.astype(np.intp), data.weights(), len(chunk.classes))
    return floats([len(used), weight, *of_likelihood, *totals_of(chunk), *totals])


def _accurate_factor(passes: Passes, theta: Floats) -> Factor:
    for method in (Method.CHOLESKY_64, Method.QR):
        hessian = passes.at(theta, method, 0 * theta).totals.hessian
        factor = inverted(passes.objective, hessian, None) if hessian else None
        if factor and (method is Method.QR or factor.rounding <= ENOUGH_ROUNDING):
            return factor
    raise ConvergenceError("The Hessian is singular in float64. Drop nearly dependent columns.")


def _deviance(passes: Passes, theta: Floats) -> float:
    return float(passes.chunked.total(partial(_deviance_of, passes.reader, theta)))


def _deviance_of(reader: Any, theta: Floats, chunk: Problem) -> float:
    return deviance(chunk, reader(chunk).scores_and_sums(theta)[0])


def _null_deviance(problem: Problem, totals: Floats, within: float, has_constant: bool) -> float:
    if problem.offset is None:
        shares = totals / totals.sum() if has_constant else 1 / len(totals)
        return float(-2 * xlogy(totals, shares).sum() - within)
    passes = passes_over(remade(problem, intercept=has_constant).chunked)  # type: ignore[arg-type]
    objective = passes.objective
    # A lasso's signs of 0 hold every coefficient at 0, and leave any intercept free.
    passes = passes.changed(objective.with_lasso(1.0).with_signs(0 * objective.linear))
    attempt = require_accuracy(smooth_optimum(passes, base_rate(passes.objective)))
    return _deviance(passes, attempt.point.theta + attempt.step)
