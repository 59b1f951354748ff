"""The Python inside a formula, such as ``log(age)``, as a tree of operations."""

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from reflr.errors import InputError
from reflr.inputs.formulas.names import MODULES, name_behind, with_aliases, with_names
from reflr.inputs.formulas.operations import (
    BY_ROW,
    CONSTANTS,
    DATE_PARTS,
    FUNCTIONS,
    METHODS,
    OPERATORS,
    Operation,
)

Operands = Callable[[ast.expr], list[ast.expr] | None]

DEEPEST = 200  # operations within each other: more would exhaust Python's stack
ACCESSORS = ("cat", "dt", "str")
# The unlisted functions and methods of NumPy and pandas that are there to deal with gaps.
_ASK_FOR_GAPS = {"isna", "isnull", "notna", "notnull"}
_FILL_GAPS = {"fillna", "nan_to_num", "fmax", "fmin", "combine_first", "replace", "where", "mask"}
ABOUT_GAPS = {*_ASK_FOR_GAPS, *_FILL_GAPS, "ffill", "bfill", "interpolate"}
_SAY_WHAT_A_GAP_GIVES = {"na", "fill_value", "nan", "NA"}  # as keywords, or as np.nan
_OF_ANY_TEXT = {"str", "dt", "astype", *_ASK_FOR_GAPS}
LIST = Operation(lambda *items: list(items))
_CONTAINERS = ast.List | ast.Tuple | ast.Dict | ast.Starred | ast.Slice | ast.keyword


@dataclass(frozen=True)
class Call:
    """A listed operation, with the nodes of its arguments."""

    operation: Operation
    arguments: list[ast.expr]
    keywords: dict[str, ast.expr]

    @property
    def operands(self) -> list[ast.expr]:
        return [*self.arguments, *self.keywords.values()]

    @property
    def settings(self) -> dict[str, ast.expr]:
        """The arguments that must be the same in every row, by their parameters' names."""
        if self.operation is LIST:
            return {}
        bound = self.operation.signature.bind(*self.arguments, **self.keywords).arguments
        return {name: node for name, node in bound.items() if name not in BY_ROW}


class Expression:
    """The text of a factor, parsed. Backticks, or ``Q("...")``, quote a column's name."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.root = _tree(text)

    def names(self) -> list[str]:
        """Those that it reads as values: columns, or the user's own constants."""
        return names_in(self.root)

    def unlisted(self, listed_operands: Operands | None = None) -> str | None:
        """The first part that is not listed, if there is one. Another list may be given."""
        waiting = [self.root]
        for node in waiting:
            if name_of(node) is None and not is_constant(node):
                if (operands := (listed_operands or _listed_operands)(node)) is None:
                    return text_of(node)
                waiting += operands
        return None

    def calls(self) -> Iterator[tuple[str, Call]]:
        """Each listed operation in it, with its text."""
        nodes = [node for node in ast.walk(self.root) if isinstance(node, ast.Call)]
        return ((text_of(node), call) for node in nodes if (call := listed(node)))

    def needed(self) -> set[str]:
        """The names without whose value it has none. ``age.fillna(40)`` does not need ``age``."""
        found, waiting = set(), [self.root]
        for node in waiting:
            if (name := name_of(node)) is not None:
                found.add(name)
            elif not sees_gaps(node):
                waiting += operands_of(node)
        return found

    def read_as_levels(self) -> set[str]:
        """The names whose very values it uses, where ``cabin.str[0]`` would take any text."""
        found, waiting = set(), [self.root]
        for node in waiting:
            operands = operands_of(node)
            if (name := name_of(node)) is not None:
                found.add(name)
            elif _takes_any_text(node):
                operands = [each for each in operands if name_of(each) is None]
            waiting += operands
        return found

    def refuse_other_arguments(self) -> None:
        """Refuse a listed function with an argument that is not, such as NumPy's ``where``."""
        for node in (each for each in ast.walk(self.root) if isinstance(each, ast.Call)):
            operation = FUNCTIONS.get(ast.unparse(node.func))
            if operation and (fault := _fault_in(node, operation, node.args)):
                allowed = ", ".join(operation.signature.parameters)
                raise InputError(f"In {text_of(node)}, {fault}. The arguments are: {allowed}.")

    def refuse_ambiguity(self) -> None:
        """Refuse what Python reads in one way, and R or pandas' ``eval`` in another."""
        for node in ast.walk(self.root):
            match node:
                case ast.Compare(left, [_], [right]) if not (
                    (_is_logic(left) and left.col_offset == node.col_offset)
                    or (_is_logic(right) and right.end_col_offset == node.end_col_offset)
                    or isinstance(node.ops[0], ast.In | ast.NotIn)
                ):
                    continue
                case ast.Compare(ops=[ast.In() | ast.NotIn()]):
                    advice = "write x.isin([...]) in place of the word in"
                case ast.Compare():
                    advice = (
                        "it is not clear what is compared. Put brackets around each comparison, as "
                        "in (age > 50) & (age < 65), or around bits, as in (flags & 4) > 0"
                    )
                case ast.BoolOp() | ast.Not():
                    advice = "write &, | and ~ for and, or and not, as in (age > 50) & ~smoker"
                case _:
                    continue
            raise InputError(f"In {self.text!r}, {advice}.")


