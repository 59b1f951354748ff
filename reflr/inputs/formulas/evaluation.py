"""An expression's value in each row, found one operation at a time.

Three rules hold for every operation, whether it is listed or is other Python.

Precision
    Arithmetic works on float64 columns. A *step*, such as a comparison, works on the columns' own
    types as it does in pandas, so that a float32 0.1 equals 0.1, and an integer has its bits.
Gaps
    It has no value where an operand has none, unless it is there to deal with gaps.
Other rows
    Its value in a row may not depend on the other rows, or a prediction would change with them.
"""

import ast
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from reflr.errors import InputError, ReflrError
from reflr.inputs.formulas import expressions as tree
from reflr.inputs.formulas.design import Dtype
from reflr.inputs.formulas.expressions import Call, Expression, text_of
from reflr.inputs.formulas.hints import for_unknown_function
from reflr.inputs.formulas.levels import plain
from reflr.inputs.formulas.operations import (
    CONSTANTS,
    FUNCTIONS,
    TYPES,
    as_floats,
    require_within_limits,
)
from reflr.inputs.formulas.splines import OutOfRangeError
from reflr.inputs.formulas.trial import agree, telling_rows
from reflr.inputs.formulas.values import (
    as_column,
    gaps_in,
    has_rows,
    in_rows,
    infinite_in,
    kind_of,
    wholly_missing,
    with_gaps,
    with_na,
)
from reflr.inputs.formulas.variables import in_own_type
from reflr.numerics.arrays import Indices, Mask

Function = Callable[[list[Any]], Any]

NARROW = frozenset({"float16", "float32"})
ALL_TYPES = NARROW | {"integer"}
NARROW_ROUNDING = 1e-3  # float16's. Results that differ by more were decided by a step.


