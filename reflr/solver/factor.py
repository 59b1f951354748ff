"""The inverse Hessian at a point, in the cheapest arithmetic that gets it roughly right.

The gradient alone decides where the optimum is. The Hessian only sets the pace and sizes the error
estimate, so two correct digits are enough.
"""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np

from reflr.arrays import EPSILON, Floats, floats, spans
from reflr.hessian import curvature
from reflr.solver.design import Design

MOST_ROUNDING = 0.01
FLAT_BEYOND = 746.0  # the curvature underflows to 0 past this score
FEWEST_BLOCK_ROWS = 2048  # wide data need tall blocks for the matrix product to reach its speed


class Method(IntEnum):
    """Ways to factor H = BᵀB, from the cheapest. QR never squares the condition number of B."""

    CHOLESKY_32 = 0
    CHOLESKY_64 = 1
    QR = 2


@dataclass(frozen=True)
class Sums:
    """What a pass over the rows adds up, with the columns a centred and the intercept's last.

    Attributes:
        matrix: The lower half of the Hessian or, for QR, its upper triangular factor.
        column_norms: The root of all that went into each diagonal entry of the Hessian.
        curvature: Σ s c.
        score_squares: Σ s c z².
        squares: Σ s a² for each column, which comes almost free with the rest.
    """

    method: Method
    matrix: Floats
    column_norms: Floats
    curvature: float
    score_squares: float
    squares: Floats


@dataclass(frozen=True)
class Factor:
    """H⁻¹ ≈ root rootᵀ, with a relative error of ``rounding``.

    ``z`` holds the scores at which it was made, or ``None`` if it is sampled or damped.
    """

    root: Floats
    rounding: float
    z: Floats | None
    sums: Sums

    @cached_property
    def inverse(self) -> Floats:
        return self.root @ self.root.T

    def solve(self, g: Floats) -> Floats:
        return self.root @ (g @ self.root)

    def largest(self, design: Design) -> Floats:
        """A bound on the size of any entry, in each parameter's column."""
        sizes = np.ones(len(self.root))
        sizes[: design.data.columns] = np.sqrt(self.sums.squares / design.weight.min())
        sizes[: design.data.columns] += np.abs(design.centre)
        return sizes

    def drift(self, z: Floats) -> float:
        """How far the scores have moved since. No curvature changed by more than exp of that."""
        return np.inf if self.z is None else distance(z, self.z)


def distance(z: Floats, other: Floats) -> float:
    """The largest change in a score, apart from rows so far out that they have no curvature."""
    change = z - other
    farthest = np.abs(change, out=change).argmax()
    if abs(z[farthest]) < FLAT_BEYOND:
        return float(change[farthest])
    bounds = (-FLAT_BEYOND, FLAT_BEYOND)
    return float(np.abs(z.clip(*bounds) - other.clip(*bounds)).max())


def factorise(design: Design, z: Floats, cheapest: Method, damping: float = 0.0) -> Factor | None:
    """The factor by the first method that is accurate enough, or ``None`` if H is singular.

    ``damping / (1 + |z|)²`` is added to each row's curvature. Far from the optimum, that keeps a
    step from flinging rows that have no curvature of their own.
    """
    for method in list(Method)[cheapest:]:
        if factor := _inverted(design, None if damping else z, _sums(design, z, method, damping)):
            return factor
    return None


def patched(design: Design, z: Floats, factor: Factor) -> Factor | None:
    """The factor brought up to date if only a few rows have moved far, as under a rare flag."""
    if factor.z is None or factor.sums.method is Method.QR:
        return None
    change = np.abs(z - factor.z)
    far = change > min(change.max() / 10, 0.1)
    if not 0 < np.count_nonzero(far) <= len(z) / 10:
        return None
    rows, old = np.flatnonzero(far), factor.sums
    few = replace(design, data=design.data.take(rows), weight=design.weight[rows])
    before, after = (_sums(few, scores[rows], Method.CHOLESKY_64) for scores in (factor.z, z))
    sums = replace(
        old,
        matrix=old.matrix + (after.matrix - before.matrix),
        column_norms=np.sqrt(
            old.column_norms**2 + np.maximum(after.column_norms**2 - before.column_norms**2, 0)
        ),
        curvature=old.curvature + (after.curvature - before.curvature),
        score_squares=old.score_squares + max(after.score_squares - before.score_squares, 0),
    )
    return _inverted(design, np.where(far, z, factor.z), sums)


