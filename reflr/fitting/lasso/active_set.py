"""A point and its signs, and the ways to pass from one active set to another."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from reflr.fitting.accuracy.tolerance import SETTLED, ErrorBound
from reflr.fitting.objective import Objective, Scores
from reflr.numerics.arrays import AnyArray, Floats, Indices, Mask, widened

CLEAR_FALL = 1e-13  # a fall of the objective by this share is more than its rounding


@dataclass(frozen=True)
class ActiveSet:
    """A table of the coefficients' ``signs``, and scaled parameters ``theta`` that have them.

    A coefficient with a sign is 0 only if it has just entered the set.
    """

    objective: Objective
    theta: Floats
    signs: Floats

    @cached_property
    def places(self) -> Indices:
        """The terms that have a sign in some score, or no L1 penalty."""
        return np.flatnonzero(self.signs.any(axis=0) | self.objective.predictor.no_l1)

    @cached_property
    def smooth(self) -> Objective:
        """The objective on those places, with the signs fixed."""
        penalty = replace(self.objective.data.penalty, signs=self.signs)
        return self.objective.with_penalty(penalty).keep(self.places)

    @cached_property
    def scores(self) -> Scores:
        """The point, for that objective."""
        theta = self.theta[:, self.places]
        return Scores(theta, self.smooth.sample.scores(theta))

    @cached_property
    def entries(self) -> Indices:
        """Where each free parameter of that objective stands in a whole, flattened table."""
        whole = np.arange(self.signs.size).reshape(self.signs.shape)
        return whole[:, self.places][self.smooth.predictor.free]

    def widened(self, values: AnyArray) -> AnyArray:
        """A whole table, from one for the places."""
        return widened(values, self.places, self.objective.data.width)

    def at(self, values: Floats) -> "ActiveSet":
        """The same signs, with the point moved to these values on the places."""
        return replace(self, theta=self.widened(np.nan_to_num(values)))

    def with_sign(self, j: int, sign: float) -> "ActiveSet":
        """The next active set, in which entry ``j`` of the table has this sign, or is 0."""
        theta = self.theta.copy()
        signs = self.signs.copy()
        theta.flat[j] = 0.0
        signs.flat[j] = sign
        return ActiveSet(self.objective, theta, signs)

    def with_signs(self, entering: Mask, signs: Floats) -> "ActiveSet":
        """The same point, with these coefficients free to take their signs."""
        return ActiveSet(self.objective, self.theta, np.where(entering, signs, self.signs))

    def left_for(self, values: Floats, bound: ErrorBound) -> "ActiveSet | None":
        """If these values have a wrong sign, a smaller set on the way towards them.

        Accurate values count as wrong within their errors of 0. Rough ones cannot remove a
        coefficient that has just entered, since in exact arithmetic its sign would be right.
        """
        target = self.widened(values)
        if bound.accurate:
            errors = self.widened(np.broadcast_to(bound.errors, values.shape))
            is_wrong = (self.signs != 0) & (self.signs * target <= errors)
        else:
            is_wrong = np.abs(np.sign(self.theta)) * self.signs * target < 0
        if not len(wrong := np.flatnonzero(is_wrong)):
            return None
        lengths = np.nan_to_num(np.abs(self.theta / (self.theta - target)).flat[wrong])
        if smaller := self._past_several(target, wrong, lengths):
            return smaller
        there = np.nan_to_num(self.theta + min(lengths.min(), 1) * (target - self.theta))
        there[there * self.signs < 0] = 0.0
        return replace(self, theta=there).with_sign(wrong[lengths.argmin()], 0.0)

    def _past_several(self, target: Floats, wrong: Indices, lengths: Floats) -> "ActiveSet | None":
        """Go on towards the target with each coefficient stopped at 0, if the objective falls."""
        if len(wrong) < 2:
            return None
        enough = (1 - CLEAR_FALL) * self.objective.value_at(self.theta)
        for length in (x for x in 0.25 ** np.arange(4) if np.count_nonzero(lengths <= x) > 1):
            theta, signs = self.theta + length * (target - self.theta), self.signs.copy()
            theta[theta * signs < 0] = 0.0
            theta.flat[wrong[lengths <= length]] = signs.flat[wrong[lengths <= length]] = 0.0
            if self.objective.value_at(theta) < enough:
                return ActiveSet(self.objective, theta, signs)
        return None

    def is_left_far(self, values: Floats) -> bool:
        """Whether rough values have a wrong sign by more than rounding could explain."""
        signs = np.sign(self.theta[:, self.places]) * ~self.smooth.predictor.no_l1
        return bool((-signs * values * self.smooth.scaling.size > SETTLED).any())

    def thinned(
        self, directions: Floats, slope: Callable[[Floats, Floats], float]
    ) -> "ActiveSet | None":
        """Follow each flat direction either way, if a coefficient reaches 0 before it turns uphill.

        ``directions`` has a flattened table on the places in each row, and is used up. ``slope`` is
        that at a point along a direction, less what rounding could have added.
        """
        theta = self.theta[:, self.places].flatten()
        signs = self.signs[:, self.places].flatten()
        for direction in directions:
            for way in np.outer([1, -1], direction):
                lengths = np.where(way * signs < 0, np.abs(theta / way), np.inf)
                j = len(lengths) - 1 - lengths[::-1].argmin()  # of equals, the later column leaves
                end = theta + lengths[j] * way
                if 0 < lengths[j] < np.inf and slope(end, way) <= 0:
                    theta = end
                    theta[j] = signs[j] = 0.0
                    others = np.flatnonzero(directions[:, j])
                    directions[others] -= np.outer(directions[others, j] / way[j], way)
                    directions[:, j] = 0.0
                    break
        if np.count_nonzero(signs) == np.count_nonzero(self.signs):
            return None
        shape = len(self.signs), -1
        return replace(self.at(theta.reshape(shape)), signs=self.widened(signs.reshape(shape)))
