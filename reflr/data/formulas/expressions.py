"""The Python inside a formula, such as ``log(age)``, evaluated one operation at a time.

Column names, constants, arithmetic and the listed functions are *listed*: they are applied here,
and never run as code. Only those may be stored. Anything else goes to Python's ``eval``.
"""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from formulaic import FactorValues
from formulaic.transforms import TRANSFORMS

from reflr.data.formulas.names import MODULES, name_behind, with_aliases, with_names
from reflr.display import nearest
from reflr.errors import InputError, ReflrError
from reflr.numerics.arrays import Indices


@dataclass(frozen=True)
class C:
    """``C(x)``: values that are levels, with formulaic's contrasts and perhaps their order."""

    data: Any
    contrasts: Any = None
    levels: Any = None


_OF_NUMPY = "abs arcsin arctan ceil clip cos exp expm1 floor log log10 log1p log2 maximum minimum"
_OF_NUMPY += " power round sign sin sqrt square tan tanh where"
_OF_FORMULAIC = "bs cc center cr cs I poly scale standardize Diff Helmert Poly Sum Treatment"
_CONTRASTS = "diff helmert poly SAS sum treatment"
FUNCTIONS: dict[str, Any] = {
    "C": C,
    **{prefix + name: getattr(np, name) for name in _OF_NUMPY.split() for prefix in ("", "np.")},
    **{name: TRANSFORMS[name] for name in _OF_FORMULAIC.split()},
    **{f"contr.{name}": getattr(TRANSFORMS["contr"], name) for name in _CONTRASTS.split()},
}
# The others name a kind of contrast, as in C(x, Sum).
CONSTANTS = {"np.pi": np.pi} | {
    n: f for n, f in FUNCTIONS.items() if n[0].isupper() or "contr." in n
}
del CONSTANTS["C"], CONSTANTS["I"]
_FOR_R_USERS = {
    "factor": " Write C(x) for a factor.",
    "relevel": ' Write C(x, Treatment("level")) for another reference level.',
    "ns": " Write cr(x, df=4) for a natural spline. Its df counts the constant too.",
    "ifelse": " Write where(condition, a, b).",
    "offset": " An offset must be a term of its own.",
}
_SUM_TO_ONE = (FUNCTIONS["cr"], FUNCTIONS["cc"])
ARITHMETIC: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.float_power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
LOGIC: dict[type, Any] = {
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.Invert: np.logical_not,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}


class Expression:
    """The text of a factor, parsed. Backticks, or ``Q("...")``, quote a column's name."""

    def __init__(self, text: str) -> None:
        self.text = text
        try:
            self.root = ast.parse(with_aliases(text), mode="eval").body
        except (SyntaxError, ValueError, IndexError, RecursionError, MemoryError):
            raise InputError(f"{text[:80]!r} is not a Python expression.") from None
        if any(isinstance(node, ast.BitXor) for node in ast.walk(self.root)):
            raise InputError(f"In {text!r}, write a power as x**2. In Python, ^ is not one.")

    def names(self, root: ast.AST | None = None) -> list[str]:
        """Those that it reads as values: columns, or the user's own constants."""
        return list(dict.fromkeys(self._names(root or self.root)))

    def unlisted(self) -> str | None:
        """The first part that is not listed, if there is one."""
        waiting = [self.root]
        for node in waiting:
            if (operands := self.operands(node)) is None:
                return _text_of(node)
            waiting += operands
        return None

    def learning_calls(self) -> list[str]:
        """The text of each call that learns from the training rows, and so has a state."""
        calls = [node for node in ast.walk(self.root) if isinstance(node, ast.Call)]
        return [_text_of(call) for call in calls if _learns(FUNCTIONS.get(ast.unparse(call.func)))]

    def name_of(self, node: ast.AST) -> str | None:
        match node:
            case ast.Name(name):
                return name_behind(name)
            case ast.Call(ast.Name("Q"), [ast.Constant(str(name))], []):
                return name
        return None

    def operands(self, node: ast.expr) -> list[ast.expr] | None:
        """What a listed operation is applied to. It is ``None`` for any other."""
        match node:
            case _ if self.name_of(node) is not None:
                return []
            case ast.Constant() | ast.Attribute() if _is_constant(node):
                return []
            case ast.List(items) | ast.Tuple(items):
                return items
            case ast.UnaryOp(op, operand) if type(op) in ARITHMETIC | LOGIC:
                return [operand]
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return [left, right] if type(op) in ARITHMETIC | LOGIC else None
            case ast.Call(function, arguments, keywords) if ast.unparse(function) in FUNCTIONS:
                # formulaic's private arguments, and NumPy's output, are not the user's to pass.
                is_plain = all(k.arg and k.arg[0] != "_" and k.arg != "out" for k in keywords)
                is_plain &= len(arguments) <= getattr(FUNCTIONS[ast.unparse(function)], "nin", 9)
                return [*arguments, *(k.value for k in keywords)] if is_plain else None
        return None

    def _names(self, node: ast.AST) -> Iterator[str]:
        if (name := self.name_of(node)) is not None:
            if ast.unparse(node) not in MODULES:
                yield name
            return
        for child in ast.iter_child_nodes(node):
            if not (isinstance(child, ast.Name) and child is getattr(node, "func", None)):
                yield from self._names(child)


