"""From the values of a formula's factors to its columns, which formulaic codes and multiplies."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import formulaic
import numpy as np
import pandas as pd
from formulaic.parser import types
from scipy import sparse

from reflr.data.formulas.design import Design, Factor, Level, Term
from reflr.data.formulas.expressions import C, Expression, Scope
from reflr.data.formulas.names import apart_from_intercept, name_behind
from reflr.data.formulas.variables import frame_of, levels_in, read_again, rows_in, with_levels
from reflr.data.limits import MOST_FORMULA_COLUMNS
from reflr.display import listing, nearest
from reflr.errors import InputError
from reflr.numerics.arrays import Floats, Matrix, dense, floats

MOST_DENSE_COLUMNS = 100  # more than these come from factors, whose columns are nearly all zeros
DENSE_ABOVE = 0.25  # a sparse matrix with a larger share of its entries stored saves nothing
TRIAL_ROWS = 3  # enough to show that a value depends on the other rows


def learned(design: Design, scope: Scope) -> tuple[Design, Matrix]:
    """The design with the levels and the state of these training rows, and their columns."""
    factors = design.factors
    values = {factor.name: value_of(factor, scope) for factor in factors}
    found = {
        factor: replace(factor, levels=_levels(factor, values[factor.name])) for factor in factors
    }
    terms = [Term(tuple(map(found.__getitem__, term.factors)), ()) for term in design.terms]
    design, X = _coded(replace(design, terms=tuple(terms)), values, scope)
    for factor in [*factors, *design.offset]:
        _require_row_by_row(factor, scope)
    return replace(design, state=_plain(scope.state)), X


def coded_for(design: Design, data: object) -> tuple[Design, Matrix]:
    """The design with the columns that its terms give in their order, and those of new rows."""
    scope = _scope(design, data, design.factors)
    if not len(scope.frame):
        return design, np.zeros((0, len(design.names)))
    values = {factor.name: value_of(factor, scope) for factor in design.factors}
    return _coded(replace(design, state=_plain(scope.state)), values, scope)


def matrix_for(design: Design, data: object) -> Matrix:
    coded, X = coded_for(design, data)
    for now, then in zip_longest(coded.names, design.names):
        if now != then:
            raise InputError(
                f"The model's formula no longer gives the columns that it was fitted on: it gives "
                f"{now!r} in place of {then!r}."
            )
    if coded.state != design.state:
        raise InputError("The model's formula no longer gives the columns that it was fitted on.")
    return X


def offsets_for(design: Design, data: object) -> Floats:
    return offsets_in(design, _scope(design, data, design.offset))


def offsets_in(design: Design, scope: Scope) -> Floats:
    total = np.zeros(len(scope.frame))
    for factor in design.offset:
        value = value_of(factor, scope)
        if isinstance(value, C) or np.ndim(value) != 1:
            raise InputError(f"The offset {factor.name!r} must be one number a row.")
        total += floats(value)
    return total


def value_of(factor: Factor, scope: Scope) -> Any:
    """Numbers, in one column or several, or else :class:`C`."""
    value = (
        scope.frame[factor.name] if factor.is_column else scope.evaluate(Expression(factor.name))
    )
    inner = value.data if isinstance(value, C) else value
    if isinstance(inner, dict):  # a spline's columns
        return value
    if np.shape(inner)[:1] != (len(scope.frame),):
        raise InputError(f"{factor.name!r} must give a value for each row.")
    if np.ndim(inner) == 1 and not factor.is_column and (gaps := np.asarray(pd.isna(inner))).any():
        raise InputError(
            f"{factor.name} has no value {scope.place(factor.variables, int(gaps.argmax()))}."
        )
    if isinstance(value, C) or (np.ndim(value) > 1 and hasattr(value, "dtype")):
        return value
    if isinstance(value, pd.DataFrame):
        return value.to_numpy(dtype=float)
    column = pd.Series(value)
    return column.to_numpy(dtype=float) if column.dtype.kind in "biuf" else C(column)


def _scope(design: Design, data: object, factors: Sequence[Factor]) -> Scope:
    frame = frame_of(data)
    names = dict.fromkeys(name for factor in factors for name in factor.variables)
    columns = {name: read_again(frame, name, design.variables[name]) for name in names}
    rows = np.arange(rows_in(frame))
    variables = pd.DataFrame(columns, index=pd.RangeIndex(len(rows)), copy=False)
    return Scope(variables, rows, _as_formulaic_keeps(design.state), design.context)


def _levels(factor: Factor, value: Any) -> tuple[Level, ...] | None:
    if not isinstance(value, C):
        return None
    levels = levels_in(value.data)
    if value.levels is not None:
        if unlisted := [repr(level) for level in levels if level not in value.levels]:
            raise InputError(f"{factor.name} does not list the level {listing(unlisted)}.")
        levels = tuple(sorted(levels, key=list(value.levels).index))
    if len(levels) < 2:
        raise InputError(
            f"{factor.name!r} is {levels[0]!r} in every row that takes part, so it has nothing to "
            "be compared with. Leave it out of the formula."
        )
    base = getattr(value.contrasts, "base", None)
    if isinstance(base, str | int | float) and base not in levels:
        alike = [level for level in levels if str(level) == str(base)]
        advice = f" Write {alike[0]!r}." if alike else nearest(str(base), [*map(str, levels)])
        raise InputError(
            f"The reference level of {factor.name} is in no row that takes part. The levels are "
            f"{listing([*map(repr, levels)])}.{advice}"
        )
    return levels


def _coded(design: Design, values: dict[str, Any], scope: Scope) -> tuple[Design, Matrix]:
    """The design with its columns' names and places, and the matrix without the intercept."""
    if not design.terms:
        return design, np.zeros((len(scope.frame), 0))
    most = sum(math.prod(len(f.levels or [0]) for f in term.factors) for term in design.terms)
    if most > MOST_FORMULA_COLUMNS:
        raise InputError(
            f"The formula's factors would give {most:,} columns, and the limit is "
            f"{MOST_FORMULA_COLUMNS:,}. Is one of them an identifier?"
        )
    operands = {
        apart_from_intercept(f.name): _operand(f, values[f.name], scope) for f in design.factors
    }
    ones = [types.Term([types.Factor("1", eval_method="literal")])] * design.intercept
    terms = [
        types.Term(
            types.Factor(apart_from_intercept(f.name), eval_method="lookup") for f in t.factors
        )
        for t in design.terms
    ]
    try:
        built = formulaic.Formula(ones + terms, _ordering="none").get_model_matrix(
            scope.frame[[]],
            context=operands,
            na_action="ignore",
            output="sparse" if most > MOST_DENSE_COLUMNS else "pandas",
        )
    except (ValueError, TypeError, IndexError) as error:
        raise InputError(f"A factor's contrasts do not fit its levels: {error}") from error
    spec = built.model_spec
    if twice := [name for name, count in Counter(spec.column_names).items() if count > 1]:
        raise InputError(f"Two columns would have the name {twice[0]!r}. Rename a variable.")
    first = len(ones)
    placed = tuple(
        replace(term, columns=tuple(j - first for j in spec.term_indices[parsed]))
        for term, parsed in zip(design.terms, terms, strict=True)
    )
    design = replace(design, terms=placed, names=tuple(map(name_behind, spec.column_names[first:])))
    if isinstance(X := built.__wrapped__, pd.DataFrame):
        return design, X.iloc[:, first:].to_numpy(dtype=float)
    X = sparse.csr_array(X[:, first:], dtype=float)
    return design, dense(X) if X.nnz > DENSE_ABOVE * math.prod(X.shape) else X


