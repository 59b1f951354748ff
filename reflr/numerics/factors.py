"""Factorisations of H = BᵀB: Cholesky's from H, or QR from the rows of B."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
from scipy.linalg import blas, lapack

from reflr.numerics.arrays import Floats, floats

# SciPy's routines cost less to call, but from this size on their BLAS threads stall beside NumPy's.
SMALL = 64
# Of its diagonal, to add to a Gram matrix that rounding has left indefinite: the less, the better.
SHARES_THAT_SUFFICE = (2e-16, 2e-15, 1e-13, 1e-10, 1e-5, 1.0)
WELL_CONDITIONED = 100  # rows of so low a condition number lose little in their Gram matrix


def cholesky(H: Floats) -> Floats:
    """The upper triangle R with RᵀR = H. If there is none, it raises ``LinAlgError``."""
    if len(H) < SMALL:
        return _checked(*lapack.dpotrf(H))
    return floats(np.linalg.cholesky(H).T)


def shifted_cholesky(H: Floats, sizes: Floats) -> Floats:
    """That triangle once H's diagonal has grown, in place, by the least share of these needed.

    H may be a stack of matrices.
    """
    diagonal = np.einsum("...jj->...j", H)
    for share in SHARES_THAT_SUFFICE:
        diagonal += share * sizes
        with suppress(np.linalg.LinAlgError):
            return floats(np.linalg.cholesky(H).mT)
    raise np.linalg.LinAlgError("The matrix is indefinite.")


def orthonormalised(B: Floats) -> tuple[Floats, Floats]:
    """Q = TB with orthonormal rows, and the triangle T, for each of a stack of wide matrices B.

    Each round divides the rows by the factor of their Gram matrix, and mends the last round's
    rounding. That is *shifted Cholesky QR*, several times as quick here as Householder's method.
    A row of zeros stays one.
    """
    T = np.eye(B.shape[1])
    for _ in range(4):
        gram = B @ B.mT
        squares = np.einsum("kjj->kj", gram)
        squares += squares == 0
        step = np.array([triangular_inverse(R).T for R in shifted_cholesky(gram, squares.copy())])
        B, T = step @ B, step @ T
        if (np.square(step) @ squares[..., None]).max() < WELL_CONDITIONED:
            break
    return B, T


def stacked_qr(triangle: Floats, rows: Floats) -> Floats:
    """That triangle for more rows of B. Unlike forming H, it squares no condition number."""
    return floats(np.linalg.qr(np.vstack([rows, triangle]), mode="r"))


def triangular_inverse(upper: Floats) -> Floats:
    """By halves, down to small triangles."""
    if len(upper) < SMALL:
        return _checked(*lapack.dtrtri(upper)) if len(upper) else upper
    half = len(upper) // 2
    inverse = np.zeros(upper.shape)
    first = inverse[:half, :half] = triangular_inverse(upper[:half, :half])
    second = inverse[half:, half:] = triangular_inverse(upper[half:, half:])
    inverse[:half, half:] = -first @ upper[:half, half:] @ second
    return inverse


def solver_of(H: Floats) -> Callable[[Floats], Floats]:
    """The function from b to H⁻¹b. If rounding has made H indefinite, it is a general matrix."""
    try:
        return partial(triangles_solve, cholesky(H))
    except np.linalg.LinAlgError:
        units = 1 / np.sqrt(H.diagonal())
        return lambda b: floats(units * np.linalg.solve(H * units * units[:, None], units * b))


def triangle_solve(upper: Floats, b: Floats, transposed: bool = False) -> Floats:
    """R⁻¹b, or else R⁻ᵀb, for an upper triangle R."""
    return floats(blas.dtrsv(upper, b, trans=transposed)) if len(b) else b


def triangles_solve(upper: Floats, b: Floats) -> Floats:
    """(RᵀR)⁻¹b."""
    return triangle_solve(upper, triangle_solve(upper, b, transposed=True))


def positive_solve(H: Floats, b: Floats) -> Floats | None:
    """H⁻¹b for a small H, or ``None`` unless it is positive definite."""
    _, solution, failure = lapack.dposv(H, b)
    return None if failure else floats(solution)


def _checked(result: Floats, failure: int) -> Floats:
    if failure:
        raise np.linalg.LinAlgError("The matrix is singular.")
    return result
