"""The lasso along a path of falling strengths, each solved on the few columns that may be active.

A column is set aside if its slope at the last optimum is too small to reach the new strength. That
is the *strong rule* (Tibshirani and others, 2012, "Strong rules for discarding predictors in
lasso-type problems"), sharpened by following each slope's trend. One product then checks the KKT
conditions of the columns that were set aside, so a poor guess costs time, never accuracy.
"""

from dataclasses import dataclass, replace

import numpy as np

from reflr.data.data import Data
from reflr.data.observations import Observations
from reflr.fitting.lasso.solve import optimum
from reflr.fitting.loss import Loss
from reflr.fitting.objective import Objective, Scores, objective_of
from reflr.numerics.arrays import AnyArray, Floats, Mask, floats, widened

MARGIN = 3e-4  # above the widest slack that the KKT check allows a tie, that of float32
LARGEST_FALL = 0.1  # in strength, that the rule allows for: it would keep every column otherwise
FARTHEST_PREDICTION = 2.0  # along the path, in lengths of the last step


@dataclass(frozen=True)
class _Solved:
    """An optimum in scaled units, and each column's steepest slope as a share of its strength."""

    strength: float
    theta: Floats
    shares: Floats


class Screening:
    """What the strengths so far tell of the next. Each multiplies the L1 penalty of ``data``."""

    @np.errstate(all="ignore")
    def __init__(self, data: Data[Observations]) -> None:
        if data.is_in_memory:
            data = data.map(lambda chunk: replace(chunk, rows=chunk.rows.by_column()))
        self._objective = objective = objective_of(data)
        scaling = objective.scaling
        away = np.abs(scaling.centre) + scaling.away
        squares, weight = objective.losses.reduce(_squares)
        self._norms = np.sqrt(squares) + away * np.sqrt(weight)
        self._last: list[_Solved] = []

    @np.errstate(all="ignore")
    def optimum_at(self, strength: float) -> tuple[AnyArray, bool]:
        """The parameters, and whether they are unique. The strength is no greater than the last."""
        penalty = self._objective.data.penalty
        objective = self._objective.with_penalty(replace(penalty, l1=strength * penalty.l1))
        width = objective.data.width
        theta, kept = self._predicted(strength)
        while True:
            places = np.flatnonzero(kept)
            found = optimum(objective.keep(places), None if theta is None else theta[:, places])
            theta = widened(found.active.theta, places, width)
            shares = self._shares(objective, replace(found.scores, theta=theta))
            if not (missed := ~kept & ~(shares < 1)).any():
                break
            kept |= missed
        self._last = [*self._last[-1:], _Solved(strength, theta, shares)]
        return widened(found.table(), places, width), found.is_unique

    def _predicted(self, strength: float) -> tuple[Floats | None, Mask]:
        """A start on the line through the last two optima, and the columns to keep."""
        no_l1 = self._objective.predictor.no_l1
        if not self._last:
            return None, np.ones_like(no_l1)
        earlier, last = self._last[0], self._last[-1]
        fall = min(last.strength / strength - 1, LARGEST_FALL)
        ends = (earlier.strength, earlier.theta), (last.strength, last.theta)
        theta, ahead = extrapolated(*ends, strength, no_l1)
        is_idle = last.shares * (1 + fall) < 1 - fall
        if earlier.strength > last.strength:
            trend = np.maximum(ahead * (last.shares - earlier.shares), 0)
            is_idle |= last.shares + trend < 1 - fall / 2
        is_idle[np.argmax(np.where(no_l1, 0, last.shares))] = False  # there must be a column
        return theta, no_l1 | ~is_idle

    def _shares(self, objective: Objective, at: Scores) -> Floats:
        """They are raised by far more than any rounding could explain."""
        gradient, sizes = objective.reduce(_slopes, at)
        margins = MARGIN * self._norms * np.sqrt(sizes.sum(axis=0))
        return floats((np.abs(gradient).max(axis=0) + margins) / objective.penalty.l1)


def extrapolated(
    earlier: tuple[float, Floats], last: tuple[float, Floats], strength: float, no_l1: Mask
) -> tuple[Floats, float]:
    """A point on the line through two optima, with no change of sign, and how far ahead it is."""
    if not earlier[0] > last[0]:
        return last[1], 0.0
    ahead = min(np.log(strength / last[0]) / np.log(last[0] / earlier[0]), FARTHEST_PREDICTION)
    theta = last[1] + ahead * (last[1] - earlier[1])
    return np.where((theta * last[1] > 0) | no_l1, theta, 0.0), ahead


def _squares(loss: Loss) -> Floats:
    """Σ s a² for each column a, and Σ s as often."""
    squares = loss.rows.total(lambda span, block: block.sums_of_squares(loss.weight[None, span]))[0]
    return np.array([squares, np.full_like(squares, loss.weight.sum())])


def _slopes(loss: Loss, z: Floats) -> Floats:
    """The gradient, and a table with each score's Σ |r| in every entry."""
    r = loss.residuals(z)
    gradient = loss.rows.sums(r)
    return np.array([gradient, np.broadcast_to(np.abs(r).sum(axis=1)[:, None], gradient.shape)])
