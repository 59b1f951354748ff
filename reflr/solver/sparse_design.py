"""The design of a sparse problem: one block, whose products cost only its stored entries."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import sparse

from reflr.arrays import AnyArray, Floats, Matrix
from reflr.solver.compensated import on_grid, product_errors
from reflr.solver.design import CHUNK_ROWS, Design


@dataclass(frozen=True)
class SparseDesign(Design):
    """Only columns with no zero are ever shifted, so the new columns are as sparse as the old."""

    is_sparse: ClassVar[bool] = True

    @cached_property
    def blocks(self) -> list[slice]:
        return [slice(0, len(self.data))]

    @property
    def compensated_blocks(self) -> list[slice]:
        return self.blocks

    def columns(self, block: slice) -> Matrix:
        return self._rows if block == self.blocks[0] else self._rows[block]

    def times(self, columns: Matrix, table: Floats) -> Floats:
        # From the left, SciPy would build a transpose each time, which doubles the cost.
        product: Floats = (columns @ table[..., : self.data.columns].T).T
        return product + table[..., -1:] if self.data.intercept else product

    def sums(self, r: Floats, columns: Matrix) -> Floats:
        turned = self._turned if columns is self._rows else columns.T
        by_ones = r.sum(axis=-1, keepdims=True)[..., : self.data.intercept]
        return np.concatenate([(turned @ r.T).T, by_ones], axis=-1)

    def chunked_sums(self, r: Floats, columns: Matrix) -> Sequence[Floats]:
        chunks, owners = self._chunks
        return [part.T for part in _split_sums(owners, chunks @ r.T)]

    def exact_times(self, columns: Matrix, coef: Floats) -> Sequence[Floats]:
        return _split_product(columns, coef)

    def exact_sums(self, r: Floats, columns: Matrix) -> Sequence[Floats]:
        return _split_product(self._transposed, r)

    def squared(self, columns: Matrix) -> Matrix:
        return _with_entries(columns, np.square(columns.data))

    @cached_property
    def _rows(self) -> Matrix:
        X = self.data.stored()
        if not any(self._changes):
            return X
        return _with_entries(X, (X.data - self.shift[X.indices]) * self.scale[X.indices])

    @cached_property
    def _turned(self) -> Matrix:
        """The transpose as a view, which costs nothing."""
        return self._rows.T

    @cached_property
    def _transposed(self) -> Matrix:
        """The transpose with each column's entries side by side."""
        return self._turned.tocsr()

    @cached_property
    def _chunks(self) -> tuple[Matrix, Matrix]:
        """The columns cut into short pieces, and the matrix that adds up each column's pieces."""
        whole = self._transposed
        counts = -(-np.diff(whole.indptr) // CHUNK_ROWS)
        first = np.append(0, np.cumsum(counts))
        within = np.arange(first[-1]) - np.repeat(first[:-1], counts)
        starts = np.append(np.repeat(whole.indptr[:-1], counts) + CHUNK_ROWS * within, whole.nnz)
        parts = whole.data, whole.indices, starts.astype(whole.indptr.dtype)
        return sparse.csr_array(parts, shape=(first[-1], whole.shape[1])), _adder(first)


def _with_entries(X: Matrix, entries: Floats) -> Matrix:
    return sparse.csr_array((entries, X.indices, X.indptr), shape=X.shape)


def _adder(bounds: AnyArray) -> Matrix:
    """The matrix that adds up the terms between each two bounds."""
    terms = bounds[-1]
    return sparse.csr_array((np.ones(terms), np.arange(terms), bounds), (len(bounds) - 1, terms))


def _split_sums(adder: Matrix, terms: Floats) -> tuple[Floats, Floats]:
    totals = np.repeat(adder @ np.abs(terms), np.diff(adder.indptr), axis=0)
    rounded = on_grid(terms, totals)
    return adder @ rounded, adder @ (terms - rounded)


def _split_product(X: Matrix, v: Floats) -> tuple[Floats, Floats]:
    adder, factors = _adder(X.indptr), v[X.indices]
    exact, remainder = _split_sums(adder, X.data * factors)
    return exact, remainder + adder @ product_errors(X.data, factors)
