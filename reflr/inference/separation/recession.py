"""The directions of recession, as a small problem in the space that the tied pairs leave flat.

Each such direction is a combination t of the relations among the tied pairs, with ``M @ t >= 0``.
M has a row for each separated pair, and repeated rows count once. Holding a parameter adds one
equation, and most rows can then be seen to be separated by the signs in M alone.
"""

from hashlib import blake2b

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from reflr.data.dense import DenseRows
from reflr.data.observations import Observations
from reflr.data.sparse import SparseRows
from reflr.fitting.existence.dependence import relations
from reflr.fitting.existence.separation import independent_columns, separated_rows
from reflr.fitting.existence.witnesses import Relation, as_rows, margin_signs
from reflr.models import Binomial, Penalty
from reflr.numerics.arrays import Floats, Indices, Mask, Matrix, dense, floats, widened


class Cone:
    """The directions of recession of binary ``pairs``, given the ones that are ``separated``.

    Attributes:
        vectors: The relations among the tied pairs, one a row of a sparse matrix.
        independent: The places of the parameters that those do not make redundant.
    """

    def __init__(self, pairs: Observations, separated: Mask) -> None:
        self.pairs = pairs
        self.separated = separated
        basis = relations_among(pairs.take(np.flatnonzero(~separated)))
        self.independent = independent_columns(pairs, basis)
        self.vectors = as_rows(basis, pairs.width)
        self._by_parameter = self.vectors.tocsc()
        apart = pairs.take(np.flatnonzero(separated))
        A, V = sparse.csr_array(apart.rows.whole()), self.vectors.T
        resolution = np.append(pairs.resolution, [0.0] * pairs.intercepts)
        self._resolution = floats([resolution[each.places].max() for each in basis])
        # Where float64 would round a relation's margins, M holds only their signs.
        is_whole = np.array([each.exact and not (each.shares % 1).any() for each in basis], bool)
        is_small = (self._resolution == 0) & (_largest(abs(A) @ abs(V)) < 2**53)
        is_one_term = _largest(abs(A).sign() @ abs(V)) <= 1
        self._has_values = is_whole & (is_small | is_one_term)
        M = sparse.diags_array(floats(apart.family.signs(apart.y))) @ A @ V
        if len(others := np.flatnonzero(~self._has_values)):
            signs = floats([margin_signs(apart, basis[k].vector, basis[k].exact) for k in others])
            M = M @ sparse.diags_array(floats(self._has_values))
            M += sparse.csr_array(signs.T) @ sparse.eye_array(len(basis), format="csr")[others]
        self._M, self._row_of = _distinct_rows(sparse.csr_array(M))
        self._by_relation = self._M.tocsc()
        self._is_one_sided = one_sided(self._M)
        self._covers = abs(self._M).sign() @ self._is_one_sided
        self._core = np.flatnonzero(self._covers == 0)
        self._pairs_by_row = sparse.csr_array(
            (np.ones(len(apart)), (self._row_of, np.flatnonzero(separated))),
            (self._M.shape[0], len(separated)),
        )
        self._known: dict[bytes, Indices] = {}
        self._solved: dict[bytes, Mask | None] = {}

    @property
    def diverging(self) -> Mask:
        """The parameters that the tied pairs do not determine."""
        return np.asarray(np.diff(self._by_parameter.indptr) > 0)

    def tied_without(self, j: int) -> Indices:
        """The pairs that the other parameters cannot separate while this one is held."""
        relations, shares = _line(self._by_parameter, j)
        if (key := relations.tobytes() + shares.tobytes()) in self._known:
            return self._known[key]  # many parameters may share an equation
        # A row stays separated if a free relation with only one sign has a part in it.
        moved = [_line(self._by_relation, k)[0] for k in relations[self._is_one_sided[relations]]]
        rows, covers = np.unique(np.concatenate([self._core[:0], *moved]), return_counts=True)
        rows = np.union1d(self._core, rows[covers == self._covers[rows]])
        some = self._M[rows]
        columns = np.union1d(some.indices, relations)
        held = widened(shares, np.searchsorted(columns, relations), len(columns))
        small = dense(some[:, columns]), held, self._has_values[columns], self._resolution[columns]
        if (
            alike := blake2b(b"".join(map(np.ndarray.tobytes, small))).digest()
        ) not in self._solved:
            self._solved[alike] = _tied_by(
                *small
            )  # as many levels of a factor may pose one problem
        if (tied := self._solved[alike]) is None:
            others = self.pairs.keep(np.delete(np.arange(self.pairs.width), j))
            return np.flatnonzero(self.separated & ~separated_rows(others))
        self._known[key] = np.sort(self._pairs_by_row[rows[tied]].indices).astype(np.intp)
        return self._known[key]

    def flat_directions(self, dropped: Mask, places: Indices) -> Floats:
        """As rows, a basis of the directions in ``places`` that move only the ``dropped`` pairs.

        The other places must be 0 in all the other pairs.
        """
        vectors = self.vectors[:, places]
        inside = np.flatnonzero(np.diff(vectors.indptr))
        M = dense(self._M[np.unique(self._row_of[~dropped[self.separated]])][:, inside])
        is_exact = self._has_values[inside].all() and not self._resolution[inside].any()
        if M.size and is_exact and np.linalg.matrix_rank(M) == M.shape[1]:
            return np.zeros((0, len(places)))
        vectors = dense(vectors[inside])
        if M.size:
            basis = relations_among(self.pairs.take(np.flatnonzero(~dropped)).keep(places))
            vectors = dense(as_rows(basis, len(places)))
        return np.asarray(vectors / np.abs(vectors).max(axis=1, keepdims=True))


