"""From the values of a formula's factors to its columns, for training rows and new ones."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, chain, pairwise, zip_longest
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from reflr.display import listing, nearest
from reflr.errors import InputError
from reflr.inputs.formulas.aliasing import require_relations
from reflr.inputs.formulas.coding import Categories, Numbers, Operand, coded_terms
from reflr.inputs.formulas.design import Design, Factor, Level, Term
from reflr.inputs.formulas.evaluation import Scope
from reflr.inputs.formulas.gaps import advice_on_gaps, complete_rows, needed_by, values_without_gaps
from reflr.inputs.formulas.levels import ordered_levels, positions_among
from reflr.inputs.formulas.operations import CONSTANTS, as_floats
from reflr.inputs.formulas.sets import sets_in
from reflr.inputs.formulas.values import C, kind_of, table_of
from reflr.inputs.formulas.variables import (
    as_pandas,
    dtype_of_numbers,
    frame_of,
    neither_numbers_nor_text,
    read_again,
    rows_in,
)
from reflr.inputs.formulas.version_1 import ScopeOfVersion1
from reflr.inputs.frames import Frame, column_named
from reflr.inputs.labels import ranks
from reflr.limits import MOST_CONTRASTED_LEVELS, MOST_FORMULA_COLUMNS
from reflr.numerics.arrays import AnyArray, Floats, Indices, Matrix, dense, floats

MOST_DENSE_COLUMNS = 100  # more than these come from factors, whose columns are nearly all zeros
DENSE_ABOVE = 0.25  # a sparse matrix with a larger share of its entries stored saves nothing
NOT_AS_FITTED = "The model's formula no longer gives the columns that it was fitted on"
SPARSE_CONTRASTS = (CONSTANTS["contr.treatment"], CONSTANTS["contr.sum"])


def learned(design: Design, values: dict[str, Any], scope: Scope) -> tuple[Design, Matrix]:
    """The design with the levels and the state of these training rows, and their columns."""
    operands = {f.name: _numbers_or_levels(f, values[f.name], scope) for f in design.factors}
    operands = {name: _factorised(value) for name, value in operands.items()}
    found = {f: replace(f, levels=_levels(f, operands[f.name])) for f in design.factors}
    terms = [
        Term(tuple(map(found.__getitem__, term.factors)), (), _has_levels(term, values, scope))
        for term in design.terms
    ]
    design, X = _coded(replace(design, terms=tuple(terms)), operands, scope)
    return replace(design, state=_plain(scope.state)), X


def coded_for(design: Design, data: object) -> tuple[Design, Matrix]:
    """The design with all the columns that its terms give in their order, and those of new rows."""
    return _coded_for(design, data)[:2]


def matrix_for(design: Design, data: object, matched: AnyArray | None) -> Matrix:
    coded, X, rows = _coded_for(design, data)
    if len(rows):
        is_kept = ~np.isin(coded.names, design.left_out)
        _require_same_columns(design, coded, is_kept)
        if design.relations:
            X, left_out = X[:, np.flatnonzero(is_kept)], X[:, np.flatnonzero(~is_kept)]
            sets = _sets_of(design, frame_of(data), matched)
            require_relations(design, X, left_out, rows, None if sets is None else sets[rows])
    return spread(X, rows, rows_in(frame_of(data)), np.nan)


def offsets_for(design: Design, data: object) -> Floats:
    scope, values = _values_for(design, data, design.offset)
    total = offsets_in(design, values, scope) if len(scope.rows) else np.zeros(0)
    return floats(spread(total[:, None], scope.rows, rows_in(frame_of(data)), np.nan)[:, 0])


def offsets_in(design: Design, values: dict[str, Any], scope: Scope) -> Floats:
    total = np.zeros(len(scope.frame))
    for factor in design.offset:
        value = _numbers_or_levels(factor, values[factor.name], scope)
        if isinstance(value, C) or np.ndim(value) != 1:
            raise InputError(f"The offset {factor.name!r} must be one number a row.")
        total += floats(value)
    return total


def spread(X: Matrix, rows: Indices, count: int, filler: float) -> Matrix:
    """With its rows at these places among ``count``. The others have ``filler`` in column 0."""
    if len(rows) == count:
        return X
    others = np.delete(np.arange(count), rows)[: None if X.shape[1] and filler else 0]
    marks = sparse.csr_array(([filler] * len(others), (others, 0 * others)), (count, X.shape[1]))
    return sparse.eye_array(count, format="csc")[:, rows].tocsr() @ X + marks


def _sets_of(design: Design, frame: Frame, matched: AnyArray | None) -> Indices | None:
    """A number for each new row's set. A row whose set is not known is compared with no other."""
    if design.matched is None:
        return None
    if matched is not None:
        return ranks(matched)
    sets = np.arange(rows_in(frame))
    if design.matched and {*design.matched} <= {*frame.names}:
        rows, labels = sets_in(frame, design.matched, None)
        sets[rows] = len(sets) + ranks(labels)
    return sets


