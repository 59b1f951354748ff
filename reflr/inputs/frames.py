"""Containers whose columns have names, whichever library made them."""

import re
from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import narwhals as nw
import numpy as np
from narwhals import dependencies as libraries
from scipy import sparse

from reflr.display import nearest
from reflr.errors import InputError
from reflr.numerics.arrays import Floats, Indices

# What other libraries call the names of a table's columns.
_NAMING = ("columns", "column_names", "colnames", "__dataframe__")


@dataclass(frozen=True)
class Frame:
    """Named columns. Each is fetched by its place, and only if it is used, so any name will do.

    Attributes:
        native: The container.
        columns: The columns' labels, which may repeat and need not be text.
        column: The column at a place, as the container holds it.
    """

    native: Any
    columns: Sequence[Any]
    column: Callable[[int], Any]

    @property
    def names(self) -> tuple[str, ...]:
        """The labels as text."""
        return tuple(map(str, self.columns))

    def take(self, rows: Indices) -> Any:
        """Some of the rows, in a container that keeps the names."""
        if isinstance(self.native, Mapping):
            return {label: take_rows(column, rows) for label, column in self.native.items()}
        return take_rows(self.native, rows)

    def with_values(self, values: Floats, names: Sequence[str]) -> Any:
        """A container of the same kind, with new values for the columns of these names."""
        label_of = dict(zip(self.names, self.columns, strict=True))
        columns = {label_of[name]: values[:, j] for j, name in enumerate(names)}
        if libraries.is_pandas_like_dataframe(self.native):
            return self.native.__class__(columns, index=self.native.index)
        if libraries.is_polars_dataframe(self.native):
            return type(self.native)(columns)
        if _is_arrow_table(self.native):
            return type(self.native).from_pydict(columns)
        if isinstance(self.native, np.ndarray):
            records = np.rec.fromarrays(list(values.T), dtype=[(name, float) for name in names])
            return records if isinstance(self.native, np.recarray) else np.asarray(records)
        return columns


def is_dask(data: object) -> bool:
    """Whether its rows are wherever Dask keeps them."""
    return type(data).__module__.startswith("dask")


def readable(data: Any, what: str) -> Any:
    """The data in a container that can be read more than once, as an Arrow stream cannot."""
    if isinstance(data, np.ndarray | Frame):
        return data
    if is_dask(data):
        raise InputError(
            f"{what} is a Dask collection, and here all the rows would have to be in one place. "
            "Only Problem(X, y) and a model's predictions take one. If it fits in memory, pass "
            "its .compute()."
        )
    if isinstance(data, nw.DataFrame | nw.LazyFrame | nw.Series):
        data = data.to_native()
    if libraries.is_polars_series(data):
        return data.struct.unnest() if hasattr(data.dtype, "fields") else data
    if (pandas := libraries.get_pandas()) and isinstance(data, pandas.MultiIndex):
        return data.to_frame(index=False, allow_duplicates=True)
    if _is_frame(data) or libraries.is_pandas_like_series(data):
        return data
    if hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__"):
        return _from_arrow(data, what)
    return data


def as_frame(data: object, what: str) -> Frame | None:
    """The data as a frame, or ``None`` if its columns have no names."""
    table = readable(data, what)
    if isinstance(table, Frame):
        return table
    if isinstance(table, np.ndarray) and hasattr(table, "design_info"):  # patsy's matrix
        table = dict(zip(table.design_info.column_names, np.asarray(table).T, strict=True))
    if fields := getattr(getattr(table, "dtype", None), "names", None):
        records = np.atleast_1d(table)
        return Frame(records, fields, lambda j: records[fields[j]])
    if isinstance(table, np.ndarray) or sparse.issparse(table):  # the DOK format is a dict
        return None
    if libraries.is_pandas_like_dataframe(table):
        labels = table.columns.tolist()
        by_label = table.columns.is_unique and table.columns.nlevels == 1  # that is the quicker
        return Frame(table, labels, lambda j: table[labels[j]] if by_label else table.iloc[:, j])
    if libraries.is_polars_dataframe(table):
        return Frame(table, table.columns, table.to_series)
    if _is_arrow_table(table):
        return Frame(table, table.schema.names, table.column)
    if isinstance(table, tuple) and hasattr(table, "_asdict"):
        table = table._asdict()
    if isinstance(table, Sequence) and table and _record(table[0]) is not None:
        table = _by_column(table, what)
    if isinstance(table, Mapping):
        return _from_mapping(table, what)
    _refuse_unread_names(table, what)
    return None


def column_named(frame: Frame, name: str) -> Any:
    """The one column of this name. If there is none, the message has the nearest name."""
    names = frame.names
    if names.count(name) > 1:
        raise InputError(f"The frame has {names.count(name)} columns named {name!r}.")
    if name not in names:
        raise InputError(f"The frame has no column {name!r}.{advice_on_column(name, names)}")
    return frame.column(names.index(name))


