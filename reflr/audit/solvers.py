"""Grade a solver on a suite of hard problems."""

import inspect
import json
import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from importlib.resources import files
from typing import Any

import numpy as np

from reflr.arrays import AnyArray, Floats, floats, read_only
from reflr.audit.fits import float64_digits, given_parameters
from reflr.audit.measures import correct_digits
from reflr.display import Printable, Table, listing
from reflr.errors import InputError, RankDeficientError, SeparationError
from reflr.fitting import certify
from reflr.problem import Problem

Solver = Callable[..., tuple[Any, Any]]

FLOAT32_DIGITS, FLOAT64_DIGITS = 3, 6
_SLIPS_OF_THE_PEN = (AttributeError, ImportError, NameError, TypeError)
_ABOUT_THE_CODE = (DeprecationWarning, FutureWarning, PendingDeprecationWarning)


class Grade(StrEnum):
    """How a solver did on a case. Each member equals its text."""

    RIGHT = "right"
    """It gave the optimum or, where there is none, raised."""
    REFUSED = "refused"
    """It raised though there is an optimum, or it crashed, as with a ``NameError``."""
    WARNED = "wrong but warned"
    """It returned wrong numbers, with a warning that was not about deprecation."""
    SILENT = "wrong in silence"
    """It returned wrong numbers, and no such warning."""
    SKIPPED = "skipped"
    """It raised ``NotImplementedError``, or lacks an argument that the case needs."""


@dataclass(frozen=True)
class Result:
    """A case's grade, the correct digits if there were numbers to compare, and what happened."""

    name: str
    grade: Grade
    digits: float | None
    detail: str


@dataclass(frozen=True, eq=False, repr=False)
class Case:
    """A small problem, and its right answer.

    Attributes:
        kind: What makes it hard. The suite has two cases of each kind.
        verdict: ``"optimum"``, or why there is none.
        optimum: The parameters to 30 digits, from ``certify``.
        digits: The digits that a solver must get right.
    """

    name: str
    kind: str
    about: str
    X: AnyArray
    y: AnyArray
    sample_weight: Floats | None
    l2: float
    intercept: bool
    verdict: str
    optimum: tuple[str, ...] | None
    digits: float = field(default=FLOAT64_DIGITS)
    l1: float = 0.0
    multinomial: bool = False

    def __repr__(self) -> str:
        return self.name

    @property
    def tags(self) -> frozenset[str]:
        """The words by which it can be skipped."""
        tags = {self.name, self.kind, self.verdict, *self.keywords}
        tags |= {"ridge"} if self.l2 else set() if self.l1 else {"no penalty"}
        tags |= {"intercept" if self.intercept else "no intercept"}
        tags |= set() if self.sample_weight is None else {"weights"}
        return frozenset(tags if self.optimum else tags | {"no optimum"})

    @property
    def keywords(self) -> dict[str, Any]:
        """The arguments beyond the usual five that a solver needs: ``l1`` or ``multinomial``."""
        return {name: value for name in ("l1", "multinomial") if (value := getattr(self, name))}

    def problem(self) -> Problem:
        """The case as a problem. An invalid case raises."""
        options = {"sample_weight": self.sample_weight, "l2": self.l2, "intercept": self.intercept}
        return Problem(self.X, self.y, **options, **self.keywords)  # type: ignore[arg-type]

    def grade(self, solve: Solver) -> Result:
        """Run the solver on copies of the data, and grade it."""
        if self.keywords and not self.keywords.keys() <= inspect.signature(solve).parameters.keys():
            return Result(
                self.name, Grade.SKIPPED, None, f"it takes no {listing([*self.keywords])}"
            )
        weights = None if self.sample_weight is None else self.sample_weight.copy()
        arguments = self.X.copy(), self.y.copy(), weights, self.l2, self.intercept
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                answer = solve(*arguments, **self.keywords)
            except NotImplementedError as error:
                return Result(self.name, Grade.SKIPPED, None, str(error))
            except Exception as error:
                refused = self.optimum or isinstance(error, _SLIPS_OF_THE_PEN)
                grade = Grade.REFUSED if refused else Grade.RIGHT
                return Result(self.name, grade, None, f"{type(error).__name__}: {error}")
        if not isinstance(answer, tuple | list) or len(answer) != 2:
            raise InputError(
                f"The solver must return (coef, intercept), not {answer!r} ({self.name})."
            )
        warned = any(not issubclass(each.category, _ABOUT_THE_CODE) for each in caught)
        wrong = Grade.WARNED if warned else Grade.SILENT
        if self.optimum is None:
            return Result(self.name, wrong, None, f"an answer despite: {self.verdict}")
        problem = self.problem()
        optimum = floats([float(value) for value in self.optimum])
        try:
            given = given_parameters(problem, *answer)
        except InputError as error:
            return Result(self.name, wrong, 0.0, str(error))
        digits = float(correct_digits(problem, given, optimum).min())
        grade = Grade.RIGHT if digits >= self.digits else wrong
        return Result(self.name, grade, digits, f"{np.floor(10 * digits) / 10} correct digits")

    def check(self, solve: Solver) -> None:
        """For a test: raise ``AssertionError`` if the solver is not right, or skip the test."""
        __tracebackhide__ = True
        result = self.grade(solve)
        if result.grade is Grade.SKIPPED:
            from unittest import SkipTest

            raise SkipTest(result.detail)
        if result.grade is not Grade.RIGHT:
            expected = self.verdict if self.optimum is None else ", ".join(self.optimum)
            raise AssertionError(
                f"{self.name}: {result.grade} ({result.detail}). {self.about} Expected: {expected}"
            )


