"""A factor's levels: which occur, their order, and each row's position among them."""

from collections.abc import Sequence
from decimal import Decimal
from itertools import compress, repeat
from typing import Any

import numpy as np
import pandas as pd

from reflr.display import listing, nearest
from reflr.errors import InputError
from reflr.inputs.formulas.design import Level
from reflr.inputs.formulas.values import C
from reflr.numerics.arrays import AnyArray, Indices


def occurring_levels(values: Any) -> tuple[Level, ...]:
    """Those that occur, in their declared order or else sorted."""
    coded = getattr(values, "array", values)
    coded = coded if isinstance(coded, pd.Categorical) else pd.Categorical(values)
    occurs = (
        np.bincount(coded.codes.astype(np.intp) + 1, minlength=len(coded.categories) + 1)[1:] > 0
    )
    return tuple(compress(_plain_levels(coded.categories), occurs))


def ordered_levels(value: C, name: str) -> tuple[Level, ...]:
    """Those that occur in a factor, in the order that its arguments ask for."""
    levels = occurring_levels(value.data)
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
