"""Read a formula exactly as it is written. Nothing is simplified, and nothing is run."""

import ast
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import sympy as sp

from reflr.derivations.notation import NAMES, DecimalLiteral, ell, sigma
from reflr.errors import InputError

CONSTANTS = {"E": sp.E, "pi": sp.pi}
# Other spellings. A derivation may define these names for something else, such as an error e.
_CONSTANT_ALIASES = {"e": sp.E}
_FUNCTION_ALIASES = {"sigmoid": "sigma", "expit": "sigma", "max": "Max", "min": "Min"}
# These are replaced in the text, so that ^ binds as tightly as ** and not as Python's xor.
_AS_TYPED = str.maketrans(
    {"^": "**", "{": "(", "}": ")", "−": "-", "·": "*", "×": "*", "≤": "<=", "≥": ">=", "≠": "!="}
    | {"σ": "sigma", "β": "beta", "θ": "theta", "λ": "lam"}
)
_MODULE_PREFIX = re.compile(r"\b(?:np|numpy|math)\.")
# Not after a slash or beside a power, where it could be grouped in two ways.
_LEIBNIZ = re.compile(r"(/\s*|\*\*[\s+-]*)?\b(d\w+)\s*/\s*(d\w+)\b(\s*\*\*)?")
LARGEST_EXPONENT = 1000  # of a decimal, whose exact value is worked with in full
_COMPARISONS = {ast.Lt: sp.Lt, ast.LtE: sp.Le, ast.Gt: sp.Gt, ast.GtE: sp.Ge, ast.NotEq: sp.Ne}


def _quotient(above: sp.Expr, below: sp.Expr) -> sp.Expr:
    return sp.Mul(above, sp.Pow(below, -1, evaluate=False), evaluate=False)


def _negated(operand: sp.Expr) -> sp.Expr:
    return sp.Mul(-1, operand, evaluate=False)


_OPERATORS: dict[type, Callable[..., sp.Expr]] = {
    ast.Add: partial(sp.Add, evaluate=False),
    ast.Sub: lambda left, right: sp.Add(left, _negated(right), evaluate=False),
    ast.Mult: partial(sp.Mul, evaluate=False),
    ast.Div: _quotient,
    ast.Pow: partial(sp.Pow, evaluate=False),
}
_OF_ONE = ("exp", "log", "ln", "sqrt", "tanh", "sinh", "cosh", "sin", "cos", "Abs", "sign")
# Each function, and its number of arguments.
_FUNCTIONS: dict[str, tuple[Callable[..., sp.Expr], int]] = {
    "sigma": (sigma, 1),
    "ell": (ell, 2),
    **{name: (partial(getattr(sp, name), evaluate=False), 1) for name in _OF_ONE},
    "abs": (partial(sp.Abs, evaluate=False), 1),
    "Max": (sp.Function("Max"), 2),  # SymPy's own compares its arguments, even if told not to
    "Min": (sp.Function("Min"), 2),
    "Rational": (_quotient, 2),
}
_OVER_A_RANGE = {"Sum": sp.Sum, "Product": sp.Product, "Integral": sp.Integral}
_DERIVATIVES = ("Derivative", "diff")
_CALLABLE = (*_FUNCTIONS, *_OVER_A_RANGE, *_DERIVATIVES)


def formula(source: str, names: Mapping[str, sp.Expr] = NAMES) -> sp.Expr:
    """The expression that ``source`` spells, or an :class:`InputError` that says what is amiss."""
    python = as_python(source, names)
    return _Parser(python, names).expression(_syntax_tree(python))


def as_python(source: str, names: Mapping[str, sp.Expr] = NAMES) -> str:
    """The text with ``^``, ``dL/dw`` and the like spelled as Python and SymPy spell them."""
    if not isinstance(source, str):
        raise InputError(f"a formula is a string, not {type(source).__name__}.")

    def derivative(match: re.Match[str]) -> str:
        before, above, below, after = match.groups()
        if any(word in names or word[1:] not in names for word in (above, below)):
            return match[0]
        if before or after:
            raise InputError(f"{match[0].strip()} needs brackets, as in ({above}/{below}).")
        return f"Derivative({above[1:]}, {below[1:]})"

    return _LEIBNIZ.sub(derivative, _MODULE_PREFIX.sub("", source.strip().translate(_AS_TYPED)))


def comparisons(source: str, names: Mapping[str, sp.Expr]) -> list[sp.Basic]:
    """The inequalities in a text such as ``"0 < a < 1, b != 0"``."""
    python = re.sub(r"\band\b", ",", as_python(source, names))
    tree = _syntax_tree(python)
    parser = _Parser(python, names)
    found = []
    for node in tree.elts if isinstance(tree, ast.Tuple) else [tree]:
        if not isinstance(node, ast.Compare) or any(type(o) not in _COMPARISONS for o in node.ops):
            raise InputError(f"{ast.unparse(node)} is not a comparison by <, <=, >, >= or !=.")
        sides = pairwise(map(parser.expression, [node.left, *node.comparators]))
        for operator, (left, right) in zip(node.ops, sides, strict=True):
            found.append(_COMPARISONS[type(operator)](left, right, evaluate=False))
    return found


