"""The table of features, ``X``."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from reflr.arrays import AnyArray, Floats, Matrix, floats, read_only
from reflr.display import counted, listing
from reflr.errors import InputError
from reflr.inputs.containers import as_array, as_frame, as_series, is_missing
from reflr.inputs.numbers import may_round, real_column, resolution


@dataclass(frozen=True)
class Features:
    """Finite float64 values, the columns' names if they have any, and each one's resolution."""

    values: Matrix
    names: tuple[str, ...] | None
    resolution: Floats


def read_features(X: object, *, for_fitting: bool = True, or_sparse: bool = False) -> Features:
    """Validate ``X``. A float64 array is viewed, not copied; a 1-D one is a single column."""
    if or_sparse and sparse.issparse(X):
        return _from_sparse(X, for_fitting)
    if (frame := as_frame(X, "X")) is not None:
        return _from_frame(frame, for_fitting)
    series = as_series(X)
    if series is not None:
        named = not is_missing(series.name) and series.name != ""
        features = _from_frame((series if named else series.alias("x0")).to_frame(), for_fitting)
        return features if named else replace(features, names=None)
    array = as_array(X, "X")
    if array.ndim not in (1, 2):
        found = f"has shape {array.shape}" if array.ndim else f"is of type {type(X).__name__}"
        raise InputError(f"X must be a table of rows and columns, but {found}.")
    return _from_array(array[:, None] if array.ndim == 1 else array, None, for_fitting)


def read_matching(
    X: object, names: Sequence[str] | None, columns: int, *, or_sparse: bool = False
) -> Features:
    """Validate new rows for something fitted earlier: a frame by name, all else by position."""
    if names is not None and (frame := as_frame(X, "X")) is not None:
        present = dict(zip(_names(frame), range(len(frame.columns)), strict=True))
        if missing := [repr(name) for name in names if name not in present]:
            raise InputError(f"X is missing the column {listing(missing)}, which the fit used.")
        X = frame[:, [present[name] for name in names]]
    features = read_features(X, for_fitting=False, or_sparse=or_sparse)
    found = features.values.shape[1]
    if found != columns:
        hint = " A 1-D X is one column; write a single row as [[...]]." if found == 1 else ""
        raise InputError(f"X has {counted(found, 'column')}, but the fit used {columns:,}.{hint}")
    if names is not None and features.names not in (None, tuple(names)):
        raise InputError(f"A series is one column, and this one is not the fit's {names[0]!r}.")
    return features


def shaped_like(X: object, values: Floats, names: Sequence[str] | None) -> Any:
    """New values for the columns of ``X``, in the kind of container that ``X`` is."""
    frame, series = as_frame(X, "X"), as_series(X)
    if frame is not None and names is not None:
        labels = dict(zip(_names(frame), frame.columns, strict=True))
        columns = {labels[name]: values[:, j] for j, name in enumerate(names)}
        result = nw.from_dict(columns, backend=frame.implementation).to_native()
    elif series is not None:
        result = nw.new_series(series.name, values[:, 0], backend=series.implementation).to_native()
    else:
        return values[:, 0] if np.ndim(X) == 1 else values  # type: ignore[arg-type]
    if nw.dependencies.is_pandas_like_dataframe(X) or nw.dependencies.is_pandas_like_series(X):
        result.index = X.index  # type: ignore[attr-defined]
    return result


def column_names(names: Sequence[str] | None, columns: int) -> list[str]:
    """The names to print: the columns' own, or ``x0``, ``x1`` and so on."""
    return [f"x{column}" for column in range(columns)] if names is None else list(names)


def _names(frame: nw.DataFrame[Any]) -> tuple[str, ...]:
    names = tuple(map(str, frame.columns))
    if repeated := [repr(name) for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"X has repeated column names: {listing(repeated)}.")
    return names


def _from_frame(frame: nw.DataFrame[Any], for_fitting: bool) -> Features:
    names, dtypes = _names(frame), frame.schema.dtypes()
    if dtypes and all(dtype == nw.Float64 for dtype in dtypes):
        return _from_array(frame.to_numpy(), names, for_fitting)
    values, resolutions = np.empty(frame.shape, order="F"), np.empty(len(names))
    for j, series in enumerate(frame.iter_columns()):
        what = f"Column {names[j]!r} of X"
        if dtypes[j] in (nw.Categorical, nw.Enum):
            raise InputError(
                f"{what} holds categories (text or codes). Encode it as one 0/1 column a level."
            )
        column = as_array(series, what)
        if column.ndim != 1:
            raise InputError(f"{what} holds an array in each row, not a number.")
        values[:, j] = real_column(column, what, for_fitting=for_fitting)
        resolutions[j] = resolution(column.dtype)
    return Features(read_only(values), names, resolutions)


@np.errstate(all="ignore")
def _from_array(array: AnyArray, names: tuple[str, ...] | None, for_fitting: bool) -> Features:
    def check_columns() -> None:
        for j in range(array.shape[1]):
            real_column(
                array[:, j],
                f"Column {repr(names[j]) if names else j} of X",
                for_fitting=for_fitting,
            )

    if array.dtype.kind not in "biuf" or may_round(array):
        check_columns()
    values = floats(array)
    # A NaN or an infinity spoils its row's sum, and one product is far quicker than isfinite.
    if not np.isfinite(values @ np.ones(values.shape[1])).all():
        check_columns()
    return Features(read_only(values), names, np.full(array.shape[1], resolution(array.dtype)))


@np.errstate(all="ignore")
def _from_sparse(X: Any, for_fitting: bool) -> Features:
    """A private CSR copy, with each entry stored once and no zeros stored."""
    if X.ndim > 2:
        raise InputError(f"X must be a table of rows and columns, but has shape {X.shape}.")
    rows = sparse.csr_array(X.reshape(-1, 1) if X.ndim == 1 else X, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    suspect = ~np.isfinite(rows.data) | (rows.dtype.kind == "c")
    if may_round(rows.data):
        suspect |= np.abs(rows.data) >= (0 if rows.dtype.kind == "f" else 2**53)
    for j in np.unique(rows.indices[suspect]).tolist():
        real_column(rows[:, [j]].toarray()[:, 0], f"Column {j} of X", for_fitting=for_fitting)
    resolutions = np.full(rows.shape[1], resolution(rows.dtype))
    return Features(rows.real.astype(np.float64, copy=False), None, resolutions)