def relations_among(data: Observations) -> list[Relation]:
    """:func:`relations`, of which no rows at all have one for each term."""
    if len(data):
        return relations(data)
    return [Relation.of_zeros(j, data.width) for j in range(data.width)]


def one_sided(M: Matrix) -> Mask:
    """The columns of a CSR matrix whose entries all have one sign."""
    above, below = (np.bincount(M.indices[s * M.data > 0], minlength=M.shape[1]) for s in (1, -1))
    return np.asarray((above > 0) != (below > 0))


def _line(M: Matrix, k: int) -> tuple[Indices, Floats]:
    """The places and the entries of a column of a CSC matrix."""
    stored = slice(*M.indptr[k : k + 2])
    return M.indices[stored], M.data[stored]


def _largest(M: Matrix) -> Floats:
    """The size of the largest entry in each column."""
    return SparseRows(sparse.csr_array(M), intercept=False).largest()


def _distinct_rows(M: Matrix) -> tuple[Matrix, Indices]:
    """Those of a CSR matrix, and which of them each row is."""
    M.eliminate_zeros()
    M.sort_indices()
    counts = np.diff(M.indptr)
    is_stored = np.arange(counts.max(initial=1)) < counts[:, None]
    padded = np.zeros((*is_stored.shape, 2))
    padded[is_stored] = np.column_stack([M.indices, M.data])
    as_bytes = padded.reshape(len(counts), -1).view(f"V{16 * is_stored.shape[1]}")[:, 0]
    _, firsts, of_row = np.unique(as_bytes, return_index=True, return_inverse=True)
    return M[firsts], of_row


def _tied_by(M: Floats, held: Floats, has_values: Mask, resolution: Floats) -> Mask | None:
    """The rows that the equation ``held @ t = 0`` ties, if M is exact enough to tell."""
    rows, columns = _in_doubt(M, held != 0)
    if np.count_nonzero(held) == 1:  # then the equation only removes a relation
        columns &= held == 0
    # An equation has no slack, so it cannot stand as a row in columns that have some.
    if not has_values[columns].all() or resolution[columns & (held != 0)].any():
        return None
    small = np.vstack([M[rows], held, -held])[:, columns]
    return widened(~_separated(small, resolution[columns])[:-2], np.flatnonzero(rows), len(M))


def _separated(M: Floats, resolution: Floats) -> Mask:
    """The rows that some t with ``M @ t >= 0`` makes positive."""
    data = Observations(
        DenseRows(M, intercept=False),
        np.ones(len(M)),
        Binomial(),
        Penalty.on_columns(M.shape[1], 0),
        resolution,
    )
    return separated_rows(data.keep(independent_columns(data, relations(data))) if M.size else data)


def _in_doubt(M: Floats, held: Mask) -> tuple[Mask, Mask]:
    """The rows that an equation among the ``held`` columns may tie, and the columns of those rows.

    A free column with one sign separates all its rows, whatever the other columns do to them. And a
    part of M that shares no column with the equation, even by way of other rows, stays as it was.
    """
    rows = np.ones(len(M), bool)
    while True:
        is_one_sided = ~held & ((M[rows] > 0).any(axis=0) != (M[rows] < 0).any(axis=0))
        if not is_one_sided.any():
            break
        rows &= ~M[:, is_one_sided].any(axis=1)
    used = sparse.csr_array(np.vstack([M[rows] != 0, held]))
    part = connected_components(used.T @ used, directed=False)[1]
    columns = part == part[held.argmax()]
    return rows & ~M[:, ~columns].any(axis=1), columns
