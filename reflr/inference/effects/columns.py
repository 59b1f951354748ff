"""How a model's columns depend on each variable: at each of its levels, or by their slopes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from reflr.data.data import Data
from reflr.data.sparse import rows_of
from reflr.inference.counts import taking_part
from reflr.inference.effects.changes import Change, of_levels
from reflr.numerics.arrays import Floats, Indices, Mask, Matrix, floats
from reflr.problem import Problem


@dataclass(frozen=True)
class Patterns:
    """A variable's columns and then its offset, with each distinct row held once."""

    values: Matrix
    of_row: Indices

    def scores(self, table: Floats) -> Floats:
        """What they add to each row's scores, given their own coefficients."""
        return floats(self.values @ np.c_[table, np.ones(len(table))].T)[self.of_row]

    def sums(self, r: Floats) -> Floats:
        """The columns summed over the rows, with each row of ``r`` as the weights."""
        totals = [np.bincount(self.of_row, each, self.values.shape[0]) for each in r]
        return floats(np.array(totals) @ self.values)[:, :-1]

    def columns(self, places: Indices, width: int) -> Matrix:
        """Each row's columns, at these places of a sparse matrix."""
        placed = (
            sparse.csr_array(self.values[:, :-1]) @ sparse.eye_array(width, format="csr")[places]
        )
        return placed[self.of_row]


@dataclass(frozen=True)
class Column:
    """A variable that is itself a column of the model, in the rows that take part.

    A formula's variable has the same members, but for ``levels`` and ``rows``.

    Attributes:
        places: Those of the columns that depend on it.
        levels: Its two values, or none if it has another number of them.
    """

    name: str
    places: Indices
    levels: list[float]
    rows: int

    @property
    def changes(self) -> list[Change]:
        """Those between its levels or across its steps, or none if it has a slope."""
        return of_levels(self.levels, np.arange(2)) if self.levels else []

    @property
    def values(self) -> Floats:
        """Those that the changes are between."""
        return floats(self.levels)

    @property
    def is_present(self) -> Mask:
        """The rows in which it has a value."""
        return np.ones(self.rows, bool)

    def offsets(self) -> float:
        """The part of each row's offset that its patterns hold."""
        return 0.0

    def at_each(self, values: Any) -> Iterator[Patterns]:
        """Its columns, with every row set in turn to each of these values."""
        return map(self._constant, floats(values))

    def slopes(self, scale: Floats) -> Patterns:
        """Their derivatives. An error in each column counts by its ``scale``."""
        return self._constant(1.0)

    def _constant(self, value: float) -> Patterns:
        return Patterns(np.array([[value, 0.0]]), np.zeros(self.rows, np.intp))


def levels_of_columns(data: Data[Problem]) -> list[list[float]]:
    """One pass: the values of each column that has just two."""
    values = data.reduce(_some_values, lambda first, second: [*map(_union, first, second)])
    return [sorted(each) if len(each) == 2 else [] for each in values]


def _some_values(chunk: Problem) -> list[set[float]]:
    """For each column, three of its values, or all if it has fewer."""
    used = taking_part(chunk)
    rows = rows_of(chunk.X if used.all() else chunk.X[used], intercept=False)
    values = []
    for column in rows.each_column(np.arange(rows.columns)):
        low, high = column.min(), column.max()
        between = column[((low < column) & (column < high)).argmax()]
        values.append({float(low), float(high), float(between)})
    return values


def _union(first: set[float], second: set[float]) -> set[float]:
    return first if len(first) > 2 else first | second  # three are enough to tell
