"""The Hessian as a matrix: what one chunk adds to it, in the cheapest arithmetic that will do.

The gradient alone decides where the optimum is. The Hessian only sets the pace and sizes the error
bound, so two correct digits are enough.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np

from reflr.data.dense import DenseBlock
from reflr.data.rows import Block
from reflr.fitting.loss import Loss
from reflr.models.family import Smoothness
from reflr.numerics.arrays import Floats, Indices, Mask, widened
from reflr.numerics.factors import stacked_qr

GRAM_ENTRIES = 2**18  # a block of so many and its squares stay in cache
QR_ENTRIES = 2**24  # of the rows that wait for one QR, which then spends little on the triangle
SHORTEST = 2_048  # rows: wide data need tall blocks for a matrix product to reach its speed
TALLEST = 8_192  # rows: float32 sums of more would lose the two digits that a factor needs


class Method(IntEnum):
    """Ways to factor H, from the cheapest to the most accurate."""

    CHOLESKY_32 = 0
    CHOLESKY_64 = 1
    QR = 2


_DTYPES: tuple[Any, ...] = np.float32, np.float64, np.float64  # by method


@dataclass(frozen=True)
class Hessian:
    """H for the centred columns a, and sums for the error bound, with weights s and curvatures c.

    Attributes:
        matrix: H among the free parameters or, for QR, the triangle R with RᵀR = H.
        squares: Σ s a² for each column.
        curved_squares: Σ s c a². It exceeds H's diagonal where only differences of rows count.
        curvature: Σ s c.
        score_squares: Σ s c z².
        odds_against: As in :meth:`Loss.odds_against`.
        weight, least_weight: The sum of the weights, and the least of them.
    """

    method: Method
    matrix: Floats
    squares: Floats
    curved_squares: Floats
    curvature: float
    score_squares: float
    odds_against: float
    weight: float
    least_weight: float
    smoothness: Smoothness

    @property
    def norms(self) -> Floats:
        """The root of each diagonal entry of H."""
        by_qr = self.method is Method.QR
        return np.asarray(np.hypot.reduce(self.matrix) if by_qr else self.matrix.diagonal() ** 0.5)

    def plus(self, matrix: Floats) -> "Hessian":
        """With another matrix of the same kind added to H."""
        by_qr = self.method is Method.QR
        return replace(
            self, matrix=stacked_qr(matrix, self.matrix) if by_qr else self.matrix + matrix
        )

    def __add__(self, other: "Hessian") -> "Hessian":
        return Hessian(
            self.method,
            self.plus(other.matrix).matrix,
            self.squares + other.squares,
            self.curved_squares + other.curved_squares,
            self.curvature + other.curvature,
            self.score_squares + other.score_squares,
            self.odds_against + other.odds_against,
            self.weight + other.weight,
            min(self.least_weight, other.least_weight),
            Smoothness(*map(max, self.smoothness, other.smoothness)),
        )


@dataclass(frozen=True)
class EarlierHessian:
    """An undamped Hessian at the scores ``z``, for the ``free`` entries of a table.

    It holds the Hessian of any fewer parameters, so a later run of Newton's method may reuse it.
    """

    hessian: Hessian
    z: Floats
    free: Mask

    def widened(self, places: Indices, width: int) -> "EarlierHessian":
        """The same, for a table in which its terms have these places."""
        return replace(self, free=widened(self.free, places, width))

    def keep(self, places: Indices, free: Mask) -> "EarlierHessian | None":
        """That of the ``free`` entries of some terms, if it has them all."""
        wanted = widened(free, places, self.free.shape[1])
        if (wanted & ~self.free).any() or not self.free[:, places].any(axis=0).all():
            return None
        whole, entries = self.hessian, np.flatnonzero(wanted[self.free])
        terms = np.searchsorted(np.flatnonzero(self.free.any(axis=0)), places)
        part = replace(
            whole,
            matrix=whole.matrix[entries][:, entries],
            squares=whole.squares[terms],
            curved_squares=whole.curved_squares[terms],
        )
        return EarlierHessian(part, self.z, free)


def hessian_of(loss: Loss, z: Floats, method: Method, damping: float = 0.0) -> Hessian:
    """That of one chunk's loss. ``damping / (1 + |z|)²`` is added to each row's curvature.

    Far from the optimum, that keeps a step from flinging rows that have no curvature of their own.
    """
    data = loss.data
    parameters = data.predictor.parameters
    dtype = _DTYPES[method]
    free = data.predictor.free
    matrix = np.zeros((parameters, parameters))
    waiting: list[Floats] = []  # for QR, which is quicker on many rows at once
    curvature = score_squares = odds = 0.0
    squares = np.zeros((2, data.width))
    for span, block in _blocks(loss, method):
        scores, weight = z[:, span], loss.weight[span]
        W = data.family.curvature(scores, data.y[span], weight, damped(scores, damping))
        curvature += W.diagonal.sum()
        score_squares += np.vdot(W.diagonal * scores, scores)
        odds += loss.odds_against(scores, span)
        squares += block.sums_of_squares(np.array([weight, W.diagonal.min(axis=0)], dtype))
        if method is not Method.QR:
            matrix += W.gram(block, free)
            continue
        for root in W.roots(block.dense(), free):
            waiting.append(root)
            if sum(map(len, waiting)) >= max(
                min(4 * parameters, QR_ENTRIES // parameters), parameters
            ):
                matrix, waiting = stacked_qr(matrix, np.vstack(waiting)), []
    return Hessian(
        method=method,
        matrix=stacked_qr(matrix, np.vstack(waiting)) if waiting else matrix,
        squares=squares[0],
        curved_squares=squares[1],
        curvature=curvature,
        score_squares=score_squares,
        odds_against=odds,
        weight=loss.weight.sum(),
        least_weight=loss.weight.min(),
        smoothness=data.family.smoothness(data.y),
    )


def damped(z: Floats, damping: float) -> Floats:
    """What that adds to the curvature at these scores."""
    return damping / (1 + np.abs(z)) ** 2 if damping else np.zeros(())


def _blocks(loss: Loss, method: Method) -> Iterator[tuple[slice, Block]]:
    """The centred rows, in blocks that suit the method."""
    rows, centre, predictor = loss.rows, loss.scaling.centre, loss.data.predictor
    if method is not Method.QR:
        count = max(min(GRAM_ENTRIES // predictor.parameters, TALLEST), SHORTEST)
        yield from rows.centred(centre, _DTYPES[method], count)
        return
    for span in rows.spans(max(SHORTEST // predictor.scores, rows.width)):
        A = rows.block(span).dense()  # its rows change as a gradient does
        yield span, DenseBlock(loss.scaling.recentred_gradient(A, centre), intercept=False)