@dataclass(frozen=True, repr=False, eq=False)
class SolverReport(Printable):
    """A solver's result on each case."""

    results: tuple[Result, ...]

    @property
    def counts(self) -> dict[str, int]:
        """How many cases got each grade."""
        found = Counter(result.grade for result in self.results)
        return {grade.value: found[grade] for grade in Grade}

    @property
    def ok(self) -> bool:
        """Whether it is right on every case that it did not skip, and on at least one."""
        return {result.grade for result in self.results} - {Grade.SKIPPED} == {Grade.RIGHT}

    def _table(self) -> Table:
        tally = ", ".join(f"{count} {grade}" for grade, count in self.counts.items() if count)
        worst_first = (Grade.SILENT, Grade.WARNED, Grade.REFUSED)
        rows = [
            [result.name, grade, result.detail[:48]]
            for grade in worst_first
            for result in self.results
            if result.grade is grade
        ]
        title = f"{'Passed' if self.ok else 'Failed'}: {tally or 'no cases'}"
        return Table(title, ["case", "grade", ""] if rows else [], rows)


def cases(
    *, skip: Iterable[str] = (), float32: bool = False, digits: float | None = None
) -> list[Case]:
    """The suite, with the options of :func:`solver`. Each case serves as a pytest parameter."""
    stored = json.loads(files("reflr.audit").joinpath("suite.json").read_text(encoding="utf-8"))
    suite = [_case(**entry) for entry in stored]
    skipped = {skip} if isinstance(skip, str) else set(skip or ())
    if unknown := skipped.difference(*(case.tags for case in suite)):
        raise InputError(
            f"No case has the name, kind or tag {listing(sorted(map(repr, unknown)))}."
        )
    default = FLOAT32_DIGITS if float32 else FLOAT64_DIGITS
    wanted = default if digits is None else float64_digits(digits)
    suite = [replace(case, digits=wanted) for case in suite if not case.tags & skipped]
    return [each for case in suite if (each := _in_float32(case))] if float32 else suite


def solver(
    fn: Solver, *, skip: Iterable[str] = (), float32: bool = False, digits: float | None = None
) -> SolverReport:
    """Run the suite through ``fn(X, y, sample_weight, l2, intercept) -> (coef, intercept)``.

    Args:
        fn: Where no optimum exists, it should raise. ``NotImplementedError`` skips a case. It gets
            the lasso's cases only if it has an argument named ``l1``, and those with many classes
            only if it has one named ``multinomial``. Both need a default.
        skip: Names, kinds or verdicts of cases, or any of ``"weights"``, ``"ridge"``, ``"l1"``,
            ``"multinomial"``, ``"no penalty"``, ``"intercept"``, ``"no intercept"`` and
            ``"no optimum"``.
        float32: Round the data to float32 first, and expect the optimum of the rounded data. Cases
            whose verdict that changes are left out.
        digits: The digits to get right: 6 by default, and 3 for float32.
    """
    if not callable(fn):
        raise InputError(f"The solver must be a function, but is {fn!r}.")
    suite = cases(skip=skip, float32=float32, digits=digits)
    return SolverReport(tuple(case.grade(fn) for case in suite))


def _case(X: Any, y: Any, sample_weight: Any, dtype: str, optimum: Any, **rest: Any) -> Case:
    return Case(
        X=read_only(np.array(X, dtype=dtype)),
        y=read_only(np.array(y)),
        sample_weight=sample_weight and read_only(floats(sample_weight)),
        optimum=optimum and tuple(optimum),
        **rest,
    )


@np.errstate(over="ignore")
def _in_float32(case: Case) -> Case | None:
    weights = None if case.sample_weight is None else floats(case.sample_weight.astype(np.float32))
    rounded = replace(case, X=case.X.astype(np.float32), sample_weight=weights)
    try:
        optimum = certify(problem := rounded.problem()).model.parameters(problem)
    except (InputError, RankDeficientError, SeparationError):
        return None if case.optimum else rounded
    return replace(rounded, optimum=tuple(map(repr, optimum.tolist()))) if case.optimum else None
