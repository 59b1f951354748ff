"""How a model's columns depend on each variable: at each of its levels, or by their slopes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from reflr.data.formulas import Factor, Source
from reflr.data.rows import BLOCK_ENTRIES
from reflr.errors import InputError
from reflr.inference.slopes import slopes
from reflr.numerics.arrays import Floats, Indices, Matrix, dense, floats, spans
from reflr.problem import Problem

MOST_CUT_VALUES = 100  # a variable with more, cut into a few classes, is a measurement


@dataclass(frozen=True)
class Patterns:
    """A variable's columns and then its offset, with each distinct row held once."""

    values: Matrix
    of_row: Indices

    def scores(self, table: Floats) -> Floats:
        """What they add to each row's scores, given their own coefficients."""
        return floats(self.values @ np.c_[table, np.ones(len(table))].T)[self.of_row]

    def sums(self, r: Floats) -> Floats:
        """The columns summed over the rows, with each row of ``r`` as the weights."""
        totals = [np.bincount(self.of_row, each, self.values.shape[0]) for each in r]
        return floats(np.array(totals) @ self.values)[:, :-1]


class Variable(Protocol):
    """One variable, in the rows that take part."""

    @property
    def name(self) -> str:
        """As the user knows it."""

    @property
    def places(self) -> Indices:
        """Those of the columns that depend on it."""

    @property
    def levels(self) -> Sequence[object]:
        """Its levels or its two values, or none if it is continuous."""

    def offsets(self) -> Floats | float:
        """The part of each row's offset that its patterns hold."""

    def at_each_level(self) -> Iterator[Patterns]:
        """Its columns, with every row set to each level in turn."""

    def slopes(self, scale: Floats) -> Patterns:
        """Their derivatives. An error in each column counts by its ``scale``."""


def variables_of(problem: Problem, used: Indices) -> Iterator[Variable]:
    """All that occur in a term. Without a formula, each column is one."""
    if (source := problem.source) is None:
        data = problem.observations
        for j, column in enumerate(data.rows.each_column(np.arange(data.columns))):
            ends = np.array([column.min(), column.max()])
            levels = ends.tolist() if ends[0] < ends[1] and np.isin(column, ends).all() else []
            yield Column(problem.term_names[j], np.array([j]), levels, len(used))
        return
    factors = [factor for term in source.design.terms for factor in term.factors]
    frame = source.frame.iloc[used].reset_index(drop=True)
    for name in dict.fromkeys(name for factor in factors for name in factor.variables):
        yield FormulaVariable(name, source, frame, source.rows[used], sparse.issparse(problem.X))


@dataclass(frozen=True)
class Column:
    """A variable that is itself a column of the model."""

    name: str
    places: Indices
    levels: list[float]
    rows: int

    def offsets(self) -> float:
        return 0.0

    def at_each_level(self) -> Iterator[Patterns]:
        return map(self._constant, self.levels)

    def slopes(self, scale: Floats) -> Patterns:
        return self._constant(1.0)

    def _constant(self, value: float) -> Patterns:
        return Patterns(np.array([[value, 0.0]]), np.zeros(self.rows, np.intp))


