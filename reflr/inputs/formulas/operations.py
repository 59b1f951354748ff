"""The *listed* operations of a formula: those that reflr applies itself, and that may be stored.

A function's signature is the list of the arguments that it allows. Each gives what pandas gives,
but that no integer overflows, and that no result has fewer digits than its operands.
"""

import ast
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from inspect import Signature, signature
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS

from reflr.errors import InputError
from reflr.inputs.features import read_features
from reflr.inputs.formulas import splines
from reflr.inputs.formulas.values import C, kind_of, with_gaps
from reflr.limits import MOST_BASIS_COLUMNS, MOST_DEGREE

EXACT_BELOW = 2**53  # float64 holds every integer up to this

# The parameters that may have a value for each row. All others are settings, and are constant.
_BOUNDS = {"a_min", "a_max", "min", "max", "lower", "upper", "left", "right"}
BY_ROW = {"x", "y", "data", "condition", "value", "test", "yes", "no", *_BOUNDS}


@dataclass(frozen=True)
class Operation:
    """A function, and how it is to be called.

    Attributes:
        is_step: Whether its result can jump with the last bit of an operand.
        sees_gaps: Whether it may have a value in a row where an operand is missing.
        learns: Whether it takes, as its first argument, a state that training fills.
        makes_levels: Whether it makes a factor of its first argument.
    """

    function: Callable[..., Any]
    is_step: bool = False
    sees_gaps: bool = False
    learns: bool = False
    makes_levels: bool = False

    @cached_property
    def signature(self) -> Signature:
        """The arguments that a formula may pass."""
        return signature(partial(self.function, {}) if self.learns else self.function)


def require_within_limits(call: str, name: str, value: Any) -> None:
    """Refuse a setting, or a part of a state, that would ask for a vast number of columns."""
    if name in ("df", "degree") and value is not None:
        most = MOST_DEGREE if name == "degree" else MOST_BASIS_COLUMNS
        if not isinstance(value, int | np.integer) or not 0 <= value <= most:
            raise InputError(f"In {call}, {name} must be a whole number from 0 to {most:,}.")
    padding = 2 * (MOST_DEGREE + 1)  # a B-spline repeats its bounds among its knots
    if name != "levels" and max(np.shape(value), default=0) > MOST_BASIS_COLUMNS + padding:
        raise InputError(f"{call[:80]} has over {MOST_BASIS_COLUMNS:,} {name}.")


def as_floats(x: Any) -> Any:
    """Flags and integers as float64, unless rounding would blur the differences between rows."""
    if kind_of(x) in "iu" and np.ndim(x) == 1 and (abs(x.astype(float)) >= EXACT_BELOW).any():
        read_features({x.name or "result": x.fillna(x.dropna().iloc[0])})
    return _rounded(x)


def _rounded(x: Any) -> Any:
    if isinstance(x, int):
        return float(x)
    return x.astype(float) if hasattr(x, "dtype") and kind_of(x) in "biu" else x


def _exact(function: Callable[..., Any], *operands: Any) -> Any:
    """Arithmetic that keeps integers whole where int64 holds the result, and is else float64's."""
    kinds = {*map(kind_of, operands)}
    if function is not np.add and any(isinstance(x, str) or _is_text(x) for x in operands):
        raise TypeError("text is not a number")
    estimate = function(*map(_rounded, operands))
    if not kinds <= {*"biu"} or not np.all((abs(estimate) < 2**63) & (estimate % 1 == 0)):
        return estimate
    if all(np.all(abs(_rounded(x)) < EXACT_BELOW) for x in (estimate, *operands)):
        return estimate.astype(np.int64)
    whole = function(*(np.array(x, dtype=object) for x in operands))
    return np.array(whole, dtype=np.int64)[()]


def _is_text(x: Any) -> bool:
    return hasattr(x, "dtype") and kind_of(x) in "OU"


