r"""The Hessian with a factor's levels eliminated, by a Schur complement.

With c the rows' curvatures, level l has the total :math:`d_l`, and the other terms have the mean
:math:`m_l` there. Their Hessian within the levels is small, and gives all of the inverse:

.. math:: S = \sum_i c_i (x_i - m_{l(i)}) (x_i - m_{l(i)})^\top, \qquad
          H^{-1} = \begin{pmatrix} D^{-1} & 0 \\ 0 & 0 \end{pmatrix}
          + \begin{pmatrix} -M \\ I \end{pmatrix} S^{-1} \begin{pmatrix} -M \\ I \end{pmatrix}^\top
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reflr.data.levels import Levels
from reflr.fitting.curvature.hessian import SHORTEST, Method, damped
from reflr.fitting.loss import Loss
from reflr.models.family import Smoothness
from reflr.numerics.arrays import Floats, dense, floats, inner, spans, widened
from reflr.numerics.factors import stacked_qr

CENTRED_ENTRIES = 2**15  # at a time, so that they stay in cache


@dataclass(frozen=True)
class WithinLevels:
    """A :class:`Hessian` whose ``matrix`` is S, or the triangle of S, at the scores ``z``.

    The ``totals`` are D, the ``means`` are M, and ``own`` has the rows' undamped curvatures. The
    sums that only a check reads are made when it asks for them.
    """

    method: Method
    matrix: Floats
    levels: Levels
    totals: Floats
    means: Floats
    loss: Loss
    z: Floats
    own: Floats

    @cached_property
    def norms(self) -> Floats:
        """The root of each diagonal entry of H, which for the other terms is that of S + MᵀDM."""
        of_s = (
            np.square(self.matrix).sum(axis=0)
            if self.method is Method.QR
            else self.matrix.diagonal()
        )
        return np.sqrt(self._by_term(self.totals, of_s + self.totals @ np.square(self.means)))

    @cached_property
    def squares(self) -> Floats:
        return self._sums_of_squares(self.loss.weight)

    @cached_property
    def curved_squares(self) -> Floats:
        return self._sums_of_squares(self.own)

    @cached_property
    def curvature(self) -> float:
        return float(self.own.sum())

    @property
    def score_squares(self) -> float:
        return inner(self.own * self.z[0], self.z[0])

    @property
    def odds_against(self) -> float:
        return self.loss.odds_against(self.z)

    @cached_property
    def weight(self) -> float:
        return float(self.loss.weight.sum())

    @cached_property
    def least_weight(self) -> float:
        return float(self.loss.weight.min())

    @property
    def smoothness(self) -> Smoothness:
        return self.loss.data.family.smoothness(self.loss.data.y)

    def _sums_of_squares(self, weights: Floats) -> Floats:
        rest = self.levels.rest
        return self._by_term(self.levels.totals(weights), (rest * rest).T @ weights)

    def _by_term(self, of_levels: Floats, of_others: Floats) -> Floats:
        values = widened(of_others, self.levels.others, self.loss.data.width)
        values[self.levels.places] = of_levels
        return floats(values)


def within_levels(
    loss: Loss, z: Floats, l2: Floats, method: Method, damping: float
) -> WithinLevels:
    """That of a loss in memory, with a ridge, which counts as one more row for each term."""
    levels = loss.rows.levels
    assert levels is not None
    own = loss.curvatures(z)[0]
    c = own + damped(z[0], damping)
    totals, sums = levels.sums(c)
    totals += l2[levels.places]
    by_qr, kept, means = method is Method.QR, len(levels.others), sums / totals[:, None]
    B = np.vstack([np.diag(l2[levels.others] ** 0.5), l2[levels.places, None] ** 0.5 * means])
    matrix = stacked_qr(B[:0], B) if by_qr else B.T @ B
    by_term = widened(means.T, np.arange(len(means)), len(means) + 1)  # a row may have no level
    for span in spans(len(c), max(CENTRED_ENTRIES // (kept + 1), SHORTEST)):
        B = by_term.take(levels.codes[span], 1, mode="clip")
        np.subtract(dense(levels.rest[span]).T, B, out=B)
        if by_qr:
            matrix = stacked_qr(matrix, (B * np.sqrt(c[span])).T)
        else:
            matrix += (B * c[span]) @ B.T
    return WithinLevels(method, floats(matrix), levels, totals, means, loss, z, own)