def _operand(factor: Factor, value: Any, scope: Scope) -> Any:
    if isinstance(value, C) != (factor.levels is not None):
        raise InputError(f"{factor.name!r} is not of the kind that the model was fitted on.")
    if factor.levels is None:
        return value
    coded = with_levels(value.data, factor.levels, factor.name, scope.rows)
    return formulaic.transforms.C(coded, value.contrasts)


def _require_row_by_row(factor: Factor, scope: Scope) -> None:
    """``x - x.mean()`` would mean something else on each set of new rows."""
    if factor.is_column or not Expression(factor.name).unlisted():
        return
    among_all = value_of(factor, scope)
    for i in np.linspace(0, len(scope.frame) - 1, TRIAL_ROWS).astype(int):
        try:
            one = replace(scope, frame=scope.frame.iloc[[i]].reset_index(drop=True))
            is_same = np.allclose(_entry(value_of(factor, one), 0), _entry(among_all, i), 1e-9, 0)
        except InputError:
            is_same = False
        if not is_same:
            raise InputError(
                f"The value of {factor.name} in row {scope.rows[i]} depends on the other rows, so "
                "new rows could not be treated alike. Use center, scale, poly, bs or cr, which "
                "remember the training data, or make the column yourself."
            )


def _entry(value: Any, i: int) -> Any:
    if isinstance(value, C):
        return hash(str(np.asarray(value.data)[i]))
    return [column[i] for column in value.values()] if isinstance(value, dict) else value[i]


def _plain(state: Any) -> Any:
    """As JSON holds it: with text for keys, and lists and floats in place of NumPy's."""
    if isinstance(state, dict):
        return {str(key): _plain(value) for key, value in state.items()}
    return np.asarray(state).tolist()


def _as_formulaic_keeps(state: Any) -> Any:
    if isinstance(state, dict):
        items = state.items()
        return {int(key) if key.isdecimal() else key: _as_formulaic_keeps(x) for key, x in items}
    return np.array(state) if isinstance(state, list) else state
