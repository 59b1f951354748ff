"""Audit given coefficients against the optimum."""

import math
from dataclasses import dataclass, field
from decimal import ROUND_UP, Context
from typing import Literal

import numpy as np

from reflr.audit.fits.comparison import FIT_SERVES_UP_TO, Comparison, compared
from reflr.audit.fits.diagnosis import diagnose
from reflr.audit.fits.given import float64_digits, given_parameters
from reflr.audit.fits.intended import Intended
from reflr.audit.fits.measures import FIT_DIGITS
from reflr.audit.fits.search import Explanation
from reflr.audit.fits.stopping_rules import Stop
from reflr.display import Printable, Table
from reflr.display.progress import shows_progress
from reflr.errors import SeparationError
from reflr.inputs.numbers import flag
from reflr.numerics.arrays import Floats, read_only
from reflr.problem import Problem, require_problem
from reflr.training.target import why_many


@dataclass(frozen=True, repr=False, eq=False)
class FitReport(Printable):
    """How right a fit is, and why it is not.

    Attributes
    ----------
    ok : bool
        Whether every parameter has the digits that were asked for, and every predicted probability
        as many decimal places. What rounding the optimum to float64 does is not held against it.
    verdict : {"right", "loose", "wrong"}
        ``"right"`` if ``ok``. ``"loose"`` if no probability is off by more than 0.01, the excess
        loss is under 0.1% of the null model's loss, and no other problem explains the fit. That is
        a measurement, and does not say why digits are lacking. Anything else is ``"wrong"``.
    digits : float
        The correct digits of its worst parameter, by the measure of :func:`reflr.fit`.
    excess_loss : float
        Its objective F, less the least possible. NaN if there is no optimum.
    probability_error : float
        The largest error in a predicted probability, over the problem's rows. NaN likewise.
    changed_classes : int or None
        The number of those rows whose predicted class is not the optimum's. ``None`` likewise.
    cause : str or None
        ``None`` if ``ok``. Another problem was solved: ``"penalty scale"``,
        ``"intercept penalised"``, ``"standardised columns"``, ``"weights ignored"``,
        ``"penalty factors ignored"``,
        ``"class weights"``, ``"offset ignored"``, ``"row left out"``, ``"labels flipped"``,
        ``"no intercept"``, ``"one against the rest"``, ``"levels sorted"``, ``"sets ignored"``,
        ``"dummy for each set"`` or ``"ties approximated"``. The numbers were handled wrongly:
        ``"intercept first"``, ``"intercept lost"``, ``"classes shifted"``, ``"sign convention"``,
        ``"threshold increments"``, ``"thresholds out of order"``, ``"rounded"`` or
        ``"cancellation"``. Else ``"no optimum"``, ``"not converged"`` if the solver's record or
        tolerance shows it or, with no evidence for any, ``"unexplained"``.
    detail : str
        A sentence on the cause, and on whether the optimum is one of many, exactly or up to
        rounding.
    implied_l2 : float or None
        The ridge of which the fit is the optimum, if that is not the problem's.
    implied_l1 : float or None
        The same for the L1 term.
    optimum : ndarray or None
        The right parameters, in the order of the problem's ``parameter_names``. If there are many
        optima, it is one near the fit. It is ``None`` if there is none.

    Examples
    --------
    >>> import reflr
    >>> problem = reflr.Problem([1, 2, 3, 4, 5, 6], [0, 0, 1, 0, 1, 1])
    >>> report = reflr.audit.coefficients(problem, [-1.214], 4.249)
    >>> print(report.ok, report.cause)
    False labels flipped
    """

    ok: bool
    digits: float
    excess_loss: float
    probability_error: float
    cause: str | None
    detail: str
    implied_l2: float | None
    optimum: Floats | None
    _rows: list[list[str]] = field(default_factory=list)
    implied_l1: float | None = None
    verdict: Literal["right", "loose", "wrong"] = "wrong"
    changed_classes: int | None = None

    def _table(self) -> Table:
        digits = f"{to_a_tenth(self.digits)} correct digits"
        if self.optimum is None:
            return Table("Wrong: no optimum", ["", "given"], self._rows, [self.detail])
        measures = (
            f"Excess loss {self.excess_loss:.2g}. "
            f"Largest error in a probability {self.probability_error:.2g}. "
            f"Predicted classes that change: {self.changed_classes:,}."
        )
        headings = {
            "right": f"Right: {digits}",
            "loose": f"Loose: {digits}. {within(self.probability_error)}",
            "wrong": f"Wrong: {digits}. Cause: {self.cause}",
        }
        return Table(
            headings[self.verdict],
            ["", "given", "optimum", "digits"],
            self._rows,
            [measures, self.detail] if self.detail else [measures],
        )


