"""Rows that are held in an ordinary array. It is never copied whole, nor written to."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from reflr.data.rows import BLOCK_ENTRIES, SUMMED_ROWS, Block, Result, Rows, Survey
from reflr.numerics.arrays import (
    Floats,
    Indices,
    Mask,
    as_slice,
    evenly_spaced,
    floats,
    spans,
    tiles,
)
from reflr.numerics.compensated import split_dot, split_sum

EXACT_ENTRIES = 2**14  # the many temporaries of an exact product must all stay in cache
SQUARED_BYTES = 2**18  # squares that leave this core's cache take four times as long
KEPT_ENTRIES = 2**22  # up to 32 MB, rescaled columns are kept and not made anew for each pass
SURVEYED_ROWS = 101  # quartiles that only choose units need no more


@dataclass(frozen=True)
class DenseBlock(Block):
    """``scratch`` is room for one temporary like ``X``, which the blocks of a pass may share.

    Dask's workers hand all freed memory back to the system, and getting it again doubles the time.
    """

    scratch: Floats | None = None

    def sums_of_squares(self, r: Floats) -> Floats:
        sums = np.zeros((len(r), self.X.shape[1]))
        for rows, columns in tiles(self.X, SQUARED_BYTES // self.X.itemsize):
            sums[:, columns] += r[:, rows] @ np.square(self.X[rows, columns])
        return self._ending_in(sums, r.sum(axis=1))

    def pairwise_sums(self, r: Floats) -> list[Floats]:
        rows, columns = self.X.shape
        chunks = rows // SUMMED_ROWS
        end = chunks * SUMMED_ROWS
        by_chunk = r[:, :end].reshape(len(r), chunks, SUMMED_ROWS).transpose(1, 0, 2)
        sums = np.empty((chunks + 1, len(r), columns))
        np.matmul(by_chunk, self.X[:end].reshape(chunks, SUMMED_ROWS, columns), out=sums[:-1])
        sums[-1] = r[:, end:] @ self.X[end:]
        # Uncentred columns magnify the error of the intercept's sum most, so it gets none.
        return list(map(self._ending_in, split_sum(sums), split_sum(r, axis=1)))

    def exact_times(self, table: Floats) -> list[Floats]:
        parts = np.empty((2, len(table), len(self.X)))
        for span, A in self._short_pieces():
            for k, parameters in enumerate(table):
                parts[:, k, span] = split_dot(A, parameters, axis=1)
        return list(parts)

    def exact_sums(self, r: Floats) -> list[Floats]:
        total = np.zeros((2, len(r), self.X.shape[1] + self.intercept))
        for span, A in self._short_pieces():
            parts = np.stack([split_dot(A, each[span, None], axis=0) for each in r], axis=1)
            total = np.array(split_sum(np.concatenate([total, parts])))
        return list(total)

    def gram(self, v: Floats, used: Mask) -> Floats:
        factors = v.astype(self.X.dtype)
        if len(v) == 1 and used.all():
            B = np.multiply(self.X, factors.T, out=self.scratch)
            return np.asarray(B.T @ B)
        scores, columns = used.nonzero()
        B = self._by_column[columns]
        B *= factors[scores]
        return np.asarray(B @ B.T)

    @cached_property
    def _by_column(self) -> Floats:
        return np.ascontiguousarray(self.X.T)

    def _short_pieces(self) -> Iterator[tuple[slice, Floats]]:
        for span in spans(len(self.X), EXACT_ENTRIES // (self.X.shape[1] + 1) + 8):
            yield span, replace(self, X=self.X[span]).dense()


@dataclass(frozen=True)
class DenseRows(Rows):
    """The rows ``index`` of ``X``, or all of them, each less ``shift`` and times ``scale``."""

    X: Floats
    intercept: bool
    index: Indices | None = None
    shift: Floats | None = None
    scale: Floats | None = None

    is_sparse = False

    def __len__(self) -> int:
        return len(self.X if self.index is None else self.index)

    def block(self, span: slice) -> Block:
        which = span if self.index is None else as_slice(self.index[span])
        return DenseBlock(self._rescaled(self.X[which]), self.intercept)

    def centred(self, centre: Floats, dtype: Any, count: int) -> Iterator[tuple[slice, Block]]:
        return dense_copies(self, centre, dtype, count)

    def features(self, which: slice | Indices = slice(None)) -> Floats:
        return self._rescaled(self.X[which if self.index is None else self.index[which]])

    def matrix(self) -> Floats:
        return self.features()

    def take(self, which: Indices) -> Rows:
        return replace(self, index=which if self.index is None else self.index[which])

    def by_column(self) -> Rows:
        is_tall = len(self) > self.columns  # else a column is so short that order does not matter
        return DenseRows(np.asfortranarray(self.features()), self.intercept) if is_tall else self

    def copied(self) -> Rows:
        return DenseRows(self.features(), self.intercept)

    def keep(self, columns: Indices, intercept: bool) -> Rows:
        if len(columns) == self.columns:
            return replace(self, intercept=intercept)
        if self.index is not None:
            X = self.X[np.ix_(self.index, columns)]
        else:  # each is several times as quick as the other on its own order
            X = self.X.take(columns, axis=1) if self.X.flags.c_contiguous else self.X[:, columns]
        return DenseRows(self._rescaled(X, columns), intercept)

    def survey(self) -> Survey:
        entries = np.sort(self.features(evenly_spaced(len(self), SURVEYED_ROWS)), axis=0)
        last = len(entries) - 1
        middle = entries[last // 2] if self.intercept else np.zeros(self.columns)
        farthest = np.maximum(entries[-1] - middle, middle - entries[0])
        quartile = np.maximum(entries[last - last // 4] - middle, middle - entries[last // 4])
        shift = self.exact_shift(np.where(4 * farthest < np.abs(middle), middle, 0.0))
        size = np.minimum(np.where(quartile > 0, quartile, farthest), sys.float_info.max)
        if_constant = np.where(middle != shift, np.abs(middle), 1.0)
        return Survey(middle, shift, np.where(size > 0, size, if_constant))

    def rescaled(self, shift: Floats, scale: Floats) -> Rows:
        needed_shift = shift if np.count_nonzero(shift) else None
        needed_scale = scale if np.count_nonzero(scale != 1) else None
        rows = DenseRows(self.X, self.intercept, self.index, needed_shift, needed_scale)
        return rows.copied() if len(self) * self.columns <= KEPT_ENTRIES else rows

    def _rescaled(self, X: Floats, columns: slice | Indices | int = slice(None)) -> Floats:
        X = X if self.shift is None else X - self.shift[columns]
        return X if self.scale is None else X * self.scale[columns]

    def exact_shift(self, proposed: Floats) -> Floats:
        """Keep those within a factor of 2 of every entry, which subtract exactly (Sterbenz)."""
        places = proposed.nonzero()[0]

        def misses(_: slice, block: Block) -> Floats:
            ratios = block.X[:, places] / proposed[places]
            return floats((ratios.min(axis=0) <= 0.5) | (ratios.max(axis=0) >= 2))

        if len(places):
            proposed[places[self.total(misses) > 0]] = 0.0
        return proposed

    def _column(self, j: int) -> Floats:
        return self._rescaled(
            self.X[:, j].copy() if self.index is None else self.X[self.index, j], j
        )

    def _results(self, function: Callable[[slice, Block], Result], scores: int) -> Iterator[Result]:
        # Each further score needs room for 8 temporaries. Below 512 rows, BLAS loses its speed.
        rows = min(max(BLOCK_ENTRIES // max(self.width + 8 * (scores - 1), 1), 512), 2**14)
        for span in self.spans(rows // SUMMED_ROWS * SUMMED_ROWS):
            yield function(span, self.block(span))


def dense_copies(
    rows: Rows, centre: Floats, dtype: Any, count: int
) -> Iterator[tuple[slice, Block]]:
    """:meth:`Rows.centred` as dense blocks."""
    # Reusing the copy, and spelling out the centre along its memory, saves a fifth of the time.
    stretches = rows.spans(count)
    shape = max((span.stop - span.start for span in stretches), default=0), rows.width
    is_by_column = not rows.is_sparse and rows.X.flags.fnc
    order: Any = "F" if is_by_column else "C"
    copy, scratch = np.empty(shape, dtype, order), np.empty(shape, dtype, order)
    centres = np.tile(centre.astype(dtype), (1 if is_by_column else len(copy), 1))
    for span in stretches:
        A = copy[: span.stop - span.start]
        A[:, : rows.columns] = rows.features(span)
        A[:, rows.columns :] = 1
        A -= centres[: len(A)]
        yield span, DenseBlock(A, intercept=False, scratch=scratch[: len(A)])
