"""Factorisations of H = BᵀB: Cholesky's from H, or QR from the rows of B."""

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


def shifted_cholesky(H: Floats, shares: Iterable[float], sizes: Floats) -> Floats:
    """That triangle once H's diagonal has grown, in place, by as many shares of these as needed."""
    for share in shares:
        np.fill_diagonal(H, H.diagonal() + share * sizes)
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


def cholesky_solve(H: Floats, b: Floats) -> Floats:
    """H⁻¹b. If rounding has made H indefinite, it is solved as a general matrix."""
    try:
        upper = cholesky(H)
    except np.linalg.LinAlgError:
        units = 1 / np.sqrt(H.diagonal())
        return floats(units * np.linalg.solve(H * units * units[:, None], units * b))
    return triangles_solve(upper, b)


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