def advice_on_column(name: str, names: Sequence[str]) -> str:
    """A sentence for a column that is not among these: the nearest, or the header that holds it."""
    signs = re.findall(r"[,;|\t]", names[0]) if len(names) == 1 and name in names[0] else []
    if signs:
        return (
            f" Its only column is {names[0][:200]!r}. If it came from a file, read that with "
            f"{signs[0]!r} as the separator."
        )
    return nearest(name, names)


def row_or_column(data: Any, names: Sequence[str]) -> Any:
    """A pandas series that has one of the names as a label, as ``frame.iloc[0]``, as a row."""
    is_labelled = libraries.is_pandas_like_series(data) and data.index.dtype.kind == "O"
    if is_labelled and data.name not in names and {*map(str, data.index)} & {*names}:
        return data.to_frame().T.infer_objects()
    return data


def as_series(data: object, what: str) -> nw.Series[Any] | None:
    """The data as a narwhals series, or ``None`` if it is no column of a frame library."""
    column = readable(data, what)
    if isinstance(column, np.ndarray):
        return None
    if (pandas := libraries.get_pandas()) and isinstance(
        column, pandas.Index | pandas.api.extensions.ExtensionArray
    ):
        column = pandas.Series(column).rename(None)
    series: object = nw.from_native(column, allow_series=True, pass_through=True)
    return series if isinstance(series, nw.Series) else None


def take_rows(data: Any, rows: Indices) -> Any:
    """Some rows of a column or a table, by position. A list stays a list."""
    if isinstance(data, Sequence):
        return [data[row] for row in rows.tolist()]
    by_take = hasattr(data, "take") and not isinstance(data, np.ndarray)
    return data.take(rows) if by_take else data[rows]


def _is_frame(data: object) -> bool:
    return (
        libraries.is_pandas_like_dataframe(data)
        or libraries.is_polars_dataframe(data)
        or _is_arrow_table(data)
    )


def _is_arrow_table(data: object) -> bool:
    arrow = libraries.get_pyarrow()
    return arrow is not None and isinstance(data, arrow.Table | arrow.RecordBatch)


def _from_arrow(data: object, what: str) -> Any:
    """Whatever offers Arrow's interface, as a table if it has fields and else as one column."""
    try:
        arrow = import_module("pyarrow")
    except ImportError:
        raise InputError(f"{what} is Arrow data. Install pyarrow to read it.") from None
    streams = hasattr(data, "__arrow_c_stream__")
    chunks = arrow.chunked_array(data if streams else [arrow.array(data)])
    return arrow.Table.from_struct_array(chunks) if arrow.types.is_struct(chunks.type) else chunks


def _from_mapping(table: Mapping[Any, Any], what: str) -> Frame:
    columns = {label: readable(column, what) for label, column in table.items()}
    lengths: dict[int, object] = {}
    for label, column in columns.items():
        sized = isinstance(column, Sized) and getattr(column, "ndim", 1) != 0
        if not sized or isinstance(column, str | bytes | Mapping | set):
            raise InputError(
                f"Column {label!r} of {what} must hold one value a row, but is of type "
                f"{type(column).__name__}. Write a single row as {{{label!r}: [...]}}."
            )
        lengths.setdefault(len(column), label)
    if len(lengths) > 1:
        found = " and ".join(f"{label!r} has {rows:,}" for rows, label in list(lengths.items())[:2])
        raise InputError(f"The columns of {what} differ in length: {found}.")
    return Frame(columns, list(columns), list(columns.values()).__getitem__)


def _record(row: Any) -> dict[Any, Any] | None:
    """A row whose entries have names, such as a dict, a named tuple or a database's row."""
    if hasattr(row, "_asdict"):
        return dict(row._asdict())
    fields = getattr(getattr(row, "dtype", None), "names", None)
    labels = row.keys() if hasattr(row, "keys") else fields
    return None if labels is None else {label: row[label] for label in labels}


def _by_column(rows: Sequence[Any], what: str) -> dict[Any, list[Any]]:
    records = [_record(row) or {} for row in rows]
    for row, record in enumerate(records):
        if record.keys() != records[0].keys():
            raise InputError(f"Row {row} of {what} does not have the names that row 0 has.")
    return {label: [record[label] for record in records] for label in records[0]}


def _refuse_unread_names(data: Any, what: str) -> None:
    if as_series(data, what) is not None:
        return
    if isinstance(nw.from_native(data, pass_through=True), nw.LazyFrame):
        raise InputError(f"{what} is a lazy frame. Collect it first.")
    labelled = getattr(data, "ndim", 1) > 1 and hasattr(data, "dims") and len(data.coords)  # xarray
    if labelled or any(hasattr(data, name) for name in _NAMING):
        raise InputError(
            f"{what} is a {type(data).__name__}, whose column names reflr cannot read. "
            "Pass a pandas, polars or Arrow table, or a dict of columns."
        )