@dataclass(frozen=True)
class Scope:
    """What an expression may read.

    Attributes:
        frame: The variables, with numbers in float64.
        rows: The numbers that the user knows the rows by.
        state, context, dtypes: As in a design.
        is_row_by_row: Whether a value may depend on its own row alone. A response's need not.
        own_types: The types whose columns are read as they were given, and not in float64.
            Flags always are.
    """

    frame: pd.DataFrame
    rows: Indices
    state: dict[str, dict[str, Any]]
    context: Mapping[str, Any]
    dtypes: Mapping[str, Dtype]
    is_row_by_row: bool = True
    own_types: frozenset[str] = frozenset()

    def take(self, rows: Mask) -> "Scope":
        """That of some of the rows, with a state of its own."""
        frame = self.frame if rows.all() else self.frame[rows].reset_index(drop=True)
        return replace(self, frame=frame, rows=self.rows[rows], state=deepcopy(self.state))

    def evaluate(self, expression: Expression) -> Any:
        try:
            with np.errstate(all="ignore"):
                value = self.value(expression.root)
                if self.is_row_by_row and expression.unlisted() and self.has_rows(value):
                    self._require_row_by_row(expression, value)
                return value
        except ReflrError:
            raise
        except NameError as error:
            advice = for_unknown_function(error.name or "")
            raise InputError(f"In {expression.text!r}, {error}.{advice}") from None
        except Exception as error:  # the user's code, or a function that refuses its arguments
            cause = str(error).rstrip(".")
            raise InputError(f"{expression.text!r} cannot be evaluated: {cause}.") from error

    def has_rows(self, value: Any) -> bool:
        return has_rows(value, len(self.frame))

    def place(self, names: Sequence[str], i: int) -> str:
        """The words for a row, with its values of those of these names that are columns."""
        row = self.frame.iloc[i : i + 1]
        values = [f"{name} = {row[name].tolist()[0]!r}" for name in names if name in row]
        return f"in row {self.rows[i]}, where {' and '.join(values)}"

    def value(self, node: ast.expr, must_be_finite: bool = True) -> Any:
        """That of a part of an expression."""
        if (name := tree.name_of(node)) is not None:
            return self._named(name)
        if tree.is_constant(node):
            return node.value if isinstance(node, ast.Constant) else CONSTANTS[ast.unparse(node)]
        call = tree.listed(node)
        # Here a choice is made for a whole step, so that its parts agree on their types.
        if self.own_types or (call and not call.operation.is_step):
            return self._result(node, must_be_finite)
        if call is None:
            return self._by_python(node, must_be_finite)
        return _in_float64(self._reading(ALL_TYPES)._result(node, must_be_finite))

    def names_for_python(self) -> dict[str, Any]:
        """What other Python may use, apart from the columns."""
        functions = {name: each.function for name, each in FUNCTIONS.items() if not each.learns}
        return {"np": np, "Q": self._named, **functions, **self.context}

    def _named(self, name: str) -> Any:
        if name not in self.frame:
            return (TYPES | CONSTANTS | {**self.context})[name]
        dtype = self.dtypes.get(name)
        return in_own_type(self.frame[name], dtype, dtype == "bool" or dtype in self.own_types)

    def _reading(self, own_types: frozenset[str]) -> "Scope":
        return replace(self, own_types=own_types)

    def _by_python(self, node: ast.expr, must_be_finite: bool) -> Any:
        """Other Python may hold steps, so its value is pandas'. float64 only adds digits."""
        present = {self.dtypes.get(name) for name in tree.names_in(node)}
        value: Any = None
        if "integer" in present:  # as floats they cannot overflow, unless the result shows a need
            with suppress(Exception):
                value = self._reading(NARROW)._result(node, must_be_finite)
        if not _is_fractional(value):
            value = self._reading(ALL_TYPES)._result(node, must_be_finite)
        if _is_fractional(value) and present & NARROW:
            with suppress(Exception):
                wide = self._result(node, must_be_finite)
                is_same = np.isclose(wide, value, NARROW_ROUNDING, 0)
                value = as_column(np.where(is_same, wide, value), self.frame.index)
        return _in_float64(value)

    def _result(self, node: ast.expr, must_be_finite: bool) -> Any:
        call = tree.listed(node)
        operands = tree.operands_of(node)
        # where() and other Python may be there to pass over values that are not defined.
        is_strict = call is not None and not call.operation.sees_gaps
        if call and call.operation.makes_levels and tree.name_of(operands[0]) in self.frame:
            values = [self._as_levels(operands[0]), *map(self.value, operands[1:])]
        else:
            values = [self.value(each, must_be_finite and is_strict) for each in operands]
        by_row = [k for k, each in enumerate(operands) if self._reads_columns(each)]
        by_row = [k for k in by_row if self.has_rows(values[k])]
        if call:
            function = self._listed(node, call, [operands[k] for k in by_row], values)
        else:
            function = self._python(node, operands)
        if not by_row:
            value = function(values)
            return value.item() if isinstance(value, np.generic) else value
        value, gaps = self._around_gaps(node, function, values, by_row)
        if self.has_rows(value):
            undefined = infinite_in(value) | (gaps_in(value) & ~gaps if is_strict else False)
            if must_be_finite and np.any(undefined):
                where = self.place(tree.names_in(node), int(np.argmax(undefined)))
                raise InputError(f"{text_of(node)} is not finite {where}.")
        elif self.is_row_by_row:
            is_number = isinstance(value, int | float | np.number)
            raise _depends_on_other_rows(node, plain(value) if is_number else None)
        return value

    def _as_levels(self, name: ast.expr) -> Any:
        """A variable in ``C()``, whose levels are those of its column in any container."""
        column = self.frame[tree.name_of(name)]
        dtype = self.dtypes.get(column.name)
        return column.astype(dtype).astype(float) if dtype in NARROW else column

    def _reads_columns(self, node: ast.expr) -> bool:
        return any(name in self.frame for name in tree.names_in(node))

    def _listed(
        self, node: ast.expr, call: Call, by_row: list[ast.expr], values: list[Any]
    ) -> Function:
        value_of = dict(zip(call.operands, values, strict=True))
        for name, setting in call.settings.items():
            if setting in by_row:
                raise InputError(f"In {text_of(node)}, {name} must be the same in every row.")
            require_within_limits(text_of(node), name, value_of[setting])
        others = {*call.operands} - {*by_row, *call.settings.values()}
        if call.operation is not tree.LIST and any(np.ndim(value_of[x]) for x in others):
            raise InputError(f"{text_of(node)} takes columns of the frame and single values only.")

        def function(values: list[Any]) -> Any:
            state = []
            if call.operation.learns:
                state, values = [self.state.setdefault(text_of(node), {})], [*values]
                values = [as_floats(x) if isinstance(x, pd.Series) else x for x in values]
            count = len(call.arguments)
            keywords = dict(zip(call.keywords, values[count:], strict=True))
            try:
                return call.operation.function(*state, *values[:count], **keywords)
            except OutOfRangeError as error:
                low, high, i = error.args
                raise InputError(
                    f"{text_of(node)} was trained from {low:g} to {high:g}, and is not defined "
                    f"{self.place(tree.names_in(node), i)}. To go beyond, fit it with "
                    'extrapolation="extend", or use ns.'
                ) from None

        return function

    def _python(self, node: ast.expr, operands: list[ast.expr]) -> Function:
        """Other Python, as a function of its operands' values."""
        names = [f"_operand_{k}" for k in range(len(operands))]
        stand_ins = {id(x): ast.Name(n, ast.Load()) for x, n in zip(operands, names, strict=True)}
        shell = ast.fix_missing_locations(ast.Expression(deepcopy(node, stand_ins)))
        code = compile(shell, "formula", "eval")

        def run(values: list[Any]) -> Any:
            copies = [x.copy() if isinstance(x, pd.Series) else x for x in values]
            return eval(code, self.names_for_python() | dict(zip(names, copies, strict=True)))

        def function(values: list[Any]) -> Any:
            if not (_is_fractional(value := run(values)) and value.dtype == np.float16):
                return value
            # NumPy computes a function of flags in half precision.
            return run([as_floats(x) if isinstance(x, pd.Series) else x for x in values])

        return function

    def _around_gaps(
        self, node: ast.expr, function: Function, values: list[Any], by_row: list[int]
    ) -> tuple[Any, Mask]:
        """The function's value, and the rows that it was not shown since they have a gap."""
        index = self.frame.index
        gaps = np.zeros(len(index), bool)
        operands = tree.operands_of(node)
        is_shown_gaps = tree.sees_gaps(node) and not tree.is_own_function(node)
        for k in by_row:
            if not is_shown_gaps or operands[k] is tree.condition_of(node):
                gaps |= wholly_missing(values[k])
        if not gaps.any():
            return as_column(function(values), index), gaps
        if tree.is_own_function(node):
            # pandas' NA, unlike NaN, passes through a comparison, and stops code that ignores it.
            with suppress(Exception):
                marked = [with_na(x) if k in by_row else x for k, x in enumerate(values)]
                return as_column(function(marked), index), np.zeros_like(gaps)
        call = tree.listed(node)
        if gaps.all() and (not call or call.operation.learns):  # these may not take an empty column
            return pd.Series(np.nan, index), gaps
        shown = index[~gaps]
        complete = [in_rows(x, ~gaps, shown) if k in by_row else x for k, x in enumerate(values)]
        value = as_column(function(complete), shown)
        return with_gaps(value, shown, index) if has_rows(value, len(shown)) else value, gaps

    def _require_row_by_row(self, expression: Expression, whole: Any) -> None:
        """Other Python must give the same for each of a few sets of rows on their own."""
        frame = self.frame[[name for name in expression.names() if name in self.frame]]
        for rows in telling_rows([whole, *(frame[name] for name in frame)], len(frame)):
            some = replace(
                self, frame=frame.iloc[rows].reset_index(drop=True), rows=self.rows[rows]
            )
            try:
                is_same = agree(some.value(expression.root), whole, rows)
            except Exception:  # the user's code
                is_same = False
            if not is_same:
                raise _depends_on_other_rows(expression.root)


def _is_fractional(value: Any) -> bool:
    return isinstance(value, np.ndarray | pd.Series) and kind_of(value) == "f"


def _in_float64(value: Any) -> Any:
    return value.astype(float) if _is_fractional(value) else value


def _depends_on_other_rows(node: ast.expr, number: object = None) -> InputError:
    advice = "Use center, scale, poly or a spline, which remember the training data, or make the "
    advice += "column yourself."
    if number is not None:
        advice = f"Write its value, {number!r}, in its place."
    return InputError(
        f"The value of {text_of(node)} depends on the other rows, so new rows could not be "
        f"treated alike. {advice}"
    )
