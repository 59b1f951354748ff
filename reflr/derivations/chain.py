"""A chain of equalities and inequalities, and the check of each link."""

from dataclasses import dataclass

import sympy as sp

from reflr.derivations.notation import DEFINITIONS, NAMES, formula, latex
from reflr.errors import InputError, ReflrError

RELATIONS = {"=": "=", "<=": r"\le", ">=": r"\ge", "<": "<"}
_SIGNS = {"=": "is_zero", "<=": "is_nonnegative", ">=": "is_nonpositive", "<": "is_positive"}
SIZES = {NAMES["n"]: 3, NAMES["D"]: 2}
_ESCAPES = {"\\": r"\backslash ", "^": r"\hat{}", "~": r"\sim ", **{c: rf"\{c}" for c in "&%$#_{}"}}


class FalseStepError(ReflrError):
    """SymPy could not confirm a step of a derivation."""


@dataclass(frozen=True)
class Step:
    """The previous line stands in ``relation`` to ``expression``, for this ``reason``."""

    relation: str
    expression: sp.Expr
    reason: str

    def latex(self) -> str:
        return f"{RELATIONS[self.relation]} {latex(self.expression)}"


@dataclass(frozen=True, repr=False)
class Derivation:
    """An expression and the steps that follow from it, ``given`` what some symbols stand for."""

    start: sp.Expr
    steps: tuple[Step, ...]
    given: tuple[tuple[sp.Expr, sp.Expr], ...] = ()

    @property
    def has_sums(self) -> bool:
        """Whether it has a sum or a product, which is checked on 3 rows and 2 columns."""
        lines = [self.start, *(step.expression for step in self.steps)]
        return any(line.has(sp.Sum, sp.Product) for line in lines)

    def check(self) -> None:
        """Raise :class:`FalseStepError` unless SymPy confirms every step, for all values."""
        previous = self.start
        for number, step in enumerate(self.steps, 1):
            plain = self._meaning(step.expression) - self._meaning(previous)
            gap = _simplified(plain)
            if not any(getattr(form, _SIGNS[step.relation]) for form in (gap, plain)):
                raise FalseStepError(
                    f"Step {number} is not confirmed: {previous} {step.relation} "
                    f"{step.expression}. The two sides differ by {gap}."
                )
            previous = step.expression

    def latex(self, *, reasons: bool = True) -> str:
        """An ``aligned`` environment, one step a line."""
        lines = [
            f"&{step.latex()}" + (f" && {_text(step.reason)}" if reasons else "")
            for step in self.steps
        ]
        body = f"{latex(self.start)} " + " \\\\\n".join(lines)
        where = f" \\\\\n&\\text{{where }} {self.given_latex()}" if self.given else ""
        return f"\\begin{{aligned}}\n{body}{where}\n\\end{{aligned}}"

    def given_latex(self) -> str:
        """What the symbols stand for."""
        return r",\quad ".join(f"{latex(name)} = {latex(value)}" for name, value in self.given)

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"

    def __repr__(self) -> str:
        lines = [f"  {step.relation} {step.expression}    ({step.reason})" for step in self.steps]
        return "\n".join([str(self.start), *lines, *(f"where {a} = {b}" for a, b in self.given)])

    def _meaning(self, expression: sp.Expr) -> sp.Expr:
        """With every definition written out, and every sum and derivative done."""
        for name, value in self.given:
            expression = expression.xreplace({name: value})
        expression = expression.xreplace(SIZES).replace(
            lambda part: isinstance(part, sp.Sum | sp.Product), lambda part: part.doit(deep=False)
        )
        for function, definition in DEFINITIONS.items():
            expression = expression.replace(function, definition)
        return expression.doit()


def derive(start: str, *steps: tuple[str, str], **given: str) -> Derivation:
    """A derivation from formulas in SymPy's syntax. They are run as Python, so trust their source.

    Args:
        start: The first expression, in the symbols of :mod:`reflr.derivations.notation`.
        steps: Each is a relation (``=``, ``<=``, ``>=`` or ``<``), a space and the next expression;
            and then the reason.
        given: What a symbol stands for.

    >>> derive("(a + b)**2", ("= a**2 + b**2", "the freshman's dream")).check()
    Traceback (most recent call last):
    reflr.derivations.chain.FalseStepError: Step 1 is not confirmed: ... differ by -2*a*b.
    """
    chain = []
    for line, reason in steps:
        relation, _, expression = line.partition(" ")
        if relation not in RELATIONS:
            raise InputError(f"A step starts with one of {list(RELATIONS)} and a space: {line!r}.")
        chain.append(Step(relation, formula(expression), reason))
    pairs = tuple((formula(name), formula(value)) for name, value in given.items())
    return Derivation(formula(start), tuple(chain), pairs)


def _simplified(gap: sp.Expr) -> sp.Expr:
    """In a form that shows a zero or a sign. Only rewrites that hold for all values are used."""
    gap = gap.replace(sp.tanh, lambda t: sp.tanh(t).rewrite(sp.exp))
    gap = gap.replace(sp.log, lambda inside: sp.expand_log(sp.log(sp.factor(sp.expand(inside)))))
    return sp.factor(sp.together(sp.expand(gap)))


def _text(words: str) -> str:
    pieces = (f"}}{_ESCAPES[c]}\\text{{" if c in _ESCAPES else c for c in words)
    return rf"\text{{{''.join(pieces)}}}"
