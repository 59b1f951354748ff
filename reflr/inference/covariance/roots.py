"""A *root* R of a covariance V = RRᵀ. A function with the gradient g has the error ‖gᵀR‖.

As a sum of squares, that keeps its digits where gᵀVg would cancel, as with a column of timestamps.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from reflr.data.rows import BLOCK_ENTRIES
from reflr.numerics.arrays import Floats, Indices, Matrix, dense, floats, spans


@dataclass(frozen=True)
class Root:
    """It has a row for each estimate. With eliminated levels it is never formed whole.

    Attributes:
        shared: Its dense columns, which are all of them unless there are such levels.
        own: Sparse columns, in which only the levels' rows have entries.
        less: Matrices whose columns are orthonormal. Those directions are taken out of ``own``.
    """

    shared: Floats
    own: Matrix | None = None
    less: tuple[Matrix, ...] = ()

    def errors(self, gradients: Matrix | None = None) -> Floats:
        """That of each row of ``gradients`` or, by default, of each estimate."""
        if gradients is None:
            return np.hypot(lengths(self.shared), self._of_own(self.own))
        used = np.flatnonzero(gradients.any(axis=0))  # the others may not be finite
        of_own = None if self.own is None else sparse.csr_array(gradients) @ self.own
        return np.hypot(lengths(gradients[:, used] @ self.shared[used]), self._of_own(of_own))

    def of_scores(self, A: Matrix, scores: int) -> Iterator[tuple[slice, Floats]]:
        """A few rows at a time, a root for each row's scores. It says nothing across rows."""
        by_column = np.hstack(np.split(self.shared, scores))
        width = max(by_column.shape) if self.own is None else 64 + by_column.shape[1]
        for span in spans(A.shape[0], 1 + BLOCK_ENTRIES // width):
            roots = A[span] @ by_column
            if self.own is not None:
                roots = np.column_stack([roots, self._of_own(sparse.csr_array(A[span]) @ self.own)])
            yield span, roots.reshape(len(roots), scores, roots.shape[1] // scores)

    def among(self, places: Indices | slice = slice(None)) -> Floats:
        """A dense root for some of the estimates."""
        if self.own is None:
            return self.shared[places]
        own = self.own[places]
        levels = np.flatnonzero(np.diff(own.indptr))
        eigenvalues, axes = np.linalg.eigh(self._gram_of(own[levels]))
        of_own = np.zeros((own.shape[0], len(levels)))
        of_own[levels] = axes * np.sqrt(eigenvalues.clip(0))
        return np.hstack([self.shared[places], of_own])

    def given_levels(self, places: Indices) -> tuple[Indices, Floats]:
        """Those of these estimates that are no levels, and their root if the levels' are known.

        It is for the model's errors, in which each level has one column of its own.
        """
        if self.own is None:
            return places, self.shared[places]
        own = self._of_own(self.own[places])
        levels, others = places[own > 0], places[own == 0]
        stacked = np.vstack(
            [np.eye(self.shared.shape[1]), self.shared[levels] / own[own > 0, None]]
        )
        triangle = floats(np.linalg.qr(stacked, mode="r"))
        return others, floats(np.linalg.solve(triangle.T, self.shared[others].T)).T

    def matrix(self, places: Indices) -> Floats:
        """The covariance of some of the estimates."""
        shared = self.shared[places]
        return floats(
            shared @ shared.T + (0 if self.own is None else self._gram_of(self.own[places]))
        )

    def _gram_of(self, own: Matrix) -> Floats:
        taken = (own @ basis for basis in self.less)
        return floats(dense(own @ own.T) - sum(dense(each @ each.T) for each in taken))

    def _of_own(self, own: Matrix | None) -> Floats:
        if own is None:
            return np.zeros(())
        squares = (own**2).sum(axis=1) - sum(
            ((own @ basis) ** 2).sum(axis=1) for basis in self.less
        )
        return floats(np.sqrt(np.maximum(squares, 0)))


def lengths(roots: Floats) -> Floats:
    """The length along the last axis, with no overflow or underflow in the squares."""
    largest = np.abs(roots).max(axis=-1, keepdims=True, initial=np.finfo(float).tiny)
    return floats(largest[..., 0] * np.linalg.norm(roots / largest, axis=-1))
