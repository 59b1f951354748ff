"""``Inference``: the table that ``infer`` returns."""

import math
from copy import copy
from dataclasses import dataclass
from typing import Any, Literal

import narwhals as nw
import numpy as np
from scipy.special import erfc, log_ndtr

from reflr.display import Table, counted, listing
from reflr.errors import InputError, SeparationError
from reflr.inference.counts import Counts
from reflr.model import Model
from reflr.numerics.arrays import Floats, floats
from reflr.problem import Problem

P_VALUE_ERROR = 1e-6  # a p-value this near the level, relatively, is at it: 0 is then a limit
LARGEST_LOG = 700  # float64 holds the exponential of no more than about this
HUGE_LOG = 1e12  # beyond this, a logarithm no longer fixes the digits of its exponential
NEAR_ONE = 0.01  # a log-odds ratio below this shows in under two of the usual digits
AT_ONE = 1e-11  # and one below this in none of the 12 that an estimate has


@dataclass(frozen=True, repr=False, eq=False)
class Inference(Counts):
    """Estimates, their standard errors, intervals and tests, and how well the model fits.

    Each array has one entry for each of ``names``: the coefficients and then any intercept. For a
    multinomial problem they go class by class, leaving out the ``baseline``.

    Attributes
    ----------
    names : tuple of str
        The terms or, for a multinomial problem, each ``class:term``.
    estimates : ndarray
        Log-odds ratios. Under separation one that diverges is ``inf`` or ``-inf``, and one whose
        sign the data leave open is NaN.
    odds_ratios : ndarray
        Their exponentials.
    standard_errors : ndarray
        From the inverse Hessian. They are infinite where an estimate is not finite.
    covariance : ndarray
        The inverse Hessian. It is NaN off the diagonal where an error is infinite.
    lower, upper : ndarray
        The ends of each interval, as log-odds ratios.
    statistics : ndarray
        The chi-square statistic, on one degree of freedom, of each test against 0.
    p_values, log_p_values : ndarray
        Those tests' p-values, and their natural logarithms.
    deviance : float
        Twice the log-likelihood below that of a model that fits each row or group exactly. Under
        separation it is the limit.
    null_deviance : float
        The same for the model with only the intercept and the offset, if there are any. Columns
        that combine to a constant count as an intercept.
    log_likelihood : float
        With groups it includes the binomial coefficients, as R's does.
    aic : float
        Akaike's criterion.
    residual_df : float
        The total weight of the rows or groups, less the number of parameters.
    rows : int
        The rows that take part, which are all but those with no weight or no trials.
    observations : float
        Their total count. A row counts for its weight times its trials.
    events : float or None
        The observations of the positive class, or ``None`` for a multinomial problem.
    class_counts : dict
        The observations of each label or, with ``trials``, of ``"failure"`` and ``"success"``.
    level : float
        The confidence of the intervals.
    intervals : {"profile", "wald"}
        The kind of the intervals and tests.
    firth : bool
        Whether the estimates are Firth's.
    baseline : label or None
        The class against which a multinomial problem's others are set.
    separation : SeparationError or None
        The error that ``fit`` raises for these data, if they are separated.

    Examples
    --------
    >>> import reflr
    >>> table = reflr.infer(reflr.Problem([0, 1], [3, 9], trials=10))
    >>> print(table.odds_ratios[0].round(6), table.rows, table.observations, table.events)
    21.0 2 20.0 12.0
    """

    names: tuple[str, ...]
    estimates: Floats
    standard_errors: Floats
    lower: Floats
    upper: Floats
    statistics: Floats
    covariance: Floats
    deviance: float
    null_deviance: float
    log_likelihood: float
    residual_df: float
    level: float
    intervals: Literal["profile", "wald"]
    firth: bool
    baseline: object
    separation: SeparationError | None
    errors: Literal["model", "robust", "cluster", "survey"]
    df: float
    _problem: Problem
    _model: Model
    _root: Floats  # a row for each name; times its transpose, it is the covariance
    _model_root: Floats  # the same for the inverse Hessian
    _design_df: float  # the clusters less the strata, or inf with neither kind of errors
    _maxima: int
    _weighted: bool
    _grouped: bool
    _intercepts: tuple[bool, ...]

    @property
    def model(self) -> Model:
        """The fitted model. Separated data have only Firth's, and else raise as ``fit`` does."""
        if self.separation and not self.firth:
            raise self.separation.with_traceback(None)
        return self._model

    @property
    def p_values(self) -> Floats:
        """Two-sided, and accurate until they underflow at about 1e-308."""
        return floats(erfc(np.sqrt(self.statistics / 2)))

    @property
    def log_p_values(self) -> Floats:
        """Their natural logarithms, which never underflow."""
        return floats(math.log(2) + log_ndtr(-np.sqrt(self.statistics)))

    @property
    def odds_ratios(self) -> Floats:
        """The exponentials of the estimates. An intercept's is the odds where all columns are 0."""
        return _exp(self.estimates)

    @property
    def aic(self) -> float:
        """Akaike's criterion: twice the number of parameters, less twice the log-likelihood."""
        return 2 * len(self.names) - 2 * self.log_likelihood

    def to_frame(self, backend: Literal["pandas", "polars"] = "pandas") -> Any:
        """The table as a data frame, with a row for each estimate.

        Parameters
        ----------
        backend : {"pandas", "polars"}, default "pandas"
            The library, which must be installed.

        Returns
        -------
        DataFrame
            Its columns are ``term`` (with pandas, the index), ``estimate``, ``standard_error``,
            ``lower``, ``upper``, ``statistic``, ``p_value``, ``odds_ratio``, ``odds_ratio_lower``,
            ``odds_ratio_upper``, ``event`` and ``against``. The last two are labels: each
            estimate is for the odds of its ``event`` against that other class.

        Raises
        ------
        InputError
            If the backend is neither of those.

        Examples
        --------
        >>> import reflr
        >>> problem = reflr.Problem([1, 2, 3, 4], ["no", "yes", "no", "yes"])
        >>> reflr.infer(problem).to_frame()[["event", "against"]].loc["x0"].tolist()
        ['yes', 'no']
        """
        if backend not in ("pandas", "polars"):
            raise InputError(f'backend must be "pandas" or "polars", but is {backend!r}.')
        events, against = self._compared()
        terms = len(self.names) // len(events)
        columns: dict[str, Any] = {
            "term": list(self.names),
            "estimate": self.estimates,
            "standard_error": self.standard_errors,
            "lower": self.lower,
            "upper": self.upper,
            "statistic": self.statistics,
            "p_value": self.p_values,
            "odds_ratio": self.odds_ratios,
            "odds_ratio_lower": _exp(self.lower),
            "odds_ratio_upper": _exp(self.upper),
            "event": [label for label in events for _ in range(terms)],
            "against": [against] * len(self.names),
        }
        frame = nw.from_dict({name: copy(c) for name, c in columns.items()}, backend=backend)
        return nw.maybe_set_index(frame, "term").to_native()

    def _compared(self) -> tuple[list[object], object]:
        """The classes that have estimates, and the one that they are set against."""
        labels = list(self.class_counts)
        against = labels[0] if self.baseline is None else self.baseline
        return [label for label in labels if label != against], against

    def _table(self) -> Table:
        numbers = self.estimates, self.standard_errors, self.lower, self.upper
        rows = [
            [
                name,
                *map(_number, values),
                p_value_text(log_p),
                _exp_text(values[0], _digits_to_differ(values[0])),
            ]
            for name, log_p, *values in zip(self.names, self.log_p_values, *numbers, strict=True)
        ]
        header = ["", "estimate", "std. error", "lower", "upper", "p", "odds ratio"]
        method = "Firth's estimates" if self.firth else "Maximum likelihood"
        events, against = self._compared()
        event = "each class" if self.events is None else repr(events[0])
        subject = "success" if self._grouped else f"{event} against {against!r}"
        return Table(f"{method}: log-odds of {subject}", header, rows, self._notes())

    def _notes(self) -> list[str]:
        kind = "penalised " * self.firth + "profile intervals and likelihood-ratio tests"
        if self.intervals == "wald":
            kind = "Wald intervals and tests"
        notes = [
            self._counts() + " Weights count as frequencies." * self._weighted,
            f"{100 * self.level:.10g}% {kind}; the limits are log-odds.",
            f"Deviance {self.deviance:.6g} on {self.residual_df:,.10g} degrees of freedom, "
            f"null deviance {self.null_deviance:.6g}, AIC {self.aic:.6g}.",
        ]
        if self.firth:
            notes.append("Firth's estimates are tested, not proved.")
        if self._maxima > 1:
            notes[-1] += f" They are the highest of {self._maxima} local maxima that were found."
        rejected = self.p_values < (1 - self.level) * (1 - P_VALUE_ERROR)
        gaps = (self.lower < 0) & (self.upper > 0) & rejected
        if gaps.any():
            names = listing([repr(self.names[j]) for j in np.flatnonzero(gaps)])
            notes.append(f"For {names}, the test rejects 0 but not all values on either side.")
        if error := self.separation:
            found = (
                f"{error.kind.capitalize()} separation{' up to rounding' * error.up_to_rounding}"
            )
            rows = counted(len(error.rows), "group" if self._grouped else "row")
            effect = "rule out a class in {}" if self.events is None else "predict {} perfectly"
            notes.append(f"{found}: the data {effect.format(rows)}.")
            if self.firth:
                notes[-1] += " Only the penalty keeps these estimates finite."
            elif self.intervals == "wald":
                notes[-1] += " A Wald interval says nothing of an infinite estimate."
            if np.isnan(self.estimates).any():
                notes[-1] += " Any value of an undetermined estimate fits equally well."
        return notes


def p_value_text(log_p: float) -> str:
    """A p-value to three digits, however small."""
    return _exp_text(log_p, 3)


@np.errstate(over="ignore", under="ignore")
def _exp(values: Floats) -> Floats:
    return np.exp(values)


def _number(value: float) -> str:
    return "undetermined" if math.isnan(value) else f"{value + 0:.6g}"


def _digits_to_differ(log: float) -> int:
    """Enough that an odds ratio near 1, as of one second, does not print as 1."""
    return min(2 - math.floor(math.log10(abs(log))), 12) if AT_ONE < abs(log) < NEAR_ONE else 4


def _exp_text(log: float, digits: int) -> str:
    if math.isnan(log):
        return "-"
    if not LARGEST_LOG < abs(log) < HUGE_LOG:
        return f"{_exp(floats(log)):.{digits}g}"
    power = math.floor(log / math.log(10))
    return f"{math.exp(log - power * math.log(10)):.{digits}g}e{power:+}"
