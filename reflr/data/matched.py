"""The rows of matched sets. A set's rows stay together, and only their differences matter."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, starmap
from typing import Any

import numpy as np

from reflr.data.dense import DenseRows, dense_copies
from reflr.data.rows import Block, Result, Rows, Survey
from reflr.numerics.arrays import AnyArray, Floats, Indices, Matrix, evenly_spaced

SETS_A_BLOCK = 4_096  # the recursion goes through so many at once, which pays for NumPy's calls
MOST_BLOCK_ENTRIES = 2**22  # but not with over 32 MB of rows
PROBED_SETS = 101  # to guess which columns are worth shifting


@dataclass(frozen=True)
class MatchedRows(Rows):
    """The ``inner`` rows, with no intercept. Each has the number of its set in ``sets``."""

    inner: Rows
    sets: Indices

    intercept = False

    def __len__(self) -> int:
        return len(self.sets)

    @property
    def X(self) -> Matrix:
        return self.inner.X

    @property
    def is_sparse(self) -> bool:  # type: ignore[override]
        return self.inner.is_sparse

    @cached_property
    def starts(self) -> Indices:
        """The first row of each set."""
        return np.flatnonzero(np.diff(self.sets, prepend=-1))

    @cached_property
    def firsts(self) -> Indices:
        """For each row, the first of its set."""
        return np.repeat(self.starts, np.diff(self.starts, append=len(self)))

    def spans(self, size: int) -> list[slice]:
        many_sets = SETS_A_BLOCK * len(self) // len(self.starts)
        size = max(size, min(many_sets, MOST_BLOCK_ENTRIES // max(self.columns, 1)), 1)
        bounds = np.union1d(self.firsts[::size], len(self)).tolist()
        return [*starmap(slice, pairwise(bounds))]

    def whole_units(self, which: Indices) -> Indices:
        return np.flatnonzero(np.isin(self.sets, self.sets[which]))

    def references(self, values: AnyArray) -> AnyArray | int:
        return values[self.firsts]

    def contrasts(self, which: Indices) -> Rows:
        return DenseRows(self.features(which) - self.features(self.firsts[which]), intercept=False)

    def block(self, span: slice) -> Block:
        return self.inner.block(span)

    def centred(self, centre: Floats, dtype: Any, count: int) -> Iterator[tuple[slice, Block]]:
        return dense_copies(self, centre, dtype, count)

    def features(self, which: slice | Indices = slice(None)) -> Floats:
        return self.inner.features(which)

    def matrix(self) -> Matrix:
        return self.inner.matrix()

    def take(self, which: Indices) -> Rows:
        return MatchedRows(self.inner.take(which), self.sets[which])

    def keep(self, columns: Indices, intercept: bool) -> Rows:
        return self.with_terms(self.inner.keep(columns, intercept=False))

    def with_terms(self, rows: Rows) -> Rows:
        return self if rows is self.inner else replace(self, inner=rows)

    def largest(self) -> Floats:
        return self.inner.largest()

    def copied(self) -> Rows:
        return self.with_terms(self.inner.copied())

    def by_column(self) -> Rows:
        return self.with_terms(self.inner.by_column())

    def survey(self) -> Survey:
        survey = self.inner.survey()
        return replace(survey, by_unit=survey.size)

    def rescaled(self, shift: Floats, scale: Floats) -> Rows:
        """A column far from 0 also loses its first entry in each set, where that is exact."""
        rows = self.inner.rescaled(shift, scale)
        probed = self.starts[evenly_spaced(len(self.starts), PROBED_SETS)]
        firsts, seconds = rows.features(probed), rows.features((probed + 1) % len(self))
        are_near = 4 * np.abs(seconds - firsts) < np.abs(firsts)
        places = np.flatnonzero(2 * are_near.sum(axis=0) > len(are_near))
        if rows.is_sparse or not len(places):
            return self.with_terms(rows)
        X = np.array(rows.features())
        for j in places:
            column, first = X[:, j], X[self.starts, j]
            ends = np.array(
                [each.reduceat(column, self.starts) for each in (np.minimum, np.maximum)]
            )
            is_exact = ((ends / first > 0.5) & (ends / first < 2)).all(axis=0)  # Sterbenz's lemma
            column -= np.repeat(first * is_exact, np.diff(self.starts, append=len(self)))
        return self.with_terms(DenseRows(X, intercept=False))

    def _column(self, j: int) -> Floats:
        return self.inner._column(j)

    def _results(self, function: Callable[[slice, Block], Result], scores: int) -> Iterator[Result]:
        return (function(span, self.block(span)) for span in self._spans)

    @cached_property
    def _spans(self) -> list[slice]:
        return self.spans(2**14)