@lru_cache(1024)
def _tree(text: str) -> ast.expr:
    try:
        root = ast.parse(with_aliases(text), mode="eval").body
    except (SyntaxError, ValueError, IndexError, RecursionError, MemoryError):
        advice = " Put the whole of it inside I()." * text.startswith(".")
        raise InputError(f"{text[:80]!r} is not a Python expression.{advice}") from None
    level: list[ast.AST] = [root]
    for _ in range(DEEPEST):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise InputError(f"{text[:80]!r} is nested over {DEEPEST} deep. Make it a column.")
    return root


@lru_cache(4096)
def listed(node: ast.expr) -> Call | None:
    """The node as a listed operation, if it is one and has only the arguments that are allowed."""
    match node:
        case ast.List(items) | ast.Tuple(items) | ast.Call(ast.Name("c"), items, []):
            return Call(LIST, items, {})
        case ast.UnaryOp(op, x) if type(op) in OPERATORS:
            return Call(OPERATORS[type(op)], [x], {})
        case ast.BinOp(x, op, y) | ast.Compare(x, [op], [y]) if type(op) in OPERATORS:
            return Call(OPERATORS[type(op)], [x, y], {})
        case ast.Attribute(ast.Attribute(x, "dt"), part) if part in DATE_PARTS:
            return Call(DATE_PARTS[part], [x], {})
        case ast.Call(function, arguments) if ast.unparse(function) in FUNCTIONS:
            return _allowed(node, FUNCTIONS[ast.unparse(function)], arguments)
        case ast.Call(ast.Attribute(x, method), arguments) if method in METHODS and _is_column(x):
            return _allowed(node, METHODS[method], [x, *arguments])
    return None


def _listed_operands(node: ast.expr) -> list[ast.expr] | None:
    return call.operands if (call := listed(node)) else None


def _allowed(node: ast.Call, operation: Operation, arguments: list[ast.expr]) -> Call | None:
    if _fault_in(node, operation, arguments):
        return None
    return Call(operation, arguments, {str(each.arg): each.value for each in node.keywords})


def _fault_in(node: ast.Call, operation: Operation, arguments: list[ast.expr]) -> str | None:
    names = [str(keyword.arg) for keyword in node.keywords]
    if len({*names}) < len(names):
        return "an argument is repeated"
    if any(isinstance(x, ast.Starred) for x in arguments) or not all(k.arg for k in node.keywords):
        return "arguments are unpacked"
    try:
        operation.signature.bind(*arguments, **dict.fromkeys(names))
    except TypeError as error:
        return str(error)
    return None


