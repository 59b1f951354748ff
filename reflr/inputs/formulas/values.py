"""The value of an expression in some rows: one column, several, or levels marked by ``C``."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from reflr.numerics.arrays import Mask

_ARRAYS = np.ndarray | pd.Series | pd.Index | pd.api.extensions.ExtensionArray
_NUMBERS = ("boolean", "integer", "floating", "mixed-integer-float")
_WITH_GAPS = {"b": "boolean", "i": "Int64", "u": "UInt64"}


@dataclass(frozen=True)
class C:
    """``C(x)``: values that are levels, with formulaic's contrasts and perhaps their order.

    ``first`` is the level that ``relevel`` moves to the front.
    """

    data: Any
    contrasts: Any = None
    levels: Any = None
    first: Any = None


def kind_of(x: Any) -> str:
    """NumPy's letter for the dtype of a column or of a constant."""
    return str(x.dtype.kind if hasattr(x, "dtype") else np.asarray(x).dtype.kind)


def as_column(value: Any, index: pd.Index) -> Any:
    """One column as a series with this index, with the dtype of its entries. Others stay."""
    if not isinstance(value, _ARRAYS) or value.ndim != 1:
        return value
    column = value if isinstance(value, pd.Series) else pd.Series(value)
    if column.dtype == object and pd.api.types.infer_dtype(column) in _NUMBERS:
        column = with_na(column)
    return _in_numpy(column, index) if len(column) == len(index) else column


def with_na(column: pd.Series) -> pd.Series:
    """In the dtype that has pandas' NA for a gap."""
    if column.dtype == object:
        return pd.Series(pd.array(column.tolist()), column.index)  # convert_dtypes would round ids
    return column.astype((_WITH_GAPS | {"f": "Float64"}).get(kind_of(column), column.dtype))


def _in_numpy(column: pd.Series, index: pd.Index) -> pd.Series:
    """Only flags and integers that have gaps need one of pandas' own dtypes."""
    if not column.index.equals(index):
        column = column.set_axis(index)
    is_nullable = hasattr(column.dtype, "numpy_dtype") and kind_of(column) in "biuf"
    if is_nullable and (kind_of(column) == "f" or not column.hasnans):
        return column.astype(column.dtype.numpy_dtype)
    return column


def with_gaps(value: Any, index: pd.Index, whole: pd.Index) -> Any:
    """A value for the rows of ``index``, with gaps in the other rows of ``whole``."""
    if isinstance(value, C):
        return replace(value, data=with_gaps(value.data, index, whole))
    if isinstance(value, pd.Series):
        return value.astype(_WITH_GAPS.get(kind_of(value), value.dtype)).reindex(whole)
    table = value if isinstance(value, pd.DataFrame) else pd.DataFrame(table_of(value))
    return table.set_axis(index).reindex(whole)


def in_rows(value: Any, rows: Mask, index: pd.Index) -> Any:
    """Some of its rows, which have this index."""
    if isinstance(value, C):
        return replace(value, data=in_rows(value.data, rows, index))
    if isinstance(value, pd.Series):
        return _in_numpy(value[rows], index)
    return value[rows] if isinstance(value, pd.DataFrame) else table_of(value)[rows]


def table_of(value: Any) -> Any:
    """As an array with a row for each row."""
    if isinstance(value, dict):
        return np.column_stack(list(value.values()))
    array = np.asarray(value.data if isinstance(value, C) else value)
    return array[:, None] if array.ndim == 1 else array


def has_rows(value: Any, rows: int) -> bool:
    """Whether it has an entry for each of this many rows."""
    return all(isinstance(x, _ARRAYS) and x.shape[:1] == (rows,) for x in _parts(value))


def gaps_in(value: Any) -> Mask:
    """The rows in which it is missing."""
    return _rows_where(pd.isna, value)


def wholly_missing(value: Any) -> Mask:
    """The same, but that a table such as ``name.str.split(expand=True)`` may lack some entries."""
    is_table = isinstance(value, pd.DataFrame)
    return np.asarray(value.isna().all(axis=1)) if is_table else gaps_in(value)


def infinite_in(value: Any) -> Mask:
    """The rows in which it has an infinite number."""
    return _rows_where(
        lambda x: np.isinf(x) if kind_of(x) == "f" else np.zeros(len(x), bool), value
    )


def _rows_where(test: Callable[[Any], Any], value: Any) -> Mask:
    marks = [np.asarray(test(part), dtype=bool) for part in _parts(value)]
    by_row = [np.asarray(each.any(axis=1)) if each.ndim > 1 else each for each in marks]
    return reduce(np.logical_or, by_row)


def _parts(value: Any) -> list[Any]:
    inner = value.data if isinstance(value, C) else value
    inner = inner.array if isinstance(inner, pd.Series) else inner  # which costs less to ask
    inner = np.asarray(inner) if isinstance(inner, pd.DataFrame | np.ndarray) else inner
    return list(inner.values()) if isinstance(inner, dict) else [inner]
