"""Lists, arrays, series and frames as plain NumPy arrays, with their missing values refused."""

import reprlib
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.exceptions import DuplicateError

from reflr.arrays import AnyArray, Mask
from reflr.errors import InputError


def as_frame(data: object, what: str) -> nw.DataFrame[Any] | None:
    """The data as a narwhals frame, or ``None`` if it is not a frame."""
    if isinstance(data, np.ndarray):
        return None
    try:
        frame: object = nw.from_native(data, pass_through=True)
    except DuplicateError as error:
        raise InputError(f"{what} has repeated column names. {error}") from None
    if isinstance(frame, nw.LazyFrame):
        raise InputError(f"{what} is a lazy frame. Collect it first.")
    return frame if isinstance(frame, nw.DataFrame) else None


def as_series(data: object) -> nw.Series[Any] | None:
    """The data as a narwhals series, or ``None`` if it is not a series."""
    if isinstance(data, np.ndarray):
        return None
    series: object = nw.from_native(data, allow_series=True, pass_through=True)
    return series if isinstance(series, nw.Series) else None


def as_array(data: object, what: str) -> AnyArray:
    """A series, array, list or scalar as an array of its own dtype."""
    if (series := as_series(data)) is not None:
        series = series.alias("values")  # polars would read a name such as ^a$ as a pattern
        refuse_where(series.is_null().to_numpy(), what, "a missing value (null or NaN)")
        if series.dtype in (nw.Int128, nw.UInt128):  # NumPy has no such dtype
            return np.array(series.to_list(), dtype=object)
        return np.asarray(series.to_numpy())
    if isinstance(data, list | tuple) and any(map(np.ma.isMaskedArray, data)):
        data = np.ma.array(data)
    if isinstance(data, np.ma.MaskedArray):
        refuse_where(np.ma.getmaskarray(data), what, "a masked value")
    if hasattr(data, "toarray"):
        raise InputError(f"{what} is a sparse matrix. Make it dense with .toarray().")
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise InputError(f"{what} is not rectangular: {_first_ragged_row(data, error)}") from None
    # NumPy gives a mixed list one dtype. That would hide stray text, or round a large integer.
    if isinstance(data, list | tuple):
        kind = array.dtype.kind
        if kind in "US" or (array.dtype == np.float64 and (np.abs(array) >= 2**53).any()):
            return np.array(data, dtype=object)
    return array


def as_column(data: object, what: str, rows: int, of: str = "X") -> AnyArray:
    """One value for each row ``of`` another input, from a vector or a table of one column."""
    if (frame := as_frame(data, what)) is not None:
        if len(frame.columns) != 1:
            raise InputError(f"{what} must be one column, but has {len(frame.columns)}.")
        data = frame.get_column(frame.columns[0])
    column = as_array(data, what)
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.ndim != 1:
        found = f"has shape {column.shape}" if column.ndim else f"is {reprlib.repr(data)}"
        raise InputError(f"{what} must hold one value a row, but {found}.")
    if len(column) != rows:
        raise InputError(
            f"The lengths differ: {of} has {rows:,} rows and {what} has {len(column):,}."
        )
    return column


def require_same_index(**inputs: object) -> None:
    """Rows are matched by position, which is ambiguous if pandas indexes say otherwise."""
    indexes = [
        (what, data.index)  # type: ignore[attr-defined]
        for what, data in inputs.items()
        if hasattr(getattr(data, "index", None), "equals")
    ]
    for what, index in indexes[1:]:
        first, reference = indexes[0]
        if not index.equals(reference):
            pairs = enumerate(zip(reference.tolist(), index.tolist(), strict=True))
            for row, (ours, theirs) in pairs:
                missing = is_missing(ours), is_missing(theirs)
                if not all(missing) and (any(missing) or ours != theirs):
                    raise InputError(
                        f"The pandas indexes of {first} and {what} disagree, first in row {row}: "
                        f"{ours!r} against {theirs!r}. Align them, or pass {what}.to_numpy() to "
                        "match rows by position."
                    )


def require_type(value: object, expected: type) -> None:
    """Catch an argument in the wrong place, such as a run where its model belongs."""
    if not isinstance(value, expected):
        name = expected.__name__
        hint = f" Pass its .{name.lower()}." if hasattr(type(value), name.lower()) else ""
        raise InputError(f"Expected a reflr.{name}, but got type {type(value).__name__}.{hint}")


def is_missing(value: object) -> bool:
    """Whether an entry is None, NaN, or one of pandas' and NumPy's markers."""
    return value is None or not isinstance(same := value == value, bool | np.bool_) or not same


def refuse_where(bad: Mask, what: str, cause: str, advice: str = "") -> None:
    """Raise for the first place at which ``bad`` holds, if there is one."""
    if not bad.any():
        return
    row, *column = np.argwhere(np.atleast_1d(bad))[0]
    place = f"row {row}" + "".join(f", column {number}" for number in column)
    others = int(bad.sum()) - 1
    more = f" and {others:,} more" if others else ""
    raise InputError(f"{what} has {cause} in {place}{more}. {advice}".rstrip())


def _first_ragged_row(rows: Any, error: ValueError) -> str:
    lengths = [len(row) if hasattr(row, "__len__") else 1 for row in rows]
    odd = (
        f"row {row} has length {length} and row 0 has length {lengths[0]}."
        for row, length in enumerate(lengths)
        if length != lengths[0]
    )
    return next(odd, str(error))
