"""``side_by_side``: the odds ratios of several models in one table, as a paper prints them."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from reflr.display import Table, listing
from reflr.errors import InputError
from reflr.inference.covariance.design import drawn_by
from reflr.inference.exports import Columns, Exportable
from reflr.inference.summary.coefficients import Coefficients, odds
from reflr.inference.summary.printing import kind_of_intervals, odds_of
from reflr.inputs.formulas import Term
from reflr.inputs.numbers import whole_number
from reflr.problem import formula_terms

REFERENCE = "1 (reference)"
MOST_DECIMALS = 6  # a number that needs more is written with a power of ten
LARGEST_PLAIN = 1e5


@dataclass(frozen=True, repr=False, eq=False)
class SideBySide(Exportable):
    """Several models' odds ratios, with a column of text for each model.

    It prints, and has ``to_frame``, ``to_markdown`` and ``to_latex``.

    Attributes
    ----------
    models : tuple of str
        The headings of the columns.
    names : tuple of str
        Those of the rows: the terms and their levels, and then each model's rows and fit.
    cells : tuple of tuples of str
        A row for each name. A cell is empty if that model lacks the term.

    Examples
    --------
    >>> import reflr
    >>> table = reflr.infer(reflr.Problem({"treated": [0, 1]}, [3, 9], trials=10))
    >>> reflr.side_by_side({"Crude": table}).cells[0]
    ('21.00 (2.41, 491.28)',)
    """

    models: tuple[str, ...]
    names: tuple[str, ...]
    cells: tuple[tuple[str, ...], ...]
    _title: str
    _notes: tuple[str, ...]

    def _columns(self) -> Columns:
        first = "term" + "_" * sum(name.startswith("term") for name in self.models)
        by_model = map(list, zip(*self.cells, strict=True))
        return {first: list(self.names), **dict(zip(self.models, by_model, strict=True))}

    def _table(self) -> Table:
        rows = [[name, *cells] for name, cells in zip(self.names, self.cells, strict=True)]
        return Table(self._title, ["", *self.models], rows, self._notes)


def side_by_side(
    tables: Mapping[str, Coefficients] | Sequence[Coefficients], *, decimals: int = 2
) -> SideBySide:
    """The odds ratios and intervals of several tables, term by term.

    A factor has a row for each level, its reference included. Intercepts and thresholds are left
    out. Below the terms stand each model's rows and fit.

    Parameters
    ----------
    tables : dict or list of Inference
        What :func:`infer` returned for each model, by its heading. A list is numbered.
    decimals : int, default 2
        A cell has more if its limits would otherwise look alike, or look like 0.

    Returns
    -------
    SideBySide

    Raises
    ------
    InputError
        If there is no table, an entry is not a table, or two have the same heading.

    Examples
    --------
    >>> import reflr
    >>> frame = {"cured": [3, 9, 5], "arm": ["a", "b", "c"]}
    >>> table = reflr.infer(reflr.Problem.from_formula("cured ~ arm", frame, trials=10))
    >>> reflr.side_by_side({"Crude": table}).names[:4]
    ('arm: a', 'arm: b', 'arm: c', 'Rows')
    """
    named = _named(tables)
    decimals = whole_number(decimals, "decimals", least=0)
    ratios = [dict(_cells(table, decimals)) for table in named.values()]
    fits = [_fit(table) for table in named.values()]
    # A term's rows stay together, and so do a class's.
    keys = [*dict.fromkeys(key for each in ratios for key in each)]
    firsts: dict[object, int] = {}
    keys.sort(key=lambda key: [firsts.setdefault(key[:n], len(firsts)) for n in (1, 2)])
    measures = [name for name in fits[0] if any(each[name] for each in fits)]
    cells = [tuple(each.get(key, "") for each in ratios) for key in keys]
    cells += [tuple(each[name] for each in fits) for name in measures]
    names = [": ".join(filter(None, key)) for key in keys]
    title = "Odds ratios, with their intervals"
    return SideBySide((*named,), (*names, *measures), (*cells,), title, (*_notes(named),))


def _named(tables: object) -> dict[str, Coefficients]:
    if isinstance(tables, list | tuple):
        tables = {f"Model {k}": table for k, table in enumerate(tables, 1)}
    if not (isinstance(tables, Mapping) and tables):
        raise InputError('side_by_side takes a dict of tables, such as {"Crude": infer(problem)}.')
    for name, table in tables.items():
        if not isinstance(table, Coefficients):
            kind = type(table).__name__
            raise InputError(f"{name!r} must be a table from reflr.infer, but has type {kind}.")
    if len(named := {str(name): table for name, table in tables.items()}) < len(tables):
        raise InputError("Two models have the same heading.")
    return named


def _cells(table: Coefficients, decimals: int) -> Iterator[tuple[tuple[str, str, str], str]]:
    """By class, term and level."""
    problem = table._problem
    width, names = len(table.names) // table._scores, problem.term_names
    factors = {term.columns[0]: term for term in formula_terms(problem) if term.columns}
    for k, label in enumerate(table._compared()[0] if problem.multinomial else [""]):
        shown = {j for j in range(width) if not table._intercepts[j]}
        for j in sorted(shown):
            rows = _levels(factors[j], names) if j in factors else {}
            for key, column in (rows or {(names[j], ""): j} if j in shown else {}).items():
                cell = REFERENCE if column is None else _cell(table, k * width + column, decimals)
                shown.discard(column)
                yield (str(label), *key), cell


def _levels(term: Term, names: Sequence[str]) -> dict[tuple[str, str], int | None]:
    """If it is a factor with a reference level: each level's column, or ``None`` for that one."""
    factor = term.factors[0]
    if len(term.factors) > 1 or not factor.levels:
        return {}
    columns = {names[j]: j for j in term.columns}
    places = [columns.get(f"{factor.name}[T.{level}]") for level in factor.levels]
    if places.count(None) != 1 or len(columns) != len(places) - 1:
        return {}
    is_plain = re.match(r"((C|factor|relevel)\()+(\w+|`[^`]*`)[,)]", factor.name)
    name = factor.variables[0] if is_plain else factor.name
    return {(name, str(level)): j for level, j in zip(factor.levels, places, strict=True)}