def defined_name(source: str, earlier: Iterable[sp.Expr]) -> sp.Expr:
    """What a definition defines: a symbol, which may be new, or an entry such as ``zz[i]``."""
    match _syntax_tree(as_python(source)):
        case ast.Name(id=name) if name in _CALLABLE or name in CONSTANTS:
            raise InputError(f"{name} has a meaning already.")
        case ast.Name(id=name) if name not in NAMES:
            return sp.Symbol(name, real=True)
    name = formula(source)
    indices = name.indices if isinstance(name, sp.Indexed) else [name]
    if len({index for index in indices if type(index) is sp.Symbol}) < len(indices):
        raise InputError("only a symbol, or an entry such as zz[i], can be defined.")
    if isinstance(name, sp.Indexed) and any(each.has(name.base) for each in earlier):
        raise InputError("that array is defined already.")
    return name


def _syntax_tree(source: str) -> ast.expr:
    try:
        return ast.parse(source, mode="eval").body
    except SyntaxError as error:
        is_product = re.search(r"[\w)]\s+\w|\)\w|\b\d+[a-zA-Z]", source)
        hint = " Write every product with *, as in 2*x." if is_product else ""
        raise InputError(f"{source!r} is not a formula: {error.msg}.{hint}") from None


@dataclass(frozen=True)
class _Parser:
    source: str
    names: Mapping[str, sp.Expr]

    def expression(self, node: ast.expr) -> sp.Expr:
        match node:
            case ast.Constant(value=value) if type(value) is int:
                return sp.Integer(value)
            case ast.Constant(value=float()):
                return self._decimal(node)
            case ast.Name(id=name):
                symbol = self._named(name)
                if isinstance(symbol, sp.IndexedBase):
                    raise InputError(f"{name} needs an index, as in {name}[i].")
                return symbol
            case ast.Subscript(value=ast.Name(id=name), slice=index):
                array = self._named(name)
                if not isinstance(array, sp.IndexedBase):
                    raise InputError(f"{name} takes no index. A doubled letter does, as in xx[i].")
                indices = index.elts if isinstance(index, ast.Tuple) and index.elts else [index]
                return array[tuple(map(self.expression, indices))]
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                value = self.expression(operand)
                return -value if value.is_Integer else _negated(value)
            case ast.UnaryOp(op=ast.UAdd(), operand=operand):
                return self.expression(operand)
            case ast.BinOp(left=left, op=operator, right=right) if type(operator) in _OPERATORS:
                return _OPERATORS[type(operator)](self.expression(left), self.expression(right))
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
                return self._call(self._function_named(name), arguments)
            case ast.Call(func=factor, args=[_], keywords=[]) if type(factor) is not ast.Attribute:
                raise InputError(
                    f"to multiply by {ast.unparse(factor)}, write * before the bracket."
                )
        raise InputError(
            f"{ast.unparse(node)} is not an expression of real numbers, symbols, functions "
            "and the operators +, -, *, / and ** or ^."
        )

    def _decimal(self, node: ast.expr) -> sp.Expr:
        digits = str(ast.get_source_segment(self.source, node)).lower().replace("_", "")
        if abs(int(digits.partition("e")[2] or 0)) > LARGEST_EXPONENT:
            raise InputError(f"the exponent of {digits} is beyond {LARGEST_EXPONENT}.")
        return DecimalLiteral(digits, real=True)

    def _function_named(self, name: str) -> str:
        return name if name in self.names else _FUNCTION_ALIASES.get(name, name)

    def _named(self, name: str) -> sp.Expr:
        if self._function_named(name) in _CALLABLE:
            raise InputError(f"{name} is a function, and needs its arguments.")
        known = {**CONSTANTS, **_CONSTANT_ALIASES, **self.names}
        if name not in known:
            raise InputError(
                f'unknown name {name!r}. Define it by a keyword, as in {name}="w*x + b", '
                f"or use one of {', '.join(sorted(known))}."
            )
        return known[name]

    def _call(self, name: str, arguments: list[ast.expr]) -> sp.Expr:
        if name in _DERIVATIVES:
            return self._derivative(arguments)
        if name in _OVER_A_RANGE:
            if len(arguments) < 2:
                raise InputError(f"{name} takes an expression and a range, such as (i, 1, n).")
            body, *ranges = arguments
            return _OVER_A_RANGE[name](self.expression(body), *map(self._range, ranges))
        if name in self.names:
            raise InputError(f"{name} is not a function. To multiply, write {name}*(...).")
        if name not in _FUNCTIONS:
            raise InputError(
                f"unknown function {name!r}. The functions are {', '.join(_CALLABLE)}."
            )
        function, count = _FUNCTIONS[name]
        if len(arguments) != count:
            raise InputError(
                f"{name} takes {count} argument{'s' * (count > 1)}, not {len(arguments)}."
            )
        return function(*map(self.expression, arguments))

    def _range(self, node: ast.expr) -> sp.Tuple:
        parts = [*map(self.expression, node.elts)] if isinstance(node, ast.Tuple) else []
        if len(parts) != 3 or type(parts[0]) is not sp.Symbol:
            raise InputError(f"{ast.unparse(node)} is not a range such as (i, 1, n).")
        return sp.Tuple(*parts)

    def _derivative(self, arguments: list[ast.expr]) -> sp.Expr:
        groups = (each.elts if isinstance(each, ast.Tuple) else [each] for each in arguments[1:])
        if not (rest := [node for group in groups for node in group]):
            raise InputError("Derivative takes an expression and a variable.")
        orders: list[tuple[sp.Expr, int]] = []
        for node in rest:
            part = self.expression(node)
            if type(part) in (sp.Symbol, sp.Indexed):
                orders.append((part, 1))
            elif part.is_Integer and part > 0 and orders and orders[-1][1] == 1:
                orders[-1] = (orders[-1][0], part)
            else:
                raise InputError(
                    f"{ast.unparse(node)} is not a variable, or an order that follows one."
                )
        return sp.Derivative(self.expression(arguments[0]), *orders)
