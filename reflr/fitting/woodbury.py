r"""The inverse Hessian of many classes and few rows, without the Hessian's own matrix.

A row a whose classes have the masses m (its weight times their probabilities) adds
(diag(m) − mmᵀ/Σm) ⊗ aaᵀ to H. The first term keeps the classes apart, and the second has rank 1. So

.. math:: H = R^\top (I - W W^\top) R

where R has a small triangle for each class, and W a column for each row. By the Woodbury identity,
only I − WᵀW = CCᵀ must be factored, and the inverse of I − WWᵀ is GGᵀ, with

.. math:: G = I + W C^{-\top} (I + C)^{-1} W^\top, \qquad G^{-1} = I - W (I + C)^{-\top} W^\top

See https://en.wikipedia.org/wiki/Woodbury_matrix_identity.
"""

import numpy as np

from reflr.data.limits import MOST_FITTED_PARAMETERS
from reflr.data.observations import Observations
from reflr.fitting import tuning
from reflr.fitting.objective import ScaledObjective
from reflr.numerics.arrays import EPSILON, Floats, floats
from reflr.numerics.factors import (
    shifted_cholesky,
    triangle_solve,
    triangles_solve,
    triangular_inverse,
)
from reflr.softmax import shares as shares_of


def woodbury_suits(data: Observations) -> bool:
    """Whether it is quicker than H's matrix, and no larger than that may be."""
    fits = data.free.size * (len(data) + data.width) <= MOST_FITTED_PARAMETERS**2
    return data.scores > 1 and fits and woodbury_cost(data) < matrix_cost(data)


def woodbury_cost(data: Observations) -> float:
    """In multiplications of a matrix product."""
    count = len(data) + data.width
    return float(data.free.size * count * (count + tuning.QR_COST * data.width))


def matrix_cost(data: Observations) -> float:
    """The same for forming H and factoring it."""
    return float(data.parameters) ** 2 * (len(data) + tuning.CHOLESKY_COST * data.parameters)


def capped(mass: Floats) -> Floats:
    """No class gets much more than the others together, or the row's two terms would cancel.

    Its curvature hardly changes: that of two classes is 1 / (1/m₁ + 1/m₂).
    """
    is_leader = np.arange(len(mass))[:, None] == mass.argmax(axis=0)
    return floats(np.minimum(mass, tuning.MOST_LEAD * (mass * ~is_leader).sum(axis=0)))


class InverseRoot:
    """L = R⁻¹G at the scores ``z``, so that LLᵀ is H⁻¹ but for the :func:`capped` masses.

    With one score there is no second term. The ridge may differ by class. Where it acts on centred
    tables, it is one more row for each column, with equal masses.
    """

    def __init__(self, objective: ScaledObjective, z: Floats) -> None:
        data = objective.data
        A = objective.rows.block(slice(0, len(data))).dense()
        mass = objective.curvatures(z)
        shares = np.zeros((1, 0))
        if data.scores > 1:
            mass = capped(objective.weight * shares_of(np.exp(z.T)).T)
            shares = mass / np.maximum(mass.sum(axis=0), np.spacing(0))
            if not data.l1:
                shares = np.c_[shares, np.full(data.free.shape, 1 / data.scores)]
        count = shares.shape[1]
        ridge = np.broadcast_to(objective.ridge, data.free.shape)
        self._R = np.zeros((data.scores, data.width, data.width))
        self._inverse = np.zeros_like(self._R)
        W = np.zeros((data.scores, data.width, count))
        for k, free in enumerate(data.free):
            B = np.vstack([np.sqrt(mass[k, :, None]) * A, np.diag(np.sqrt(ridge[k]))])
            if len(places := np.flatnonzero(free & B.any(axis=0))):
                Q, R = np.linalg.qr(B[:, places])
                block = np.ix_(places, places)
                self._R[k][block], self._inverse[k][block] = R, triangular_inverse(R)
                W[k, places] = Q[:count].T * np.sqrt(shares[k])
        self._W = W.reshape(data.free.size, count)
        S = np.eye(count) - self._W.T @ self._W
        self._upper = shifted_cholesky(S, tuning.INTERIOR_DIAGONAL_SHARES, np.ones(count))
        self._shifted = self._upper + np.eye(count)

    @property
    def rounding(self) -> float:
        """The relative error of LLᵀ, from the condition numbers of R and of CCᵀ."""
        of_blocks = np.linalg.norm(self._inverse * np.linalg.norm(self._R, axis=1)[..., None])
        of_rows = np.square(triangular_inverse(self._upper)).sum()
        return float(tuning.FACTOR_ULPS * EPSILON * (of_blocks + of_rows))

    def solve(self, g: Floats) -> Floats:
        """H⁻¹ g."""
        u = _each_times(self._inverse.mT, g)
        u = self._plus(u, triangles_solve(self._upper, u.ravel() @ self._W))
        return _each_times(self._inverse, u)

    def left(self, g: Floats) -> Floats:
        """Lᵀ g."""
        u = _each_times(self._inverse.mT, g)
        inner = triangle_solve(self._upper, u.ravel() @ self._W, transposed=True)
        return self._plus(u, triangle_solve(self._shifted, inner))

    def right(self, u: Floats) -> Floats:
        """L u."""
        inner = triangle_solve(self._shifted, u.ravel() @ self._W, transposed=True)
        return _each_times(self._inverse, self._plus(u, triangle_solve(self._upper, inner)))

    def undo_left(self, u: Floats) -> Floats:
        """The g for which Lᵀ g is u."""
        inner = triangle_solve(self._shifted, u.ravel() @ self._W, transposed=True)
        return _each_times(self._R.mT, self._plus(u, -inner))

    def _plus(self, table: Floats, by_row: Floats) -> Floats:
        return floats(table + (self._W @ by_row).reshape(table.shape))


def _each_times(matrices: Floats, table: Floats) -> Floats:
    return floats((matrices @ table[..., None])[..., 0])
