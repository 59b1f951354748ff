"""The deviance: twice the loss above that of a model that fits every row's share exactly."""

from typing import NamedTuple

import numpy as np
from scipy.special import entr

from reflr.data.data import Data, add_each
from reflr.data.observations import Observations
from reflr.data.rounding import with_spread_slack
from reflr.fitting.existence.check import with_true_relations
from reflr.fitting.existence.dependence import relations
from reflr.inference.likelihood.loss_difference import AnchoredLoss, LossDifference
from reflr.inference.likelihood.optimum import solution_of
from reflr.numerics.arrays import Floats, floats
from reflr.problem import Problem
from reflr.sigmoid import sigmoid

LARGEST = np.finfo(float).max


class Deviances(NamedTuple):
    """What a table says of the fit.

    Attributes:
        within_groups: What the deviance of single observations has beyond that of their groups.
        saturated_log_likelihood: 0, unless there are groups: then it counts the orders in which
            their successes could come.
        pearson: Pearson's statistic of the groups.
        groups: How many rows have several trials.
    """

    fitted: float
    null: float
    within_groups: float
    saturated_log_likelihood: float
    pearson: float
    groups: int


def deviances_of(objective: LossDifference, null_intercepts: Floats) -> Deviances:
    """One pass, at the objective's anchor."""

    def of_chunk(loss: AnchoredLoss) -> tuple[float, ...]:
        problem, data = loss.problem, loss.problem.observations
        z = _only_intercepts(data).rows.times(null_intercepts)
        z = z if data.offset is None else z + data.offset
        null = _deviance(problem, data.family.normalised(z, data.y))
        return _deviance(problem, loss.anchor), null, *_of_groups(problem, loss.anchor)

    return Deviances(*objective.losses.reduce(of_chunk, add_each))


def deviance_of(objective: LossDifference) -> float:
    """One pass, at the objective's anchor."""
    return float(objective.losses.reduce(lambda loss: _deviance(loss.problem, loss.anchor)))


def constant_terms(data: Data[Problem]) -> list[int]:
    """The intercepts or, without one, any columns that combine to a constant in its stead."""
    columns, width = data.sample.observations.columns, data.sample.observations.width
    if data.sample.intercept or data.sample.matched is not None:
        return [*range(columns, width)]
    found = relations(with_spread_slack(with_true_relations(data).sample.observations.with_ones()))
    return [j for relation in found for j in relation.places.tolist() if j < columns]


def null_intercepts(data: Data[Problem], class_weights: Floats, has_constant: bool) -> Floats:
    """A row of them for each score, in the model with only any offset, and perhaps a constant."""
    sample = _only_intercepts(data.sample.observations)
    shape = sample.predictor.free.shape
    if not has_constant:
        return np.zeros(shape)
    if sample.offset is None:
        return sample.family.intercepts(class_weights).reshape(shape)
    return floats(solution_of(data.map(lambda x: _only_intercepts(x.observations))).table())


def _only_intercepts(data: Observations) -> Observations:
    data = data.with_ones()
    return data.keep(data.with_intercept(np.zeros(0, np.intp)))


def _deviance(problem: Problem, z: Floats) -> float:
    """At the scores ``z``, which may be infinite."""
    data = problem.observations
    z = z.clip(-LARGEST, LARGEST)  # the loss is 0 either way, but 0 times infinity is not
    losses = data.family.losses(z, data.y)
    if problem.trials is not None:
        # A group of both labels is fitted best at its own log-odds, where its tangent is level.
        successes = problem.y[data.source]
        failures = (problem.trials - problem.y)[data.source]
        mixed = successes * failures > 0
        best = np.log(successes[mixed] / failures[mixed])[None]
        losses[mixed] = data.family.divergence(best, data.y[mixed])(z[:, mixed] - best)
    return float(2 * data.weights() @ losses)


def _of_groups(problem: Problem, z: Floats) -> tuple[float, float, float, int]:
    """The last four of the :class:`Deviances`, at the scores ``z``."""
    if (trials := problem.trials) is None:
        return 0.0, 0.0, 0.0, 0
    from scipy.stats import binom

    shares = problem.y / np.maximum(trials, 1)
    weights = 1.0 if problem.sample_weight is None else problem.sample_weight
    within = 2 * np.sum(weights * trials * (entr(shares) + entr(1 - shares)))
    saturated = np.sum(weights * np.log(binom.pmf(problem.y, trials, shares)))
    rows, firsts = np.unique(problem.observations.sources(), return_index=True)
    p, q = sigmoid(np.array([z[0, firsts], -z[0, firsts]]))
    squares = (shares[rows] * q - (1 - shares[rows]) * p) ** 2  # 0 where a limit fits exactly
    pearson = np.sum((weights * trials)[rows] * squares / (p * q), where=squares > 0)
    return float(within), float(saturated), float(pearson), int(np.sum(trials[rows] > 1))
