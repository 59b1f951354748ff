"""The derivations' symbols, what is assumed of each, and how a formula is printed."""

from collections.abc import Iterable
from typing import Any

import sympy as sp
from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter

sigma = sp.Function("sigma")
ell = sp.Function("ell")

_SUBSCRIPTS = ("", "_0", "_1", "_2", "_j")
FEATURES = [f"x{subscript}" for subscript in _SUBSCRIPTS]
WEIGHTS = ["b", *(name + subscript for name in ("w", "beta", "theta") for subscript in _SUBSCRIPTS)]
_REAL = [*FEATURES, *WEIGHTS, "a", "d", "g", "r", "u", "y", "z", "mu", "g_new", "g_old", "G"]
_POSITIVE = "c m p s t v H L R V alpha eta kappa nu"
NAMES: dict[str, Any] = {
    **{str(symbol): symbol for symbol in sp.symbols(_REAL, real=True)},
    **{str(symbol): symbol for symbol in sp.symbols(_POSITIVE, positive=True)},
    **{str(symbol): symbol for symbol in sp.symbols("i j k n D", integer=True, positive=True)},
    # A doubled letter is the same letter with an index: xx[i, j] prints as x with subscript ij.
    **{2 * letter: sp.IndexedBase(letter, real=True) for letter in "gvwxyz"},
    **{2 * letter: sp.IndexedBase(letter, positive=True) for letter in "cp"},
    "lam": sp.Symbol("lambda", positive=True),
}
SPELLINGS = {symbol: name for name, symbol in NAMES.items()}
PROBABILITIES = ("p", "pp")  # positive, and below 1 too

RELATIONS = {"=": "=", "<=": r"\le", ">=": r"\ge", "<": "<", ">": ">"}
_ESCAPES = {"\\": r"\backslash ", "^": r"\hat{}", "~": r"\sim ", **{c: rf"\{c}" for c in "&%$#_{}"}}


class DecimalLiteral(sp.Symbol):  # type: ignore[misc]
    """A number with a point or an exponent, kept as its digits so that nothing rounds it."""


def assumptions(symbols: Iterable[sp.Expr]) -> list[sp.Basic]:
    """What the notation assumes of these symbols and arrays, besides that they are real."""
    found = []
    for symbol in sorted(symbols, key=lambda symbol: (bool(symbol.is_integer), text(symbol))):
        entry = symbol[NAMES["i"]] if isinstance(symbol, sp.IndexedBase) else symbol
        if entry.is_positive:
            found.append(sp.Gt(entry, 0, evaluate=False))
        if text(symbol) in PROBABILITIES:
            found.append(sp.Lt(entry, 1, evaluate=False))
        if entry.is_integer:
            found.append(sp.Contains(entry, sp.S.Integers, evaluate=False))
    return found


def text(expression: sp.Basic) -> str:
    """The formula as it would be typed."""
    return str(_AsTyped({"order": "none"}).doprint(expression))


def latex(expression: sp.Basic) -> str:
    """LaTeX with the terms and factors in the order that they were written."""
    return str(_AsWritten({"order": "none"}).doprint(expression))


def words(sentence: str) -> str:
    """LaTeX that shows a sentence as plain text."""
    pieces = (f"}}{_ESCAPES[c]}\\text{{" if c in _ESCAPES else c for c in sentence)
    return rf"\text{{{''.join(pieces)}}}"


class _AsTyped(StrPrinter):  # type: ignore[misc]
    def _print_Symbol(self, expr: sp.Expr) -> str:
        return SPELLINGS.get(expr, str(expr.name))

    _print_Dummy = _print_Symbol

    def _print(self, expr: sp.Basic, **options: Any) -> str:
        if isinstance(expr, sp.IndexedBase):
            return self._print_Symbol(expr)
        return str(super()._print(expr, **options))

    def _print_Mul(self, expr: sp.Expr) -> str:
        # SymPy's own printer does arithmetic on the factors.
        sign, above, below = _fraction(expr)
        numerator = "*".join(map(self._factor, above)) or "1"
        denominator = "*".join(map(self._factor, below))
        if len(below) > 1:
            denominator = f"({denominator})"
        return ("-" if sign < 0 else "") + numerator + (f"/{denominator}" if below else "")

    def _factor(self, factor: sp.Expr) -> str:
        is_quotient = (factor.is_Pow and factor.exp.is_Number and factor.exp < 0) or (
            factor.is_Rational and factor.q != 1
        )
        return f"({self._print(factor)})" if factor.is_Add or is_quotient else self._print(factor)

    def _print_Relational(self, expr: sp.Expr) -> str:
        relation = "=" if expr.rel_op == "==" else expr.rel_op
        return f"{self._print(expr.lhs)} {relation} {self._print(expr.rhs)}"

    def _print_Contains(self, expr: sp.Expr) -> str:
        return f"{self._print(expr.args[0])} is an integer"


class _AsWritten(LatexPrinter):  # type: ignore[misc]
    def _print_Add(self, expr: sp.Expr, order: None = None) -> str:
        terms = [self._print(term) for term in expr.args]
        return " ".join([terms[0], *(t if t.startswith("-") else f"+ {t}" for t in terms[1:])])

    def _print_Mul(self, expr: sp.Expr) -> str:
        sign, above, below = _fraction(expr)
        body = self._product(above, alone=bool(below))
        body = rf"\frac{{{body}}}{{{self._product(below, alone=True)}}}" if below else body
        return f"- {body}" if sign < 0 else body

    def _product(self, factors: list[sp.Expr], alone: bool) -> str:
        if alone and len(factors) == 1:
            return str(self._print(factors[0]))
        printed = ""
        for place, factor in enumerate(factors, 1):
            # An operator would seem to act on the factors after it too.
            is_operator = isinstance(factor, sp.Derivative | sp.Sum | sp.Product | sp.Integral)
            piece = self._print(factor)
            if factor.is_Add or (is_operator and place < len(factors)) or piece.startswith("-"):
                piece = rf"\left({piece}\right)"
            if printed:
                printed += r" \cdot " if piece[0].isdigit() else r" \, "
            printed += piece
        return printed or "1"

    def _print_DecimalLiteral(self, expr: sp.Expr) -> str:
        digits, _, exponent = expr.name.partition("e")
        return rf"\left({digits} \cdot 10^{{{int(exponent)}}}\right)" if exponent else str(digits)

    def parenthesize(
        self, item: sp.Expr, level: int, is_neg: bool = False, strict: bool = False
    ) -> str:
        # Else the derivative of a negative product would read as a subtraction.
        if (printed := self._print(item)).startswith("-"):
            return rf"\left({printed}\right)"
        return str(super().parenthesize(item, level, is_neg, strict))

    def _print_Function(self, expr: sp.Expr, exp: str | None = None) -> str:
        if expr.func not in (sigma, ell):
            return str(super()._print_Function(expr, exp))
        call = rf"\{expr.func}({', '.join(map(self._print, expr.args))})"
        return call if exp is None else f"{call}^{{{exp}}}"


def _fraction(product: sp.Expr) -> tuple[int, list[sp.Expr], list[sp.Expr]]:
    """Its sign, and the factors above and below the line."""
    sign = 1
    above = []
    below = []
    for factor in _factors(product):
        if factor.is_Number and factor < 0:
            sign = -sign
            factor = -factor
        if factor.is_Pow and factor.exp == -1:
            below += _factors(factor.base)
        elif factor != 1:
            above.append(factor)
    return sign, above, below


def _factors(expr: sp.Expr) -> list[sp.Expr]:
    return [each for arg in expr.args for each in _factors(arg)] if expr.is_Mul else [expr]
