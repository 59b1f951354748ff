"""Whether a formula gives a variable levels, steps or a slope."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from reflr.errors import InputError
from reflr.inference.effects.changes import Change, of_levels, of_steps, ranges_of
from reflr.inference.effects.discontinuities import has_slope, place_of_a_jump
from reflr.inputs.formulas import Factor, Source, Term
from reflr.inputs.formulas.new_rows import recoded
from reflr.numerics.arrays import Floats, Indices, Mask, Matrix, evenly_spaced, floats

MOST_STEPS = 100  # more are a measurement that was rounded, and no table for a reader
TRIED_ROWS = 4  # of each of two kinds, at whose other variables an expression is searched for steps


@dataclass(frozen=True)
class FrameVariable:
    """A column of the ``frame``, and the factors of the ``source``'s design that read it."""

    name: str
    source: Source
    frame: Any

    @cached_property
    def is_present(self) -> Mask:
        return np.asarray(self.frame[self.name].notna())

    @cached_property
    def changes(self) -> list[Change]:
        """Those between its levels or across its steps, or none if it has a slope."""
        kind = self.frame[self.name].dtype.kind
        count = self.frame[self.name].nunique(dropna=False)
        has_gaps = not self.is_present.all()
        may_slope = kind in "iuf" and (count - has_gaps > 2 or count == 1) and self._order is None
        if may_slope and self._has_only_slopes():
            return []
        values = self.values.tolist()
        values[len(values) - has_gaps :] = [None] * has_gaps
        if not has_gaps and (self._order is not None or count == 2):
            return of_levels(values, np.arange(count))
        classes = self._classes(self._own_factors)
        has_order = kind in "iufmM" and self._order is None
        changes = (of_steps if has_order else of_levels)(values, classes)
        if self._order is None and len(changes) > MOST_STEPS:
            raise self._refusal(f"the formula gives it {len(changes):,} steps")
        if not (changes and self._are_alike_in_every_row(classes, has_order)):
            raise self._refusal("where its steps lie depends on another variable")
        return changes

    def _refusal(self, cause: str) -> InputError:
        return InputError(
            f"{self.name!r} has no marginal effect: {cause}. Compare two of its values with "
            "between=, or name the other variables."
        )

    def _has_only_slopes(self) -> bool:
        """It is false if it has only steps. Raise ``InputError`` if it has both."""
        expressions = [factor for factor in self._own_factors if not factor.is_column]
        present = np.flatnonzero(self.is_present)
        x = floats(self._x)
        sloping = [
            factor
            for factor in expressions
            if factor.levels is None
            and has_slope(lambda i, at, f=factor: self._signature(f, present[i], at), x)  # type: ignore[misc]
        ]
        if not sloping and expressions == self._own_factors:
            return False
        for factor in expressions:
            if factor in sloping:
                at = place_of_a_jump(partial(self._signature, factor), x, self._tried_rows(factor))
            else:
                firsts, _ = ranges_of(self._classes([factor])[: self._x.nunique()])
                at = self.values.iloc[firsts[1]] if len(firsts) > 1 else None
            if at is not None:
                near = "near" if factor in sloping else "before its value"
                raise self._refusal(
                    f"it has a slope, and {factor.name} also has a step {near} {at:.10g}, which "
                    "a mean slope would leave out"
                )
        return True

    def _classes(self, factors: Sequence[Factor]) -> Indices:
        """A number for each of its values, which is the same if these factors treat them alike."""
        values = self.values.array
        classes = np.zeros(len(values), np.intp)
        for factor in factors:
            for row in self._tried_rows(factor):
                signature = self._signature(factor, np.full(len(values), row), values)
                keys = classes * len(values) + np.unique(signature, return_inverse=True)[1]
                classes = np.unique(keys, return_inverse=True)[1]
        return classes

    def _are_alike_in_every_row(self, classes: Indices, has_order: bool) -> bool:
        """Whether the classes, which were found in a few rows, hold with all the others too."""
        import pandas as pd

        if not (factors := [each for each in self._own_factors if len(each.variables) > 1]):
            return True
        ends: Sequence[Indices] = [np.unique(classes, return_index=True)[1][classes]]
        if has_order:
            firsts, lasts = ranges_of(classes)
            ends = [each.repeat(lasts + 1 - firsts) for each in (firsts, lasts)]
        rows = np.arange(len(self.frame))
        position = pd.Index(self.values).get_indexer(self.frame[self.name])
        values = self.values.array
        for factor in factors:
            own = self._signature(factor, rows, values[position])
            if any(
                (self._signature(factor, rows, values[end[position]]) != own).any() for end in ends
            ):
                return False
        return True

    def _tried_rows(self, factor: Factor) -> Indices:
        """Some that differ in the factor's other variables, or in its value."""
        if len(factor.variables) == 1:
            return np.zeros(1, np.intp)
        first, of_row = self._distinct([name for name in factor.variables if name != self.name])
        signature = self._signature(factor, np.arange(len(of_row)), self.frame[self.name].array)
        by_value = first[of_row[np.unique(signature, return_index=True)[1]]]
        return np.union1d(
            *(rows[evenly_spaced(len(rows), TRIED_ROWS)] for rows in (first, by_value))
        )

    def _signature(self, factor: Factor, rows: Indices, values: object) -> Floats:
        """One number a row that changes if any of the factor's own columns does."""
        _, X = recoded(self.source.design, [Term((factor,), ())], self._changed(rows, values))
        self._require_values(X, len(rows))
        # A sparse product rounds equal rows alike, wherever they stand.
        return floats(sparse.csr_array(X) @ np.exp(np.linspace(0, 1, X.shape[1])))

    def _require_values(self, X: Matrix, rows: int) -> None:
        """A design that drops missing values leaves out a row without a value, or marks it NaN."""
        if X.shape[0] < rows or np.isnan(X.sum()):
            raise self._refusal("a change in it leaves the formula without a value in some rows")

    def _changed(self, rows: Indices, values: object) -> Any:
        frame = self.frame.iloc[rows].reset_index(drop=True)
        frame[self.name] = values
        return frame

    def _distinct(self, names: list[str]) -> tuple[Indices, Indices]:
        """A row for each distinct combination of these variables, and which each row has."""
        if not names:
            return np.zeros(1, np.intp), np.zeros(len(self.frame), np.intp)
        by = self.frame.groupby(sorted({*names}), sort=False, observed=True, dropna=False)
        _, first, groups = np.unique(by.ngroup().to_numpy(), True, True)
        return first, groups

    def _is_in(self, factors: Sequence[Factor]) -> bool:
        return any(self.name in factor.variables for factor in factors)

    @property
    def _x(self) -> Any:
        """Its values in the rows that have one."""
        return self.frame[self.name][self.is_present]

    @cached_property
    def _order(self) -> Sequence[Any] | None:
        """Its levels, if the formula takes it as a factor with one for each value."""
        orders = [factor.levels for factor in self._own_factors if factor.levels]
        values = set(self._x.unique().tolist()) if orders else set()
        return next((order for order in orders if set(order) == values), None)

    @cached_property
    def values(self) -> Any:
        """Each of its values once and in order, in the frame's own type. A missing one is last."""
        values = self.frame[self.name].drop_duplicates()
        if self._order is None:
            return values.sort_values()
        rank = {level: k for k, level in enumerate(self._order)}
        return values.iloc[np.argsort([rank.get(value, len(rank)) for value in values.tolist()])]

    @cached_property
    def _factors(self) -> list[Factor]:
        """Those of each term that it occurs in, and of the offset if it occurs there."""
        design = self.source.design
        groups = [*(term.factors for term in design.terms), design.offset]
        return list(dict.fromkeys(f for group in groups if self._is_in(group) for f in group))

    @property
    def _own_factors(self) -> list[Factor]:
        return [factor for factor in self._factors if self.name in factor.variables]