def _bitwise(function: Callable[..., Any], x: Any, y: Any) -> Any:
    """Logic on flags, in which a gap is an unknown truth, or the bits of whole numbers."""
    if kind_of(x) == kind_of(y) == "b":
        return function(x, y)
    numbers = [pd.Series(_rounded(each)).dropna() for each in (x, y)]
    if "b" in (kind_of(x), kind_of(y)):
        if not all(each.isin([0, 1]).all() for each in numbers):
            raise ValueError("it mixes a flag with other numbers. Compare those, as in (x != 0)")
        return function(*(_as("boolean", each) for each in (x, y)))
    if any((each % 1 != 0).any() for each in numbers):
        raise ValueError("& and | take flags or whole numbers. Compare others, as in (x != 0)")
    return function(*(_as("Int64", each) for each in (x, y)))


def _as(dtype: str, x: Any) -> Any:
    return x.astype(dtype) if np.ndim(x) else pd.array([x], dtype=dtype).tolist()[0]


def _not(x: Any) -> Any:
    if kind_of(x) != "b":
        raise ValueError("in pandas, ~ of a number is not its negation. Write (x == 0)")
    return np.logical_not(x)


def _negative(x: Any) -> Any:
    if kind_of(x) == "b":
        raise ValueError("pandas takes - of a flag for its negation. Write ~x for that, or -1 * x")
    return _exact(np.negative, x)


def _where(condition: Any, x: Any, y: Any) -> Any:
    if not np.ndim(condition):
        return x if condition else y
    x, y = (pd.Series(each, condition.index) for each in _in_one_type(x, y))
    is_true = condition.astype(float).fillna(0).to_numpy() != 0
    parts = [part.dropna() for part in (x[is_true], y[~is_true])]
    chosen = pd.concat([part for part in parts if len(part)] or [x[:0]])
    return with_gaps(chosen, chosen.index, condition.index).mask(condition.isna())


def _in_one_type(x: Any, y: Any) -> tuple[Any, Any]:
    """Two numbers or columns of them, in a type that does not depend on which rows take which."""
    x, y = (np.nan if each is None else each for each in (x, y))
    kinds = {kind_of(x), kind_of(y)}
    if not kinds <= {*"biuf"} or kinds in ({"b"}, {"i"}, {"u"}):
        return x, y
    x, y = as_floats(x), as_floats(y)
    dtype = np.result_type(*(getattr(each, "dtype", each) for each in (x, y)))
    return np.asarray(x, dtype)[()], np.asarray(y, dtype)[()]


def _fillna(x: Any, value: Any) -> Any:
    if isinstance(x.dtype, pd.CategoricalDtype) and not np.ndim(value):
        return x.cat.set_categories([*dict.fromkeys([*x.cat.categories, value])]).fillna(value)
    return _where(x.isna(), value, x)


def _isin(x: Any, values: Any) -> Any:
    typed = np.array(values, x.dtype) if x.dtype in (np.float16, np.float32) else values
    return x.isin(typed) | (x.isna() & pd.isna(values).any())


def _clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    return np.clip(*map(as_floats, (x, low, high)))


def _scale(
    state: splines.State, data: Any, center: Any = True, scale: Any = True, ddof: float = 1
) -> Any:
    return TRANSFORMS["scale"](data, center, scale, ddof, _state=state)


def _standardize(
    state: splines.State, x: Any, center: Any = True, rescale: Any = True, ddof: float = 0
) -> Any:
    return _scale(state, x, center, rescale, ddof)


def _relevel(x: Any, ref: Any) -> C:
    return replace(x if isinstance(x, C) else C(x), first=ref)


