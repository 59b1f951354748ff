"""A raw frame's columns as numbers or as levels, with the faults that real tables have refused."""

import re
from collections.abc import Sequence
from datetime import date, timedelta
from decimal import Decimal
from itertools import compress, repeat
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from reflr.display import listing, nearest
from reflr.errors import InputError
from reflr.inputs.categories import declared_levels
from reflr.inputs.containers import as_array, refuse_where
from reflr.inputs.features import read_features
from reflr.inputs.formulas.design import Dtype, Level
from reflr.inputs.formulas.operations import EXACT_BELOW
from reflr.inputs.formulas.values import C, as_column, with_na
from reflr.inputs.frames import Frame, as_frame, as_series, column_named
from reflr.numerics.arrays import AnyArray, Indices

# A number as a spreadsheet may have written it: 1,200.5 or $3 or 12% or 1e-3.
NUMBER = re.compile(r"\s*[-+−]?[$€£]?\s*[.,]?\d[\d.,]*([eE][-+]?\d+)?\s*%?\s*")
FEW_COUNTS = 10  # so few numbers beside a level such as "3+" are a factor
MARKS_OF_MISSING = {"", "-", "--", ".", "?", "#n/a", "n/a", "na", "nan", "none", "null", "missing"}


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
    _refuse_numbers_as_text(texts, name, is_in_c)
    _refuse_spellings(texts, name)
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


def levels_in(values: Any) -> tuple[Level, ...]:
    """Those that occur, in their declared order or else sorted."""
    coded = getattr(values, "array", values)
    coded = coded if isinstance(coded, pd.Categorical) else pd.Categorical(values)
    occurs = (
        np.bincount(coded.codes.astype(np.intp) + 1, minlength=len(coded.categories) + 1)[1:] > 0
    )
    return tuple(compress(_plain_levels(coded.categories), occurs))


def ordered_levels(value: C, name: str) -> tuple[Level, ...]:
    """Those that occur in a factor, in the order that its arguments ask for."""
    levels = levels_in(value.data)
    if value.levels is not None:
        if unlisted := [repr(level) for level in levels if level not in value.levels]:
            raise InputError(f"{name} does not list the level {listing(unlisted)}.")
        levels = tuple(sorted(levels, key=list(value.levels).index))
    if value.first is None:
        return levels
    first = _reference(value.first, levels, name)
    return tuple(sorted(levels, key=lambda level: level != first))


def _reference(ref: Any, levels: Sequence[Level], name: str) -> Level:
    """To R's ``relevel``, text names a level, and a number is a position counted from 1."""
    named = [level for level in levels if level == ref or str(level) == ref]
    placed = [level for k, level in enumerate(levels, 1) if type(ref) is int and k == ref]
    if len(found := [*dict.fromkeys(named + placed)]) == 1:
        return found[0]
    if found:
        raise InputError(
            f'In {name}, {ref} could be a level or, as in R, a position. Write ref="{found[0]}" '
            f'or ref="{found[1]}".'
        )
    raise InputError(
        f"The reference level of {name} is in no row that takes part. The levels are "
        f"{listing([*map(repr, levels)])}.{nearest(str(ref), [*map(str, levels)])}"
    )


def with_levels(values: Any, levels: Sequence[Level], name: str, rows: Any) -> pd.Series:
    """A categorical of just these levels. ``rows`` are the numbers that the user knows rows by."""
    codes = positions_among(values, levels, name, rows)
    return pd.Series(pd.Categorical.from_codes(codes, levels, ordered=True, validate=False))


def positions_among(values: Any, levels: Sequence[Level], name: str, rows: Any) -> Indices:
    """That categorical's codes, with -1 for a gap."""
    codes, found = _factorised(values)
    places = dict(zip(levels, range(len(levels)), strict=True))
    recoded = np.array([*map(places.get, found, repeat(-2)), -1], np.intp).take(codes)
    if recoded.min(initial=0) == -2:
        level = found[codes[i := recoded.argmin()]]
        raise InputError(
            f"{name!r} has the level {level!r} in row {rows[i]}, which "
            f"is not among those seen in training: {listing([*map(repr, levels)])}."
            + nearest(str(level), [each for each in levels if isinstance(each, str)])
        )
    return recoded


def _factorised(values: Any) -> tuple[AnyArray, list[Level]]:
    """A code for each row, and the level of each code. A categorical has its own already."""
    array = (values if isinstance(values, pd.Series) else pd.Series(values)).array
    is_coded = isinstance(array, pd.Categorical)
    codes, found = (array.codes, array.categories) if is_coded else array.factorize()
    return codes, _plain_levels(found)


def _plain_levels(found: Any) -> list[Level]:
    values = np.asarray(found) if found.dtype.kind == "f" else None
    is_whole = values is not None and (values == values.round().clip(-(2**62), 2**62)).all()
    levels: list[Level] = (np.asarray(values, np.int64) if is_whole else found).tolist()
    return levels if {*map(type, levels)} <= {str, int} else [*map(plain, found)]


def plain(level: Any) -> Level:
    """A level as JSON can hold it. A whole number is the same level in any dtype."""
    level = level.item() if isinstance(level, np.generic) else level
    if isinstance(level, float | Decimal):
        return int(level) if float(level).is_integer() else float(level)
    return level if isinstance(level, str | int) else str(level)


def refuse_stray_labels(column: pd.Series, name: str) -> None:
    """Names of classes or of groups, among which a slip would quietly make one more."""
    if pd.api.types.infer_dtype(column) == "string":
        texts = pd.Categorical(column)
        _refuse_numbers_as_text(texts, name, may_be_levels=True)
        _refuse_spellings(texts, name)


def _refuse_spellings(texts: pd.Categorical, name: str) -> None:
    """Levels that differ only by case or spaces, or that are blank."""
    seen: dict[str, str] = {}
    for level in texts.categories:
        key = "".join(level.casefold().split())
        if key and seen.setdefault(key, level) == level:
            continue
        fault = f"the blank level {level!r} in row {_first(texts, level)}"
        if key:
            fault = (
                f"the levels {seen[key]!r} (row {_first(texts, seen[key])}) and {level!r} (row "
                f"{_first(texts, level)}), which differ only by case or spaces"
            )
        raise InputError(
            f"{name!r} has {fault}. Clean the column or, if that is meant, give it a categorical "
            "dtype."
        )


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


def _refuse_numbers_as_text(texts: pd.Categorical, name: str, may_be_levels: bool) -> None:
    is_number = np.array([bool(NUMBER.fullmatch(level)) for level in texts.categories])
    others = texts.categories[~is_number]
    marks = [level for level in others if level.strip().casefold() in MARKS_OF_MISSING]
    if 2 * is_number.sum() < len(is_number) - len(marks) or not is_number.any():
        return
    are_counts = is_number.sum() <= FEW_COUNTS and all(re.search(r"\d", each) for each in others)
    if not marks and (may_be_levels or (len(others) and are_counts)):
        return
    stray = [*marks, *others, *texts.categories][0]
    or_else = "give it a categorical dtype" if marks else f"write C({name})"
    raise InputError(
        f"{name!r} looks like numbers but is text, {'because of' if len(others) else 'such as'} "
        f"{stray!r} in row {_first(texts, stray)}. Convert it to numbers, with a real missing "
        f"value for any gap. If it is a factor, {or_else}."
    )


def _first(texts: pd.Categorical, level: str) -> int:
    return int((texts == level).argmax())
