"""Columns of real numbers as float64: features, weights, offsets and counts."""

import math
import reprlib
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from functools import cache
from numbers import Complex, Real
from typing import Any, NamedTuple

import numpy as np

from reflr.errors import InputError
from reflr.inputs.categories import refuse_categories
from reflr.inputs.containers import as_column, is_missing, only_column, refuse_where
from reflr.inputs.remainders import LARGEST_EXACT_INTEGER, remainder, remainders
from reflr.numerics.arrays import EPSILON, AnyArray, Floats, Mask, floats

LARGEST = float(np.finfo(np.float64).max)
SMALLEST_NORMAL = float(np.finfo(np.float64).smallest_normal)
# A share times its trials, or one less that share, is within this many ulps of the count.
COUNT_ULPS = 4
# However coarse the dtype, a count is this near a whole number. A half or a quarter never is.
FARTHEST_FROM_WHOLE = 0.1
# The rounding of huge trials must not let a small proportion pass for a count of 0.
MOST_SLACK_FROM_TRIALS = 1e-4

_TEXT = "Convert it to numbers or, if it is a factor, use Problem.from_formula."
_DATES = "Convert it to a number, such as days since a chosen date."
_COMPLEX = "Pass its real and imaginary parts as two columns."


class Converted(NamedTuple):
    """Numbers in float64, what each lost on the way if any did, and their dtype's resolution."""

    values: Floats
    remainders: Floats | None
    resolution: float


def real_column(column: AnyArray, what: str) -> Floats:
    """A 1-D array of any real dtype as finite float64."""
    if column.dtype.kind not in "biuf":
        _require_real_entries(column, what)
    try:
        with np.errstate(over="ignore", under="ignore"):
            converted = floats(column)
    except (OverflowError, ValueError) as error:
        raise InputError(f"{what} has a value that float64 cannot hold: {error}.") from None
    refuse_where(np.isnan(converted), what, "a missing value (NaN)", "Drop or fill it.")
    refuse_where(np.isinf(converted), what, "an infinite value")
    return converted


def convert(column: AnyArray, what: str) -> Converted:
    """:func:`real_column`, with an account of the rounding."""
    values = real_column(column, what)
    if (lost := remainders(column, values)) is not None:
        tiny = (np.abs(values) < SMALLEST_NORMAL) & (lost != 0)
        refuse_where(tiny, what, "a value too small for float64", "Rescale it.")
    return Converted(values, lost, resolution(column.dtype))


def any_reals(data: object, what: str) -> Floats:
    """Numbers of any shape that someone else computed, which may be NaN or infinite."""
    try:
        array = np.asarray(data)
        if array.dtype.kind in "biufO":
            return array.astype(np.float64)
    except (TypeError, ValueError):
        pass
    raise InputError(f"{what} must hold real numbers, but is {reprlib.repr(data)}.")


@cache
def resolution(dtype: np.dtype[np.generic]) -> float:
    """The relative spacing of a dtype's numbers, once they are held in float64."""
    return max(float(np.finfo(dtype.name).eps), EPSILON) if dtype.kind == "f" else EPSILON


def row_numbers(data: object, what: str, rows: int, of: str = "X") -> Converted:
    """A private copy of one number a row. A single number stands for every row."""
    if np.isscalar(data) and not isinstance(data, str):
        data = np.full(rows, data)
    column = only_column(data, what)
    refuse_categories(column, what, "It must hold numbers.")
    return convert(np.array(as_column(column, what, rows, of)), what)


def row_values(data: object, what: str, rows: int, of: str = "X") -> Floats:
    """The values of :func:`row_numbers`."""
    return row_numbers(data, what, rows, of).values


def row_weights(data: object, what: str, rows: int, of: str = "X") -> Floats:
    """One number a row, none negative."""
    values = row_values(data, what, rows, of)
    refuse_where(values < 0, what, "a negative value")
    return values


def row_counts(data: object, what: str, rows: int, trials: Floats | None = None) -> Converted:
    """One whole number a row, none negative. A number within rounding of a whole one is that one.

    Successes are often a share times the ``trials``, and so carry the rounding of those.
    """
    given = row_numbers(data, what, rows)
    counts = np.round(given.values) + 0.0
    beyond = counts > LARGEST_EXACT_INTEGER
    if given.remainders is not None:
        beyond |= (counts == LARGEST_EXACT_INTEGER) & (given.remainders > 0)
    refuse_where(beyond, what, "a count above 2**53", "float64 cannot hold every such count.")
    refuse_where(counts < 0, what, "a negative value")
    if (counts != given.values).any():
        advice = "With trials, y and trials are counts, not proportions."
        refuse_where(~_nearly_whole(given, counts, trials), what, "a fraction", advice)
    return given._replace(values=counts)


def non_negative(value: object, what: str) -> float:
    """An option that must be one finite number, zero or more."""
    number = math.nan
    if isinstance(value, Real | Decimal) and not isinstance(value, bool):
        with suppress(OverflowError, ValueError):
            number = float(value)
    if not math.isfinite(number):
        raise InputError(f"{what} must be a finite number, but is {value!r}.")
    if number < 0:
        raise InputError(f"{what} must not be negative, but is {value!r}.")
    if number < SMALLEST_NORMAL and remainder(value, number):
        raise InputError(f"{what} is too small for float64.")
    return number


def positive(value: object, what: str) -> float:
    """An option that must be one finite number above zero."""
    if not (number := non_negative(value, what)):
        raise InputError(f"{what} must be above zero.")
    return number


def confidence(level: object) -> float:
    """The option ``level`` of an interval."""
    if (number := positive(level, "level")) >= 1:
        raise InputError(f"level must be between 0 and 1, such as 0.95, but is {level!r}.")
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


@np.errstate(all="ignore")
def _nearly_whole(given: Converted, counts: Floats, trials: Floats | None) -> Mask:
    values = given.values
    single = np.dtype(np.float32)
    widened = (values == values.astype(single)).all()
    ulps = COUNT_ULPS * max(given.resolution, resolution(single) if widened else 0)
    slack = ulps * counts
    if trials is not None:
        slack = np.maximum(slack, np.minimum(ulps * trials, MOST_SLACK_FROM_TRIALS))
        # A float32 share times integer trials is a float64, with the share's error.
        from_single = (counts / trials).astype(single) * trials
        slack[np.abs(values - from_single) <= ulps * counts] = FARTHEST_FROM_WHOLE
    return np.abs(values - counts) <= np.minimum(slack, FARTHEST_FROM_WHOLE)