def operands_of(node: ast.expr) -> list[ast.expr]:
    """The parts that are evaluated before it. For other Python, those that read names."""
    if call := listed(node):
        return call.operands
    if name_of(node) is not None or is_constant(node):
        return []

    def parts(parent: ast.AST) -> Iterator[ast.expr]:
        for child in ast.iter_child_nodes(parent):
            is_called = child is getattr(parent, "func", None)
            if isinstance(child, _CONTAINERS) or _is_accessor(child) or is_called:
                yield from parts(child)
            elif isinstance(child, ast.expr) and names_in(child) and type(child) is not ast.Lambda:
                yield child

    return list(parts(node))


def sees_gaps(node: ast.expr) -> bool:
    """Whether it may have a value in a row where an operand has none."""
    call = listed(node)
    if isinstance(node, ast.Call) and (call is None or call.operation is METHODS["isin"]):
        given = [x for each in [*node.args, *node.keywords] for x in ast.walk(each)]
        words = {getattr(x, "arg", None) or getattr(x, "attr", None) for x in given}
        if words & _SAY_WHAT_A_GAP_GIVES or (method_of(node) or "").startswith("nan"):
            return True
    if call:
        return call.operation.sees_gaps
    return is_own_function(node) or method_of(node) in ABOUT_GAPS


def is_own_function(node: ast.expr) -> bool:
    """Whether it calls a function that the user passed in ``context``."""
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and not listed(node)


def condition_of(node: ast.expr) -> ast.expr | None:
    """That of ``x.where(condition)`` or ``x.mask(condition)``, which would take a gap as false."""
    if not isinstance(node, ast.Call) or method_of(node) not in ("where", "mask"):
        return None
    return next(iter([*node.args, *(k.value for k in node.keywords if k.arg == "cond")]), None)


def method_of(node: ast.expr) -> str | None:
    """The last name of what it calls, such as ``fillna`` for ``x.fillna(0)``."""
    return getattr(getattr(node, "func", None), "attr", None)


def name_of(node: ast.AST) -> str | None:
    """The column or the constant that it names, if it is a name."""
    match node:
        case ast.Name(name):
            return name_behind(name)
        case ast.Call(ast.Name("Q"), [ast.Constant(str(name))], []):
            return name
    return None


@lru_cache(4096)
def names_in(node: ast.AST) -> list[str]:
    """Those that it reads as values, each once."""
    if (name := name_of(node)) is not None:
        return [] if ast.unparse(node) in MODULES else [name]
    called = getattr(node, "func", None)
    children = [x for x in ast.iter_child_nodes(node) if not (x is called and name_of(x))]
    names = dict.fromkeys(name for child in children for name in names_in(child))
    bound = [each.arg for each in node.args.args] if isinstance(node, ast.Lambda) else []
    return [name for name in names if name not in bound]


def is_constant(node: ast.expr) -> bool:
    """Whether it is a number, text or a listed constant such as ``np.pi``."""
    if isinstance(node, ast.Constant):
        return isinstance(node.value, str | int | float | None)
    return isinstance(node, ast.Attribute) and ast.unparse(node) in CONSTANTS


def text_of(node: ast.expr) -> str:
    """As the user wrote it, but for spaces and needless brackets."""
    return with_names(ast.unparse(node))


def _is_logic(node: ast.expr) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitAnd | ast.BitOr)


def _is_accessor(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and node.attr in ACCESSORS


def _is_column(node: ast.expr) -> bool:
    """Whether a method of it is a column's, and not an accessor's or a module's."""
    return not _is_accessor(node) and ast.unparse(node) not in (*MODULES, "pd")


def _takes_any_text(node: ast.expr) -> bool:
    inner = getattr(node, "func", node)
    attributes = set()
    while isinstance(inner, ast.Attribute | ast.Subscript):
        attributes.add(getattr(inner, "attr", None))
        inner = inner.value
    is_function = is_own_function(node) or (name_of(inner) == "pd" and inner is not node)
    return is_function or bool(attributes & _OF_ANY_TEXT)
