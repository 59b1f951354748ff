"""A raw frame's columns as numbers or as levels, with the faults that real tables have refused."""

from collections.abc import Sequence
from datetime import date, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from reflr.errors import InputError
from reflr.inputs.categories import declared_levels
from reflr.inputs.containers import as_array, refuse_where
from reflr.inputs.features import read_features
from reflr.inputs.formulas.design import Dtype, Level
from reflr.inputs.formulas.levels import plain, with_levels
from reflr.inputs.formulas.operations import EXACT_BELOW
from reflr.inputs.formulas.stray_text import refuse_numbers_as_text, refuse_spellings
from reflr.inputs.formulas.values import as_column, with_na
from reflr.inputs.frames import Frame, as_frame, as_series, column_named


def frame_of(data: object) -> Frame:
    if (frame := as_frame(data, "The frame")) is None:
        raise InputError(
            "A formula needs a table with named columns, such as a pandas or polars frame or a "
            f"dict of columns, but got type {type(data).__name__}."
        )
    return frame


def rows_in(frame: Frame) -> int:
    if isinstance(frame.native, pd.DataFrame):
        return len(frame.native) if frame.columns else 0
    return len(frame.column(0)) if frame.columns else 0


def as_pandas(column: Any, name: str) -> pd.Series:
    """A column of any library, with its gaps, its categories, its time zone and all its digits."""
    if isinstance(column, pd.Series):
        return column.reset_index(drop=True)
    if (series := as_series(column, name)) is None:
        if np.ndim(column) != 1:
            raise InputError(f"{name!r} must hold one value a row.")
        values = pd.Series(column)
        is_rounded = values.dtype == float and (values.abs() >= EXACT_BELOW).any()
        return with_na(pd.Series(list(column), dtype=object)) if is_rounded else values
    if isinstance(native := series.to_native(), pd.Series):
        return as_pandas(native, name)
    series = series.alias("values")
    if series.dtype.is_integer():  # NumPy would make room for a null by rounding them to floats
        values = pd.Series(as_array(series.fill_null(0), name)).infer_objects()
        gaps = series.is_null().to_numpy()
        return with_na(values).mask(gaps) if gaps.any() else values
    if zone := getattr(series.dtype, "time_zone", None):
        in_utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        return pd.Series(in_utc).dt.tz_localize("UTC").dt.tz_convert(zone)
    values = pd.Series(series.to_numpy())
    if series.dtype not in (nw.Categorical, nw.Enum):
        return values
    levels = declared_levels(column, name)
    return values.astype(pd.CategoricalDtype(levels, ordered=levels is not None))


def read_variable(
    frame: Frame, name: str, *, is_in_c: bool = False, is_any_text: bool = False
) -> tuple[pd.Series, Dtype]:
    """Numbers, dates, text or a categorical, with NaN for what is missing, and the type it had.

    ``C(name)`` excuses some text. With ``is_any_text``, as for ``name.str.len()``, text is not read
    as levels.
    """
    column = as_pandas(column_named(frame, name), name)
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = _distinct(column.cat.categories, name)
        column = column.cat.rename_categories(levels)
        is_text = is_any_text and all(isinstance(level, str) for level in levels)
        return (column.astype(object), "text") if is_text else (column, tuple(levels))
    if (numbers := _numbers(column, name)) is not None:
        return numbers, dtype_of_numbers(column)
    if not is_in_c and (times := _times(column)) is not None:
        return times, _dtype_of_times(times)
    if is_any_text:
        return column.astype(object), "text"
    codes, found = pd.factorize(column)
    if not (is_in_c or any(isinstance(value, str) for value in found)):
        raise neither_numbers_nor_text(name, found[0], (codes == 0).argmax())
    texts = pd.Categorical.from_codes(codes, [*map(str, _distinct(found, name))])
    refuse_numbers_as_text(texts, name, is_in_c)
    refuse_spellings(texts, name)
    return pd.Series(texts.reorder_categories(sorted(texts.categories))), "text"


def neither_numbers_nor_text(name: str, example: object, row: int) -> InputError:
    way = ", as .dt.year does" * isinstance(example, date)
    way += ", as .dt.days does" * isinstance(example, timedelta)
    return InputError(
        f"{name!r} holds neither numbers nor text, but values such as {example!r} in row {row}. "
        f"Convert it to numbers{way}, or write C({name}) for a factor."
    )


