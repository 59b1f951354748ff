"""Losses and gradients at given parameters, in the user's units."""

from functools import partial

import numpy as np

from reflr.data.data import Data
from reflr.data.observations import Observations
from reflr.numerics.arrays import EPSILON, Floats
from reflr.objective import TIE
from reflr.penalty import lasso, ridge, ridge_gradient
from reflr.problem import Problem

FIT_DIGITS = 12  # what fit promises
# What storing a parameter in float64 may do to it, and then centring the classes' rows.
ROUNDING = 4 * EPSILON


@np.errstate(all="ignore")
def excess_loss(data: Data[Problem], given: Floats, optimum: Floats) -> tuple[float, float]:
    """F(given) − F(optimum), and the total weight.

    It is summed as each term's rise above its tangent, so that nothing cancels.
    """
    penalty = data.sample.observations.penalty
    theirs, ours = (each.reshape(-1, len(penalty.l2)) for each in (given, optimum))
    sums = data.reduce(partial(_rise, theirs - ours, ours))
    excess = sums[0] + ridge(theirs - ours, penalty.l2)
    if penalty.has_lasso:
        # The slopes of the L1 term cancel the loss's. One that is nearly at the strength is at it.
        slopes = np.where(ours, np.sign(ours) * penalty.l1, -sums[2:].reshape(ours.shape))
        slopes = np.where(
            abs(slopes) > (1 - TIE) * penalty.l1, np.sign(slopes) * penalty.l1, slopes
        )
        excess += max(lasso(theirs, penalty.l1) - np.vdot(slopes, theirs), 0)
    return float(excess), float(sums[1])


def residuals(data: Observations, z: Floats) -> Floats:
    """Each row's, times its weight."""
    return data.weights() * data.family.residuals(z, data.y)


def loss_of(parameters: Floats, chunk: Problem) -> float:
    """That of one chunk's rows."""
    return chunk.observations.loss(parameters)


def gradient_of(parameters: Floats, chunk: Problem) -> Floats:
    """That of the same loss, as a table."""
    data = chunk.observations
    return data.rows.sums(residuals(data, data.scores(parameters)))


def penalty_of(parameters: Floats, problem: Problem) -> tuple[float, Floats]:
    """The penalty, and its gradient as a table. At the L1 term's kink that is taken as 0."""
    penalty = problem.in_memory.observations.penalty
    table = parameters.reshape(-1, len(penalty.l2))
    gradient = ridge_gradient(table, penalty.l2) + penalty.l1 * np.sign(table)
    return ridge(table, penalty.l2) + lasso(table, penalty.l1), gradient


def _rise(error: Floats, optimum: Floats, chunk: Problem) -> Floats:
    """The loss's rise above its tangent, the weight, and for a lasso the gradient there."""
    data = chunk.observations
    z, weights = data.scores(optimum), data.weights()
    rise = data.family.divergence(z, data.y)(data.rows.times(data.predictor.centred(error)))
    gradient = data.rows.sums(residuals(data, z)) if data.penalty.has_lasso else np.empty(0)
    return np.append([weights @ np.maximum(rise, 0), weights.sum()], gradient)
