"""The table of features, ``X``."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import narwhals as nw
import numpy as np
from narwhals import dependencies as libraries
from scipy import sparse

from reflr.display import counted, listing
from reflr.errors import InputError
from reflr.inputs.categories import refuse_categories
from reflr.inputs.containers import as_array, is_missing, refuse_where, require_same_index
from reflr.inputs.frames import Frame, advice_on_column, as_frame, as_series, readable
from reflr.inputs.numbers import Converted, convert, real_column, resolution
from reflr.inputs.remainders import may_round, remainders
from reflr.numerics.arrays import AnyArray, Floats, Indices, Matrix, floats, read_only

# Rounding that moves entries against each other by this share of their range costs a twelfth digit.
MOST_BLUR = 1e-12

# The rows in which a column is not 0, and its values there.
_Entries = tuple[Indices, Floats]


@dataclass(frozen=True)
class Features:
    """Finite float64 values, the columns' names if they have any, and each one's resolution.

    ``remainders`` is a sparse matrix of what conversion to float64 took from the values, if it
    took anything and they were read for fitting.
    """

    values: Matrix
    names: tuple[str, ...] | None
    resolution: Floats
    remainders: Matrix | None = None


def read_features(X: object, *, for_fitting: bool = True, or_sparse: bool = False) -> Features:
    """Validate ``X``. A float64 array is viewed, not copied; a 1-D one is a single column.

    A fit depends on the differences between rows, so ``for_fitting`` refuses to blur them.
    """
    if isinstance(X, Features):
        return X
    if or_sparse and sparse.issparse(X):
        return _from_sparse(X, for_fitting)
    X = readable(X, "X")
    if (frame := as_frame(X, "X")) is not None:
        return _from_frame(frame, frame.names, for_fitting, or_sparse)
    if (series := as_series(X, "X")) is not None:
        named = not is_missing(series.name) and series.name != ""
        frame = Frame(None, [series.name if named else "x0"], lambda _: series.to_native())
        features = _from_frame(frame, frame.names, for_fitting, or_sparse)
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
    X = readable(X, "X")
    if names is not None and (frame := as_frame(X, "X")) is not None:
        return _from_frame(frame, tuple(names), for_fitting=False, or_sparse=or_sparse)
    features = read_features(X, for_fitting=False, or_sparse=or_sparse)
    found = features.values.shape[1]
    if found != columns:
        hint = " A 1-D X is one column; write a single row as [[...]]." if found == 1 else ""
        raise InputError(f"X has {counted(found, 'column')}, but the fit used {columns:,}.{hint}")
    if names is not None and features.names not in (None, tuple(names)):
        raise InputError(f"A series is one column, and this one is not the fit's {names[0]!r}.")
    return features


def shaped_like(X: Any, values: Floats, names: Sequence[str] | None) -> Any:
    """New values for the columns of ``X``, in the kind of container that ``X`` is."""
    if names is not None and (frame := as_frame(X, "X")) is not None:
        return frame.with_values(values, names)
    if libraries.is_pandas_like_series(X):
        return type(X)(values[:, 0], index=X.index, name=X.name)
    if isinstance(series := nw.from_native(X, allow_series=True, pass_through=True), nw.Series):
        return nw.new_series(series.name, values[:, 0], backend=series.implementation).to_native()
    return values[:, 0] if np.ndim(X) == 1 else values


def column_names(names: Sequence[str] | None, columns: int) -> list[str]:
    """The names to print: the columns' own, or ``x0``, ``x1`` and so on."""
    return [f"x{column}" for column in range(columns)] if names is None else list(names)


def threshold_names(levels: Sequence[object]) -> list[str]:
    """Each is named by the two levels that it parts, as in R."""
    return [f"{low}|{high}" for low, high in pairwise(levels)]


def intercept_name(names: Sequence[str] | None) -> str:
    """``intercept``, in as many brackets as it takes to differ from every column's name."""
    name = "intercept"
    taken = {each.strip() for each in names or ()}
    while name in taken:
        name = f"({name})"
    return name


def column_place(names: Sequence[str] | None, j: int) -> str:
    """A column as messages name it."""
    return f"Column {repr(names[j]) if names else j} of X"


def _places(frame: Frame, names: tuple[str, ...]) -> list[int]:
    """Where the columns of these names are. A name that is not asked for may repeat."""
    present = frame.names
    counts = Counter(present)
    if missing := [repr(name) for name in names if not counts[name]]:
        advice = advice_on_column(next(name for name in names if not counts[name]), present)
        raise InputError(f"X is missing the column {listing(missing)}, which the fit used.{advice}")
    if repeated := [repr(name) for name in dict.fromkeys(names) if counts[name] > 1]:
        raise InputError(f"X has repeated column names: {listing(repeated)}.")
    place_of = {name: j for j, name in enumerate(present)}
    return [place_of[name] for name in names]