def read_again(
    column: pd.Series, name: str, levels: Sequence[Level] | None, dtype: Dtype | None, rows: Any
) -> pd.Series:
    """A variable of new rows, which must be of the kind that it was in training."""
    if levels is not None:
        return with_levels(column, levels, name, rows)
    if dtype == "text":
        return column.astype(object)
    kind, _, zone = str(dtype).partition(" in ")
    is_time = kind in ("date", "duration")
    if is_time and column.isna().all():
        column = pd.Series(pd.NaT, column.index, "M8[s]" if kind == "date" else "m8[s]")
        return column.dt.tz_localize(zone) if zone else column
    values = _times(column) if is_time else _numbers(column, name, rows)
    if values is None:
        types = (date, timedelta) if is_time else (Real, Decimal, np.bool_)
        i = next((i for i, x in column.dropna().items() if not isinstance(x, types)), 0)
        held = f"{kind}s" if is_time else "numbers"
        raise InputError(
            f"{name!r} held {held} in training, but has {column[i]!r} in row {rows[i]}."
        )
    if kind == "date" and (getattr(values.dtype, "tz", None) is None) == bool(zone):
        then, now = (f"the time zone {zone}", "none") if zone else ("no time zone", "one")
        raise InputError(
            f"{name!r} had {then} in training, and now has {now}. Make them alike, as "
            f".dt.tz_localize({zone or None!r}) does for times that are local."
        )
    return values.dt.tz_convert(zone) if zone else values


def _dtype_of_times(times: pd.Series) -> str:
    zone = getattr(times.dtype, "tz", None)
    return f"date in {zone}" if zone else "date" if times.dtype.kind == "M" else "duration"


def dtype_of_numbers(column: pd.Series) -> str:
    """Whichever container holds them, and whether or not there are gaps."""
    dtype = getattr(column.dtype, "numpy_dtype", column.dtype)
    if dtype in (np.float16, np.float32):
        return str(dtype)
    kind = pd.api.types.infer_dtype(column)
    return {"boolean": "bool", "integer": "integer"}.get(kind, "float64")


def in_own_type(column: pd.Series, dtype: Dtype | None, for_step: bool) -> pd.Series:
    """A variable as pandas held it. Numbers stay in float64 unless they are ``for_step``."""
    if isinstance(dtype, tuple):
        return column.cat.set_categories(dtype, ordered=True)
    if dtype == "text":
        return column.astype(object)
    if not for_step or column.dtype != float:
        return column
    if dtype in ("float16", "float32"):
        return column.astype(dtype)
    values = column.to_numpy()[is_there := column.notna().to_numpy()]
    if dtype == "bool" and ((values == 0) | (values == 1)).all():
        return column.astype(bool if is_there.all() else "boolean")
    if dtype == "integer" and ((values == np.floor(values)) & (abs(values) < EXACT_BELOW)).all():
        return column.astype(np.int64 if is_there.all() else "Int64")
    return column


def _numbers(column: pd.Series, name: str, rows: Any = None) -> pd.Series | None:
    """As float64, but for integers so large that it would round them."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    if column.dtype.kind not in "biuf":
        kinds = set(map(type, column.dropna().unique()))
        if not all(issubclass(kind, Real | Decimal | np.bool_) for kind in kinds):
            return None
    is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"
    if not is_plain and not column.notna().any():
        return pd.Series(np.nan, column.index)
    values = np.array(column.array if is_plain else column.to_numpy(float, na_value=np.nan), float)
    if not (np.abs(values) >= EXACT_BELOW).any():
        return pd.Series(values, copy=False)
    is_infinite = np.isinf(values)
    if rows is not None:
        is_infinite = np.isin(np.arange(rows[-1] + 1), rows[is_infinite])
    refuse_where(is_infinite, repr(name), "an infinite value")
    if column.dtype.kind != "f":
        if (whole := with_na(column.astype(object))).dtype.kind in "iu":
            return as_column(whole, column.index)
        read_features({name: column.fillna(column.dropna().iloc[0])})  # lest rounding merge them
    return pd.Series(values, copy=False)


def _times(column: pd.Series) -> pd.Series | None:
    kind = column.dtype.kind if column.dtype != object else pd.api.types.infer_dtype(column)
    if kind in ("M", "date", "datetime", "datetime64"):
        return pd.Series(pd.DatetimeIndex(column))
    return (
        pd.Series(pd.TimedeltaIndex(column)) if kind in ("m", "timedelta", "timedelta64") else None
    )


def _distinct(found: Any, name: str) -> list[Level]:
    levels = [*map(plain, found)]
    if len({*map(str, levels)}) < len(levels):
        raise InputError(f"{name!r} has levels that print alike, such as 1 and '1'. Use one kind.")
    return levels
