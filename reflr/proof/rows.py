"""Products with the rows of the data, in balls. A float is an exact ball."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from flint import arb, arb_mat

from reflr.arrays import AnyArray, spans, with_ones
from reflr.observations import Observations
from reflr.proof.balls import dot

BLOCK_ENTRIES = 2**18
MOST_KEPT_ENTRIES = 2 * 10**7  # 1 GB as balls; larger data are converted anew on each pass

Vectors = Sequence[Sequence[arb]]


class BallRows:
    """The rows x, each ending in a 1 if there is an intercept."""

    def __init__(self, data: Observations) -> None:
        self.data = data
        rows = BLOCK_ENTRIES // max(data.width, 1)
        self._spans = spans(len(data), max(rows, min(data.width, 256)))
        self._kept: dict[int, arb_mat] = {}

    def blocks(self) -> Iterator[tuple[slice, arb_mat]]:
        for span in self._spans:
            rows = self._kept.get(span.start)
            if rows is None:
                rows = arb_mat(self.data.with_ones(span).tolist())
                if span.stop * self.data.width <= MOST_KEPT_ENTRIES:
                    self._kept[span.start] = rows
            yield span, rows

    def times(self, vectors: Vectors) -> list[list[arb]]:
        """X v for each vector."""
        columns = arb_mat([list(v) for v in vectors]).transpose()
        entries = [entry for _, rows in self.blocks() for entry in (rows * columns).entries()]
        return [entries[k :: len(vectors)] for k in range(len(vectors))]

    def sums(self, vectors: Vectors) -> list[arb]:
        """Xᵀ r for each vector, one after the other."""
        total = arb_mat(len(vectors), self.data.width)
        for span, rows in self.blocks():
            total += arb_mat([list(r[span]) for r in vectors]) * rows
        return list(total.entries())

    def squares(self, c: Sequence[arb]) -> arb_mat:
        """Σ c x xᵀ."""
        total = arb_mat(self.data.width, self.data.width)
        for span, rows in self.blocks():
            pairs = zip(c[span], rows.tolist(), strict=True)
            total += rows.transpose() * arb_mat([[ci * x for x in row] for ci, row in pairs])
        return total

    def longest(self, metric: arb_mat) -> arb:
        """An upper bound on xᵀ M x over the rows."""
        longest = arb(0)
        for _, rows in self.blocks():
            for x, solved in zip(rows.tolist(), (rows * metric).tolist(), strict=True):
                longest = longest.max(dot(x, solved).upper())
        return longest


class SparseBallRows(BallRows):
    """The same, with the two products that a gradient needs taken over the stored entries only."""

    def times(self, vectors: Vectors) -> list[list[arb]]:
        rows, columns, values = self._entries
        return [_scattered(v, columns, values, rows, len(self.data)) for v in vectors]

    def sums(self, vectors: Vectors) -> list[arb]:
        rows, columns, values = self._entries
        return [g for r in vectors for g in _scattered(r, rows, values, columns, self.data.width)]

    @cached_property
    def _entries(self) -> tuple[AnyArray, AnyArray, AnyArray]:
        X = with_ones(self.data.stored(), self.data.intercept).tocoo()
        return X.row, X.col, X.data


def rows_of(data: Observations) -> BallRows:
    return SparseBallRows(data) if data.is_sparse else BallRows(data)


def _scattered(
    vector: Sequence[arb], sources: AnyArray, values: AnyArray, targets: AnyArray, length: int
) -> list[arb]:
    balls, total = np.fromiter(vector, dtype=object), np.full(length, arb(0), dtype=object)
    for span in spans(len(values), BLOCK_ENTRIES):
        np.add.at(total, targets[span], balls[sources[span]] * values[span])
    return list(total)