def _cell(table: Coefficients, j: int, decimals: int) -> str:
    estimate, *limits = ratios = odds(
        np.array([table.estimates[j], table.lower[j], table.upper[j]])
    )
    if math.isnan(estimate):
        return "undetermined"
    while decimals < MOST_DECIMALS and (
        round(limits[0], decimals) == round(limits[1], decimals)
        or any(x and not round(x, decimals) for x in ratios)
    ):
        decimals += 1

    def text(x: float) -> str:
        is_plain = not x or 10.0**-decimals / 2 <= x < LARGEST_PLAIN
        return f"{x:.{decimals}f}" if is_plain else f"{x:.3g}"

    interval = "no interval" if np.isnan(limits).any() else ", ".join(map(text, limits))
    return f"{text(estimate)} ({interval})"


def _fit(table: Coefficients) -> dict[str, str]:
    """An empty text is for a measure that this model does not have."""
    has_likelihood = not drawn_by(table._problem)
    return {
        "Rows": f"{table.rows:,}",
        "Observations": f"{table.observations:,.15g}" * (table.observations != table.rows),
        "Events": "" if table.events is None else f"{table.events:,.15g}",
        "Matched sets": f"{table.sets:,}" * bool(table.sets),
        "AIC": f"{table.aic:.1f}" * has_likelihood,
        "McFadden's R²": f"{table.pseudo_r_squared:.3f}",
    }


def _notes(named: Mapping[str, Coefficients]) -> Iterator[str]:
    for sentences in (
        [odds_of(table) for table in named.values()],
        [f"{kind_of_intervals(table)}, with {table.errors} errors" for table in named.values()],
    ):
        models: dict[str, list[str]] = {}
        for name, sentence in zip(named, sentences, strict=True):
            models.setdefault(sentence, []).append(name)
        for said, names in models.items():
            yield f"{said}." if len(models) == 1 else f"{listing(names)}: {said}."
    if len({(table.rows, *table.class_counts.values()) for table in named.values()}) > 1:
        yield "The models have different rows, so their fits cannot be compared."
