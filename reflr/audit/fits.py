"""Audit given coefficients against the optimum."""

import math
from dataclasses import dataclass, field

import numpy as np

from reflr.arrays import Floats, floats, read_only
from reflr.audit.causes import Explanation, explain
from reflr.audit.measures import correct_digits, excess_loss, nearest_optimum, probability_error
from reflr.display import Printable, Table
from reflr.errors import InputError, RankDeficientError, SeparationError
from reflr.fitting import certify, fit
from reflr.inputs.containers import as_frame
from reflr.inputs.features import read_matching
from reflr.inputs.numbers import any_reals, positive
from reflr.problem import Problem, require_problem

FIT_SERVES_UP_TO = 10  # beyond this, the reference must be better than fit's 12 digits
MOST_DIGITS = 15


@dataclass(frozen=True, repr=False, eq=False)
class FitReport(Printable):
    """How right a fit is, and why it is not.

    Attributes:
        ok: Whether it has the digits that were asked for.
        digits: The correct digits of its worst parameter, by the measure of :func:`reflr.fit`.
        excess_loss: Its objective F, less the least possible. NaN if there is no optimum.
        probability_error: The largest error in a predicted probability. NaN likewise.
        cause: ``None`` if ``ok``. Else ``"intercept penalised"``, ``"penalty scale"``,
            ``"standardised columns"``, ``"weights ignored"``, ``"labels flipped"``,
            ``"no intercept"``, ``"one against the rest"``, ``"no optimum"`` or, failing those,
            ``"not converged"``.
        detail: A sentence on the cause.
        implied_l2: The ridge of which the fit is the optimum, if that is not the problem's.
        optimum: The right parameters, or ``None``. Of a lasso's many, it is one near the fit.
        implied_l1: As ``implied_l2``, for the L1 term.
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

    def _table(self) -> Table:
        digits = f"{math.floor(10 * self.digits) / 10} correct digits"
        if self.optimum is None:
            return Table("Wrong: no optimum", ["", "given"], self._rows, [self.detail])
        measures = (
            f"Excess loss {self.excess_loss:.2g}. "
            f"Largest error in a probability {self.probability_error:.2g}."
        )
        return Table(
            f"Right: {digits}" if self.ok else f"Wrong: {digits}. Cause: {self.cause}",
            ["", "given", "optimum", "digits"],
            self._rows,
            [measures, self.detail] if self.detail else [measures],
        )


def coefficients(
    problem: Problem, coef: object, intercept: object = None, *, digits: float = 6
) -> FitReport:
    """Whether these are the optimum of ``problem`` to ``digits`` digits, and if not, why.

    ``coef`` may have scikit-learn's shape, ``(1, columns)``. A pandas series is read by name if the
    problem has names. An ``intercept`` of ``None`` is 0.

    For a multinomial problem, ``coef`` has one row a class. Adding one vector to every row changes
    no probability, so the rows are made to sum to zero first, as are the intercepts. For contrasts,
    put a row of zeros in the baseline's place.

    >>> problem = Problem([1, 2, 3, 4, 5, 6], [0, 0, 1, 0, 1, 1])
    >>> coefficients(problem, [-1.214], 4.249).cause
    'labels flipped'
    """
    require_problem(problem)
    digits = float64_digits(digits)
    given, names = given_parameters(problem, coef, intercept), problem.parameter_names
    try:
        model = fit(problem)
        if digits > FIT_SERVES_UP_TO and model.unique:
            model = certify(problem).model
    except (SeparationError, RankDeficientError) as error:
        rows = [[name, f"{value:.10g}"] for name, value in zip(names, given, strict=True)]
        return FitReport(False, 0.0, math.nan, math.nan, "no optimum", str(error), None, None, rows)
    optimum = model.parameters(problem)
    optimum = read_only(optimum if model.unique else nearest_optimum(problem, given, optimum))
    each = correct_digits(problem, given, optimum)
    if digits <= FIT_SERVES_UP_TO:
        each = np.minimum(each, 12)
    ok, excess = bool(each.min() >= digits), excess_loss(problem, given, optimum)
    why = Explanation("", "") if ok else explain(problem, given, excess)
    rows = [
        [name, f"{theirs:.10g}", f"{ours:.10g}", f"{math.floor(10 * right) / 10}"]
        for name, theirs, ours, right in zip(names, given, optimum, each, strict=True)
    ]
    measures = float(each.min()), excess, probability_error(problem, given, optimum)
    detail = why.detail + ("" if model.unique else " The optimum shown is one of many.")
    findings = why.cause or None, detail.strip(), why.implied_l2
    return FitReport(ok, *measures, *findings, optimum, rows, why.implied_l1)


def assert_optimal(
    problem: Problem, coef: object, intercept: object = None, *, digits: float = 6
) -> None:
    """Raise an ``AssertionError`` that holds the report, unless :func:`coefficients` is ``ok``."""
    __tracebackhide__ = True
    report = coefficients(problem, coef, intercept, digits=digits)
    if not report.ok:
        raise AssertionError(str(report))


def float64_digits(digits: float) -> float:
    """A number of digits that a float64 answer can have."""
    if positive(digits, "digits") > MOST_DIGITS:
        raise InputError(f"float64 holds {MOST_DIGITS} digits, so digits cannot be {digits}.")
    return float(digits)


def given_parameters(problem: Problem, coef: object, intercept: object) -> Floats:
    """Someone's coefficients and intercept as one vector. They need not be finite."""
    w, columns = any_reals(coef, "coef"), problem.X.shape[1]
    if problem.multinomial:
        if problem.feature_names and w.ndim == 2 and as_frame(coef, "coef") is not None:
            w = read_matching(coef, problem.feature_names, columns).values
        return _by_class(problem, w, any_reals(0 if intercept is None else intercept, "intercept"))
    if w.size != columns or w.squeeze().ndim > 1:
        hint = " Pass the intercept separately." if w.size == columns + 1 else ""
        raise InputError(f"coef must hold {columns} values, but has shape {w.shape}.{hint}")
    w, b = w.ravel(), any_reals(0.0 if intercept is None else intercept, "intercept").ravel()
    if problem.feature_names and hasattr(index := getattr(coef, "index", None), "equals"):
        labels = list(map(str, index))  # type: ignore[arg-type]
        if sorted(labels) == sorted(problem.feature_names):
            w = w[[labels.index(name) for name in problem.feature_names]]
        elif labels != [str(k) for k in range(columns)]:
            raise InputError(f"coef is indexed by {labels}, not {list(problem.feature_names)}.")
    if len(b) != 1:
        raise InputError(f"intercept must be one number, but holds {len(b)}.")
    if not problem.intercept and b[0] != 0:
        raise InputError(f"The problem has no intercept, but one of {b[0]} was given.")
    return np.append(w, b) if problem.intercept else w


@np.errstate(all="ignore")
def _by_class(problem: Problem, w: Floats, b: Floats) -> Floats:
    shape = len(problem.classes), problem.X.shape[1]
    if w.shape != shape:
        hint = (
            " Add a row of zeros for the baseline." if w.size == np.prod(shape) - shape[1] else ""
        )
        raise InputError(f"coef must have one row a class, shape {shape}, not {w.shape}.{hint}")
    if b.size != len(w) and (b.size != 1 or b.any()):
        raise InputError(f"intercept must hold {len(w)} numbers, one a class, but holds {b.size}.")
    if not problem.intercept and b.any():
        raise InputError(f"The problem has no intercept, but {b} was given.")
    table = np.column_stack([w, np.resize(b, len(w))])[:, : len(problem.term_names)]
    return floats((table - table.mean(axis=0)).ravel())
