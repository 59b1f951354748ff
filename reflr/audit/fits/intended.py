"""The problem that was meant, and the sums over its rows that every part of an audit reads."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.special import entr

from reflr.audit.fits.measures import loss_of
from reflr.data.data import Data
from reflr.inputs.moments import Moments, moments_of
from reflr.numerics.arrays import Floats, floats
from reflr.problem import Problem

EXACT_DIGITS = 16.0  # what an exact float64 number is said to have


@dataclass(frozen=True, eq=False)
class Intended:
    """A problem, for which each sum takes a pass when it is first needed."""

    problem: Problem

    @property
    def data(self) -> Data[Problem]:
        return self.problem.data

    @property
    def columns(self) -> int:
        return self.data.sample.observations.columns

    @property
    def intercepts(self) -> int:
        """How many each score has. An ordinal problem's are its thresholds."""
        return self.data.sample.observations.intercepts

    @property
    def penalties(self) -> tuple[float, float]:
        """``l2`` and ``l1``."""
        return self.problem.l2, self.problem.l1

    @property
    def mean_factor(self) -> float:
        """The mean of the columns' ``penalty_factor``."""
        factors = self.problem.penalty_factor
        return 1.0 if factors is None else float(factors.mean())

    @cached_property
    def rows(self) -> int:
        """How many there are, with any of weight 0."""
        return int(self.data.reduce(lambda chunk: len(chunk.y), weightless=True))

    @cached_property
    def moments(self) -> Moments:
        moments: Moments = self.data.reduce(moments_of)
        return moments

    @cached_property
    def null_loss(self) -> float:
        """The loss of predicting each class's share of the weight, or of its set, for every row."""
        if self.problem.matched is not None:
            return float(self.data.reduce(partial(loss_of, np.zeros(self.columns))))
        moments = self.moments
        return float(moments.weight * entr(moments.class_weights / moments.weight).sum())

    @cached_property
    def floors(self) -> Floats:
        """For each term, the size below which ``fit`` promises an absolute error."""
        absorbs_means = self.problem.intercept or self.problem.matched is not None
        spread = np.hypot(self.moments.deviations, 0 if absorbs_means else self.moments.means)
        return np.append(1 / np.where(spread > 0, spread, 1), [1.0] * self.intercepts)

    def is_a_model(self, parameters: Floats) -> bool:
        """Whether any thresholds increase. If not, some probabilities are not positive."""
        return not (self.problem.ordinal and (np.diff(parameters[self.columns :]) <= 0).any())

    @np.errstate(all="ignore")
    def digits(self, given: Floats, optimum: Floats) -> Floats:
        """Each parameter's correct digits, from 0 to 16, by the measure of ``fit``'s promise."""
        sizes = np.maximum(np.abs(optimum), np.resize(self.floors, len(optimum)))
        digits = np.nan_to_num(-np.log10(np.abs(given - optimum) / sizes), nan=0.0)
        return floats(digits.clip(0, EXACT_DIGITS) + 0.0)

    def table(self, parameters: Floats) -> Floats:
        """A view of the parameters with one row a score."""
        return parameters.reshape(-1, self.data.sample.observations.width)

    def coefficients(self, parameters: Floats) -> Floats:
        """The same without the intercepts."""
        return self.table(parameters)[:, : self.columns]

    def centred(self, parameters: Floats) -> Floats:
        """The parameters in the form in which a model holds them."""
        predictor = self.data.sample.observations.predictor
        return floats(predictor.centred(self.table(parameters)).ravel())
