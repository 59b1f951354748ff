"""A factor with many levels, found among sparse columns: a run of dummies that share no row.

Their block of any Gram matrix is diagonal. So they can be *eliminated*: what remains is a small
problem in the other terms, each taken within the levels. That is the Frisch-Waugh-Lovell theorem.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from reflr.limits import MOST_FITTED_PARAMETERS
from reflr.numerics.arrays import Floats, Indices, Matrix, dense, floats, with_ones

FEWEST_LEVELS = 64  # the whole Hessian of fewer is factored as soon
FEW_OTHERS = 32  # terms: dense rows of so few cost no more than sparse ones


@dataclass(frozen=True)
class Levels:
    """The dummies at the ``places`` among the terms, and the ``others``, with any intercept last.

    Attributes:
        codes: The dummy that is 1 in each row, counted from 0, or their number if there is none.
        rest: The rows of the other terms.
    """

    places: slice
    codes: Indices
    others: Indices
    rest: Matrix

    def __len__(self) -> int:
        return int(self.places.stop - self.places.start)

    def sums(self, weights: Floats) -> tuple[Floats, Floats]:
        """For each level, the total of its rows' weights, and their weighted sum of each term."""
        if sparse.issparse(self.rest):
            sums = dense(self._adder @ (sparse.diags_array(weights) @ self.rest))[:-1]
        else:
            sums = floats([self.totals(weights * column) for column in self.rest.T]).T
        return self.totals(weights), sums.reshape(len(self), len(self.others))

    def totals(self, values: Floats) -> Floats:
        """The sum of each level's values."""
        return floats(self._adder @ values)[:-1]

    @cached_property
    def _adder(self) -> Matrix:
        shape = len(self) + 1, len(self.codes)
        return sparse.csc_array(
            (np.ones(shape[1]), self.codes, np.arange(shape[1] + 1)), shape
        ).tocsr()

    @cached_property
    def firsts(self) -> Indices:
        """The first row of each level. One that has none gets the number of rows."""
        firsts = np.full(len(self) + 1, len(self.codes))
        np.minimum.at(firsts, self.codes, np.arange(len(self.codes)))
        return firsts[:-1]

    @property
    def empty(self) -> Indices:
        """The places among the terms of the dummies that are 0 in every row."""
        return np.asarray(self.places.start + np.flatnonzero(self.firsts == len(self.codes)))

    @cached_property
    def references(self) -> Matrix:
        """The other terms in each level's first row, and then zeros for the rows of no level."""
        has_rows = np.flatnonzero(self.firsts < len(self.codes))
        entries = np.ones(len(has_rows)), has_rows, np.arange(len(has_rows) + 1)
        placed = sparse.csc_array(entries, (len(self) + 1, len(has_rows))).tocsr()
        return placed @ self.rest[self.firsts[has_rows]]

    def contrasts(self, which: Indices | slice = slice(None)) -> Matrix:
        """Each row less its reference. A relation among the terms is one among these columns."""
        if sparse.issparse(self.rest):
            return self.rest[which] - self.references[self.codes[which]]
        return self.rest[which] - self.references.T.take(self.codes[which], 1).T


def levels_in(X: Matrix, intercept: bool) -> Levels | None:
    """The longest run of such columns in a CSR matrix, if it pays to eliminate them."""
    rows, columns = X.shape
    if columns < FEWEST_LEVELS:
        return None
    X = X if X.has_sorted_indices else X.sorted_indices()
    # A run that holds a column must start after any that shares a row with it.
    before = np.append(-1, X.indices[:-1]).astype(X.indices.dtype)[: X.nnz]
    before[X.indptr[:-1][np.diff(X.indptr) > 0]] = -1
    barriers = np.full(columns, -1, X.indices.dtype)
    np.maximum.at(barriers, X.indices, np.where(X.data == 1, before, X.indices))
    lengths = np.arange(columns) - np.maximum.accumulate(barriers)
    end, count = int(lengths.argmax()) + 1, int(lengths.max())
    width = columns + intercept
    kept = width - count
    is_quicker = kept <= FEW_OTHERS or rows * kept**2 <= width**3 or width > MOST_FITTED_PARAMETERS
    if (
        count < max(FEWEST_LEVELS, kept)
        or not is_quicker
        or kept * width > MOST_FITTED_PARAMETERS**2
    ):
        return None
    places = slice(end - count, end)
    from_the_end = np.zeros(columns)
    from_the_end[places] = np.arange(-count, 0)
    codes = (X @ from_the_end + count).astype(np.intp)
    others = np.delete(np.arange(width), places)
    if kept > FEW_OTHERS:
        return Levels(places, codes, others, with_ones(X[:, others[others < columns]], intercept))
    by_term = np.ones((kept, rows))  # NumPy is slow along a short axis
    for k, j in enumerate(others[others < columns]):
        by_term[k] = X @ (np.arange(columns) == j).astype(float)
    return Levels(places, codes, others, by_term.T)