@shows_progress
def coefficients(
    problem: Problem,
    coef: object,
    intercept: object = None,
    *,
    thresholds: object = None,
    digits: float = 6,
    progress: bool | None = None,
) -> FitReport:
    """Whether these are an optimum of ``problem`` to ``digits`` digits, and if not, why.

    Where dependent columns leave many optima, any of them is right. With ``l1``, so is any point
    that meets the KKT conditions within rounding.

    Parameters
    ----------
    problem : Problem
        The problem that was meant.
    coef : array_like
        One value a column. It may have scikit-learn's shape, ``(1, columns)``. A pandas series is
        read by name if the problem has names. A multinomial problem takes one row a class, in the
        order of its ``classes``. With no penalty the rows may all be shifted alike: for contrasts,
        put a row of zeros in the baseline's place. A penalty counts, so they are taken as given.
    intercept : float or array_like, optional
        0 by default. A multinomial problem takes one a class, and they need not sum to zero.
    thresholds : array_like, optional
        An ordinal problem takes them in place of an intercept, from the lowest level up. A row is
        at most of level k with the probability ``sigmoid(thresholds[k] - score)``.
    digits : float, default 6
        The digits that each parameter must have, and the decimal places that each predicted
        probability must have. At most 15.
    progress : bool, optional
        Whether to show a progress bar. By default one appears after two seconds, on a terminal or
        in a notebook.

    Returns
    -------
    FitReport

    Raises
    ------
    InputError
        If the numbers do not have the problem's shape.

    Examples
    --------
    >>> import reflr.audit
    >>> problem = reflr.Problem([1, 2, 3, 4, 5, 6], [0, 0, 1, 0, 1, 1])
    >>> reflr.audit.coefficients(problem, [-1.214], 4.249).cause
    'labels flipped'
    """
    require_problem(problem, None)
    given = given_parameters(problem, coef, intercept, thresholds)
    return report_on(problem, given, digits, Stop())


def assert_optimal(
    problem: Problem,
    coef: object,
    intercept: object = None,
    *,
    thresholds: object = None,
    digits: float = 6,
    allow_loose: bool = False,
    progress: bool | None = None,
) -> None:
    """For a test: require that :func:`coefficients` finds these numbers right.

    Parameters
    ----------
    problem : Problem
        As for :func:`coefficients`.
    coef : array_like
        As for :func:`coefficients`.
    intercept : float or array_like, optional
        As for :func:`coefficients`.
    thresholds : array_like, optional
        As for :func:`coefficients`.
    digits : float, default 6
        As for :func:`coefficients`.
    allow_loose : bool, default False
        Whether to accept a *loose* fit too: one that lacks digits, but predicts much as the optimum
        does and is explained by no other problem. A solver's default tolerance often gives one.
    progress : bool, optional
        As for :func:`coefficients`.

    Raises
    ------
    AssertionError
        With the report as its message, unless that is ``ok``, or is loose and that is allowed.

    Examples
    --------
    >>> import reflr.audit
    >>> problem = reflr.Problem([1, 2, 3, 4, 5, 6], [0, 0, 1, 0, 1, 1])
    >>> reflr.audit.assert_optimal(problem, [1.21402759], -4.24909655)
    >>> reflr.audit.assert_optimal(problem, [1.2141], -4.249, allow_loose=True)
    """
    __tracebackhide__ = True
    report = coefficients(
        problem, coef, intercept, thresholds=thresholds, digits=digits, progress=progress
    )
    if not (report.ok or (flag(allow_loose, "allow_loose") and report.verdict == "loose")):
        raise AssertionError(str(report))


def report_on(problem: Problem, given: Floats, digits: float, stop: Stop) -> FitReport:
    """The report on one vector of parameters, from a solver that stopped in this way."""
    try:
        found = compared(Intended(problem), given, float64_digits(digits))
    except SeparationError as error:
        pairs = zip(problem.parameter_names, given, strict=True)
        rows = [[name, f"{value:.10g}"] for name, value in pairs]
        return FitReport(False, 0.0, math.nan, math.nan, "no optimum", str(error), None, None, rows)
    return report_of(found, stop)


def report_of(found: Comparison, stop: Stop) -> FitReport:
    """The same once there is an optimum to compare with."""
    problem, ok, wanted = found.intended.problem, found.is_right, found.wanted
    each = found.digits if wanted > FIT_SERVES_UP_TO else np.minimum(found.digits, FIT_DIGITS)
    why = Explanation("", "") if ok else diagnose(found, stop)
    sentences = [why.detail]
    if found.has_digits and not ok:
        sentences.insert(0, f"The parameters have {wanted:g} digits, but the probabilities do not.")
    if not found.optima.unique or found.optimum is not found.optima.one:
        reason = why_many(problem, found.is_tied_up_to_rounding())
        sentences.append(f"{reason}, so the optimum shown is one of many.")
    rows = zip(problem.parameter_names, found.given, found.optimum, each, strict=True)
    return FitReport(
        ok=ok,
        verdict="right" if ok else "loose" if why.may_be_loose and found.is_close else "wrong",
        changed_classes=found.errors.changed_classes,
        digits=float(each.min()),
        excess_loss=found.excess_loss,
        probability_error=found.errors.probability,
        cause=why.cause or None,
        detail=" ".join(sentences).strip(),
        implied_l2=why.implied_l2,
        implied_l1=why.implied_l1,
        optimum=read_only(found.optimum),
        _rows=[[name, f"{a:.10g}", f"{b:.10g}", to_a_tenth(d)] for name, a, b, d in rows],
    )


def within(error: float) -> str:
    """The measurement behind a loose verdict, rounded up so that it is a bound."""
    bound = Context(prec=1, rounding=ROUND_UP).create_decimal(error)
    return f"Every probability is within {float(bound):g} of the optimum's"


def to_a_tenth(digits: float) -> str:
    """Rounded down, so that a near miss does not read as enough."""
    return f"{math.floor(10 * digits) / 10}"
