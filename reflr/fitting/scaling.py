"""Coordinates that float64 handles well: the columns ``(X - shift) * scale``.

The change is exact, so the fit is of the user's problem and not of a rounded copy: a column is
shifted only if no subtraction rounds, and scaled by a power of two. For when a subtraction
is exact, see https://en.wikipedia.org/wiki/Sterbenz_lemma.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from reflr.data.observations import Observations
from reflr.fitting.tuning import RIDGE_HEADROOM, TAME_EXPONENT
from reflr.numerics.arrays import AnyArray, Floats, Indices, floats

Numbers = Callable[[Floats], AnyArray]  # makes floats, fractions or balls


@dataclass(frozen=True)
class Scaling:
    """Each array has an entry for each column, and a neutral one for any intercept.

    Attributes:
        centre: A middle value of each new column. The Hessian is better conditioned around it.
        size: How far a typical entry lies from the centre.
        weight_exponent: The objective is multiplied by 2 to this power.
    """

    shift: Floats
    scale: Floats
    centre: Floats
    size: Floats
    weight_exponent: int

    @property
    def scaled_shift(self) -> Floats:
        """How far each column was moved, in its scaled units."""
        return self.shift * self.scale

    def keep(self, places: Indices) -> "Scaling":
        arrays = ("shift", "scale", "centre", "size")
        return replace(self, **{name: getattr(self, name)[places] for name in arrays})

    def unshifted(self, table: Floats) -> Floats:
        """Parameters for the columns ``X * scale``."""
        return recentred(table, -self.scaled_shift)

    def to_user(self, table: AnyArray, numbers: Numbers = floats) -> AnyArray:
        """Parameters in the user's units."""
        return recentred(_times(table, self.scale, numbers), -self.shift, numbers)

    def from_user(self, table: AnyArray, numbers: Numbers = floats) -> AnyArray:
        """Parameters in these units."""
        return _times(recentred(table, self.shift, numbers), 1 / self.scale, numbers)

    def gradient_from_user(self, g: AnyArray, numbers: Numbers) -> AnyArray:
        """A gradient in these units."""
        unit = numbers(np.array([2.0])) ** self.weight_exponent
        return np.asarray(
            _times(recentred_gradient(g, self.shift, numbers), self.scale, numbers) * unit
        )


def scaling_for(data: Observations) -> Scaling:
    survey = data.rows.survey()
    weight_exponent = -sum(math.frexp(factor.max())[1] for factor in data.weight_factors)
    exponents = np.maximum(np.frexp(survey.size)[1], -1000)
    if data.l2:  # a column that the ridge dominates is scaled by the ridge, lest that overflow
        of_ridge = (math.frexp(data.l2)[1] + weight_exponent) // 2
        exponents = np.maximum(exponents, of_ridge - RIDGE_HEADROOM)
    scale = np.ldexp(1.0, -exponents * (np.abs(exponents) > TAME_EXPONENT))
    table = np.empty((4, data.width))
    table[:, data.columns :] = [[0], [1], [0], [1]]
    centre = (survey.middle - survey.shift) * scale
    table[:, : data.columns] = survey.shift, scale, centre, survey.size * scale
    return Scaling(table[0], table[1], table[2], table[3], weight_exponent)


def recentred(table: AnyArray, by: Floats, numbers: Numbers = floats) -> AnyArray:
    """Parameters that give the same scores once the columns have lost ``by``."""
    table = table.copy()
    if len(places := by.nonzero()[0]):
        table[..., -1] += table[..., places] @ numbers(by[places])
    return table


def recentred_gradient(g: AnyArray, by: Floats, numbers: Numbers = floats) -> AnyArray:
    """The gradient in those parameters."""
    g = g.copy()
    places = by.nonzero()[0]
    g[..., places] -= g[..., -1:] * numbers(by[places])
    return g


def _times(table: AnyArray, factors: Floats, numbers: Numbers) -> AnyArray:
    table = table.copy()
    if len(places := (factors != 1).nonzero()[0]):
        table[..., places] *= numbers(factors[places])
    return table
