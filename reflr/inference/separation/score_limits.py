"""Under separation, where a linear function of the parameters tends, such as a new row's score.

The likelihood nears its greatest value along every direction t inside the cone ``M @ t >= 0`` of
:mod:`~reflr.inference.separation.recession`. Let f be the function's slope in t. If f is 0, the
tied pairs determine the function. By Farkas' lemma it tends to infinity along all those directions
exactly if f is a sum of rows of M with weights that are not negative. If neither f nor −f is one,
the data leave the function undetermined.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy import sparse

from reflr.data.rounding import SLACK_ULPS
from reflr.inference.separation.recession import Cone, one_sided
from reflr.numerics.arrays import EPSILON, Floats, Mask, Matrix, dense, floats, spans
from reflr.numerics.factors import stacked_qr, triangular_inverse

ON_THE_CONE = 1e-7  # an angle: orthogonalising timestamps beside an intercept rounds by this much
ROWS_AT_ONCE = 500  # each least-squares problem is tried on this many, and settles some of them


class ScoreLimits:
    """The limits of linear functions of the estimates, which go class by class.

    Attributes:
        diverging: The parameters that the tied pairs do not determine.
    """

    def __init__(self, cone: Cone) -> None:
        self._pairs = pairs = cone.pairs
        self._separated = cone.separated
        self._vectors = cone.vectors
        # The relations hold up to the slack of the entries, and a product with one is rounded.
        ones = [0.0] * pairs.intercepts
        self._relative = 2 * SLACK_ULPS * (np.append(pairs.resolution, ones) + EPSILON)
        least = np.append(np.broadcast_to(pairs.least_slack, pairs.columns), ones)
        self._absolute = 2 * (abs(self._vectors) @ least)
        self.diverging = cone.diverging
        self._edges: dict[bytes, tuple[Floats, Floats]] = {}

    def of(self, weights: Matrix) -> Floats:
        """What to add to each row's finite value for its limit: 0, an infinity or NaN."""
        F = self._slopes(weights)
        limits = np.zeros(F.shape[0])
        if len(rows := np.flatnonzero(np.diff(F.indptr))):
            keys, first, of_row = np.unique(self._keys(F[rows]), True, True)
            found = [
                self._limits(F[rows[first[s]]], keys[s]) for s in spans(len(keys), ROWS_AT_ONCE)
            ]
            limits[rows] = np.concatenate(found)[of_row]
        return limits

    def leads(self, A: Matrix, baseline: int) -> Iterator[tuple[int, int, Floats]]:
        """Two classes, and :meth:`of` the first one's score less the other's in the rows ``A``."""
        scores = self._pairs.width // A.shape[1]
        of_class = np.insert(np.eye(scores), baseline, 0, axis=0)
        for a, b in combinations(range(scores + 1), 2):
            difference = of_class[a] - of_class[b]
            if self.diverging.reshape(scores, -1)[difference != 0].any():
                weights = sparse.kron(sparse.csr_array(difference[None]), A, format="csr")
                yield a, b, self.of(weights)

    def ruled_out(self, A: Matrix, baseline: int) -> Floats:
        """What to add to each row's score of each class, before the softmax.

        It is −inf for a class that another leads by an infinite margin. The remaining classes have
        0 or, if the data leave a margin between two of them undetermined, NaN.
        """
        is_out = np.zeros((A.shape[0], self._pairs.width // A.shape[1] + 1), bool)
        open_pairs = []
        for a, b, lead in self.leads(A, baseline):
            is_out[:, a] |= lead == -np.inf
            is_out[:, b] |= lead == np.inf
            open_pairs.append((a, b, np.flatnonzero(np.isnan(lead))))
        remaining = np.zeros((len(is_out), 1))
        for a, b, rows in open_pairs:
            remaining[rows[~is_out[rows, a] & ~is_out[rows, b]]] = np.nan
        return np.where(is_out, -np.inf, remaining)

    def _slopes(self, weights: Matrix) -> Matrix:
        """Each row's f, as a sparse row in which what is only rounding is 0."""
        W = sparse.csr_array(weights[:, self.diverging])
        V = self._columns
        F = W @ V
        rounding = abs(W) @ sparse.diags_array(self._relative[self.diverging]) @ abs(V)
        F = sparse.csr_array(F.multiply(abs(F) > rounding))
        F.data[np.abs(F.data) <= self._absolute[F.indices]] = 0
        F.eliminate_zeros()
        F.sort_indices()
        return F

    @cached_property
    def _columns(self) -> Matrix:
        return sparse.csr_array(self._vectors[:, self.diverging].T)

    @cached_property
    def _M(self) -> Matrix:
        apart = self._pairs.take(np.flatnonzero(self._separated))
        F = self._slopes(apart.rows.whole())
        return sparse.csr_array(sparse.diags_array(2 * apart.y - 1) @ F).sorted_indices()

    @cached_property
    def _units(self) -> Floats:
        return floats(dense(abs(self._M).max(axis=0)).ravel().clip(np.finfo(float).tiny))

    def _keys(self, F: Matrix) -> Floats:
        """A number that only equal rows share, since the weights have no rational relation."""
        return floats(F @ (np.exp(np.linspace(0, 1, F.shape[1])) / self._units))

    @cached_property
    def _distinct(self) -> tuple[Floats, Matrix]:
        """The keys of M's distinct rows, and those rows."""
        keys, first = np.unique(self._keys(self._M), return_index=True)
        return keys, self._M[first[keys != 0]]

    def _limits(self, F: Matrix, keys: Floats) -> Floats:
        known, M = self._distinct
        limits = np.select([np.isin(keys, known), np.isin(-keys, known)], [np.inf, -np.inf], np.nan)
        if not len(rows := np.flatnonzero(np.isnan(limits))):
            return limits
        # Nothing cancels in a column of one sign. So if F lacks it, no row that has it is of use.
        is_idle = one_sided(M) & (np.bincount(F[rows].indices, minlength=M.shape[1]) == 0)
        if (key := is_idle.tobytes()) not in self._edges:
            useful = dense(M[np.flatnonzero(abs(M) @ is_idle == 0)][:, ~is_idle])
            self._edges = {key: _orthogonalised(useful, self._units[~is_idle])}
        to_orthogonal, edges = self._edges[key]
        for sign in (1, -1) if len(edges) else ():
            rows = np.flatnonzero(np.isnan(limits))
            is_sum = _in_cone(sign * _of_length_one(F[rows][:, ~is_idle] @ to_orthogonal), edges)
            limits[rows[is_sum]] = sign * np.inf
        return limits


def _orthogonalised(M: Floats, units: Floats) -> tuple[Floats, Floats]:
    """A map that makes the columns of M orthogonal, and the rows of M after it."""
    triangle = stacked_qr(EPSILON * np.eye(M.shape[1]), M / units)
    to_orthogonal = triangular_inverse(triangle) / units[:, None]
    return to_orthogonal, _of_length_one(M @ to_orthogonal)


def _of_length_one(rows: Floats) -> Floats:
    return floats(rows / np.hypot.reduce(rows, axis=1, keepdims=True))


def _in_cone(F: Floats, M: Floats) -> Mask:
    """Whether each row of F is a sum of rows of M, with weights that are not negative."""
    from scipy.optimize import nnls

    is_inside = np.zeros(len(F), bool)
    rows = np.arange(len(F))
    while len(rows):
        first, rows = rows[0], rows[1:]
        weights, distance = nnls(M.T, F[first], maxiter=30 * len(M))
        if distance <= ON_THE_CONE:  # the rows of M that it took may serve for others
            face = M[weights > 0]
            nearest = np.maximum(F[rows] @ np.linalg.pinv(face), 0) @ face
            is_settled = np.linalg.norm(nearest - F[rows], axis=1) <= ON_THE_CONE
            is_inside[[first, *rows[is_settled]]] = True
        else:  # the residual is normal to a plane that has the cone on its other side
            is_settled = F[rows] @ (F[first] - weights @ M) > ON_THE_CONE * distance
        rows = rows[~is_settled]
    return is_inside
