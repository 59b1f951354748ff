"""Between right and wrong: a fit of the right objective that stopped early, but near enough."""

from typing import Literal

import numpy as np
from scipy.special import entr

from reflr.audit.measures import excess_loss, probability_error
from reflr.numerics.arrays import Floats
from reflr.problem import Problem

Verdict = Literal["right", "loose", "wrong"]

LOOSE_PROBABILITY = 0.01  # one percentage point, the least that a forecast usually shows
# Where events are rare, any small probability is within a point of the right one. This share of the
# null model's loss is about what an error of a tenth of each probability then costs.
LOOSE_LOSS = 1e-3


def predicts_alike(problem: Problem, given: Floats, optimum: Floats) -> bool:
    """Whether ``given`` is near enough to be called loose, if an early stop is its only fault."""
    return bool(
        probability_error(problem, given, optimum) <= LOOSE_PROBABILITY
        and excess_loss(problem, given, optimum) <= LOOSE_LOSS * _null_loss(problem)
    )


def _null_loss(problem: Problem) -> float:
    """The loss of predicting each class's share of the weight for every row."""
    data = problem.observations
    totals = np.bincount(data.y.astype(np.intp), data.weights())
    return float(totals.sum() * entr(totals / totals.sum()).sum())
