"""What a formula learned from its training data. It is plain data, so that it can be stored."""

import sys
from dataclasses import dataclass, field
from typing import Any

from reflr.numerics.arrays import Indices

# The pickles that reflr 0.3.0 stored name this module so.
sys.modules["reflr.data.formulas.design"] = sys.modules[__name__]

Level = str | int | float
# "bool", "integer", "float32", "text", "date in UTC" and the like, or a categorical's levels.
Dtype = str | tuple[Level, ...]


@dataclass(frozen=True)
class Factor:
    """One operand of a term: a column, or an expression such as ``log(age)`` or ``C(race)``.

    Attributes:
        name: As the formula has it.
        is_column: Whether that is the name of a column, and not Python.
        variables: The columns that it reads.
        levels: Those that occurred in training, in order, or ``None`` if it is numeric.
    """

    name: str
    is_column: bool
    variables: tuple[str, ...]
    levels: tuple[Level, ...] | None = None


@dataclass(frozen=True)
class Term:
    """A product of factors, and the places of its columns.

    ``has_levels`` is whether its columns belong to levels or cells. Only training sets it.
    """

    factors: tuple[Factor, ...]
    columns: tuple[int, ...]
    has_levels: bool = field(default=False, compare=False)

    @property
    def name(self) -> str:
        return ":".join(factor.name for factor in self.factors)


@dataclass(frozen=True)
class Relation:
    """A column that was left out. In training it was a constant plus shares of other columns."""

    name: str
    columns: tuple[int, ...]
    shares: tuple[float, ...]
    constant: float


@dataclass(frozen=True)
class Design:
    """How to build a model's columns from a raw frame.

    Attributes:
        terms: All but the intercept.
        names: A name for each column.
        intercept: Whether the formula has one, which decides how its factors are coded.
        variables: Each column that it reads, with its levels, or ``None`` if it has no fixed ones.
        offset: The factors whose sum is the offset.
        state: What each transform learned, such as a spline's knots, by the text of its call.
        context: The user's own functions and constants that it uses.
        dtypes: The type that each of the variables had in training.
        relations: One for each level or cell that is left out, since other columns determine it.
        drops_missing: Whether a row with a gap gets NaN, and not an error.
        version: That of the format of saved models whose meaning its expressions have.
        matched: For a conditional model, the columns that give a row's set, which are none if the
            sets were passed as values. Its relations then hold among the differences within a set.
    """

    terms: tuple[Term, ...]
    names: tuple[str, ...]
    intercept: bool
    variables: dict[str, tuple[Level, ...] | None]
    offset: tuple[Factor, ...]
    state: dict[str, dict[str, Any]]
    context: dict[str, Any]
    dtypes: dict[str, Dtype] = field(default_factory=dict)
    relations: tuple[Relation, ...] = ()
    drops_missing: bool = False
    version: int = 2
    matched: tuple[str, ...] | None = None

    def __setstate__(self, stored: dict[str, Any]) -> None:
        vars(self).update(
            {"dtypes": {}, "version": 1} | stored
        )  # a pickle of version 1 has neither

    @property
    def left_out(self) -> tuple[str, ...]:
        """The names of the levels and cells that have no column."""
        return tuple(relation.name for relation in self.relations)

    @property
    def factors(self) -> list[Factor]:
        """Those of the terms, each once."""
        return list(dict.fromkeys(factor for term in self.terms for factor in term.factors))


@dataclass(frozen=True)
class Source:
    """Where a problem's rows came from.

    Attributes:
        frame: A pandas frame of the design's variables, with a row for each of the problem's. In a
            row that takes no part, a level that no other row has is missing. Any row may lack a
            variable whose terms deal with gaps.
        rows: The position of each in the frame that was given.
        dropped: How many rows were left out for a missing value.
        missing: For each variable or term that cost any rows, how many values it lacked.
        dropped_rows_options: For each option that has a value a row, a pandas series of its values
            in the rows that were left out. Those rows are still part of a survey's design.
        response: Its name, as the formula has it.
        with_all_columns: If the design leaves any columns out, the problem that still has them.
    """

    design: Design
    frame: Any
    rows: Indices
    dropped: int
    missing: dict[str, int]
    dropped_rows_options: dict[str, Any]
    response: str
    with_all_columns: Any = None
