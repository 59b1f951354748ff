"""A formula, a frame and options, as the arguments of a problem."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from reflr.errors import InputError
from reflr.inputs.chunks import renumbered
from reflr.inputs.containers import only_column, require_same_index
from reflr.inputs.features import Features, read_features
from reflr.inputs.formulas.building import learned, offsets_in, spread
from reflr.inputs.formulas.design import Dtype, Factor, Source
from reflr.inputs.formulas.evaluation import Scope
from reflr.inputs.formulas.expressions import Expression
from reflr.inputs.formulas.gaps import complete_rows, needed_by, values_without_gaps
from reflr.inputs.formulas.levels import occurring_levels, ordered_levels
from reflr.inputs.formulas.parsing import parsed
from reflr.inputs.formulas.sets import set_columns, set_labels
from reflr.inputs.formulas.stray_text import refuse_stray_labels
from reflr.inputs.formulas.values import C
from reflr.inputs.formulas.variables import (
    as_pandas,
    frame_of,
    read_variable,
    rows_in,
)
from reflr.inputs.frames import Frame, column_named
from reflr.inputs.numbers import row_counts, row_values
from reflr.numerics.arrays import AnyArray, Indices, Mask, widened

WEIGHTS_AND_TRIALS = ("sample_weight", "frequency_weight", "sampling_weight", "trials")
GROUPS = ("clusters", "strata", "matched")
OF_LEVELS = ("C(", "factor(", "relevel(")
BY_ROW = (*WEIGHTS_AND_TRIALS, "offset", *GROUPS)


class ModelFrame:
    """As in R: the kept rows' ``features``, ``labels`` and ``options``, and their ``source``."""

    def __init__(
        self,
        formula: object,
        data: object,
        missing: object,
        context: Mapping[str, Any],
        options: dict[str, Any],
    ) -> None:
        if not isinstance(missing, str) or missing not in ("raise", "drop"):
            raise InputError(f'missing must be "raise" or "drop", but is {missing!r}.')
        frame = frame_of(data)
        given = {name: options[name] for name in BY_ROW if options.get(name) is not None}
        require_same_index(frame=frame.native, **given)
        self.options = dict(options)
        self._titles = {name: value for name, value in given.items() if isinstance(value, str)}
        responses, design = parsed(formula, frame, context, self._titles, options)
        if "offset" in self._titles:
            del given["offset"], self.options["offset"]
        elif design.offset and "offset" in given:
            raise InputError("There is an offset in the formula and in the options. Pass one.")
        response = responses[0]
        self._titles["y"] = response.name
        self._advice = None if missing == "drop" else 'Fill it, or pass missing="drop".'
        self._lacking: dict[str, int] = {}
        self._by_row = _by_row(frame, given)
        factors = [*design.factors, *design.offset]
        variables, dtypes = _variables(frame, factors)
        of_labels, label_dtypes = _variables(frame, [x for x in responses if not x.is_column])
        if response.is_column:
            of_labels = {response.name: as_pandas(column_named(frame, response.name), "y")}
            refuse_stray_labels(of_labels[response.name], response.name)
        of_options = {self._titles.get(name, name): x for name, x in self._by_row.items()}
        groups = [self._titles.get(name, name) for name in self._by_row if name in GROUPS]
        if design.matched and "matched" not in given:
            sets = set_columns(frame, design.matched)
            of_options |= sets
            groups += sets
            self._by_row["matched"] = set_labels(sets)
            self._titles["matched"] = f"strata({', '.join(sets)})"
        for name in groups:
            refuse_stray_labels(of_options[name], name)

        needed = needed_by([*responses, *factors])
        columns = {name: x for name, x in (of_labels | variables).items() if name in needed}
        self._keep(*complete_rows(columns | of_options, rows_in(frame), self._advice))
        scope = Scope(self._kept_frame(of_labels), self.rows, {}, context, label_dtypes, False)
        scope, labels = self._evaluated(responses, scope)
        labelled = self.rows
        if len(responses) > 1:
            counts = [self._counts(labels[x.name], x.name, rows_in(frame)) for x in responses]
            self._by_row["trials"] = self.options["trials"] = counts[0] + counts[1]
        kept, is_used = self._kept_frame(variables), self._is_used()
        scope = Scope(kept, self.rows, {}, design.context, dtypes)
        scope, values = self._evaluated(factors, scope.take(is_used))

        self.options |= {name: self._kept(column) for name, column in self._by_row.items()}
        is_kept = widened(np.ones(len(self.rows), bool), self.rows, rows_in(frame))[labelled]
        self.labels = _labels(labels[response.name], is_kept, response, of_labels)
        if len(kept) != len(self.rows):
            kept, is_used = self._kept_frame(variables), self._is_used()
        used = np.flatnonzero(is_used)
        if design.offset:
            offsets = offsets_in(design, values, scope)[:, None]
            self.options["offset"] = spread(offsets, used, len(kept), 0)[:, 0]
        levels = {name: _narrowed(kept, name, is_used) for name in variables}
        design = replace(design, variables=levels, dtypes=dtypes, drops_missing=missing == "drop")
        design, X = learned(design, values, scope)
        self.options["intercept"] = design.intercept
        with self.in_users_terms():
            features = read_features(spread(X, used, len(kept), 0), or_sparse=True)
        self.features: Features = replace(features, names=design.names)
        dropped = np.delete(np.arange(rows_in(frame)), self.rows)
        of_dropped = {name: column.iloc[dropped] for name, column in self._by_row.items()}
        self.source = Source(
            design, kept, self.rows, len(dropped), self._lacking, of_dropped, response.name
        )

    @contextmanager
    def in_users_terms(self) -> Iterator[None]:
        """Have a message name the user's variable, and its row in the frame as it was given."""
        try:
            yield
        except InputError as error:
            text = renumbered(str(error), self.rows.item)
            option = re.split("[ ']", text)[0]
            if option in self._titles:
                title, rest = self._titles[option], text.removeprefix(option)
                text = (title if rest.startswith("'s") else repr(title)) + rest
            raise InputError(text) from None

    def _keep(self, rows: Indices, lacking: dict[str, int]) -> None:
        self.rows = rows
        self._lacking |= lacking
        if not len(rows):
            counts = "".join(f" {name!r} lacks {n:,}." for name, n in self._lacking.items())
            raise InputError(
                f"The data are empty: there is no row without a missing value.{counts}"
            )

    def _kept(self, column: pd.Series) -> pd.Series:
        is_whole = len(self.rows) == len(column)
        return column if is_whole else column.iloc[self.rows].reset_index(drop=True)

    def _kept_frame(self, columns: dict[str, pd.Series]) -> pd.DataFrame:
        kept = {name: self._kept(column) for name, column in columns.items()}
        return pd.DataFrame(kept, index=pd.RangeIndex(len(self.rows)), copy=False)

    def _evaluated(self, factors: list[Factor], scope: Scope) -> tuple[Scope, dict[str, Any]]:
        """The factors' values, once the rows in which one has none are dropped."""
        complete, values, lacking = values_without_gaps(factors, scope, self._advice)
        if lacking:
            self._keep(np.setdiff1d(self.rows, np.setdiff1d(scope.rows, complete.rows)), lacking)
        return complete, values

    def _counts(self, column: pd.Series, name: str, rows: int) -> pd.Series:
        """The successes or the failures of ``cbind``, in all of the frame's rows."""
        with self.in_users_terms():
            counts = row_counts(column, repr(name[2:-1]), len(column)).values
        return pd.Series(counts, self.rows).reindex(range(rows))

    def _is_used(self) -> Mask:
        """A row of no weight, or of no trials, must not add a level or move a knot."""
        is_used = np.ones(len(self.rows), dtype=bool)
        with self.in_users_terms():
            for name in WEIGHTS_AND_TRIALS:
                if self.options.get(name) is not None:
                    column = self._by_row.get(name)
                    given = self.options[name] if column is None else self._kept(column)
                    is_used &= row_values(given, name, len(is_used)) != 0
        if not is_used.any():
            raise InputError("The data are empty: no row has both weight and trials.")
        return is_used


