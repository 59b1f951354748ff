"""The values of a variable that its effects compare, and what each comparison is called."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from reflr.display import listing
from reflr.numerics.arrays import Indices

NAMED_MEMBERS = 3  # of a class of levels that the formula treats alike
SHORT_DIGITS = 6  # of the ends of a range, if they tell all the ends apart


@dataclass(frozen=True)
class Change:
    """From one value to another, by their positions among the variable's distinct values."""

    name: str
    before: int
    after: int


def of_levels(values: Sequence[Any], classes: Indices) -> list[Change]:
    """Each class of values against the first. ``None`` stands for a missing value, and is last."""
    members: dict[int, list[int]] = {}
    for k in range(len(values) - (values[-1] is None)):
        members.setdefault(classes[k], []).append(k)
    labels = {
        each[0]: listing([value_text(values[k]) for k in each], NAMED_MEMBERS)
        for each in members.values()
    }
    changes = [Change(f"{label} vs {labels[0]}", 0, k) for k, label in labels.items() if k]
    return changes + _to_missing(values, classes, labels[0])


def of_steps(values: Sequence[Any], classes: Indices) -> list[Change]:
    """Each range of sorted values against the one below it. A step that recurs counts once."""
    firsts, lasts = ranges_of(classes[: len(values) - (values[-1] is None)])
    steps: dict[tuple[int, int], tuple[int, int]] = {}
    for k, (low, high) in enumerate(pairwise(classes[firsts].tolist())):
        steps.setdefault((low, high), (k, k + 1))
    shown = {0, *(k for step in steps.values() for k in step)}
    text = _to_tell_apart([values[end] for k in shown for end in (firsts[k], lasts[k])])
    labels = {
        k: " to ".join(dict.fromkeys(text(values[end]) for end in (firsts[k], lasts[k])))
        for k in shown
    }
    changes = [
        Change(f"{labels[b]} vs {labels[a]}", firsts[a], firsts[b]) for a, b in steps.values()
    ]
    return changes + _to_missing(values, classes, labels[0])


def ranges_of(classes: Indices) -> tuple[Indices, Indices]:
    """The first and the last position of each run of one class."""
    firsts = np.flatnonzero(np.diff(classes, prepend=-1))
    return firsts, np.append(firsts[1:], len(classes)) - 1


def _to_missing(values: Sequence[Any], classes: Indices, first: str) -> list[Change]:
    """The change to a missing value, unless the formula takes that for one of the others."""
    if values[-1] is not None or classes[-1] in classes[:-1]:
        return []
    is_alike = len(values) > 2 and (classes[:-1] == classes[0]).all()
    return [Change(f"missing vs {'present' if is_alike else first}", 0, len(values) - 1)]


def _to_tell_apart(ends: list[Any]) -> Callable[[Any], str]:
    short = partial(value_text, digits=SHORT_DIGITS)
    return short if len({*map(short, ends)}) == len({*ends}) else value_text


def value_text(value: object, digits: int = 15) -> str:
    if isinstance(value, float):
        return f"{value + 0:.{15 if value.is_integer() else digits}g}"
    return str(value).removesuffix(" 00:00:00" if hasattr(value, "timestamp") else "")