def _from_frame(
    frame: Frame, names: tuple[str, ...], for_fitting: bool, or_sparse: bool
) -> Features:
    places = _places(frame, names)
    table = frame.native
    if not places:
        raise InputError(
            "The data are empty: X has no columns. "
            "For an intercept alone, pass a column of ones and intercept=False."
        )
    if libraries.is_pandas_like_dataframe(table):
        used = table if names == frame.names else table.iloc[:, places]
        if all(dtype == np.float64 for dtype in used.dtypes):  # pandas may hold these as one array
            return _from_array(used.to_numpy(), names, for_fitting)
    require_same_index(X=table)
    columns = [frame.column(j) for j in places]
    stays_sparse = or_sparse and any(_sparse_array(column) is not None for column in columns)
    rows = len(columns[0])
    values = np.empty((0 if stays_sparse else rows, len(names)), order="F")
    resolutions = np.empty(len(names))
    entries: dict[int, _Entries] = {}
    lost: dict[int, _Entries] = {}
    for j, column in enumerate(columns):
        if stays_sparse and (stored := _stored_entries(column)) is not None:
            entries[j] = stored
            resolutions[j] = resolution(column.dtype.subtype)
            continue
        converted = _from_named_column(column, column_place(names, j), for_fitting)
        resolutions[j] = converted.resolution
        if converted.remainders is not None:
            lost[j] = _entries(converted.remainders)
        if stays_sparse:
            entries[j] = _entries(converted.values)
        else:
            values[:, j] = converted.values
    shape = rows, len(names)
    matrix = _assembled(entries, shape) if stays_sparse else read_only(values)
    return Features(matrix, names, resolutions, _assembled(lost, shape))


def _from_named_column(column: object, what: str, for_fitting: bool) -> Converted:
    refuse_categories(column, what, "Problem.from_formula makes its columns for you.")
    array = as_array(column, what)
    if array.ndim != 1:
        raise InputError(f"{what} holds an array in each row, not a number.")
    return _from_column(array, what, for_fitting)


@np.errstate(all="ignore")
def _from_column(column: AnyArray, what: str, for_fitting: bool) -> Converted:
    if not for_fitting:
        return Converted(real_column(column, what), None, resolution(column.dtype))
    converted = convert(column, what)
    lost = converted.remainders
    if lost is not None and np.ptp(lost) > MOST_BLUR * np.ptp(converted.values):
        refuse_where(
            lost != 0,
            what,
            "a value that float64 cannot hold exactly",
            "Rounding would blur the differences between rows: subtract a reference value first.",
        )
    return converted


@np.errstate(all="ignore")
def _from_array(array: AnyArray, names: tuple[str, ...] | None, for_fitting: bool) -> Features:
    plain = array.dtype.kind in "biuf" and not may_round(array)
    values = floats(array) if plain else np.empty(array.shape)
    lost: dict[int, _Entries] = {}
    # A NaN or an infinity spoils its row's sum, and one product is far quicker than isfinite.
    if not plain or not np.isfinite(values @ np.ones(values.shape[1])).all():
        for j in range(array.shape[1]):
            converted = _from_column(array[:, j], column_place(names, j), for_fitting)
            if not plain:
                values[:, j] = converted.values
            if converted.remainders is not None:
                lost[j] = _entries(converted.remainders)
    resolutions = np.full(array.shape[1], resolution(array.dtype))
    return Features(read_only(values), names, resolutions, _assembled(lost, array.shape))


@np.errstate(all="ignore")
def _from_sparse(X: Any, for_fitting: bool) -> Features:
    """A private CSR copy, with each entry stored once and no zeros stored."""
    if X.ndim > 2:
        raise InputError(f"X must be a table of rows and columns, but has shape {X.shape}.")
    rows = sparse.csr_array(X.reshape(-1, 1) if X.ndim == 1 else X, copy=True)
    rows.sum_duplicates()
    if not rows.data.all():  # to look is several times as quick
        rows.eliminate_zeros()
    values = rows.real.astype(np.float64, copy=False)
    suspect = ~np.isfinite(values.data) | (rows.dtype.kind == "c")
    if (changes := remainders(rows.data, values.data)) is not None:
        suspect |= changes != 0
    by_column = rows.tocsc() if suspect.any() else rows
    lost: dict[int, _Entries] = {}
    for j in np.unique(rows.indices[suspect]).tolist():
        column = by_column[:, j : j + 1].toarray()[:, 0]
        converted = _from_column(column, column_place(None, j), for_fitting)
        if converted.remainders is not None:
            lost[j] = _entries(converted.remainders)
    resolutions = np.full(rows.shape[1], resolution(rows.dtype))
    return Features(values, None, resolutions, _assembled(lost, rows.shape))


def _sparse_array(column: object) -> Any:
    """What a sparse column of pandas holds, or ``None`` for any other column."""
    array = getattr(column, "array", column)
    return array if hasattr(array, "sp_values") else None


def _stored_entries(column: object) -> _Entries | None:
    """The entries of a sparse column, if its gaps are zeros and the rest need no closer look."""
    array = _sparse_array(column)
    if array is None or is_missing(array.fill_value) or array.fill_value != 0:
        return None
    stored = array.sp_values
    if stored.dtype.kind not in "biuf" or may_round(stored) or not np.isfinite(stored).all():
        return None
    return array.sp_index.to_int_index().indices[stored != 0], floats(stored[stored != 0])


def _entries(column: Floats) -> _Entries:
    return np.flatnonzero(column), column[column != 0]


def _assembled(columns: dict[int, _Entries], shape: tuple[int, ...]) -> Matrix | None:
    """The CSR array with these columns and zeros elsewhere, or ``None`` if there are none."""
    if not columns:
        return None
    rows, values = zip(*columns.values(), strict=True)
    places = np.concatenate(rows), np.repeat(list(columns), list(map(len, rows)))
    return sparse.csr_array((np.concatenate(values), places), shape=shape)
