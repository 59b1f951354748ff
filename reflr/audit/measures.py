"""How far given parameters are from an optimum: in digits, in loss and in probability."""

import numpy as np

from reflr.arrays import Floats, floats
from reflr.gradient import residual
from reflr.hessian import curvature
from reflr.likelihood import row_loss, scores
from reflr.penalty import ridge
from reflr.problem import Problem
from reflr.sigmoid import sigmoid

MOST_DIGITS = 16.0


def weights_of(problem: Problem) -> Floats:
    """The weight of each of the problem's observations."""
    data = problem.observations
    return np.asarray(np.prod([np.ones(len(data)), *data.weight_factors], axis=0))


@np.errstate(all="ignore")
def spreads(problem: Problem) -> Floats:
    """Each column's weighted standard deviation or, with no intercept, its root mean square."""
    data, weights = problem.observations, weights_of(problem)
    found = np.zeros(data.columns)
    for j in range(data.columns):
        unit = np.ldexp(1.0, np.frexp(np.abs(data.column(j)).max())[1] - 1)
        column = data.column(j) / unit
        if data.intercept:
            column = column - column[0]  # so that a constant column is exactly 0
            column -= np.average(column, weights=weights)
        found[j] = unit * np.sqrt(np.average(column**2, weights=weights))
    return found


@np.errstate(all="ignore")
def correct_digits(problem: Problem, given: Floats, optimum: Floats) -> Floats:
    """Each parameter's correct digits, from 0 to 16, by the measure of ``fit``'s promise."""
    spread = spreads(problem)
    floor = np.append(1 / np.where(spread > 0, spread, 1), [1.0] * problem.intercept)
    error = np.abs(given - optimum) / np.maximum(np.abs(optimum), floor)
    return floats(np.nan_to_num(-np.log10(error), nan=0.0).clip(0, MOST_DIGITS) + 0.0)


def scores_at(problem: Problem, parameters: Floats, *, offsets: bool = True) -> Floats:
    """The score of each of the problem's observations."""
    data = problem.observations
    offset = data.offset if offsets and data.offset is not None else 0.0
    intercept = parameters[-1] if data.intercept else None
    return scores(data.features(), parameters[: data.columns], intercept, offset)


@np.errstate(all="ignore")
def excess_loss(problem: Problem, given: Floats, optimum: Floats) -> float:
    """F(given) − F(optimum), summed as each term's rise above its tangent so that none cancels."""
    y, error = problem.observations.y, given - optimum
    z, change = scores_at(problem, optimum), scores_at(problem, error, offsets=False)
    rise = row_loss(z + change, y) - row_loss(z, y) - residual(z, y) * change
    rise = np.where(np.abs(change) < 1e-4, curvature(z) * change**2 / 2, np.maximum(rise, 0))
    return float(weights_of(problem) @ rise) + ridge(error[: problem.X.shape[1]], problem.l2)


@np.errstate(all="ignore")
def probability_error(problem: Problem, given: Floats, optimum: Floats) -> float:
    """The largest error in a predicted probability, over the problem's own rows."""
    ours, theirs = (sigmoid(scores_at(problem, each)) for each in (optimum, given))
    return float(np.abs(theirs - ours).max())
