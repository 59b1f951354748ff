"""The derivations' symbols, what is assumed of each, and how a formula is read and printed."""

from typing import Any

import sympy as sp
from sympy.printing.latex import LatexPrinter

sigma, ell = sp.Function("sigma"), sp.Function("ell")
z, y = sp.symbols("z y", real=True)

DEFINITIONS = {
    ell: sp.Lambda((z, y), sp.log(1 + sp.exp(z)) - y * z),
    sigma: sp.Lambda(z, 1 / (1 + sp.exp(-z))),
}

_REAL = "a b d g r u w x y z w_j x_j mu g_new g_old G"
_POSITIVE = "c m p s t v H L R V alpha eta kappa nu"
NAMES: dict[str, Any] = {
    **{str(symbol): symbol for symbol in sp.symbols(_REAL, real=True)},
    **{str(symbol): symbol for symbol in sp.symbols(_POSITIVE, positive=True)},
    **{str(symbol): symbol for symbol in sp.symbols("i j k n D", integer=True, positive=True)},
    # A doubled letter is the same letter with an index: xx[i, j] prints as x with subscript ij.
    **{2 * letter: sp.IndexedBase(letter, real=True) for letter in "gvwxyz"},
    **{2 * letter: sp.IndexedBase(letter, positive=True) for letter in "cp"},
    "lam": sp.Symbol("lambda", positive=True),
    "sigma": sigma,
    "ell": ell,
}


def formula(source: str) -> sp.Expr:
    """The expression as it is written, with nothing simplified. The source is run as Python."""
    return sp.parse_expr(source, local_dict=dict(NAMES), evaluate=False)


def latex(expression: sp.Expr) -> str:
    """LaTeX with the terms and factors in the order that they were written."""
    return str(_AsWritten({"order": "none"}).doprint(expression))


class _AsWritten(LatexPrinter):  # type: ignore[misc]
    def _print_Add(self, expr: sp.Expr, order: None = None) -> str:
        terms = [self._print(term) for term in expr.args]
        return " ".join([terms[0], *(t if t.startswith("-") else f"+ {t}" for t in terms[1:])])

    def _print_Mul(self, expr: sp.Expr) -> str:
        sign, above, below = 1, [], []
        for factor in _factors(expr):
            if factor.is_Number and factor < 0:
                sign, factor = -sign, -factor
            if factor.is_Pow and factor.exp == -1:
                below += _factors(factor.base)
            elif factor != 1:
                above.append(factor)
        body = self._product(above, alone=bool(below))
        body = rf"\frac{{{body}}}{{{self._product(below, alone=True)}}}" if below else body
        return f"- {body}" if sign < 0 else body

    def _product(self, factors: list[sp.Expr], alone: bool) -> str:
        if alone and len(factors) == 1:
            return str(self._print(factors[0]))
        bracketed = (
            rf"\left({self._print(factor)}\right)" if factor.is_Add else self._print(factor)
            for factor in factors
        )
        return r" \, ".join(bracketed) or "1"

    def parenthesize(
        self, item: sp.Expr, level: int, is_neg: bool = False, strict: bool = False
    ) -> str:
        # Else the derivative of a negative product would read as a subtraction.
        if (printed := self._print(item)).startswith("-"):
            return rf"\left({printed}\right)"
        return str(super().parenthesize(item, level, is_neg, strict))

    def _print_Function(self, expr: sp.Expr, exp: str | None = None) -> str:
        if expr.func not in DEFINITIONS:
            return str(super()._print_Function(expr, exp))
        call = rf"\{expr.func}({', '.join(map(self._print, expr.args))})"
        return call if exp is None else f"{call}^{{{exp}}}"


def _factors(expr: sp.Expr) -> list[sp.Expr]:
    return [each for arg in expr.args for each in _factors(arg)] if expr.is_Mul else [expr]
