"""Which columns the others make up: proposed by a pivoted factorisation, or found exactly.

Pivoting takes the columns in the order of what each adds, so the dependent ones come last. See
LAPACK's DPSTRF for Cholesky's factorisation with pivoting.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack, qr, solve_triangular

from reflr.numerics.arrays import EPSILON, Floats, Indices
from reflr.numerics.factors import triangular_inverse

# A Gram matrix squares the condition number, so it shows a dependence to about 5 digits only.
FLAT_BELOW = 1e-9
NEGLIGIBLE_SHARE = 1e-6  # a smaller part of such a dependence is rounding
QR_ULPS_A_ROW = 0.1  # of a column's length; the worst seen on real tables is a tenth of this
NEGLIGIBLE_PIVOT = 1e-9  # in units of the noise: far within it, and yet safe to divide by


def flat_directions(H: Floats) -> Floats:
    """Directions with almost no curvature against that of their own columns, one a row.

    They come from Cholesky's method with pivoting.
    """
    norms = np.sqrt(np.where(H.diagonal() > 0, H.diagonal(), 1.0))
    triangle, order, rank, _ = lapack.dpstrf(H / norms / norms[:, None], FLAT_BELOW)
    shares = solve_triangular(triangle[:rank, :rank], triangle[:rank, rank:], check_finite=False)
    shares[np.abs(shares) <= NEGLIGIBLE_SHARE] = 0
    directions = np.zeros((len(H) - rank, len(H)))
    directions[:, order - 1] = np.c_[-shares.T, np.eye(len(directions))]
    return np.asarray(directions / norms)


def spanning_columns(A: Floats, count: int) -> tuple[Indices, Floats]:
    """The ``count`` columns that QR with pivoting picks first, and how they make up each other.

    The second is a null space of ``A``, one vector a column, if its rank is at most ``count``.
    """
    sizes = np.where(A.any(axis=0), np.abs(A).max(axis=0), 1.0)
    A = A / sizes
    order = qr(A, mode="r", pivoting=True)[1]
    kept = np.sort(order[:count])
    surplus = order[count:]
    null_space = np.zeros((A.shape[1], len(surplus)))
    null_space[surplus, np.arange(len(surplus))] = 1
    null_space[kept] = -np.linalg.lstsq(A[:, kept], A[:, surplus])[0]
    return kept, null_space / sizes[:, None]


def surplus_columns(A: Floats) -> Indices:
    """Those that QR with pivoting finds within a distance of 1 from the span of the others."""
    triangle, order = qr(A, mode="r", pivoting=True)
    return np.asarray(order[np.count_nonzero(np.abs(triangle.diagonal()) > 1) :])


def nearly_dependent(A: Floats) -> Iterator[tuple[int, Indices, Indices]]:
    """Each column that others make up, given that every entry has a noise of about 1.

    With it come the columns that clearly take part, and all the independent ones. They come from a
    QR factorisation with pivoting.
    """
    triangle, pivots = qr(np.linalg.qr(A, mode="r"), mode="r", pivoting=True)
    order = pivots.astype(np.intp)
    size = int(np.count_nonzero(np.abs(triangle.diagonal()) > NEGLIGIBLE_PIVOT))
    inverse = triangular_inverse(triangle[:size, :size])
    # On repeated rows the factorisation's own errors line up, and can exceed the entries' noise.
    own_errors = QR_ULPS_A_ROW * len(A) * EPSILON * np.hypot.reduce(triangle[:, :size], initial=0)
    # Column k of the inverse combines the first k + 1 columns into a vector of length 1.
    within_noise = np.maximum(np.sqrt(len(A)), own_errors) @ np.abs(inverse) >= 1
    rank = int(within_noise.argmax()) if within_noise.any() else size
    inverse = inverse[:rank, :rank]
    uncertainty = np.sqrt(np.square(inverse).sum(axis=1) * len(A)) / 4
    for k in range(rank, A.shape[1]):
        shares = np.abs(inverse @ triangle[:rank, k])
        yield int(order[k]), order[:rank][shares > uncertainty * (1 + shares.sum())], order[:rank]
