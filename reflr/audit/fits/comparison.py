"""Given parameters beside the nearest optimum: are they right and, if not, are they close?"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from reflr.audit.fits.intended import Intended
from reflr.audit.fits.measures import ROUNDING, excess_loss
from reflr.audit.fits.nearest_lasso import nearest_lasso_optimum
from reflr.audit.fits.predictions import PredictionErrors, prediction_errors
from reflr.data.data import Data
from reflr.errors import ConvergenceError, InputError, RankDeficientError
from reflr.fitting.api import certify, objective_for, ready_for_a_lasso
from reflr.fitting.conversion import fit_as_given
from reflr.fitting.lasso import solve as lasso
from reflr.model import Model
from reflr.numerics.arrays import Floats, floats
from reflr.problem import Problem, altered, require_problem
from reflr.training.target import Optima, optima_of

FIT_SERVES_UP_TO = 10  # digits: beyond these, the reference must be better than fit's
LOOSE_PROBABILITY = 0.01  # one percentage point, the least that a forecast usually shows
# Where events are rare, any small probability is within a point of the right one. This share of the
# null model's loss is about what an error of a tenth of each probability then costs.
LOOSE_LOSS = 1e-3


@dataclass(frozen=True, eq=False)
class Comparison:
    """``given`` must have the ``wanted`` digits, and its probabilities as many decimal places."""

    intended: Intended
    given: Floats
    wanted: float
    optima: Optima

    @cached_property
    def optimum(self) -> Floats:
        """The optimum or, if there are many, one close to ``given``.

        A lasso may have many up to rounding, even where ``fit`` could tell which is the exact one.
        """
        intended, given, optima = self.intended, self.given, self.optima
        if not np.isfinite(given).all():
            return optima.one
        one = _along_null_space(intended, given, optima) if optima.null_space.size else optima.one
        if not intended.problem.l1:
            return one
        if optima.unique and intended.digits(given, one).min() >= self.wanted:
            return one
        return nearest_lasso_optimum(intended.data, given, one, optima.unique)

    @cached_property
    def digits(self) -> Floats:
        """Those of each parameter."""
        return self.intended.digits(self.given, self.optimum)

    @cached_property
    def errors(self) -> PredictionErrors:
        of_chunk = partial(prediction_errors, self.given, self._predicting, 10.0**-self.wanted)
        errors: PredictionErrors = self.intended.data.reduce(of_chunk)
        return errors

    @cached_property
    def excess_loss(self) -> float:
        return excess_loss(self.intended.data, self.given, self._predicting)[0]

    def excess_loss_of(self, other: Floats) -> float:
        """That of other parameters, which often turn out to be the given ones."""
        if np.array_equal(other, self.given):
            return self.excess_loss
        return excess_loss(self.intended.data, other, self._predicting)[0]

    @property
    def has_digits(self) -> bool:
        return bool(self.digits.min() >= self.wanted)

    @property
    def is_right(self) -> bool:
        return self.has_digits and not self.errors.beyond_rounding

    @property
    def is_close(self) -> bool:
        """Whether it is near enough to be called loose, if no other problem explains it."""
        most_loss = LOOSE_LOSS * self.intended.null_loss
        return self.errors.probability <= LOOSE_PROBABILITY and self.excess_loss <= most_loss

    def is_tied_up_to_rounding(self) -> bool:
        """Of a problem with many optima, whether it has them only up to rounding."""
        if self.optima.unique or self.optima.null_space.size:
            return self.optima.unique or self.optima.up_to_rounding
        found = lasso.optimum(objective_for(ready_for_a_lasso(self.intended.data)))
        return found.is_level or not all(move.exact for move in found.moves)

    @property
    def _predicting(self) -> Floats:
        """All optima predict alike, but a lasso's may do so only up to rounding."""
        return self.optimum if self.intended.problem.l1 else self.optima.one


def compared(intended: Intended, given: Floats, digits: float) -> Comparison:
    """With ``fit``'s optimum or, if its own error could decide the verdict, with ``certify``'s."""
    problem, data = intended.problem, intended.data
    needs_proof = digits > FIT_SERVES_UP_TO
    if needs_proof:
        require_problem(problem, f"To judge more than {FIT_SERVES_UP_TO} digits, certify")
    by_fit = Comparison(intended, given, digits, optima_of(data))
    if not data.is_in_memory or (problem.l1 and not by_fit.optima.unique):  # certify would refuse
        return by_fit
    if needs_proof:
        try:
            return Comparison(intended, given, digits, optima_of(data, _proved))
        except (ConvergenceError, RankDeficientError):
            if not problem.l1:  # a lasso's tie prevents the proof
                raise
        except InputError as error:
            raise InputError(
                f"To judge more than {FIT_SERVES_UP_TO} digits, the audit takes the optimum from "
                f"certify, which refuses this problem. Ask for fewer digits. {error}"
            ) from None
    elif by_fit.errors.beyond_rounding and not by_fit.errors.beyond_fit:
        with suppress(InputError, ConvergenceError, RankDeficientError):  # too large, or tied
            return Comparison(intended, given, digits, optima_of(data, _proved))
    return by_fit


def _proved(data: Data[Problem]) -> Model:
    """Numbers that float64 cannot hold are rounded for ``certify``, and the effect is undone."""

    def in_float64(rounded: Problem, _: Floats | None) -> Model:
        return certify(altered(rounded, remainders=None)).model

    problem = data.sample
    return fit_as_given(problem, None, in_float64) if problem.remainders else certify(problem).model


@np.errstate(all="ignore")
def _along_null_space(intended: Intended, given: Floats, optima: Optima) -> Floats:
    floors = intended.floors[:, None]
    theirs, ours = (intended.table(each).T / floors for each in (given, optima.one))
    directions = optima.null_space / floors
    directions /= np.abs(directions).max(axis=0)
    nearest = ours + directions @ np.linalg.lstsq(directions, np.nan_to_num(theirs - ours))[0]
    # Moving between optima spreads the rounding of the largest parameter over the others.
    is_rounding = np.abs(nearest - theirs) <= ROUNDING * np.abs(ours).max()
    return floats(np.where(is_rounding.T.ravel(), given, (nearest * floors).T.ravel()))
