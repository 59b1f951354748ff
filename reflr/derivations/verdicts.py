"""The verdict on one step: confirmed, confirmed at fixed sizes only, false, or not confirmed."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

import sympy as sp
from sympy.core.function import AppliedUndef

from reflr.derivations.algebra import confirms, standard
from reflr.derivations.balls import SIGNS, NoValueError, Point
from reflr.derivations.counterexamples import find_point
from reflr.derivations.factoring import factored
from reflr.derivations.meaning import Definitions, free_names, meaning
from reflr.derivations.notation import NAMES, text
from reflr.derivations.signs import Condition, Facts, chained, within
from reflr.derivations.sums import Delta, Repeated
from reflr.errors import ReflrError

# The values of n and D: each is 1, odd, even, the larger and the smaller somewhere.
FIXED_SIZES = ((1, 1), (2, 3), (3, 1), (4, 2), (5, 5), (6, 4))
MOST_VALUES_SHOWN = 12  # in a message; the error holds them all
DIGITS_SHOWN = 6  # enough to check a counterexample on a calculator

Sizes = tuple[dict[str, int], ...]


class FalseStepError(ReflrError):
    """A step of a derivation was not accepted.

    What is raised is one of two subclasses: :class:`CounterexampleError` if the step is false, and
    :class:`UnconfirmedStepError` if it was neither confirmed nor shown false.

    Attributes
    ----------
    step : int
        The number of the step, counted from 1.

    Examples
    --------
    >>> import reflr
    >>> try:
    ...     reflr.derivations.derive("a", ("= a", "true"), ("= b", "false")).check()
    ... except reflr.derivations.FalseStepError as error:
    ...     print(type(error).__name__, error.step)
    CounterexampleError 2
    """

    def __init__(self, message: str, *, step: int = 0) -> None:
        super().__init__(message)
        self.step = step


class CounterexampleError(FalseStepError):
    """A step is false: ball arithmetic proved that it fails at some values.

    Attributes
    ----------
    step : int
        The number of the step, counted from 1.
    values : dict of str to Fraction
        The exact values, under names such as ``"n"`` and ``"xx[1]"``. They meet every assumption,
        and both sides are defined there. A symbol that is left out cancels.

    Examples
    --------
    >>> import reflr
    >>> try:
    ...     reflr.derivations.derive("sqrt(z**2)", ("= z", "the root undoes the square")).check()
    ... except reflr.derivations.CounterexampleError as error:
    ...     print(error.values)
    {'z': Fraction(-1, 1)}
    """

    def __init__(
        self, message: str, *, step: int = 0, values: Mapping[str, Fraction] | None = None
    ) -> None:
        super().__init__(message, step=step)
        self.values = dict(values or {})


class UnconfirmedStepError(FalseStepError):
    """A step could not be confirmed, and no counterexample was found. It may be true.

    Either the algebra is beyond the checker, or a side may be undefined at some values.

    Attributes
    ----------
    step : int
        The number of the step, counted from 1.

    Examples
    --------
    >>> import reflr
    >>> try:
    ...     reflr.derivations.derive("x/x", ("= 1", "cancel")).check()
    ... except reflr.derivations.UnconfirmedStepError as error:
    ...     print(error)
    Step 1 could not be confirmed: x/x = 1. It needs x != 0, which was not shown ...
    """


@dataclass(frozen=True)
class Claim:
    """That ``left`` and ``right`` are defined and stand in a relation, under the assumptions."""

    number: int
    left: sp.Expr
    relation: str
    right: sp.Expr
    given: Definitions
    assuming: tuple[sp.Basic, ...]

    def judge(self) -> Sizes:
        """The only sizes at which it is confirmed; none if it is confirmed for all. Else raise."""
        whole = self._at({})
        if self.assuming and find_point(whole.premises) is None:
            raise self._unconfirmed("No values were found that meet all the assumptions.")
        unmet = whole.unmet_needs()
        if not unmet and whole.is_confirmed():
            return ()
        if point := find_point([*whole.premises, *unmet], [whole.gap]):
            raise self._false(point, whole)
        if unmet:
            raise self._unconfirmed(
                f"It needs {unmet[0].in_words}, which was not shown for all values. "
                "A condition that you mean to assume goes in assuming=."
            )
        if whole.small_sizes_are_telling() and (sizes := self._confirmed_sizes()):
            return sizes
        raise self._unconfirmed(
            "No counterexample was found, so it may be true. Try smaller steps."
        )

    def _at(self, fixed: Definitions) -> "_Instance":
        premises: list[Condition] = []
        for each in self.assuming:
            lower, upper = (meaning(side, self.given, fixed) for side in each.args)
            premises += [*lower.needs, *upper.needs]
            premises.append(Condition(lower.value - upper.value, SIGNS[each.rel_op]))
        left, right = (meaning(side, self.given, fixed) for side in (self.left, self.right))
        needs = left.needs + right.needs
        return _Instance(left.value, self.relation, right.value, needs, tuple(premises))

    def _confirmed_sizes(self) -> Sizes:
        """Those of the fixed sizes that the assumptions allow, if it is confirmed at each."""
        names = free_names(sp.Tuple(self.left, self.right), self.given)
        confirmed: list[dict[str, int]] = []
        for pair in FIXED_SIZES:
            sizes = {
                name: size for name, size in zip("nD", pair, strict=True) if NAMES[name] in names
            }
            instance = self._at({NAMES[name]: sp.Integer(size) for name, size in sizes.items()})
            if sizes in confirmed or find_point(instance.premises) is None:
                continue
            if instance.unmet_needs() or not instance.is_confirmed():
                return ()
            confirmed.append(sizes)
        return tuple(confirmed) if len(confirmed) > 1 else ()

    def _statement(self) -> str:
        return f"{text(self.left)} {self.relation} {text(self.right)}"

    def _unconfirmed(self, why: str) -> UnconfirmedStepError:
        message = f"Step {self.number} could not be confirmed: {self._statement()}. {why}"
        return UnconfirmedStepError(message, step=self.number)

    def _false(self, point: Point, whole: "_Instance") -> CounterexampleError:
        gap = point.shown(whole.gap.expression, DIGITS_SHOWN)
        try:
            left, right = (point.shown(side, DIGITS_SHOWN) for side in (whole.left, whole.right))
            outcome = f"the left side is {left} and the right is {right}. They differ by {gap}"
        except NoValueError:  # a sum that cancels in the difference has too many terms
            outcome = f"the left side less the right is {gap}"
        values = {_spelled(name): value for name, value in point.values.items()}
        shown = [f"{name} = {value}" for name, value in values.items()]
        if len(shown) > MOST_VALUES_SHOWN:
            shown[MOST_VALUES_SHOWN:] = ["..."]
        where = f"At {', '.join(shown)}" if shown else "Here"
        message = f"Step {self.number} is false: {self._statement()}. {where}, {outcome}."
        return CounterexampleError(message, step=self.number, values=values)


@dataclass(frozen=True)
class _Instance:
    """A claim with its formulas written out."""

    left: sp.Expr
    relation: str
    right: sp.Expr
    needs: tuple[Condition, ...]
    premises: tuple[Condition, ...]

    @property
    def gap(self) -> Condition:
        return Condition(self.left - self.right, SIGNS[self.relation])

    @property
    def facts(self) -> Facts:
        usable = (each for each in self.premises if not each.ranges)
        return chained(tuple(Condition(standard(c.expression, ()), c.signs) for c in usable))

    def unmet_needs(self) -> list[Condition]:
        return [need for need in self.needs if not self._confirms(need)]

    def is_confirmed(self) -> bool:
        return self._confirms(self.gap)

    def _confirms(self, condition: Condition) -> bool:
        if condition.expression.has(sp.nan, sp.zoo, sp.I):
            return False
        return confirms(condition.expression, condition.signs, within(condition.ranges, self.facts))

    def small_sizes_are_telling(self) -> bool:
        """Whether the step is only about which terms are summed, so that small sizes are typical.

        They are not if it does arithmetic on a size or an index, or has a number as large as they.
        """
        gap = factored(standard(self.gap.expression, self.facts))
        largest = min(map(max, zip(*FIXED_SIZES, strict=True)))
        numbers = (part for part in sp.preorder_traversal(gap) if part.is_number)
        numbers_are_small = all(r.is_Rational and max(abs(r.p), r.q) < largest for r in numbers)
        return gap.has(Repeated) and numbers_are_small and not _counts_with_an_integer(gap)


def _counts_with_an_integer(part: sp.Expr) -> bool:
    """Whether a size or an index occurs other than in a subscript or a limit."""
    if isinstance(part, AppliedUndef | Delta):
        return False
    if isinstance(part, Repeated):
        return _counts_with_an_integer(part.body)
    return bool(part.is_Symbol and part.is_integer) or any(map(_counts_with_an_integer, part.args))


def _spelled(variable: sp.Expr) -> str:
    return f"{variable.name}{list(variable.args)}" if variable.args else text(variable)
