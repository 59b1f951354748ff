r"""The Hessian with a factor's levels eliminated, by a Schur complement.

With c the rows' curvatures, level l has the total :math:`d_l`, and the other terms have the mean
:math:`m_l` there. Their Hessian within the levels is small, and gives all of the inverse:

.. math:: S = \sum_i c_i (x_i - m_{l(i)}) (x_i - m_{l(i)})^\top, \qquad
          H^{-1} = \begin{pmatrix} D^{-1} & 0 \\ 0 & 0 \end{pmatrix}
          + \begin{pmatrix} -M \\ I \end{pmatrix} S^{-1} \begin{pmatrix} -M \\ I \end{pmatrix}^\top
"""

from dataclasses import dataclass

import numpy as np

from reflr.data.levels import Levels
from reflr.fitting.curvature.hessian import SHORTEST, Hessian, Method, damped
from reflr.fitting.loss import Loss
from reflr.numerics.arrays import Floats, dense, floats, inner, spans
from reflr.numerics.factors import stacked_qr

CENTRED_ENTRIES = 2**15  # at a time, so that they stay in cache


@dataclass(frozen=True)
class WithinLevels(Hessian):
    """Its ``matrix`` is S, or the triangle of S. The ``totals`` are D, and the ``means`` are M."""

    levels: Levels
    totals: Floats
    means: Floats
    diagonal: Floats

    @property
    def norms(self) -> Floats:
        return np.sqrt(self.diagonal)


def within_levels(
    loss: Loss, z: Floats, l2: Floats, method: Method, damping: float
) -> WithinLevels:
    """That of a loss in memory, with a ridge, which counts as one more row for each term."""
    levels, family, y = loss.rows.levels, loss.data.family, loss.data.y
    assert levels is not None
    own = loss.curvatures(z)[0]
    c = own + damped(z[0], damping)
    totals, sums = levels.sums(c)
    totals += l2[levels.places]
    means = np.pad(sums / totals[:, None], ((0, 1), (0, 0)))
    by_qr, kept = method is Method.QR, len(levels.others)
    B = np.vstack([np.diag(l2[levels.others] ** 0.5), l2[levels.places, None] ** 0.5 * means[:-1]])
    matrix = stacked_qr(B[:0], B) if by_qr else B.T @ B
    squares = np.zeros((2, loss.data.width))
    by_term = np.ascontiguousarray(means.T)
    for span in spans(len(c), max(CENTRED_ENTRIES // (kept + 1), SHORTEST)):
        A = dense(levels.rest[span]).T
        squares[:, levels.others] += np.array([loss.weight[span], own[span]]) @ np.square(A).T
        B = by_term.take(levels.codes[span], 1, mode="clip")
        np.subtract(A, B, out=B)
        if by_qr:
            matrix = stacked_qr(matrix, (B * np.sqrt(c[span])).T)
        else:
            matrix += (B * c[span]) @ B.T
    squares[0, levels.places] = levels.totals(loss.weight)
    squares[1, levels.places] = totals - l2[levels.places]
    return WithinLevels(
        method=method,
        matrix=floats(matrix),
        squares=squares[0],
        curved_squares=squares[1],
        curvature=own.sum(),
        score_squares=inner(own * z[0], z[0]),
        odds_against=loss.odds_against(z),
        weight=loss.weight.sum(),
        least_weight=loss.weight.min(),
        smoothness=family.smoothness(y),
        levels=levels,
        totals=totals,
        means=means[:-1],
        diagonal=squares[1] + l2,
    )
