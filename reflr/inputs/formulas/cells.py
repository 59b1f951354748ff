"""A verdict in the words of a formula: the levels whose rows lack a class, or that are too many."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from reflr.display import listing
from reflr.inputs.formulas.design import Source
from reflr.numerics.arrays import Floats, Indices

MOST_NAMED = 5


def pure_cells(
    source: Source, y: Floats, rows: Indices, labels: list[str], separated: Indices
) -> str:
    """Sentences on the levels, or pairs of them, whose ``separated`` rows never have some class.

    ``y`` holds the position of a class for each of the frame's ``rows``.
    """
    is_separated = np.isin(rows, separated)

    def clauses() -> Iterator[str]:
        is_named = np.zeros(len(y), dtype=bool)
        for names, groups in _groupings(source, source.frame.iloc[rows]):
            for values, cell_rows in groups.items():
                seen = np.unique(y[cell_rows]).astype(int)
                if (
                    len(seen) < len(labels)
                    and is_separated[cell_rows].all()
                    and not is_named[cell_rows].all()
                ):
                    is_named[cell_rows] = True
                    absent = listing(np.delete(labels, seen).tolist())
                    cell = _described(names, values)
                    if len(seen) == 1:
                        yield f"every row with {cell} is {labels[seen[0]]}"
                    else:
                        yield f"no row with {cell} is of the class {absent}"

    among = "" if source.design.matched is None else "in the sets with both outcomes, "
    return _sentence(clauses(), among)


def widest_factor(source: Source | None) -> str:
    """A sentence on a factor that gives most of the columns, as an identifier would."""
    if source is None or not source.design.terms:
        return ""
    design = source.design
    term = max(design.terms, key=lambda term: len(term.columns))
    factor = max(term.factors, key=lambda factor: len(factor.levels or ()))
    if not factor.levels or 2 * len(term.columns) < len(design.names):
        return ""
    return (
        f" The factor {factor.name!r} has {len(factor.levels):,} levels. If it is an identifier, "
        "leave it out of the formula."
    )


def _groupings(
    source: Source, frame: Any
) -> Iterator[tuple[list[str], dict[tuple[Any, ...], Indices]]]:
    """For each term of factors and flags: its variables, and the rows of each of their cells."""
    for term in source.design.terms:
        names = [f.variables[0] for f in term.factors if len(f.variables) == 1]
        is_plain = [factor.is_column or factor.levels for factor in term.factors]
        counts = [len(f.levels or "ab") for f in term.factors]
        are_variables = len(set(names)) == len(term.factors) and all(is_plain)
        if are_variables and (frame[names].nunique() <= counts).all():
            groups = frame.groupby(names, observed=True).indices.items()
            yield names, {key if len(names) > 1 else (key,): rows for key, rows in groups}


def _described(names: list[str], values: tuple[Any, ...]) -> str:
    from reflr.inputs.formulas.levels import plain

    return " and ".join(f"{name} = {plain(x)!r}" for name, x in zip(names, values, strict=True))


def _sentence(clauses: Iterator[str], among: str) -> str:
    first = list(islice(clauses, MOST_NAMED + 1))
    more = ["and there are more"] * (len(first) > MOST_NAMED)
    return f"In particular, {among}{'; '.join(first[:MOST_NAMED] + more)}. " if first else ""
