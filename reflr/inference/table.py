"""``Inference``: the table that ``infer`` returns."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import narwhals as nw
import numpy as np
from scipy.special import erfc, log_ndtr

from reflr.arrays import Floats, floats
from reflr.display import Printable, Table, counted
from reflr.errors import InputError, SeparationError


@dataclass(frozen=True, repr=False, eq=False)
class Inference(Printable):
    """Estimates, their standard errors, intervals and tests, and how well the model fits.

    Each array has one entry for each of ``names``: the coefficients and then any intercept. For a
    multinomial problem they go class by class, leaving out the ``baseline``.

    Attributes:
        estimates: Log-odds ratios. Under separation one that runs off is ``inf`` or ``-inf``, and
            one whose sign the data leave open is NaN.
        standard_errors: From the inverse Hessian. They are infinite for those two kinds.
        lower: The lower end of each interval.
        upper: The upper end.
        statistics: The chi-square statistic, on one degree of freedom, of each test against 0.
        covariance: The inverse Hessian. It is NaN off the diagonal where an error is infinite.
        deviance: Twice the log-likelihood below that of a model that fits each row or group
            exactly. Under separation it is the limit.
        null_deviance: The same for the model with only the intercept and the offset.
        log_likelihood: With groups it includes the binomial coefficients, as R's does.
        residual_df: The total weight of the rows or groups, less the number of parameters.
        separation: The error that ``fit`` raises for these data, or ``None``.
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
    _subject: str
    _maxima: int
    _weighted: bool
    _grouped: bool
    _intercepts: tuple[bool, ...]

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
        """The table as a data frame. With pandas, the names are its index.

        That library must be installed.
        """
        if backend not in ("pandas", "polars"):
            raise InputError(f'backend must be "pandas" or "polars", but is {backend!r}.')
        columns = {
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
        }
        frame = nw.from_dict({name: np.array(c) for name, c in columns.items()}, backend=backend)
        return nw.maybe_set_index(frame, "term").to_native()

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
        return Table(f"{method}: log-odds of {self._subject}", header, rows, self._notes())

    def _notes(self) -> list[str]:
        kind = "profile intervals and likelihood-ratio tests"
        kind = (
            "Wald intervals and tests"
            if self.intervals == "wald"
            else "penalised " * self.firth + kind
        )
        notes = [
            f"{100 * self.level:.10g}% {kind}; the limits are log-odds."
            + " Weights count as frequencies." * self._weighted,
            f"Deviance {self.deviance:.6g} on {self.residual_df:,.10g} degrees of freedom, "
            f"null deviance {self.null_deviance:.6g}, AIC {self.aic:.6g}.",
        ]
        if self.firth:
            notes.append("Firth's estimates are tested, not proved.")
        if self._maxima > 1:
            notes[-1] += f" They are the highest of {self._maxima} local maxima that were found."
        if error := self.separation:
            found = (
                f"{error.kind.capitalize()} separation{' up to rounding' * error.up_to_rounding}"
            )
            rows = counted(len(error.rows), "group" if self._grouped else "row")
            notes.append(f"{found}: the data predict {rows} perfectly.")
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
    return min(2 - math.floor(math.log10(abs(log))), 12) if 1e-11 < abs(log) < 0.01 else 4


def _exp_text(log: float, digits: int) -> str:
    if math.isnan(log):
        return "-"
    if not 700 < abs(log) < 1e12:
        return f"{_exp(floats(log)):.{digits}g}"
    power = math.floor(log / math.log(10))
    return f"{math.exp(log - power * math.log(10)):.{digits}g}e{power:+}"
