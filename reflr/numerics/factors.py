"""Factorisations of H = BᵀB: Cholesky's from H, or QR and the SVD from the rows of B."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
from scipy.linalg import blas, lapack

from reflr.numerics.arrays import Floats, floats

# SciPy's routines cost less to call, but from this size on their BLAS threads stall beside NumPy's.
SMALL = 64


def cholesky(H: Floats) -> Floats:
    """The upper triangle R with RᵀR = H. If there is none, it raises ``LinAlgError``."""
    if len(H) < SMALL:
        return _checked(*lapack.dpotrf(H))
    return floats(np.linalg.cholesky(H).T)


def shifted_cholesky(H: Floats, shares: Iterable[float]) -> Floats:
    """That triangle once H's diagonal has grown, in place, by as many of the shares as needed."""
    for share in shares:
        np.fill_diagonal(H, H.diagonal() * (1 + share))
        with suppress(np.linalg.LinAlgError):
            return cholesky(H)
    raise np.linalg.LinAlgError("The matrix is indefinite.")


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


def principal_axes(B: Floats) -> tuple[Floats, Floats]:
    """The right singular vectors of B, one a column, and its singular values."""
    axes, sizes, _ = np.linalg.svd(np.nan_to_num(B.T), full_matrices=False)
    return axes, sizes


def cholesky_solve(H: Floats, b: Floats) -> Floats:
    """H⁻¹b. If rounding has made H indefinite, it is solved as a general matrix."""
    try:
        upper = cholesky(H)
    except np.linalg.LinAlgError:
        units = 1 / np.sqrt(H.diagonal())
        return floats(units * np.linalg.solve(H * units * units[:, None], units * b))
    return triangles_solve(upper, b)


def triangles_solve(upper: Floats, b: Floats) -> Floats:
    """(RᵀR)⁻¹b for an upper triangle R."""
    return floats(blas.dtrsv(upper, blas.dtrsv(upper, b, trans=1))) if len(b) else b


def positive_solve(H: Floats, b: Floats) -> Floats | None:
    """H⁻¹b for a small H, or ``None`` unless it is positive definite."""
    _, solution, failure = lapack.dposv(H, b)
    return None if failure else floats(solution)


def _checked(result: Floats, failure: int) -> Floats:
    if failure:
        raise np.linalg.LinAlgError("The matrix is singular.")
    return result
