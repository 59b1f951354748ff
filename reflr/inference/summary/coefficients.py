"""The numbers of the table that ``infer`` returns, apart from how it prints and what it can do."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from reflr.data.data import Data
from reflr.errors import InputError, SeparationError
from reflr.inference.counts import Counts
from reflr.inference.covariance.design import Errors
from reflr.inference.covariance.t_distribution import log_two_tails, two_tails
from reflr.inference.delta_method.fitted import Fitted
from reflr.inputs.names import columns_named, several
from reflr.limits import MOST_FITTED_PARAMETERS
from reflr.model import Model
from reflr.numerics.arrays import Floats, Indices, Mask, read_only
from reflr.problem import Problem, formula_terms


@dataclass(frozen=True, repr=False, eq=False)
class Coefficients(Counts):
    """The attributes of :class:`~reflr.Inference`, which describes them."""

    names: tuple[str, ...]
    estimates: Floats
    standard_errors: Floats
    lower: Floats
    upper: Floats
    statistics: Floats
    deviance: float
    null_deviance: float
    log_likelihood: float
    dispersion: float | None
    residual_df: float
    level: float
    intervals: Literal["profile", "wald"]
    firth: bool
    baseline: object
    separation: SeparationError | None
    errors: Errors
    df: float
    sets: int
    uninformative_sets: int
    _profiled: Indices  # the places of the estimates whose intervals and tests are not Wald's
    _uninformative_rows: int
    _strata_hint: str
    _problem: Problem
    _data: Data[Problem]  # its chunks, with any sampling weights scaled to a mean of 1
    _model: Model
    _fitted: Fitted
    _within_groups: float  # the deviance of single observations, less that of their groups
    _maxima: int  # how many local ones were found
    _intercepts: Mask

    @property
    def model(self) -> Model:
        """The fitted model. Separated data have only Firth's, and else raise as ``fit`` does."""
        if self.separation and not self.firth:
            raise self.separation.with_traceback(None)
        return self._model

    @cached_property
    def covariance(self) -> Floats:
        """The inverse Hessian or the sandwich, which is formed when it is first read."""
        if len(self.names) > MOST_FITTED_PARAMETERS:
            raise InputError(
                f"The covariance is formed for at most {MOST_FITTED_PARAMETERS:,} estimates, but "
                f"there are {len(self.names):,}. contrast() gives the error of any combination."
            )
        errors = self.standard_errors
        matrix = np.full((len(errors), len(errors)), np.nan)
        np.fill_diagonal(matrix, np.where(np.isinf(errors), np.inf, np.nan))
        finite = np.flatnonzero(np.isfinite(errors))
        with np.errstate(all="ignore"):
            matrix[np.ix_(finite, finite)] = self._fitted.covariance.root.matrix(finite)
        return read_only(matrix)

    @property
    def p_values(self) -> Floats:
        """Two-sided, and accurate until they underflow at about 1e-308."""
        return two_tails(np.sqrt(self.statistics), self.df)

    @property
    def log_p_values(self) -> Floats:
        """Their natural logarithms, which never underflow."""
        return log_two_tails(np.sqrt(self.statistics), self.df)

    @property
    def odds_ratios(self) -> Floats:
        """The exponentials of the estimates. An intercept's is the odds where all columns are 0."""
        return odds(self.estimates)

    @property
    def aic(self) -> float:
        """Akaike's criterion: twice the number of parameters, less twice the log-likelihood."""
        return 2 * len(self.names) - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        """The Bayesian criterion. Its sample size is the total weight of the rows or groups."""
        size = self.residual_df + len(self.names)
        return len(self.names) * math.log(size) - 2 * self.log_likelihood

    @property
    def pseudo_r_squared(self) -> float:
        """McFadden's, from the likelihood of the single observations, however they are grouped."""
        null = self.null_deviance + self._within_groups
        return (self.null_deviance - self.deviance) / null if null else 0.0

    @property
    def _scores(self) -> int:
        """How many sets of coefficients there are."""
        return len(self.class_counts) - 1 if self._problem.multinomial else 1

    def _places_of(self, terms: object) -> Indices:
        """Those of the estimates of some terms or columns, class by class."""
        return places_of(self._problem, terms, self._scores)

    def _compared(self) -> tuple[list[object], object]:
        """The classes that have estimates, and the one that they are set against."""
        if self._problem.ordinal:
            return ["higher"], "lower"
        labels = list(self.class_counts)
        against = labels[0] if self.baseline is None else self.baseline
        return [label for label in labels if label != against], against


def places_of(problem: Problem, wanted: object, scores: int) -> Indices:
    """Among so many sets of estimates, those of the ``wanted`` terms or columns."""
    names, terms = problem.term_names, formula_terms(problem)
    columns = [*dict.fromkeys(j for x in several(wanted) for j in columns_named(names, terms, x))]
    return np.add.outer(len(names) * np.arange(scores), np.array(columns, np.intp)).ravel()


@np.errstate(over="ignore", under="ignore")
def odds(values: Floats) -> Floats:
    """The exponentials of log-odds, which may be 0 or infinite."""
    return np.exp(values)