def _unary(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, /: function(as_floats(x))


def _binary(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, y, /: function(as_floats(x), as_floats(y))


def _arithmetic(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, y, /: _exact(function, x, y)


def _comparison(function: Callable[..., Any]) -> Operation:
    return Operation(lambda x, y, /: function(x, y), is_step=True)


def _part_of_date(name: str) -> Operation:
    return Operation(lambda x: getattr(x.dt, name))


OPERATORS: dict[type, Operation] = {
    ast.Add: Operation(_arithmetic(np.add)),
    ast.Sub: Operation(_arithmetic(np.subtract)),
    ast.Mult: Operation(_arithmetic(np.multiply)),
    ast.Pow: Operation(_arithmetic(np.power)),
    ast.Div: Operation(_binary(np.divide)),
    ast.FloorDiv: Operation(_arithmetic(np.floor_divide), is_step=True),
    ast.Mod: Operation(_arithmetic(np.mod), is_step=True),
    ast.USub: Operation(_negative),
    ast.UAdd: Operation(lambda x: _exact(np.positive, x)),
    ast.BitAnd: Operation(partial(_bitwise, operator.and_), is_step=True, sees_gaps=True),
    ast.BitOr: Operation(partial(_bitwise, operator.or_), is_step=True, sees_gaps=True),
    ast.Invert: Operation(_not, is_step=True),
    ast.Eq: _comparison(operator.eq),
    ast.NotEq: _comparison(operator.ne),
    ast.Lt: _comparison(operator.lt),
    ast.LtE: _comparison(operator.le),
    ast.Gt: _comparison(operator.gt),
    ast.GtE: _comparison(operator.ge),
}

_SMOOTH = "abs arcsin arctan cos exp expm1 log log10 log1p log2 sin sqrt square tan tanh"
OF_NUMPY = {
    **{name: Operation(_unary(getattr(np, name))) for name in _SMOOTH.split()},
    **{name: Operation(_unary(getattr(np, name)), True) for name in ("ceil", "floor", "sign")},
    **{name: Operation(_binary(getattr(np, name))) for name in ("maximum", "minimum", "power")},
    **{n: Operation(_unary(getattr(np, n)), sees_gaps=True) for n in ("isfinite", "isnan")},
    "clip": Operation(_clip),
    "round": Operation(lambda x, decimals=0: np.round(as_floats(x), decimals), is_step=True),
    "where": Operation(_where, sees_gaps=True),
}

_CONTRASTS = {name: TRANSFORMS[name] for name in ("Diff", "Helmert", "Poly", "Sum", "Treatment")}
_CONTRASTS |= {
    f"contr.{name}": getattr(TRANSFORMS["contr"], name)
    for name in ("diff", "helmert", "poly", "SAS", "sum", "treatment")
}
CONSTANTS = {"np.pi": np.pi, "np.nan": np.nan, "TRUE": True, "FALSE": False, **_CONTRASTS}
TYPES = {"bool": bool, "float": float, "int": int, "str": str}  # for astype, which is not listed

FUNCTIONS = {
    **{prefix + name: each for name, each in OF_NUMPY.items() for prefix in ("", "np.")},
    **{name: Operation(contrasts) for name, contrasts in _CONTRASTS.items()},
    "C": Operation(
        lambda data, contrasts=None, levels=None: C(data, contrasts, levels), makes_levels=True
    ),
    "factor": Operation(lambda x, levels=None: C(x, None, levels), makes_levels=True),
    "relevel": Operation(_relevel, makes_levels=True),
    "ifelse": Operation(lambda test, yes, no: _where(test, yes, no), sees_gaps=True),
    "I": Operation(lambda data: data),
    "center": Operation(lambda state, data: _scale(state, data, scale=False), learns=True),
    "scale": Operation(_scale, learns=True),
    "standardize": Operation(_standardize, learns=True),
    "poly": Operation(splines.poly, learns=True),
    "bs": Operation(splines.bs, learns=True),
    "ns": Operation(splines.ns, learns=True),
    "cr": Operation(splines.cr, learns=True),
    "cs": Operation(splines.cr, learns=True),
    "cc": Operation(partial(splines.cr, cyclic=True), learns=True),
}

# pandas' methods, each with the column as its first argument, and its attributes.
METHODS = {
    **{name: Operation(lambda x: x.isna(), sees_gaps=True) for name in ("isna", "isnull")},
    **{name: Operation(lambda x: x.notna(), sees_gaps=True) for name in ("notna", "notnull")},
    "fillna": Operation(_fillna, sees_gaps=True),
    "abs": OF_NUMPY["abs"],
    "round": OF_NUMPY["round"],
    "clip": Operation(lambda x, lower=None, upper=None: _clip(x, lower, upper)),
    "isin": Operation(_isin, is_step=True),
    "between": Operation(
        lambda x, left, right, inclusive="both": x.between(left, right, inclusive), is_step=True
    ),
}
_PARTS = "year quarter month day dayofweek weekday dayofyear hour minute second days"
DATE_PARTS = {name: _part_of_date(name) for name in _PARTS.split()}