def _coded_for(design: Design, data: object) -> tuple[Design, Matrix, Indices]:
    """That design, with the columns of the rows that have no gap, and those rows' positions."""
    scope, values = _values_for(design, data, design.factors)
    if not len(scope.rows):
        return design, np.zeros((0, len(design.names))), scope.rows
    operands = {f.name: _numbers_or_levels(f, values[f.name], scope) for f in design.factors}
    # A stored design must not ask for far more columns than it has coefficients for.
    least = [math.prod(_least_width(f, operands[f.name]) for f in t.factors) for t in design.terms]
    if sum(least) > len(design.names) + len(design.relations):
        raise InputError(f"{NOT_AS_FITTED}: it gives at least {sum(least):,}.")
    whole = replace(design, state=_plain(scope.state), relations=())
    return *_coded(whole, operands, scope), scope.rows


def _values_for(
    design: Design, data: object, factors: Sequence[Factor]
) -> tuple[Scope, dict[str, Any]]:
    """The new rows that have no gap, and the value of each of these factors in them."""
    frame = frame_of(data)
    names = dict.fromkeys(name for factor in factors for name in factor.variables)
    given = {name: as_pandas(column_named(frame, name), name) for name in names}
    needed = names if design.version == 1 else needed_by(factors)
    advice = advice_on_gaps(design)
    rows, _ = complete_rows({n: given[n] for n in names if n in needed}, rows_in(frame), advice)
    columns, dtypes = {}, dict(design.dtypes)
    for name, column in given.items():
        kept = column if len(rows) == len(column) else column.iloc[rows].reset_index(drop=True)
        columns[name] = read_again(kept, name, design.variables[name], dtypes.get(name), rows)
        if dtypes.get(name) == "float64" and kind_of(column) == "f":
            dtypes[name] = dtype_of_numbers(column)  # a step takes the coarser of the two
    variables = pd.DataFrame(columns, index=pd.RangeIndex(len(rows)), copy=False)
    kind = ScopeOfVersion1 if design.version == 1 else Scope
    state = _as_formulaic_keeps(design.state)
    scope = kind(variables, rows, state, design.context, dtypes, design.version > 1)
    return values_without_gaps(factors, scope, advice)[:2]


def _require_same_columns(design: Design, coded: Design, is_kept: Any) -> None:
    names = np.array(coded.names, dtype=object)
    for now, then in zip_longest(
        [*names[is_kept], *names[~is_kept]], design.names + design.left_out
    ):
        if now != then:
            raise InputError(f"{NOT_AS_FITTED}: it gives {now!r} in place of {then!r}.")
    if coded.state != design.state:
        raise InputError(f"{NOT_AS_FITTED}.")


def _numbers_or_levels(factor: Factor, value: Any, scope: Scope) -> Any:
    """Numbers, in one column or several, or else :class:`C`."""
    if isinstance(value, pd.DataFrame):
        return value.to_numpy(dtype=float)
    if not isinstance(value, pd.Series):
        return value
    if kind_of(value) in "mM" and factor.levels is None:
        raise neither_numbers_nor_text(factor.name, value[0], scope.rows[0])
    if kind_of(value) not in "biuf":
        return C(value)
    return as_floats(value.rename(factor.name) if kind_of(value) in "iu" else value).to_numpy(float)


def _factorised(value: Any) -> Any:
    """Levels with their codes, so that the rows are sorted into them only once."""
    return (
        replace(value, data=pd.Series(pd.Categorical(value.data)))
        if isinstance(value, C)
        else value
    )


