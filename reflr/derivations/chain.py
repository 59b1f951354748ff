"""A chain of equalities and inequalities: how it is written, checked and printed."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property

import sympy as sp

from reflr.derivations.independence import independences, refuse_forgotten_definitions
from reflr.derivations.meaning import free_names
from reflr.derivations.notation import NAMES, RELATIONS, assumptions, latex, text, words
from reflr.derivations.parsing import as_python, comparisons, defined_name, formula
from reflr.derivations.verdicts import Claim, FalseStepError
from reflr.errors import InputError


@dataclass(frozen=True)
class Step:
    r"""One line of a derivation.

    Attributes
    ----------
    relation : {"=", "<=", ">=", "<", ">"}
        How the previous line compares with this one.
    expression : sympy.Expr
        This line, as it was written.
    reason : str
        Why the step holds. It is printed as plain text, and is not checked.

    Examples
    --------
    >>> import reflr
    >>> step = reflr.derivations.basics.curvature.steps[-1]
    >>> step.relation, step.expression, step.reason
    ('>=', 0, 'both factors are probabilities')
    """

    relation: str
    expression: sp.Expr
    reason: str

    def latex(self) -> str:
        r"""Typeset the relation and the expression.

        Returns
        -------
        str
            LaTeX for math mode.

        Examples
        --------
        >>> import reflr
        >>> derivation = reflr.derivations.derive("2*z + z", ("= 3*z", "collect the terms"))
        >>> print(derivation.steps[0].latex())
        = 3 \, z
        """
        return f"{RELATIONS[self.relation]} {latex(self.expression)}"


@dataclass(frozen=True, repr=False)
class Derivation:
    """An expression and the steps that follow from it. :func:`derive` makes one.

    However it is printed, it shows its definitions, its assumptions, and any step that is checked
    only at fixed sizes. Printing does not vouch for the steps: :meth:`check` does.

    Attributes
    ----------
    start : sympy.Expr
        The first line.
    steps : tuple of Step
        The lines after it.
    given : tuple of (sympy.Expr, sympy.Expr)
        Each defined name, and what it stands for.
    assuming : tuple of SymPy inequalities
        What is assumed besides the notation's own assumptions.
    assumptions : tuple of SymPy inequalities
        All that is assumed, besides that the symbols are real.
    has_sums : bool
        Whether a line or a definition has a sum or a product.
    fixed_sizes : dict
        For each step that is confirmed only at fixed sizes, its number and those sizes.

    Examples
    --------
    >>> import reflr
    >>> reflr.derivations.derive("sqrt(t**2)", ("= t", "the root undoes the square"))
    sqrt(t**2)
      = t    (the root undoes the square)
    assuming t > 0
    """

    start: sp.Expr
    steps: tuple[Step, ...]
    given: tuple[tuple[sp.Expr, sp.Expr], ...] = ()
    assuming: tuple[sp.Basic, ...] = ()

    @property
    def has_sums(self) -> bool:
        """Whether a line or a definition has a sum or a product."""
        return bool(sp.Tuple(*self._lines, *self.given).has(sp.Sum, sp.Product))

    @property
    def assumptions(self) -> tuple[sp.Basic, ...]:
        """All that is assumed, besides that the symbols are real. Defined names carry nothing."""
        formulas = sp.Tuple(*self._lines, *self.assuming)
        names = free_names(formulas, dict(self.given))
        return (*assumptions(names), *self.assuming, *independences(formulas, dict(self.given)))

    @cached_property
    def fixed_sizes(self) -> dict[int, tuple[dict[str, int], ...]]:
        """For each step that is confirmed only at fixed sizes, its number and those sizes."""
        found = {}
        for claim in self._claims() if self.has_sums else ():
            with suppress(FalseStepError, InputError):  # check() reports these
                if sizes := claim.judge():
                    found[claim.number] = sizes
        return found

    def check(self) -> None:
        """Confirm that every line is defined and every step holds, under the assumptions.

        Sums are checked for all ``n`` and ``D``, but for the steps in :attr:`fixed_sizes`.

        Raises
        ------
        CounterexampleError
            If the first step that fails is false. This is a :class:`FalseStepError`.
        UnconfirmedStepError
            If it is neither confirmed nor shown false. This is a :class:`FalseStepError` too.
        InputError
            If a line has no single meaning, as when an index is not an integer, or when a
            derivative is 0 only because ``z`` or ``p`` was not defined.

        Examples
        --------
        >>> import reflr
        >>> derivation = reflr.derivations.derive("2*z + z", ("= 3*z", "collect the terms"))
        >>> derivation.check()
        """
        for claim in self._claims():
            with _in(f"Step {claim.number}"):
                refuse_forgotten_definitions(sp.Tuple(claim.left, claim.right), claim.given)
                claim.judge()

    def latex(self, *, reasons: bool = True) -> str:
        """Typeset the steps, one a line, and then the definitions and the assumptions.

        Parameters
        ----------
        reasons : bool, default True
            Whether to give each step's reason beside it.

        Returns
        -------
        str
            An ``aligned`` environment.

        Examples
        --------
        >>> import reflr
        >>> derivation = reflr.derivations.derive("2*z + z", ("= 3*z", "collect the terms"))
        >>> "collect the terms" in derivation.latex()
        True
        """
        lines = [
            f"&{step.latex()}" + (f" && {words(step.reason)}" if reasons else "")
            for step in self.steps
        ]
        if self.given:
            lines.append(rf"&\text{{where }} {self.given_latex()}")
        if self.assumptions:
            lines.append(r"&\text{assuming } " + r",\ ".join(map(latex, self.assumptions)))
        lines += [f"&{words(note)}" for note in self.size_notes()]
        body = f"{latex(self.start)} " + " \\\\\n".join(lines)
        return f"\\begin{{aligned}}\n{body}\n\\end{{aligned}}"

    def given_latex(self) -> str:
        """Typeset the definitions.

        Returns
        -------
        str
            LaTeX for math mode, which is empty if there are none.

        Examples
        --------
        >>> import reflr
        >>> derivation = reflr.derivations.derive("p", ("= 2*z", "by definition"), p="2*z")
        >>> derivation.given_latex().startswith("p")
        True
        """
        return r",\quad ".join(f"{latex(name)} = {latex(value)}" for name, value in self.given)

    def size_notes(self) -> list[str]:
        """Say which steps are checked only at fixed sizes.

        Returns
        -------
        list of str
            One sentence for each such step.

        Examples
        --------
        >>> import reflr
        >>> derivation = reflr.derivations.derive("2*z + z", ("= 3*z", "collect the terms"))
        >>> derivation.size_notes()
        []
        """
        notes = []
        for number, sizes in self.fixed_sizes.items():
            shape = "({})" if len(sizes[0]) > 1 else "{}"
            names = shape.format(", ".join(sizes[0]))
            values = ", ".join(shape.format(", ".join(map(str, s.values()))) for s in sizes)
            notes.append(f"Step {number} is checked only at fixed sizes: {names} = {values}.")
        return notes

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"

    def __repr__(self) -> str:
        lines = [text(self.start)]
        lines += [f"  {s.relation} {text(s.expression)}    ({s.reason})" for s in self.steps]
        lines += [f"where {text(name)} = {text(value)}" for name, value in self.given]
        if self.assumptions:
            lines.append(f"assuming {', '.join(map(text, self.assumptions))}")
        return "\n".join([*lines, *self.size_notes()])

    @property
    def _lines(self) -> list[sp.Expr]:
        return [self.start, *(step.expression for step in self.steps)]

    def _claims(self) -> Iterator[Claim]:
        given = dict(self.given)
        for number, step in enumerate(self.steps, 1):
            previous = self._lines[number - 1]
            yield Claim(number, previous, step.relation, step.expression, given, self.assuming)


def derive(start: str, *steps: tuple[str, str], assuming: str = "", **given: str) -> Derivation:
    """Read a derivation from formulas in SymPy's syntax. :meth:`Derivation.check` checks it.

    The symbols and functions are listed in :doc:`/guides/derivations`. The usual spellings are
    taken too, such as ``sigmoid(z)``, ``e^-z`` and ``dL/dw``. A decimal is taken exactly, so
    ``0.1`` is 1/10.

    Parameters
    ----------
    start : str
        The first expression.
    *steps : (str, str)
        Each is a relation (``=``, ``<=``, ``>=``, ``<`` or ``>``) and the next expression; and then
        the reason.
    assuming : str, optional
        Inequalities that are taken for granted, with commas between, as in ``"a > 0, b != 1"``.
    **given : str
        What a name stands for. Definitions may use each other, in any order.

    Returns
    -------
    Derivation
        The chain, not yet checked.

    Raises
    ------
    InputError
        If a formula is mistyped or uses an unknown name, or the definitions are circular.

    Examples
    --------
    >>> import reflr
    >>> derive = reflr.derivations.derive
    >>> slope = ("= (1 - p)*x", "the chain rule")
    >>> derive("Derivative(log(p), w)", slope, z="w*x + b", p="sigma(z)").check()
    >>> derive("log(a**2)", ("= 2*log(a)", "the log of a power"), assuming="a > 0").check()
    >>> try:
    ...     derive("(a + b)**2", ("= a**2 + b**2", "the freshman's dream")).check()
    ... except reflr.derivations.FalseStepError as error:
    ...     print(error)
    Step 1 is false: (a + b)**2 = a**2 + b**2. At ..., the left side is 4.00000 ...
    """
    defined: dict[str, sp.Expr] = {}
    for name in given:
        with _in(f"The definition of {name}"):
            defined[name] = defined_name(name, defined.values())
    names = NAMES | {
        as_python(name): symbol for name, symbol in defined.items() if name.isidentifier()
    }
    definitions = {}
    for name, source in given.items():
        with _in(f"The definition of {name}"):
            definitions[defined[name]] = formula(source, names)
    free_names(sp.Tuple(*definitions), definitions)  # refuses a circle, used or not
    with _in("The first line"):
        first = formula(start, names)
    chain = []
    for number, step in enumerate(steps, 1):
        with _in(f"Step {number}"):
            chain.append(_step(step, names))
    with _in("assuming"):
        conditions = comparisons(assuming, names) if assuming else []
        _refuse_general_entries(conditions, definitions)
    return Derivation(first, tuple(chain), tuple(definitions.items()), tuple(conditions))


def _step(step: object, names: Mapping[str, sp.Expr]) -> Step:
    match step:
        case (str(line), str(reason)):
            parts = re.fullmatch(r"\s*([<>=!]*)(.*)", as_python(line, names), re.DOTALL)
            if parts is None or parts[1] not in RELATIONS:
                raise InputError(f"a step starts with one of {list(RELATIONS)}, unlike {line!r}.")
            return Step(parts[1], formula(parts[2].strip(), names), reason)
    raise InputError(f'a step is a pair of strings, such as ("= a + b", "why"), not {step!r}.')


def _refuse_general_entries(conditions: list[sp.Basic], given: Mapping[sp.Expr, sp.Expr]) -> None:
    """A reader could take ``xx[i] > 0`` to speak of one entry or of all."""
    indices = {NAMES[name] for name in "ijk"}
    for condition in conditions:
        names = free_names(condition, given)
        if names & indices and any(isinstance(name, sp.IndexedBase) for name in names):
            raise InputError(
                f"{text(condition)} could speak of one entry or of all. "
                "For positive entries use cc, and for probabilities pp."
            )


@contextmanager
def _in(place: str) -> Iterator[None]:
    """Name the place in any InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
