"""A point and its signs, and the ways to pass from one active set to another."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from reflr.fitting.objective import ScaledObjective
from reflr.numerics.arrays import AnyArray, Floats, Indices, Mask, widened


@dataclass(frozen=True)
class ActiveSet:
    """A table of the coefficients' ``signs``, and scaled parameters ``theta`` that have them.

    A coefficient that is ``held`` keeps its value, as one at zero does.
    """

    objective: ScaledObjective
    theta: Floats
    signs: Floats
    held: Mask = field(default_factory=lambda: np.array(False))

    @cached_property
    def columns(self) -> Indices:
        return np.flatnonzero(self.signs.any(axis=0))

    @cached_property
    def places(self) -> Indices:
        """Those columns, and any intercept."""
        return self.objective.data.with_intercept(self.columns)

    @cached_property
    def smooth(self) -> ScaledObjective:
        """The objective on those places, with the signs fixed."""
        smooth = self.objective.with_signs(self.signs)
        if self.held.any():
            held = self.held * self.theta * smooth.scaling.scale
            smooth = replace(smooth, data=replace(smooth.data, held=held))
        return smooth.keep(self.places)

    @cached_property
    def entries(self) -> Indices:
        """Where each free parameter of that objective stands in a whole, flattened table."""
        whole = np.arange(self.signs.size).reshape(self.signs.shape)
        return whole[:, self.places][self.smooth.data.free]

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
        """The same point, with these coefficients free to take their signs, and none held."""
        return ActiveSet(self.objective, self.theta, np.where(entering, signs, self.signs))

    def left_for(self, values: Floats) -> "ActiveSet | None":
        """If these values have a wrong sign, the set that the way towards them reaches first."""
        target = self.widened(values)
        wrong = np.flatnonzero(self.signs * target < 0)
        if not len(wrong):
            return None
        lengths = np.nan_to_num(np.abs(self.theta / (self.theta - target)).flat[wrong])
        there = self.theta + lengths.min() * (target - self.theta)
        return self.at(there[:, self.places]).with_sign(wrong[lengths.argmin()], 0.0)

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
            is_blocked = (direction * signs < 0)[theta == 0].any()  # one that has just entered
            for way in np.outer([-1, 1] if is_blocked else [1, -1], direction):
                lengths = np.where(way * signs < 0, np.abs(theta / way), np.inf)
                j = len(lengths) - 1 - lengths[::-1].argmin()  # of equals, the later column leaves
                end = theta + lengths[j] * way
                if lengths[j] < np.inf and slope(end, way) <= 0:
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
