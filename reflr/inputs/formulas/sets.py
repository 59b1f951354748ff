"""The matched set of each row, from the columns that ``strata(a, b)`` or ``matched=`` names."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from reflr.inputs.formulas.gaps import complete_rows
from reflr.inputs.formulas.levels import plain
from reflr.inputs.formulas.values import gaps_in
from reflr.inputs.formulas.variables import as_pandas, rows_in
from reflr.inputs.frames import Frame, column_named
from reflr.inputs.reading import read_groups
from reflr.numerics.arrays import AnyArray, Indices


def set_columns(frame: Frame, names: Sequence[str]) -> dict[str, pd.Series]:
    return {name: as_pandas(column_named(frame, name), name) for name in names}


def set_labels(columns: dict[str, pd.Series]) -> pd.Series:
    """One column's own values, or text such as ``a=1, b='x'``. A gap in any column is a gap."""
    if len(columns) == 1:
        return next(iter(columns.values()))
    parts = []
    for name, column in columns.items():
        codes, found = pd.factorize(column.mask(gaps_in(column)))
        texts = np.array([*(f"{name}={plain(value)!r}" for value in found), None], object)
        parts.append(pd.Series(texts[codes], dtype=object))
    return parts[0].str.cat(parts[1:], sep=", ")


def sets_in(frame: Frame, names: Sequence[str], advice: str | None) -> tuple[Indices, AnyArray]:
    """The rows that have a set, and its label. With ``advice``, a row with none is refused."""
    columns = set_columns(frame, names)
    rows, _ = complete_rows(columns, rows_in(frame), advice)
    labels = set_labels({name: column.iloc[rows] for name, column in columns.items()})
    return rows, read_groups(labels, repr(", ".join(names)), len(rows))
