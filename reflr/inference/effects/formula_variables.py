"""A formula's columns at other values of a variable, and their derivatives in it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from reflr.data.rows import BLOCK_ENTRIES
from reflr.errors import InputError
from reflr.inference.effects.columns import Patterns
from reflr.inference.effects.finite_differences import slopes
from reflr.inference.effects.variable_kinds import FrameVariable
from reflr.inputs.formulas.new_rows import design_matrix, design_offsets, recoded
from reflr.numerics.arrays import Floats, Indices, Matrix, dense, floats, spans


@dataclass(frozen=True)
class FormulaVariable(FrameVariable):
    """A variable whose ``rows`` have these positions in the user's frame.

    It has the members of a :class:`~reflr.inference.effects.columns.Column`. Its patterns are
    ``None`` if a changed row would need a column that the formula left out.
    """

    rows: Indices
    is_sparse: bool

    @cached_property
    def places(self) -> Indices:
        terms = [term for term in self.source.design.terms if self._is_in(term.factors)]
        return np.array([j for term in terms for j in term.columns], np.intp)

    def offsets(self) -> Floats | float:
        offsets = design_offsets(self.source.design, self.frame) if self._is_in_offset else None
        return 0.0 if offsets is None else offsets

    def at_each(self, levels: Any) -> Iterator[Patterns | None]:
        first, of_row = self._distinct(self._partners + self._related)
        # Each build has a fixed cost, so it takes as many levels as fit in a block. But a level
        # that may be refused is built alone.
        design = self.source.design
        entries = len(first) * len(design.terms if self.is_sparse else design.names)
        for span in spans(len(levels), 1 if self._related else 1 + BLOCK_ENTRIES // entries):
            some = levels[span]
            values = self._if_determined(np.tile(first, len(some)), some.repeat(len(first)))
            for rows in spans(len(some) * len(first), len(first)):
                yield None if values is None else Patterns(values[rows], of_row)

    def slopes(self, scale: Floats) -> Patterns | None:
        if self._related:
            first, _ = self._distinct(self._partners + self._related)
            low, high = self._x.agg(["min", "max"])
            if low == high or any(self._if_determined(first, end) is None for end in (low, high)):
                return None
        if all(factor.is_column for factor in self._own_factors):  # then the columns are linear
            first, of_row = self._distinct(self._partners)
            low, high = (self._x.min(), self._x.max()) if self._related else (0.0, 1.0)
            rise = self._columns(first, high) - self._columns(first, low)
            return Patterns(rise / (high - low), of_row)
        first, of_row = self._distinct([self.name, *self._partners])
        present = np.flatnonzero(self.is_present[first])
        rows = first[present]
        x = floats(self.frame[self.name].iloc[rows])
        values, exists = slopes(lambda i, at: self._columns(rows[i], at), x, np.append(scale, 1))
        if not exists.all():
            i = np.flatnonzero(~exists)[rows[~exists].argmin()]
            raise self._refusal(
                f"the formula has no finite derivative at {x[i]:.10g}, its value in row "
                f"{self.rows[rows[i]]}"
            )
        return Patterns(sparse.eye_array(len(first), format="csc")[:, present] @ values, of_row)

    def _if_determined(self, rows: Indices, values: object) -> Matrix | None:
        if self._related and self.source.design.matched is not None:
            return None  # its relations hold only within a set, which a changed row has left
        try:
            return self._columns(rows, values)
        except InputError:
            if not self._related:
                raise
        return None

    def _columns(self, rows: Indices, values: object) -> Matrix:
        """Its columns and its offset, for some rows with new values of it."""
        design = self.source.design
        frame = self._changed(rows, values)
        X = design_matrix(design, frame)
        offsets = design_offsets(design, frame) if self._is_in_offset else None
        last = np.zeros((len(rows), 1)) if offsets is None else offsets[:, None]
        self._require_values(X, len(rows))
        self._require_values(last, len(rows))
        X = X[:, self.places]
        if self.is_sparse:
            return sparse.hstack([sparse.csr_array(X), sparse.csr_array(last)], format="csr")
        return np.c_[dense(X), last]

    @property
    def _is_in_offset(self) -> bool:
        return self._is_in(self.source.design.offset)

    @property
    def _partners(self) -> list[str]:
        """The other variables that its columns depend on."""
        return sorted({name for factor in self._factors for name in factor.variables} - {self.name})

    @cached_property
    def _related(self) -> list[str]:
        """If it has a part in what the formula left out, all the variables that have one."""
        design = self.source.design
        if not design.relations:
            return []
        whole, _ = recoded(design, design.terms, self.frame.iloc[:1])
        involved = {j for relation in design.relations for j in relation.columns}
        names = {
            name
            for term, full in zip(design.terms, whole.terms, strict=True)
            if len(term.columns) < len(full.columns) or involved.intersection(term.columns)
            for factor in term.factors
            for name in factor.variables
        }
        return sorted(names) if self.name in names else []
