"""The problem in coordinates that float64 handles well, read one block of rows at a time.

Every change of coordinates here is exact, so the solver works on the user's problem and not on a
rounded copy: a column is shifted only if no subtraction rounds, and scaled by a power of two.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from reflr.arrays import Floats, evenly_spaced, spans
from reflr.observations import Observations

BLOCK_ENTRIES = 2**19  # 4 MB: enough for BLAS to use its threads, and still in cache afterwards
CHUNK_ROWS = 64
SMALL_ENTRIES = 50_000  # up to here, NumPy's calls cost more than their arithmetic
SURVEYED_ROWS = 101
TAME_EXPONENT = 30  # columns within 2**±30 need no scaling, even in float32


@dataclass(frozen=True)
class Design:
    """Columns ``(X - shift) * scale``, with the objective multiplied by ``2**weight_exponent``.

    Attributes:
        centre: A middle value of each new column. The Hessian is better conditioned around it.
        size: How far a typical entry lies from the centre.
        ridge: The strength of the penalty on each parameter, in the new coordinates.
    """

    data: Observations
    shift: Floats
    scale: Floats
    centre: Floats
    size: Floats
    weight: Floats
    weight_exponent: int
    ridge: Floats

    @property
    def is_small(self) -> bool:
        return len(self.data) * self.data.parameters <= SMALL_ENTRIES

    @cached_property
    def sign(self) -> Floats:
        return 2 * self.data.y - 1

    @cached_property
    def total_weight(self) -> float:
        return float(self.weight.sum())

    @cached_property
    def blocks(self) -> list[slice]:
        rows = min(max(BLOCK_ENTRIES // self.data.parameters, 512), 2**14)
        return spans(len(self.data), rows // CHUNK_ROWS * CHUNK_ROWS)

    @cached_property
    def _changes(self) -> tuple[bool, bool]:
        return bool(self.shift.any()), bool((self.scale != 1).any())

    @property
    def changes_units(self) -> bool:
        return any(self._changes)

    def columns(self, block: slice) -> Floats:
        """One block of the new columns, without a column of ones."""
        shifted, scaled = self._changes
        rows = self.data.features(block)
        rows = rows - self.shift if shifted else rows
        return rows * self.scale if scaled else rows

    def times(self, columns: Floats, parameters: Floats) -> Floats:
        """A block times a vector, or a matrix, that has an entry for each parameter."""
        if not self.data.intercept:
            return columns @ parameters
        product = columns @ parameters[:-1]
        product += parameters[-1]
        return product

    def original(self, parameters: Sequence[Fraction]) -> list[Fraction]:
        """Parameters in the user's units, exactly."""
        values = list(parameters)
        for j in np.flatnonzero(self.scale != 1):
            values[j] *= Fraction(self.scale[j])
        for j in np.flatnonzero(self.shift):
            values[-1] -= values[j] * Fraction(self.shift[j])
        return values

    def gradient_from_original(self, gradient: Sequence[Fraction]) -> list[Fraction]:
        """A gradient in the user's units as a gradient in the new ones, exactly."""
        values = [value * Fraction(2) ** self.weight_exponent for value in gradient]
        for j in range(self.data.columns):
            values[j] = (values[j] - values[-1] * Fraction(self.shift[j])) * Fraction(self.scale[j])
        return values

    def with_original_intercept(self, by_parameter: Floats) -> Floats:
        """A vector or matrix by parameter, with the shifts taken out of the intercept's entry."""
        if not self._changes[0]:
            return by_parameter
        moved = by_parameter.copy()
        moved[-1] -= (self.shift * self.scale) @ by_parameter[:-1]
        return moved


def design_for(data: Observations) -> Design:
    """Choose the coordinates from a survey of a few rows."""
    survey = np.sort(data.features(evenly_spaced(len(data), SURVEYED_ROWS)), axis=0)
    last = len(survey) - 1
    middle = survey[last // 2] if data.intercept else np.zeros(data.columns)
    reach = np.maximum(survey[-1] - middle, middle - survey[0])
    quartile = np.maximum(survey[last - last // 4] - middle, middle - survey[last // 4])
    shift = _exact_shift(data, np.where(4 * reach < np.abs(middle), middle, 0.0))

    weight, weight_exponent = np.ones(len(data)), 0
    for factor in data.weight_factors:
        exponent = -math.frexp(factor.max())[1]
        weight, weight_exponent = weight * np.ldexp(factor, exponent), weight_exponent + exponent

    size = np.minimum(np.where(quartile > 0, quartile, reach), 1e308)
    size = np.where(size > 0, size, np.where(middle != shift, np.abs(middle), 1.0))
    exponents = np.frexp(size)[1]
    if data.l2:
        # A column that the ridge dominates is scaled by the ridge, which would else overflow.
        exponents = np.maximum(exponents, (math.frexp(data.l2)[1] + weight_exponent) // 2 - 20)
    exponents = -np.maximum(exponents, -1000) * (np.abs(exponents) > TAME_EXPONENT)
    scale = np.ldexp(1.0, exponents)
    ridge = np.zeros(data.parameters)
    ridge[: data.columns] = np.ldexp(data.l2, 2 * exponents + weight_exponent)
    centre = (middle - shift) * scale
    return Design(data, shift, scale, centre, size * scale, weight, weight_exponent, ridge)


def _exact_shift(data: Observations, proposed: Floats) -> Floats:
    """Keep the shifts that lie within a factor of 2 of every entry: those subtract exactly."""
    candidates = np.flatnonzero(proposed)
    if len(candidates):
        for block in spans(len(data), max(BLOCK_ENTRIES // data.columns, 1)):
            ratios = data.features(block)[:, candidates] / proposed[candidates]
            candidates = candidates[(ratios.min(axis=0) > 0.5) & (ratios.max(axis=0) < 2)]
    shift = np.zeros(data.columns)
    shift[candidates] = proposed[candidates]
    return shift
