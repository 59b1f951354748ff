"""Rows that are held in a CSR matrix, whose products cost only its stored entries.

SciPy multiplies on one core, so a large matrix is cut into a few blocks that threads take at once.
The cuts depend on the matrix alone, and so no result depends on the number of cores.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import pairwise, starmap
from typing import Any, Self

import numpy as np
from scipy import sparse

from reflr.data.dense import DenseRows, dense_copies
from reflr.data.levels import Levels, levels_in
from reflr.data.rows import SMALL_ENTRIES, SUMMED_ROWS, Block, Result, Rows, Survey
from reflr.numerics.arrays import (
    AnyArray,
    Floats,
    Indices,
    Mask,
    Matrix,
    dense,
    floats,
    widened,
    with_ones,
)
from reflr.numerics.compensated import on_grid, product_errors, split_sum

SPARSE_BELOW = 0.04  # from this share of stored entries on, a dense Gram matrix is quicker
LARGEST_SINGLE = 1e10  # float32 holds the square of this, summed over any number of rows
THREAD_ENTRIES = 2**18  # the product of fewer takes no longer than starting a thread
ENTRIES_A_COLUMN = 12  # a block with fewer spends as long on its columns as on its entries
MOST_BLOCKS = 8


class SparseBlock(Block):
    def times(self, table: Floats) -> Floats:
        # From the left, SciPy would build a transpose each time, which doubles the cost.
        z = np.asarray((self.X @ self._as_columns(table[:, : self.X.shape[1]])).T, float, "C")
        z += table[:, -1:] if self.intercept else 0
        return z

    def sums(self, r: Floats) -> Floats:
        columns = self.X.shape[1]
        table = np.empty((len(r), columns + self.intercept))
        table[:, :columns] = (self._transposed @ self._as_columns(r)).T
        table[:, columns:] = r.sum(axis=1, keepdims=True)
        return table

    def mapped(self, function: Callable[[Floats], Floats]) -> Self:
        return replace(self, X=_with_entries(self.X, function(self.X.data)))

    def pairwise_sums(self, r: Floats) -> list[Floats]:
        chunks, adder = self._chunks
        by_column = [part.T for part in _split_sums(adder, chunks @ r.T)]
        return list(map(self._ending_in, by_column, split_sum(r, axis=1)))

    def exact_times(self, table: Floats) -> list[Floats]:
        return _split_products(with_ones(self.X, self.intercept), table)

    def exact_sums(self, r: Floats) -> list[Floats]:
        return list(map(self._ending_in, _split_products(self._by_column, r), split_sum(r, axis=1)))

    def gram(self, v: Floats, used: Mask) -> Floats:
        scores, columns = used.nonzero()
        B = self._with_ones_by_column[columns]
        B.data *= v[scores.repeat(np.diff(B.indptr)), B.indices]
        return dense(B @ B.T)

    def _as_columns(self, table: Floats) -> AnyArray:
        return np.ascontiguousarray(table.T, self.X.dtype)

    @cached_property
    def _transposed(self) -> Matrix:
        return self.X.T

    @cached_property
    def _by_column(self) -> Matrix:
        return self._transposed.tocsr()

    @cached_property
    def _with_ones_by_column(self) -> Matrix:
        return with_ones(self.X, self.intercept).T.tocsr()

    @cached_property
    def _chunks(self) -> tuple[Matrix, Matrix]:
        """The columns cut into short pieces, and the matrix that adds up each column's pieces."""
        whole = self._by_column
        counts = -(-np.diff(whole.indptr) // SUMMED_ROWS)
        first = np.append(0, np.cumsum(counts))
        within = np.arange(first[-1]) - np.repeat(first[:-1], counts)
        starts = np.append(np.repeat(whole.indptr[:-1], counts) + SUMMED_ROWS * within, whole.nnz)
        parts = whole.data, whole.indices, starts.astype(whole.indptr.dtype)
        return sparse.csr_array(parts, shape=(first[-1], whole.shape[1])), _adder(first)


@dataclass(frozen=True)
class SparseRows(Rows):
    """Only columns with no zero are ever shifted, and none is centred, so all stay sparse."""

    X: Matrix
    intercept: bool

    is_sparse = True

    def __len__(self) -> int:
        return int(self.X.shape[0])

    @cached_property
    def levels(self) -> Levels | None:
        return levels_in(self.X, self.intercept)

    def block(self, span: slice) -> Block:
        if span == slice(0, len(self)):
            return self._whole
        return SparseBlock(self.X[span], self.intercept)

    def centred(self, centre: Floats, dtype: Any, count: int) -> Iterator[tuple[slice, Block]]:
        if self.X.nnz >= SPARSE_BELOW * len(self) * self.columns:
            return dense_copies(self, centre, dtype, count)
        return iter([(slice(0, len(self)), self._whole)])

    def features(self, which: slice | Indices = slice(None)) -> Floats:
        return dense(self.X[which])

    def in_single_precision(self) -> Rows:
        fits = np.abs(self.X.data).max(initial=0) < LARGEST_SINGLE
        return (
            replace(self, X=_with_entries(self.X, self.X.data.astype(np.float32))) if fits else self
        )

    def nonzeros(self, places: Indices) -> Iterator[tuple[Indices, Floats]]:
        return ((i[x != 0], x[x != 0]) for i, x in map(self._stored_in, places.tolist()))

    def largest(self) -> Floats:
        sizes = np.append(np.zeros(self.columns), [1.0] * self.intercept)
        np.maximum.at(sizes, self.X.indices, np.abs(self.X.data))
        return sizes

    def stored(self) -> Indices:
        return np.bincount(self.X.indices, minlength=self.columns)

    def matrix(self) -> Matrix:
        return self.X

    def take(self, which: Indices) -> Rows:
        return replace(self, X=self.X[which])

    def keep(self, columns: Indices, intercept: bool) -> Rows:
        if len(columns) == self.columns:
            return self if intercept == self.intercept else replace(self, intercept=intercept)
        is_few = 0 < 2 * len(columns) <= self.columns  # else a copy by column would save nothing
        kept = (self._by_column if is_few else self.X)[:, columns]
        return rows_of(sparse.csr_array(kept), intercept)

    def survey(self) -> Survey:
        counts = self.stored()
        exponents = np.ones(len(self)) @ _with_entries(self.X, floats(np.frexp(self.X.data)[1]))
        size = np.exp2(exponents / np.maximum(counts, 1) - 1)  # a geometric mean ignores a sentinel
        shift = np.zeros(self.columns)
        if self.intercept and len(full := np.flatnonzero(counts == len(self))):
            of_full = DenseRows(dense(self.X[:, full]), intercept=True).survey()
            shift[full] = of_full.shift
            size[full] = np.where(of_full.shift, of_full.size, size[full])
        return Survey(shift, shift, size)

    def rescaled(self, shift: Floats, scale: Floats) -> Rows:
        if not (shift.any() or (scale != 1).any()):
            return self
        entries = (self.X.data - shift[self.X.indices]) * scale[self.X.indices]
        return replace(self, X=_with_entries(self.X, entries))

    @cached_property
    def _whole(self) -> Block:
        return SparseBlock(self.X, self.intercept)

    @cached_property
    def _by_column(self) -> Matrix:
        return self.X.tocsc()

    def _column(self, j: int) -> Floats:
        rows, entries = self._stored_in(j)
        return widened(entries, rows, len(self))

    def _stored_in(self, j: int) -> tuple[Indices, Floats]:
        if j == self.columns:
            return np.arange(len(self)), np.ones(len(self))
        stored = slice(*self._by_column.indptr[j : j + 2])
        return self._by_column.indices[stored], self._by_column.data[stored]

    @cached_property
    def _blocks(self) -> list[tuple[slice, Block]]:
        """A power of two of them, which shares out evenly. Each also pays for every column."""
        most = self.X.nnz // max(THREAD_ENTRIES, ENTRIES_A_COLUMN * self.columns)
        count = min(2 ** max(int(most).bit_length() - 1, 0), MOST_BLOCKS)
        cuts = np.searchsorted(self.X.indptr, np.arange(count) * int(self.X.nnz) // count)
        bounds = np.union1d(cuts, len(self)).tolist()
        return [(span, self.block(span)) for span in starmap(slice, pairwise(bounds))]

    def _results(self, function: Callable[[slice, Block], Result], scores: int) -> Iterator[Result]:
        first, *others = self._blocks
        threads = _threads(os.getpid())  # the context carries NumPy's error state to them
        jobs: list[Callable[[], Result]]
        jobs = [partial(copy_context().run, partial(function, *each)) for each in others]
        with suppress(RuntimeError):  # once Python begins to exit, this thread must do them all
            jobs = [threads.submit(job).result for job in jobs]
        return iter([function(*first), *(job() for job in jobs)])


@cache
def _threads(process: int) -> ThreadPoolExecutor:
    """Each process has its own, since a fork leaves threads behind."""
    return ThreadPoolExecutor(MOST_BLOCKS - 1)


def rows_of(X: Matrix, intercept: bool) -> Rows:
    """The rows of a matrix of either kind. A small sparse one is quicker to read as an array."""
    if not isinstance(X, np.ndarray) and X.shape[0] * X.shape[1] > SMALL_ENTRIES:
        return SparseRows(X, intercept)
    return DenseRows(dense(X), intercept)


def _with_entries(X: Matrix, entries: AnyArray) -> Matrix:
    return sparse.csr_array((entries, X.indices, X.indptr), shape=X.shape)


def _adder(bounds: AnyArray) -> Matrix:
    """The matrix that adds up the terms between each two bounds."""
    terms = bounds[-1]
    return sparse.csr_array((np.ones(terms), np.arange(terms), bounds), (len(bounds) - 1, terms))


def _split_sums(adder: Matrix, terms: Floats) -> tuple[Floats, Floats]:
    totals = np.repeat(adder @ np.abs(terms), np.diff(adder.indptr), axis=0)
    rounded = on_grid(terms, totals)
    return adder @ rounded, adder @ (terms - rounded)


def _split_products(X: Matrix, vectors: Floats) -> list[Floats]:
    adder = _adder(X.indptr)
    parts = np.empty((2, len(vectors), X.shape[0]))
    for k, vector in enumerate(vectors):
        factors = vector[X.indices]
        parts[:, k] = _split_sums(adder, X.data * factors)
        parts[1, k] += adder @ product_errors(X.data, factors)
    return list(parts)
