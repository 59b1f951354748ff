"""Columns of real numbers as float64: features, weights, offsets and counts."""

import math
import reprlib
from datetime import date, time, timedelta
from decimal import Decimal
from functools import cache
from numbers import Complex, Real
from typing import Any, cast

import numpy as np

from reflr.arrays import EPSILON, AnyArray, Floats, floats
from reflr.errors import InputError
from reflr.inputs.containers import as_column, is_missing, refuse_where

LARGEST = float(np.finfo(np.float64).max)
# Rounding to float64 may move an entry by this share of its column's range, and no more.
HARMLESS_ROUNDING = 1e-14

_TEXT = "Convert it to numbers (for categories, one 0/1 column a level), or leave it out."
_DATES = "Convert it to a number, such as days since a chosen date."
_COMPLEX = "Pass its real and imaginary parts as two columns."


def real_column(column: AnyArray, what: str, *, for_fitting: bool = True) -> Floats:
    """A 1-D array of any real dtype as finite float64.

    A fit depends on the differences between rows, so ``for_fitting`` refuses to blur them.
    """
    if column.dtype.kind not in "biuf":
        _require_real_entries(column, what)
    try:
        with np.errstate(over="ignore"):
            converted = floats(column)
    except (OverflowError, ValueError) as error:
        raise InputError(f"{what} has a value that float64 cannot hold: {error}.") from None
    refuse_where(np.isnan(converted), what, "a missing value (NaN)", "Drop or fill it.")
    refuse_where(np.isinf(converted), what, "an infinite value")
    if for_fitting and len(column) and may_round(column):
        _require_harmless_rounding(column, converted, what)
    return converted


def any_reals(data: object, what: str) -> Floats:
    """Numbers of any shape that someone else computed, which may be NaN or infinite."""
    try:
        array = np.asarray(data)
        if array.dtype.kind in "biufO":
            return array.astype(np.float64)
    except (TypeError, ValueError):
        pass
    raise InputError(f"{what} must hold real numbers, but is {reprlib.repr(data)}.")


def may_round(array: AnyArray) -> bool:
    """Whether the dtype holds numbers that float64 does not."""
    return array.dtype.kind == "O" or array.itemsize > (8 if array.dtype.kind == "f" else 4)


@cache
def resolution(dtype: np.dtype[np.generic]) -> float:
    """The relative spacing of a dtype's numbers, once they are held in float64."""
    return max(float(np.finfo(dtype.name).eps), EPSILON) if dtype.kind == "f" else EPSILON


def row_values(data: object, what: str, rows: int, of: str = "X") -> Floats:
    """A private copy of one number a row. A single number stands for every row."""
    if np.isscalar(data) and not isinstance(data, str):
        data = np.full(rows, data)
    return np.array(real_column(as_column(data, what, rows, of), what))


def row_weights(data: object, what: str, rows: int, of: str = "X") -> Floats:
    """One number a row, none negative."""
    values = row_values(data, what, rows, of)
    refuse_where(values < 0, what, "a negative value")
    return values


def row_counts(data: object, what: str, rows: int) -> Floats:
    """One whole number a row, none negative."""
    values = row_weights(data, what, rows)
    advice = "With trials, y and trials are counts, not proportions."
    refuse_where(values != np.floor(values), what, "a fraction", advice)
    refuse_where(values > 2**53, what, "a count above 2**53")
    return values


def non_negative(value: object, what: str) -> float:
    """An option that must be one finite number, zero or more."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Real)
        or not -LARGEST <= cast(float, value) <= LARGEST
    ):
        raise InputError(f"{what} must be a finite number, but is {value!r}.")
    if value < 0:
        raise InputError(f"{what} must not be negative, but is {value!r}.")
    return float(value)


def positive(value: object, what: str) -> float:
    """An option that must be one finite number above zero."""
    if not (number := non_negative(value, what)):
        raise InputError(f"{what} must be above zero.")
    return number


def flag(value: object, what: str) -> bool:
    """An option that must be True or False."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{what} must be True or False, but is {value!r}.")
    return bool(value)


def whole_number(value: object, what: str, least: int) -> int:
    """An option that must be an integer, ``least`` or more."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{what} must be a whole number, {least} or more, but is {value!r}.")
    return int(value)


def _require_real_entries(column: AnyArray, what: str) -> None:
    for row, value in enumerate(column):
        if isinstance(value, date | time | timedelta | np.datetime64 | np.timedelta64):
            raise InputError(f"{what} holds dates or times ({value} in row {row}). {_DATES}")
        if isinstance(value, Real | Decimal | np.bool_):
            continue
        if isinstance(value, str | bytes):
            # One stray word makes a file reader keep a whole column of numbers as text.
            row = next((k for k, each in enumerate(column) if not _reads_as_number(each)), row)
            advice = _TEXT if what.startswith("Column") else "It must hold numbers."
            raise InputError(f"{what} holds text ({str(column[row])!r} in row {row}). {advice}")
        if isinstance(value, Complex):
            raise InputError(f"{what} holds complex numbers ({value} in row {row}). {_COMPLEX}")
        if not hasattr(value, "__len__") and is_missing(value):
            raise InputError(f"{what} has a missing value ({value}) in row {row}. Drop or fill it.")
        raise InputError(f"{what} holds {reprlib.repr(value)} in row {row}, not a number.")


def _reads_as_number(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError):
        return False
    return True


def _plain(value: object) -> object:
    """Python compares an integer with a float exactly. NumPy rounds the integer first."""
    return int(value) if isinstance(value, np.integer) else value


def _require_harmless_rounding(column: AnyArray, converted: Floats, what: str) -> None:
    """Large integers that lie close together, such as nanosecond times, lose their differences."""
    low, high = float(converted.min()), float(converted.max())
    largest = max(-low, high)
    if column.dtype.kind != "f" and largest < 2**53:
        return
    if math.ulp(largest) / 2 <= HARMLESS_ROUNDING * (high - low):
        return
    refuse_where(
        np.array([_plain(value) for value in column], dtype=object) != converted.astype(object),
        what,
        "a value that float64 cannot hold exactly",
        "Rounding would blur the differences between rows: subtract a reference value first.",
    )