def _variables(
    frame: Frame, factors: list[Factor]
) -> tuple[dict[str, pd.Series], dict[str, Dtype]]:
    """Each column that the factors read, and the type that it had."""
    columns, dtypes = {}, {}
    as_levels, outside_c = set(), set()
    for factor in factors:
        reads = {factor.name} if factor.is_column else Expression(factor.name).read_as_levels()
        as_levels |= reads
        outside_c |= {*factor.variables} - (reads if factor.name.startswith(OF_LEVELS) else set())
    for name in dict.fromkeys(name for factor in factors for name in factor.variables):
        columns[name], dtypes[name] = read_variable(
            frame, name, is_in_c=name not in outside_c, is_any_text=name not in as_levels
        )
    return columns, dtypes


def _labels(
    value: Any, is_kept: Mask, response: Factor, variables: dict[str, pd.Series]
) -> pd.Series | AnyArray:
    """The response in the rows that are kept. Its levels are ordered only if someone chose so."""
    column = as_pandas(value.data if isinstance(value, C) else value, response.name)
    column = column if is_kept.all() else column[is_kept].reset_index(drop=True)
    if isinstance(value, C) and not (value.levels is None and value.first is None):
        levels = ordered_levels(replace(value, data=column), response.name)
        levels = value.levels if value.first is None else levels
        return pd.Series(pd.Categorical(column.astype(object), [*levels], ordered=True))
    for variable in (
        x for x in variables.values() if x.dtype.name == column.dtype.name == "category"
    ):
        if variable.cat.categories.equals(column.cat.categories):  # a scope orders them all
            return column.astype(variable.dtype)
    is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"
    return column.to_numpy() if is_plain else column  # an array is the quicker to read


def _by_row(frame: Frame, given: dict[str, Any]) -> dict[str, pd.Series]:
    """The options that have a value for each row, whether by a column's name or as a column."""
    columns = {}
    for option, value in given.items():
        column = (
            column_named(frame, value) if isinstance(value, str) else only_column(value, option)
        )
        if hasattr(column, "__len__") and getattr(column, "ndim", 1) != 0:
            columns[option] = as_pandas(column, option)
            if len(column) != rows_in(frame):
                raise InputError(
                    f"The lengths differ: the frame has {rows_in(frame):,} rows and {option} has "
                    f"{len(column):,}."
                )
    return columns


def _narrowed(frame: pd.DataFrame, name: str, is_used: Mask) -> Any:
    """Leave a variable only the levels that occur in the rows that take part, and return them."""
    if not isinstance(frame[name].dtype, pd.CategoricalDtype):
        return None
    levels = occurring_levels(frame[name][is_used])
    frame[name] = frame[name].cat.set_categories(levels, ordered=True)
    return levels
