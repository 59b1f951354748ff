"""With more columns than rows, a ridge's optimum is a combination of the rows."""

from dataclasses import replace

import numpy as np

from reflr.data.data import Data
from reflr.data.dense import DenseRows
from reflr.data.observations import Observations
from reflr.fitting.objective import Objective, objective_of
from reflr.limits import MOST_FITTED_PARAMETERS
from reflr.models import Penalty
from reflr.numerics.arrays import Floats


def has_row_span(data: Observations) -> bool:
    """Whether the optimum lies in the span of dense rows that are few enough to factor."""
    is_wide = len(data) < min(data.columns, MOST_FITTED_PARAMETERS)
    return data.penalty.is_strictly_convex and is_wide and not data.rows.is_sparse


def row_span(objective: Objective) -> tuple[Objective, Floats, Floats]:
    """The same problem with a ridge of 1, on as many columns as it has rows.

    The columns are centred, multiplied by some units, and projected on orthonormal axes. With the
    problem come the units, and the axes, one a column.
    """
    data = objective.data
    columns = slice(data.columns)
    units = 1 / np.sqrt(objective.penalty.l2[columns])
    A = (objective.sample.rows.features() - objective.scaling.centre[columns]) * units
    order = np.argsort(-np.abs(A).max(axis=0))  # so the large columns' rounding spares the small
    axes, triangle = np.linalg.qr(A[:, order].T)
    rows = DenseRows(np.ascontiguousarray(triangle.T), data.intercept)
    narrow = data.keep(data.with_intercept(np.arange(rows.columns)))
    penalty = Penalty.on_columns(rows.columns, data.intercept, l2=1)
    narrow = replace(narrow, rows=rows, weight_factors=(objective.sample.weight,), penalty=penalty)
    zeros, ones = np.zeros(rows.width), np.ones(rows.width)
    as_they_are = replace(
        objective.scaling,
        shift=zeros,
        scale=ones,
        centre=zeros,
        size=ones,
        away=zeros,
        weight_exponent=0,
    )
    return objective_of(Data(narrow), as_they_are), units, axes[np.argsort(order)]