def _has_levels(term: Term, values: dict[str, Any], scope: Scope) -> bool:
    """Whether it has a factor or a flag, or is the product of columns of 0 and 1."""
    own = [values[factor.name] for factor in term.factors]
    flags = [x for f, x in zip(term.factors, own, strict=True) if _is_flag(f, x, scope)]
    if flags:  # one that never varies is likely a slip, and the formula can do without it
        return len(own) > 1 or bool(flags[0].min() < flags[0].max())
    if any(isinstance(x, C) or (isinstance(x, pd.Series) and kind_of(x) == "O") for x in own):
        return True
    return len(own) > 1 and all(np.isin(table_of(x), (0, 1)).all() for x in own)


def _is_flag(factor: Factor, value: Any, scope: Scope) -> bool:
    if factor.is_column:
        return scope.dtypes[factor.name] == "bool"
    return isinstance(value, pd.Series) and kind_of(value) == "b"


def _levels(factor: Factor, value: Any) -> tuple[Level, ...] | None:
    if not isinstance(value, C):
        return None
    levels = ordered_levels(value, factor.name)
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
    widths = {f.name: len(f.levels) if f.levels else _width(values[f.name]) for f in design.factors}
    sizes = {term.name: math.prod(widths[f.name] for f in term.factors) for term in design.terms}
    if (most := sum(sizes.values())) > MOST_FORMULA_COLUMNS:
        widest = max(sizes, key=sizes.__getitem__)
        raise InputError(
            f"The formula would give {most:,} columns, and the limit is {MOST_FORMULA_COLUMNS:,}. "
            f"The term {widest!r} gives {sizes[widest]:,}. Is it an identifier?"
        )
    is_sparse = most > MOST_DENSE_COLUMNS and any(factor.levels for factor in design.factors)
    factors = design.factors
    operands = [_operand(f, values[f.name], scope) for f in factors]
    place_of = {factor.name: k for k, factor in enumerate(factors)}
    terms = tuple(tuple(place_of[f.name] for f in term.factors) for term in design.terms)
    try:
        by_term, X = coded_terms(operands, terms, design.intercept, len(scope.rows), is_sparse)
    except (ValueError, TypeError, IndexError) as error:
        raise InputError(f"A factor's contrasts do not fit its levels: {error}") from error
    names = tuple(chain.from_iterable(by_term))
    if len({*names}) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        raise InputError(f"Two columns would have the name {twice!r}. Rename a variable.")
    bounds = pairwise(accumulate(map(len, by_term), initial=0))
    placed = tuple(
        replace(term, columns=tuple(range(*ends)))
        for term, ends in zip(design.terms, bounds, strict=True)
    )
    is_full = sparse.issparse(X) and X.nnz > DENSE_ABOVE * math.prod(X.shape)
    return replace(design, terms=placed, names=names), dense(X) if is_full else X


def _operand(factor: Factor, value: Any, scope: Scope) -> Operand:
    if isinstance(value, C) != (factor.levels is not None):
        raise InputError(f"{factor.name!r} is not of the kind that the model was fitted on.")
    if factor.levels is None:
        return Numbers(factor.name, value)
    kind = value.contrasts if isinstance(value.contrasts, type) else type(value.contrasts)
    is_dense = value.contrasts is not None and not issubclass(kind, SPARSE_CONTRASTS)
    if is_dense and len(factor.levels) > MOST_CONTRASTED_LEVELS:
        raise InputError(
            f"The contrasts of {factor.name} take at most {MOST_CONTRASTED_LEVELS:,} levels, but "
            f"it has {len(factor.levels):,}. Use Treatment or Sum."
        )
    codes = positions_among(value.data, factor.levels, factor.name, scope.rows)
    return Categories(factor.name, codes, factor.levels, value.contrasts)


def _least_width(factor: Factor, value: Any) -> int:
    """Its coding may drop one column, and a table of contrasts may have any number."""
    table: Any = getattr(value, "contrasts", None)
    if np.ndim(table):
        return int(np.shape(table)[-1])
    return 1 if isinstance(table, dict) else max(len(factor.levels or range(_width(value))) - 1, 1)


def _width(value: Any) -> int:
    return len(value) if isinstance(value, dict) else math.prod(getattr(value, "shape", ())[1:])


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