def _sums(design: Design, z: Floats, method: Method, damping: float = 0.0) -> Sums:
    """Walk the blocks of B: the centred rows, each times the root of its weighted curvature."""
    columns, intercept = design.data.columns, design.data.intercept
    dtype: Any = np.float32 if method is Method.CHOLESKY_32 else np.float64
    matrix = np.diag(np.sqrt(design.ridge) if method is Method.QR else design.ridge)
    squares, total, score_squares = np.zeros(columns), 0.0, 0.0
    blocks = spans(len(z), max(design.blocks[0].stop // 2, FEWEST_BLOCK_ROWS))
    # Reusing these, and spelling out the centre for every row, saves a fifth of the time.
    buffers = np.empty((3, blocks[0].stop, columns), dtype)
    buffers[2] = design.centre
    for block in blocks:
        weight = design.weight[block]
        rows, spare, centre = buffers[:, : len(weight)]
        rows[:] = design.columns(block)
        rows -= centre
        squares += weight.astype(dtype) @ np.square(rows, out=spare)
        c = weight * curvature(z[block])
        score_squares += float((c * z[block]) @ z[block])
        if damping:
            c += damping / (1 + np.abs(z[block])) ** 2
        roots = np.sqrt(c).astype(dtype)
        rows *= roots[:, None]
        total += c.sum()
        if method is Method.QR:
            whole = np.column_stack([rows, roots]) if intercept else rows
            matrix = floats(np.linalg.qr(np.vstack([whole, matrix]), mode="r"))
        else:
            matrix[:columns, :columns] += rows.T @ rows
            if intercept:
                matrix[-1, :-1] += roots @ rows
                matrix[-1, -1] = total
    column_norms = np.hypot.reduce(matrix) if method is Method.QR else np.sqrt(matrix.diagonal())
    return Sums(method, matrix, column_norms, total, score_squares, squares)


def _inverted(design: Design, z: Floats | None, sums: Sums) -> Factor | None:
    by_qr, single = sums.method is Method.QR, sums.method is Method.CHOLESKY_32
    try:
        root = _inverse_of_triangle(
            floats(sums.matrix if by_qr else np.linalg.cholesky(sums.matrix).T)
        )
    except np.linalg.LinAlgError:
        return None
    # With the columns' units taken out, the norm of the root is the condition number of B.
    condition = np.sqrt(np.square(root * sums.column_norms[:, None]).sum())
    epsilon = 2.0**-23 if single else EPSILON
    rounding = 8 * epsilon * (condition if by_qr else condition**2)
    if design.data.intercept:
        if single:  # the entries were rounded before they were centred
            uncentred = np.square(root[:-1] * design.centre[:, None]).sum() * sums.curvature
            rounding += epsilon * np.sqrt(uncentred)
        root[-1] -= design.centre @ root[:-1]
    return Factor(root, rounding, z, sums) if rounding <= MOST_ROUNDING else None


def _inverse_of_triangle(upper: Floats) -> Floats:
    """By halves. SciPy has a routine, but its BLAS threads stall while NumPy's are still busy."""
    half = len(upper) // 2
    if half < 32:
        return floats(np.linalg.inv(upper))
    inverse = np.zeros_like(upper)
    first = inverse[:half, :half] = _inverse_of_triangle(upper[:half, :half])
    second = inverse[half:, half:] = _inverse_of_triangle(upper[half:, half:])
    inverse[:half, half:] = -first @ upper[:half, half:] @ second
    return inverse
