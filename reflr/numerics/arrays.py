"""Names for the arrays that reflr passes around. SciPy is imported only for a sparse one."""

import sys
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
AnyArray = NDArray[Any]
Matrix = Any  # Floats, or a SciPy CSR array

SIDE_BY_SIDE = 64  # rows, which are then long enough for NumPy's inner loop
EPSILON = float(np.finfo(np.float64).eps)
SINGLE_EPSILON = float(np.finfo(np.float32).eps)

_Array = TypeVar("_Array", bound=AnyArray)


def floats(values: ArrayLike) -> Floats:
    """The values as float64, without a copy if they already are."""
    return np.asarray(values, dtype=np.float64)


def is_sparse(values: object) -> bool:
    """Whether it is one of SciPy's sparse matrices. None exists until SciPy has been imported."""
    if isinstance(values, np.ndarray) or not sys.modules.get("scipy.sparse"):
        return False
    from scipy import sparse

    return bool(sparse.issparse(values))


def matrix(values: object) -> Matrix:
    """A table as float64, or as a CSR array if it is sparse."""
    if not is_sparse(values):
        return np.asarray(values, np.float64)
    from scipy import sparse

    return sparse.csr_array(values)


def dense(values: Matrix) -> Floats:
    """The values as an ordinary array."""
    return values if isinstance(values, np.ndarray) else floats(values.toarray())


def with_ones(X: Matrix, wanted: bool = True) -> Matrix:
    """The columns and then a column of ones, if one is ``wanted``."""
    if not wanted:
        return X
    ones = np.ones((X.shape[0], 1))
    if not is_sparse(X):
        return np.concatenate([X, ones], axis=1)
    from scipy import sparse

    # Two CSR matrices are joined without a conversion.
    return matrix(sparse.hstack([X, sparse.csr_array(ones)], format="csr"))


def inner(a: Floats, b: Floats) -> np.float64:
    """Σ ab over all entries. After ``np.vdot``, BLAS's threads would spin and starve any others."""
    return np.float64(np.einsum("...j,...j->...", a, b).sum())


def norm(a: Floats) -> np.float64:
    """The root of Σ a², likewise."""
    return np.float64(np.sqrt(inner(a, a)))


def widened(values: AnyArray, places: ArrayLike, width: int) -> AnyArray:
    """An array with ``values`` at these ``places`` of its last axis, and 0 at the others."""
    wide = np.zeros((*values.shape[:-1], width), values.dtype)
    wide[..., np.asarray(places)] = values
    return wide


def nonzeros_of(column: AnyArray) -> tuple[Indices, AnyArray]:
    """The places at which it is not 0, and its entries there."""
    places = np.flatnonzero(column)
    return places, column[places]


def read_only(array: _Array) -> _Array:
    """A view that cannot be written through. The array itself stays as it was."""
    view = array.view()
    view.flags.writeable = False
    return view


def spans(rows: int, size: int) -> list[slice]:
    """Consecutive slices of at most ``size`` rows that cover ``rows``."""
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


def largest_by_column(X: Floats) -> Floats:
    """The largest size in each. NumPy is slow along short rows, so it takes many side by side."""
    sizes, end = np.abs(X), len(X) // SIDE_BY_SIDE * SIDE_BY_SIDE
    if not sizes.flags.f_contiguous:
        folded = sizes[:end].reshape(-1, SIDE_BY_SIDE, X.shape[1]).max(axis=0, initial=0)
        sizes = np.vstack([folded, sizes[end:]])
    return floats(sizes.max(axis=0))


def as_slice(places: Indices) -> Indices | slice:
    """A slice if the places are consecutive, since that takes a view and not a copy."""
    is_run = (
        len(places) and places[-1] - places[0] == len(places) - 1 and (np.diff(places) == 1).all()
    )
    return slice(places[0], places[-1] + 1) if is_run else places


def tiles(X: AnyArray, entries: int) -> list[tuple[slice, slice]]:
    """Pieces of a matrix, each with about so many entries that lie near each other in memory."""
    rows, columns = X.shape
    if X.strides[0] < X.strides[1]:
        return [(slice(None), span) for span in spans(columns, entries // (rows + 1) + 1)]
    return [(span, slice(None)) for span in spans(rows, entries // (columns + 1) + 8)]


def evenly_spaced(rows: int, count: int) -> Indices:
    """Up to ``count`` distinct row numbers from all over ``rows``, since data may be sorted."""
    count = min(rows, count)
    return np.arange(count) * rows // max(count, 1)
