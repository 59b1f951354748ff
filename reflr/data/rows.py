"""``Rows``: the one way to read the features, however they are stored.

A row is its features and then any *intercepts*: a 1, or an ordinal model's thresholds. A pass
applies a function to each block of rows and adds up the results. Anything else asks for a few rows
or columns.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from reflr.numerics.arrays import (
    AnyArray,
    Floats,
    Indices,
    Mask,
    Matrix,
    dense,
    floats,
    largest_by_column,
    nonzeros_of,
    spans,
    with_ones,
)

if TYPE_CHECKING:
    from reflr.data.levels import Levels

Result = TypeVar("Result")

BLOCK_ENTRIES = 2**19  # 4 MB: enough for BLAS to use its threads, and still in cache afterwards
SUMMED_ROWS = 64  # a plain sum of this many terms loses only a few ulps, even if they are sorted
SMALL_ENTRIES = 50_000  # up to here, NumPy's calls cost more than their arithmetic


@dataclass(frozen=True)
class Survey:
    """What a look at the columns shows. Each array has an entry for each column.

    Attributes:
        middle: A typical entry, or 0 where columns cannot be centred.
        shift: The same for a column far from 0, if no entry rounds on losing it. Else 0.
        size: How far a typical entry lies from the middle.
        by_unit: The size of what each unit may lose besides, where its loss does not change.
    """

    middle: Floats
    shift: Floats
    size: Floats
    by_unit: Floats | float = 0.0


@dataclass(frozen=True)
class Block(ABC):
    """Some rows A in memory, and their products. The accurate ones come as parts to be added."""

    X: Matrix
    intercept: bool

    def times(self, table: Floats) -> Floats:
        """``table @ Aᵀ``: the scores that a table of parameters gives the rows."""
        z = floats(table[:, : self.X.shape[1]] @ self.X.T)
        if self.intercept:
            z += table[:, -1:]
        return z

    def sums(self, r: Floats) -> Floats:
        """``r @ A``, by long plain sums."""
        return self._ending_in(r @ self.X, r.sum(axis=1))

    def sums_of_squares(self, r: Floats) -> Floats:
        """``r @ A²``, with each entry squared."""
        return self.squared.sums(r)

    def mapped(self, function: Callable[[Floats], Floats]) -> Self:
        """With a function applied to each entry. It must leave 0 and 1 as they are."""
        return replace(self, X=function(self.X))

    def dense(self) -> Floats:
        """A itself."""
        return dense(with_ones(self.X, self.intercept))

    @cached_property
    def squared(self) -> Self:
        """The same with each entry squared."""
        return self.mapped(np.square)

    @abstractmethod
    def pairwise_sums(self, r: Floats) -> list[Floats]:
        """``r @ A`` by short sums, since one long sum would lose digits on sorted rows."""

    @abstractmethod
    def exact_times(self, table: Floats) -> list[Floats]:
        """``table @ Aᵀ`` with twice the digits."""

    @abstractmethod
    def exact_sums(self, r: Floats) -> list[Floats]:
        """``r @ A`` with twice the digits."""

    @abstractmethod
    def gram(self, v: Floats, used: Mask) -> Floats:
        """BᵀB for the ``used`` entries of each v ⊗ x, where ``v`` has a column for each row x."""

    def _ending_in(self, by_column: Floats, by_ones: Floats) -> Floats:
        return np.concatenate([by_column, by_ones[:, None]], 1) if self.intercept else by_column


class Rows(ABC):
    """All the rows. A new kind of input is a new subclass, and its kind of :class:`Block`."""

    X: Matrix
    intercept: bool
    is_sparse: bool

    @property
    def columns(self) -> int:
        return int(self.X.shape[1])

    @property
    def width(self) -> int:
        return self.columns + self.intercepts

    @property
    def constant(self) -> Indices:
        """The values of the intercepts that add 1 to the score of every row with features."""
        return np.ones(int(self.intercept), np.intp)

    @property
    def intercepts(self) -> int:
        return len(self.constant)

    @property
    def entries(self) -> int:
        """How many are held in memory."""
        return int(self.X.nnz) if self.is_sparse else len(self) * self.columns

    @property
    def levels(self) -> "Levels | None":
        """The dummies of a factor that is worth eliminating, if there is one."""
        return None

    def map(self, function: Callable[[slice, Block], Result], scores: int = 1) -> list[Result]:
        """One pass: the function of each block and its span, with room for ``scores`` a row."""
        return list(self._results(function, scores))

    def spans(self, size: int) -> list[slice]:
        """The rows cut into stretches of about this size. A unit of the loss must stay whole."""
        return spans(len(self), size)

    def whole_units(self, which: Indices) -> Indices:
        """These rows, and any others whose loss depends on them."""
        return which

    def references(self, values: AnyArray) -> AnyArray | int:
        """Of a value for each row, that of the row against which its score counts, if any."""
        return 0

    def contrasts(self, which: Indices) -> "Rows":
        """Some rows less those references. A relation among the terms scores them all 0."""
        return self.take(which)

    def whole(self) -> Matrix:
        """All the rows with their intercepts' columns, in their own kind of matrix."""
        return with_ones(self.matrix(), self.intercept)

    def keep_terms(self, places: Indices) -> "Rows":
        """Some of the columns and intercepts, ascending."""
        columns = places[places < self.columns]
        return self.keep(columns, len(columns) < len(places))

    def with_terms(self, rows: "Rows") -> "Rows":
        """Other rows in place of these, in the same units."""
        return rows

    def with_features(self, rows: "Rows") -> "Rows":
        """The same, but with these intercepts."""
        return self.with_terms(rows)

    def exact_shift(self, proposed: Floats) -> Floats:
        """Keep those of a shift for each column that subtract exactly from every entry."""
        return np.zeros_like(proposed)

    def times(self, table: Floats) -> Floats:
        return np.hstack(self.map(lambda _, block: block.times(table), len(table)))

    def total(self, function: Callable[[slice, Block], Floats], scores: int = 1) -> Floats:
        """One pass, with the results added up."""
        return reduce(np.add, self._results(function, scores))

    def sums(self, r: Floats) -> Floats:
        return self.total(lambda span, block: block.sums(r[:, span]), len(r))

    def largest(self) -> Floats:
        """The size of the largest entry in each column."""
        sizes = np.max(self.map(lambda _, block: largest_by_column(block.X)), axis=0)
        return np.append(sizes, [1.0] * self.intercept)

    def each_column(self, places: Indices) -> Iterator[Floats]:
        """Some columns in turn, dense."""
        return (
            self._column(j) if j < self.columns else np.ones(len(self)) for j in places.tolist()
        )

    def nonzeros(self, places: Indices) -> Iterator[tuple[Indices, Floats]]:
        """The same, each as the rows in which it is not 0, and its entries there."""
        return map(nonzeros_of, self.each_column(places))

    def stored(self) -> Indices:
        """How many entries of each column are held in memory."""
        return np.full(self.columns, len(self))

    def in_single_precision(self) -> "Rows":
        """The same rows for products that need only six digits, if float32 makes those quicker."""
        return self

    def by_column(self) -> "Rows":
        """The same rows, held so that taking some of the columns is quick. It may be a copy."""
        return self

    def copied(self) -> "Rows":
        """The same rows side by side in memory, where they are quicker to read."""
        return self

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def block(self, span: slice) -> Block:
        """Consecutive rows."""

    @abstractmethod
    def centred(self, centre: Floats, dtype: Any, count: int) -> Iterator[tuple[slice, Block]]:
        """Copies of about ``count`` rows at a time, less the centre, with the ones written out."""

    @abstractmethod
    def features(self, which: slice | Indices = slice(None)) -> Floats:
        """A few rows without their ones, dense."""

    @abstractmethod
    def matrix(self) -> Matrix:
        """All the rows without their ones, in their own kind of matrix."""

    @abstractmethod
    def take(self, which: Indices) -> "Rows":
        """Some of the rows."""

    @abstractmethod
    def keep(self, columns: Indices, intercept: bool) -> "Rows":
        """Some of the columns, ascending."""

    @abstractmethod
    def survey(self) -> Survey:
        """Look at the columns."""

    @abstractmethod
    def rescaled(self, shift: Floats, scale: Floats) -> "Rows":
        """With the columns ``(X - shift) * scale``, for the survey's shift."""

    @abstractmethod
    def _column(self, j: int) -> Floats: ...

    @abstractmethod
    def _results(
        self, function: Callable[[slice, Block], Result], scores: int
    ) -> Iterator[Result]: ...