@dataclass(frozen=True)
class Scope:
    """What an expression may read. ``rows`` are the numbers that the user knows the rows by."""

    frame: pd.DataFrame
    rows: Indices
    state: dict[str, dict[str, Any]]
    context: Mapping[str, Any]

    def evaluate(self, expression: Expression) -> Any:
        try:
            with np.errstate(all="ignore"):
                return self._value(expression, expression.root, must_be_finite=True)
        except ReflrError:
            raise
        except NameError as error:
            advice = nearest(error.name or "", FUNCTIONS) + " Pass your own functions in context."
            advice = _FOR_R_USERS.get(error.name or "", advice)
            raise InputError(f"In {expression.text!r}, {error}.{advice}") from None
        except Exception as error:  # the user's code, or a transform that refuses its arguments
            raise InputError(f"{expression.text!r} cannot be evaluated: {error}") from error

    def place(self, names: Sequence[str], i: int) -> str:
        """The words for a row, with its values of those of these names that are columns."""
        row = self.frame.iloc[i : i + 1]
        values = [f"{name} = {row[name].tolist()[0]!r}" for name in names if name in row]
        return f"in row {self.rows[i]}, where {' and '.join(values)}"

    def _value(self, expression: Expression, node: ast.expr, must_be_finite: bool) -> Any:
        if (name := expression.name_of(node)) is not None:
            return self._named(name)
        if (operands := expression.operands(node)) is None:
            value = self._by_python(expression, node)
        else:  # where() is there to pass over values that are not defined
            is_choice = isinstance(node, ast.Call) and ast.unparse(node.func).endswith("where")
            values = [
                self._value(expression, x, must_be_finite and not is_choice) for x in operands
            ]
            value = self._applied(expression, node, values)
        if must_be_finite and (bad := _not_finite(value, len(self.frame))).any():
            raise InputError(f"{_text_of(node)} is not finite {self._at(expression, node, bad)}.")
        return value

    def _named(self, name: str) -> Any:
        return self.frame[name] if name in self.frame else (CONSTANTS | {**self.context})[name]

    def _applied(self, expression: Expression, node: ast.expr, values: list[Any]) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Attribute():
                return CONSTANTS[ast.unparse(node)]
            case ast.UnaryOp(op) | ast.BinOp(_, op) if type(op) in ARITHMETIC:
                return ARITHMETIC[type(op)](*(np.multiply(value, 1) for value in values))
            case ast.UnaryOp(op) | ast.BinOp(_, op) | ast.Compare(_, [op]):
                return LOGIC[type(op)](*values)
            case ast.Call():
                return self._called(expression, node, values)
        return values

    def _called(self, expression: Expression, call: ast.Call, values: list[Any]) -> Any:
        function = FUNCTIONS[ast.unparse(call.func)]
        count = len(call.args)
        keywords = {str(k.arg): x for k, x in zip(call.keywords, values[count:], strict=True)}
        if _learns(function):
            state = keywords["_state"] = self.state.setdefault(_text_of(call), {})
            if function is FUNCTIONS["poly"] and count and not (state or keywords.get("raw")):
                degree = values[1] if count > 1 else keywords.get("degree", 1)
                _require_enough_values(call, values[0], degree)
            if function is FUNCTIONS["bs"] and state and "extrapolation" not in keywords:
                low, high = state["lower_bound"], state["upper_bound"]
                if (outside := np.asarray((values[0] < low) | (values[0] > high))).any():
                    raise InputError(
                        f"{_text_of(call)} was trained from {low:g} to {high:g}, and is not "
                        f"defined {self._at(expression, call, outside)}. To go beyond, fit it with "
                        'extrapolation="extend", or use cr.'
                    )
        result = function(*values[:count], **keywords)
        if function in _SUM_TO_ONE and keywords.get("constraints") is None:
            # Unless it is told so, formulaic keeps all of the columns beside an intercept.
            return FactorValues(result, spans_intercept=True, drop_field=next(iter(result)))
        return result

    def _by_python(self, expression: Expression, node: ast.expr) -> Any:
        ids = {
            each.id: expression.name_of(each)
            for each in ast.walk(node)
            if isinstance(each, ast.Name)
        }
        columns = {
            alias: self.frame[name].copy() for alias, name in ids.items() if name in self.frame
        }
        names = {"np": np, "Q": self._named, **FUNCTIONS, **self.context, **columns}
        return eval(compile(ast.Expression(node), "formula", "eval"), names)

    def _at(self, expression: Expression, node: ast.expr, bad: Any) -> str:
        return self.place(expression.names(node), int(bad.argmax()))


def _learns(function: object) -> bool:
    return getattr(function, "__is_stateful_transform__", False)


def _text_of(node: ast.expr) -> str:
    return with_names(ast.unparse(node))


def _require_enough_values(call: ast.Call, values: Any, degree: int) -> None:
    if (count := len(np.unique(values))) <= degree:
        raise InputError(
            f"{_text_of(call)} needs {degree + 1} distinct values, but {_text_of(call.args[0])} "
            f"has {count} in the rows that take part."
        )


def _is_constant(node: ast.expr) -> bool:
    if isinstance(node, ast.Constant):
        return isinstance(node.value, str | int | float | None)
    return ast.unparse(node) in CONSTANTS


def _not_finite(value: Any, rows: int) -> Any:
    """For each row, whether any of its numbers is NaN or infinite."""
    bad = np.zeros(rows, dtype=bool)
    for part in value.values() if isinstance(value, dict) else [value]:
        if getattr(part, "ndim", 0) and len(part) == rows and np.asarray(part).dtype.kind == "f":
            bad |= ~np.isfinite(np.asarray(part)).reshape(rows, -1).all(axis=1)
    return bad