@dataclass(frozen=True)
class FormulaVariable:
    """A column of the ``frame``, whose ``rows`` have these positions in the user's."""

    name: str
    source: Source
    frame: Any
    rows: Indices
    is_sparse: bool

    @cached_property
    def places(self) -> Indices:
        terms = [term for term in self.source.design.terms if self._is_in(term.factors)]
        return np.array([j for term in terms for j in term.columns], np.intp)

    @cached_property
    def levels(self) -> list[Any]:
        declared = self.source.design.variables[self.name]
        orders = [factor.levels for factor in self._own_factors if factor.levels]
        if not (declared or orders or self.frame[self.name].nunique() == 2):
            return []
        values = self._examples.tolist()
        for order in [*orders, declared or ()]:
            if set(order) == set(values):
                return list(order)
        if not declared and len(values) > MOST_CUT_VALUES:
            raise InputError(
                f"{self.name!r} has {len(values):,} values, which the formula cuts into classes, "
                "so it has neither a slope nor levels of its own. Make those classes a column of "
                "the frame, or name the other variables."
            )
        return sorted(values)

    def offsets(self) -> Floats | float:
        offsets = self.source.design.offsets(self.frame) if self._is_in_offset else None
        return 0.0 if offsets is None else offsets

    def at_each_level(self) -> Iterator[Patterns]:
        first, of_row = self._distinct(self._partners)
        position = {value: k for k, value in enumerate(self._examples.tolist())}
        levels = self._examples.array[[position[level] for level in self.levels]]
        # Each build has a fixed cost, so it takes as many levels as fit in a block.
        design = self.source.design
        entries = len(first) * len(design.terms if self.is_sparse else design.names)
        for span in spans(len(levels), 1 + BLOCK_ENTRIES // entries):
            some = levels[span]
            values = self._columns(np.tile(first, len(some)), some.repeat(len(first)))
            for rows in spans(values.shape[0], len(first)):
                yield Patterns(values[rows], of_row)

    def slopes(self, scale: Floats) -> Patterns:
        if all(factor.is_column for factor in self._own_factors):  # then the columns are linear
            first, of_row = self._distinct(self._partners)
            return Patterns(self._columns(first, 1.0) - self._columns(first, 0.0), of_row)
        first, of_row = self._distinct([self.name, *self._partners])
        x = floats(self.frame[self.name].to_numpy()[first])
        values, exists = slopes(lambda i, at: self._columns(first[i], at), x, np.append(scale, 1))
        if not exists.all():
            i = np.flatnonzero(~exists[of_row])[0]
            raise InputError(
                f"{self.name!r} has no marginal effect: the formula has no finite derivative at "
                f"{x[of_row[i]]:.10g}, its value in row {self.rows[i]}. Compare predictions at two "
                "of its values, or name the other variables."
            )
        return Patterns(values, of_row)

    def _columns(self, rows: Indices, values: object) -> Matrix:
        """Its columns and its offset, for some rows with new values of it."""
        design = self.source.design
        frame = self.frame.iloc[rows].reset_index(drop=True)
        frame[self.name] = values
        X = design.matrix(frame)[:, self.places]
        offsets = design.offsets(frame) if self._is_in_offset else None
        last = np.zeros((len(rows), 1)) if offsets is None else offsets[:, None]
        if self.is_sparse:
            return sparse.hstack([sparse.csr_array(X), sparse.csr_array(last)], format="csr")
        return np.c_[dense(X), last]

    def _distinct(self, names: list[str]) -> tuple[Indices, Indices]:
        """A row for each distinct combination of these variables, and which each row has."""
        if not names:
            return np.zeros(1, np.intp), np.zeros(len(self.frame), np.intp)
        groups = self.frame.groupby(names, sort=False, observed=True).ngroup().to_numpy()
        return np.unique(groups, return_index=True)[1], groups

    def _is_in(self, factors: Sequence[Factor]) -> bool:
        return any(self.name in factor.variables for factor in factors)

    @property
    def _is_in_offset(self) -> bool:
        return self._is_in(self.source.design.offset)

    @cached_property
    def _examples(self) -> Any:
        """Each of its values once, in the frame's own type."""
        return self.frame[self.name].drop_duplicates()

    @cached_property
    def _factors(self) -> list[Factor]:
        """Those of each term that it occurs in, and of the offset if it occurs there."""
        design = self.source.design
        groups = [*(term.factors for term in design.terms), design.offset]
        return [factor for group in groups if self._is_in(group) for factor in group]

    @property
    def _own_factors(self) -> list[Factor]:
        return [factor for factor in self._factors if self.name in factor.variables]

    @property
    def _partners(self) -> list[str]:
        """The other variables that its columns depend on."""
        return sorted({name for factor in self._factors for name in factor.variables} - {self.name})
