"""The directions of recession, as a small problem in the space that the tied pairs leave flat.

Each such direction is a combination t of the relations among the tied pairs, with ``M @ t >= 0``.
M has a row for each separated pair, and repeated rows count once. Holding a parameter adds one
equation, and most rows can then be seen to be separated by the signs in M alone.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from reflr.data.dense import DenseRows
from reflr.data.observations import Observations
from reflr.fitting.existence.dependence import relations
from reflr.fitting.existence.separation import independent_columns, separated_rows
from reflr.fitting.existence.witnesses import Relation, margin_signs
from reflr.models import Binomial, Penalty
from reflr.numerics.arrays import Floats, Indices, Mask, widened
from reflr.numerics.rationals import rounded


class Cone:
    """The directions of recession of binary ``pairs``, given the ones that are ``separated``.

    Attributes:
        vectors: The relations among the tied pairs, one a row.
        independent: The places of the parameters that those do not make redundant.
    """

    def __init__(self, pairs: Observations, separated: Mask) -> None:
        self.pairs = pairs
        self.separated = separated
        basis = relations_among(pairs.take(np.flatnonzero(~separated)))
        self.independent = independent_columns(pairs, basis)
        apart = pairs.take(np.flatnonzero(separated))
        resolution = np.append(pairs.resolution, [0.0] * pairs.intercepts)
        self.vectors = np.zeros((len(basis), pairs.width))
        # Where float64 would round a relation's margins, M holds only their signs.
        self._has_values = np.zeros(len(basis), bool)
        self._resolution = np.zeros(len(basis))
        M = np.zeros((len(apart), len(basis)))
        for k, relation in enumerate(basis):
            places = np.flatnonzero(relation.vector)
            v = self.vectors[k, places] = rounded(relation.vector[places])
            self._resolution[k] = resolution[places].max()
            entries = np.array([*apart.rows.each_column(places)])
            is_whole = relation.exact and not (relation.vector[places] % 1).any()
            is_small = not self._resolution[k] and (np.abs(v) @ np.abs(entries)).max() < 2**53
            is_one_term = (np.abs(v) @ (entries != 0)).max() <= 1
            self._has_values[k] = is_whole and (is_small or is_one_term)
            if self._has_values[k]:
                M[:, k] = apart.family.margins(v @ entries, apart.y)
            else:
                M[:, k] = margin_signs(apart, relation.vector, relation.exact)
        self._M, self._row_of = np.unique(M, axis=0, return_inverse=True)
        self._known: dict[bytes, Mask] = {}

    def separated_without(self, j: int) -> Mask:
        """The pairs that the other parameters separate while this one is held."""
        held = self.vectors[:, j]
        rows, columns = _in_doubt(self._M, held != 0)
        if np.count_nonzero(held) == 1:  # then the equation only removes a relation
            columns &= held == 0
        # An equation has no slack, so it cannot stand as a row in columns that have some.
        if not self._has_values[columns].all() or self._resolution[columns & (held != 0)].any():
            others = self.pairs.keep(np.delete(np.arange(self.pairs.width), j))
            return self.separated & separated_rows(others)
        if (key := held.tobytes()) not in self._known:  # many parameters may share an equation
            self._known[key] = ~rows
            small = np.vstack([self._M[rows], held, -held])[:, columns]
            self._known[key][rows] = _separated(small, self._resolution[columns])[:-2]
        still = self._known[key][self._row_of]
        return widened(still, np.flatnonzero(self.separated), len(self.separated))

    def flat_directions(self, dropped: Mask, places: Indices) -> Floats:
        """As rows, a basis of the directions in ``places`` that move only the ``dropped`` pairs.

        The other places must be 0 in all the other pairs.
        """
        inside = self.vectors[:, places].any(axis=1)
        M = self._M[np.unique(self._row_of[~dropped[self.separated]])][:, inside]
        is_exact = self._has_values[inside].all() and not self._resolution[inside].any()
        if M.size and is_exact and np.linalg.matrix_rank(M) == M.shape[1]:
            return np.zeros((0, len(places)))
        vectors = self.vectors[inside][:, places]
        if M.size:
            basis = relations_among(self.pairs.take(np.flatnonzero(~dropped)).keep(places))
            vectors = np.reshape([rounded(each.vector) for each in basis], (-1, len(places)))
        return np.asarray(vectors / np.abs(vectors).max(axis=1, keepdims=True))


def relations_among(data: Observations) -> list[Relation]:
    """:func:`relations`, of which no rows at all have one for each term."""
    if len(data):
        return relations(data)
    return [Relation(j, v, True) for j, v in enumerate(np.eye(data.width, dtype=object))]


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
