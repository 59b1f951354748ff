"""The rows that a mean is taken over: all of them or a subgroup, as observed or as if changed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse

from reflr.errors import InputError
from reflr.inference.counts import weights_by_row
from reflr.inference.effects.changes import value_text
from reflr.inference.effects.columns import Column
from reflr.inference.effects.formula_variables import FormulaVariable
from reflr.inputs.chunks import renumbered
from reflr.inputs.containers import as_array
from reflr.inputs.formulas import Source
from reflr.inputs.formulas.new_rows import design_matrix, design_offsets
from reflr.inputs.names import position_named, several
from reflr.inputs.numbers import real_column
from reflr.limits import MOST_MEANS
from reflr.numerics.arrays import Floats, Indices, Matrix, dense, floats
from reflr.problem import Problem

Variable = Column | FormulaVariable
Setting = dict[str, Any]  # a value for each of some variables
Group = tuple[tuple[float, ...], str]  # what puts it in order, and its name


@dataclass(frozen=True)
class Population:
    """Rows that take part, each with its weight times its trials.

    Attributes:
        names: Those of the variables: a formula's or, without one, the columns.
        rows: The position of each in the data that were given.
        source: Any formula's, with a frame of just these rows.
    """

    X: Matrix
    offsets: Floats
    weights: Floats
    names: Sequence[str]
    rows: Indices
    source: Source | None

    @classmethod
    def of(cls, chunk: Problem) -> "Population":
        weights, source = weights_by_row(chunk), chunk.source
        offsets = np.zeros(len(weights)) if chunk.offset is None else chunk.offset
        rows = source.rows if source else chunk.first_row + np.arange(len(weights))
        whole = cls(chunk.X, offsets, weights, variables_of(chunk), rows, source)
        return whole.take(np.flatnonzero(weights))

    def take(self, which: Indices) -> "Population":
        """Some of the rows, in ascending order."""
        if len(which) == len(self.rows):
            return self
        source = self.source and replace(
            self.source, frame=self.source.frame.iloc[which].reset_index(drop=True)
        )
        X, offsets, weights = (each[which] for each in (self.X, self.offsets, self.weights))
        return Population(X, offsets, weights, self.names, self.rows[which], source)

    def variable(self, name: str, levels: Sequence[list[float]] = ()) -> Variable:
        """Without a formula, ``levels`` has those of each column that has just two."""
        if self.source:
            is_sparse = sparse.issparse(self.X)
            return FormulaVariable(name, self.source, self.source.frame, self.rows, is_sparse)
        j = self.names.index(name)
        return Column(name, np.array([j]), levels[j] if levels else [], len(self.rows))

    def at(self, setting: Setting) -> "Population":
        """With these values in every row."""
        if not setting:
            return self
        if self.source is None:
            places = [self.names.index(name) for name in setting]
            values = real_column(np.array([*setting.values()], object), "at")
            return replace(self, X=_with_constants(self.X, places, values))
        design, frame = self.source.design, self.source.frame.copy(deep=False)
        for name, value in setting.items():
            frame[name] = value
        try:
            design = replace(design, drops_missing=False)
            X, offsets = design_matrix(design, frame), design_offsets(design, frame)
        except InputError as error:
            cause = renumbered(str(error), self.rows.item)
            raise InputError(f"The model cannot take {described(setting)}. {cause}") from None
        offsets = self.offsets if offsets is None else offsets
        return replace(self, X=X, offsets=offsets, source=replace(self.source, frame=frame))

    def groups(self, by: Mapping[str, Any]) -> Iterator[tuple[Group, "Population"]]:
        """The rows of each combination of values. ``by`` is what :func:`read_by` gives."""
        if not by:
            yield ((), ""), self
            return
        keys, labels = zip(*map(self._ranked, by, by.values()), strict=True)
        found, firsts, of_row = np.unique(np.array(keys).T, True, True, axis=0)
        require_few(len(found), "by")
        in_groups = np.split(np.argsort(of_row, kind="stable"), np.bincount(of_row).cumsum()[:-1])
        for key, first, rows in zip(found.tolist(), firsts, in_groups, strict=True):
            name = described({name: each[first] for name, each in zip(by, labels, strict=True)})
            yield ((*key,), name), self.take(rows)

    def _ranked(self, name: str, given: Any) -> tuple[Floats, Any]:
        """For each row, a number that rises with its label, and the label."""
        if given is None and self.source is None:
            column = dense(self.X[:, [self.names.index(name)]])[:, 0]
            return column, column
        import pandas as pd

        if given is None:
            assert self.source
            column, order = self.source.frame[name], self.variable(name).values
        else:
            column = given.iloc[self.rows]
            order = column.drop_duplicates().sort_values()
        labels = column.astype(object).where(column.notna(), "missing").to_numpy()
        return floats(pd.Index(order).get_indexer(column)), labels


def variables_of(problem: Problem) -> list[str]:
    """Those that a formula reads or, without one, the columns."""
    if problem.source:
        return [*problem.source.design.variables]
    return problem.term_names[: problem.in_memory.X.shape[1]]


def read_at(at: object, names: Sequence[str]) -> list[Setting]:
    """Every combination of the values, with the first variable's changing slowest."""
    if not isinstance(at := {} if at is None else at, Mapping):
        raise InputError(f"at must be a dict from variables to values, but is {at!r}.")
    values = {
        names[position_named(names, name, "variable")]: values_in(given, f"at[{name!r}]")
        for name, given in at.items()
    }
    require_few(int(np.prod([*map(len, values.values())])), "at")
    return [dict(zip(values, each, strict=True)) for each in product(*values.values())]


def values_in(given: Any, what: str) -> list[Any]:
    """One value or several, each in its own type."""
    values = [*several(given.item() if getattr(given, "ndim", 1) == 0 else given)]
    if not values or as_array(values, what).ndim != 1:
        raise InputError(f"{what} must be a value, or a list of some.")
    return values


def read_by(by: object, problem: Problem, in_memory: bool) -> dict[str, Any]:
    """Each name with ``None`` if it is a variable, or with a pandas series of the labels."""
    names, source = variables_of(problem), problem.source
    count = len(source.rows) + source.dropped if source else len(problem.y)
    if by is None or isinstance(by, str) or len(several(by)) != count or not in_memory:
        advice = f" To group by anything else, pass a label for each of the {count:,} rows."
        try:
            wanted = [] if by is None else several(by)
            return {names[position_named(names, name, "variable")]: None for name in wanted}
        except InputError as error:
            raise InputError(f"{error}{advice * in_memory}") from None
    from reflr.inputs.formulas.variables import as_pandas

    name = getattr(by, "name", None)
    return {str(name) if name else "group": as_pandas(by, "by")}


def described(setting: Setting) -> str:
    return ", ".join(f"{name} = {value_text(value)}" for name, value in setting.items())


def require_few(count: int, what: str) -> None:
    if count > MOST_MEANS:
        raise InputError(
            f"{what} may ask for at most {MOST_MEANS:,} means, but asks for {count:,}. Choose "
            "fewer values, or cut a measurement into classes."
        )


def _with_constants(X: Matrix, places: list[int], values: Floats) -> Matrix:
    if not sparse.issparse(X):
        X = X.copy()
        X[:, places] = values
        return X
    kept = sparse.diags_array(1.0 - np.isin(np.arange(X.shape[1]), places))
    row = sparse.csr_array((values, ([0] * len(places), places)), (1, X.shape[1]))
    return sparse.csr_array(X @ kept + row[np.zeros(X.shape[0], np.intp)])
