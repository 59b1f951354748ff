"""Text that would quietly make one more level: a second spelling, or a mark among numbers."""

import re

import numpy as np
import pandas as pd

from reflr.errors import InputError

# A number as a spreadsheet may have written it: 1,200.5 or $3 or 12% or 1e-3.
NUMBER = re.compile(r"\s*[-+−]?[$€£]?\s*[.,]?\d[\d.,]*([eE][-+]?\d+)?\s*%?\s*")
FEW_COUNTS = 10  # so few numbers beside a level such as "3+" are a factor
MARKS_OF_MISSING = {"", "-", "--", ".", "?", "#n/a", "n/a", "na", "nan", "none", "null", "missing"}


def refuse_stray_labels(column: pd.Series, name: str) -> None:
    """Names of classes or of groups, among which a slip would quietly make one more."""
    if pd.api.types.infer_dtype(column) == "string":
        texts = pd.Categorical(column)
        refuse_numbers_as_text(texts, name, may_be_levels=True)
        refuse_spellings(texts, name)


def refuse_spellings(texts: pd.Categorical, name: str) -> None:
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


def refuse_numbers_as_text(texts: pd.Categorical, name: str, may_be_levels: bool) -> None:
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
