"""Choosing the coordinates of a design, from a survey of the data."""

import math

import numpy as np

from reflr.arrays import Floats, evenly_spaced, spans
from reflr.observations import Observations
from reflr.solver.design import BLOCK_ENTRIES, SMALL_ENTRIES, Design
from reflr.solver.sparse_design import SparseDesign

SURVEYED_ROWS = 101
TAME_EXPONENT = 30  # columns within 2**±30 need no scaling, even in float32


def design_for(data: Observations) -> Design:
    """The design of these observations. Small sparse data are read as dense blocks."""
    is_sparse = data.is_sparse and len(data) * data.parameters > SMALL_ENTRIES
    middle, shift, size = _of_stored_entries(data) if is_sparse else _of_a_few_rows(data)

    weight, weight_exponent = np.ones(len(data)), 0
    for factor in data.weight_factors:
        exponent = -math.frexp(factor.max())[1]
        weight, weight_exponent = weight * np.ldexp(factor, exponent), weight_exponent + exponent

    exponents = np.frexp(size)[1]
    if data.l2:
        # A column that the ridge dominates is scaled by the ridge, which would else overflow.
        exponents = np.maximum(exponents, (math.frexp(data.l2)[1] + weight_exponent) // 2 - 20)
    exponents = -np.maximum(exponents, -1000) * (np.abs(exponents) > TAME_EXPONENT)
    scale = np.ldexp(1.0, exponents)
    ridge, lasso = np.zeros((2, data.width))
    ridge[: data.columns] = np.ldexp(data.l2, 2 * exponents + weight_exponent)
    if data.l1:
        lasso[: data.columns] = np.minimum(np.ldexp(data.l1, exponents + weight_exponent), 1e200)
    centre, kind = (middle - shift) * scale, SparseDesign if is_sparse else Design
    return kind(data, shift, scale, centre, size * scale, weight, weight_exponent, ridge, lasso)


def _of_a_few_rows(data: Observations) -> tuple[Floats, Floats, Floats]:
    """Each column's middle, its shift, and the typical distance of an entry from the middle."""
    survey = np.sort(data.features(evenly_spaced(len(data), SURVEYED_ROWS)), axis=0)
    last = len(survey) - 1
    middle = survey[last // 2] if data.intercept else np.zeros(data.columns)
    reach = np.maximum(survey[-1] - middle, middle - survey[0])
    quartile = np.maximum(survey[last - last // 4] - middle, middle - survey[last // 4])
    shift = _exact_shift(data, np.where(4 * reach < np.abs(middle), middle, 0.0))
    size = np.minimum(np.where(quartile > 0, quartile, reach), 1e308)
    return middle, shift, np.where(size > 0, size, np.where(middle != shift, np.abs(middle), 1.0))


def _of_stored_entries(data: Observations) -> tuple[Floats, Floats, Floats]:
    """The same for sparse columns, which are not centred. A geometric mean ignores a sentinel."""
    X, shift = data.stored(), np.zeros(data.columns)
    counts = np.bincount(X.indices, minlength=data.columns)
    exponents = np.bincount(X.indices, np.frexp(X.data)[1], data.columns) / np.maximum(counts, 1)
    size = np.exp2(exponents - 1)
    if data.intercept and len(full := np.flatnonzero(counts == len(data))):
        _, shift[full], around_middle = _of_a_few_rows(data.keep(np.append(full, data.columns)))
        size[full] = np.where(shift[full], around_middle, size[full])
    return shift, shift, size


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
