"""The KKT conditions in balls. What all their digits cannot decide is a tie."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import compress

import numpy as np

from reflr.errors import ConvergenceError
from reflr.fitting.attempts import Attempt
from reflr.fitting.handover import stages
from reflr.fitting.lasso.active_set import ActiveSet
from reflr.fitting.lasso.flat import has_flat_direction
from reflr.fitting.tuning import FEWEST_TIE_DIGITS, SETTLED, TIE_DIGITS, TIE_WORK
from reflr.numerics.arrays import AnyArray, Floats, Mask
from reflr.numerics.balls import balls, each, midpoint, precision
from reflr.numerics.rationals import fractions, rounded
from reflr.proof.intervals import Interval, reported, representative, settled
from reflr.proof.refinement import FIRST_BITS, Stage
from reflr.proof.zeros import loss_slopes, slopes_against_strength


@dataclass(frozen=True)
class Outcome:
    """A ``better`` active set, or else the intervals of all parameters.

    Attributes:
        ties: The coefficients on the very point of leaving zero, as far as can be told.
        signs: The sign that each coefficient has, or would take.
    """

    better: ActiveSet | None
    intervals: list[Interval] = field(default_factory=list)
    ties: Mask = field(default_factory=lambda: np.array(False))
    signs: Floats = field(default_factory=lambda: np.zeros(()))


@dataclass(frozen=True)
class Proof:
    """Proves the optimum of an active set, or finds that another set is better.

    Attributes:
        is_hasty: Whether to leave once a step leads to a wrong sign, before it is proved to be one.
            A set with a wrong sign may have no optimum to prove.
        tied: The coefficients that are known to tie, so that no proof could hold them at zero.
        most_stages: If so many steps do not give the first digits, it raises ``ConvergenceError``.
    """

    active: ActiveSet
    attempt: Attempt
    is_hasty: bool
    tied: Mask
    most_stages: float = np.inf

    def outcome(self, digits: int) -> Outcome:
        active = self.active
        for count, wanted in enumerate(self._digits(digits)):
            values, proved = self._optimum(wanted, np.inf if count else self.most_stages)
            if better := active.left_for(self._scaled(values)):
                return Outcome(better)
            held = fractions(active.widened(values) * active.held)
            intervals = list(zip(held.flat, held.flat, strict=True))
            for place, interval in zip(active.entries.tolist(), proved, strict=True):
                intervals[place] = interval
            verdicts, signs = slopes_against_strength(active.objective.data, intervals, wanted)
            signs = np.where(active.signs, active.signs, signs * ~active.objective.data.shifts)
            verdicts[(active.signs != 0) | self.tied] = -1
            if better := self._better(active.at(self._scaled(values)), intervals, verdicts, signs):
                return Outcome(better)
            if verdicts.all() and active.widened(values)[active.signs != 0].all():
                break
        intervals = reported(
            [*compress(intervals, active.objective.data.free.flat)], active.objective.data
        )
        ties = np.where(active.signs, active.widened(values) == 0, verdicts >= 0)
        return Outcome(None, intervals, ties, signs)

    def _better(
        self, active: ActiveSet, intervals: list[Interval], verdicts: Floats, signs: Floats
    ) -> ActiveSet | None:
        """The set with a coefficient whose slope is beyond the strength, if there is one."""
        j = int(verdicts.argmax())
        return active.with_sign(j, signs.flat[j]) if verdicts.flat[j] > 0 else None

    def _digits(self, asked: int) -> list[int]:
        return [asked, *(more for more in TIE_DIGITS if more > asked)]

    def _optimum(self, digits: int, most_stages: float) -> tuple[AnyArray, list[Interval]]:
        """The table on the places and its intervals. There are none if haste found a wrong sign."""
        objective = self.attempt.objective
        data = objective.data
        if not data.parameters:
            return self._table(np.zeros(0, dtype=object)), []
        assert data.signs is not None
        at_start = np.zeros(())
        for count, stage in enumerate(self._stages(digits)):
            if count > most_stages:
                raise ConvergenceError("The balls had not followed a flat direction to its end.")
            values = self._table(stage.parameters)
            # Along a flat direction, the wrong sign of the start may be float64's rounding.
            wrong = np.maximum(-data.signs * self._scaled(values), 0) * objective.scaling.size
            at_start = at_start if count else wrong
            if self.is_hasty and (wrong > 2 * at_start + SETTLED).any():
                return values, []
        intervals = stage.intervals or []
        return self._table(np.array([*map(representative, intervals)])), intervals

    def _stages(self, digits: int) -> Iterator[Stage]:
        data = self.attempt.objective.data
        return stages(self.attempt, lambda intervals: settled(reported(intervals, data), digits))

    def _table(self, parameters: AnyArray) -> AnyArray:
        data = self.attempt.objective.data
        return data.table(parameters) + (0 if data.held is None else fractions(data.held))

    def _scaled(self, values: AnyArray) -> Floats:
        objective = self.attempt.objective
        return rounded(
            objective.data.against_baseline(objective.scaling.from_user(values, fractions))
        )


@dataclass(frozen=True)
class Estimate(Proof):
    """The same by iterative refinement, which needs no Hessian in balls, and so proves nothing.

    Attributes:
        gentle: A table of slopes, if a flat direction with none steeper is to count as a tie.
    """

    gentle: Floats | None = None

    def _better(
        self, active: ActiveSet, intervals: list[Interval], verdicts: Floats, signs: Floats
    ) -> ActiveSet | None:
        data = active.objective.data
        beyond = verdicts > 0
        if self.gentle is not None and (active.held | beyond).any():
            with precision(FIRST_BITS):
                slopes = loss_slopes(data, intervals) + data.l1 * signs
                slopes = active.objective.scaling.gradient_from_user(slopes, balls)
                is_steep = ~(abs(slopes) < self.gentle)
            if (active.held & is_steep).any():
                return replace(active, held=active.held & ~is_steep)
            if (beyond & is_steep).any():
                verdicts = verdicts * is_steep
            elif has_flat_direction(active.with_signs(beyond, signs)):
                return None
        return super()._better(active, intervals, verdicts, signs)

    def _digits(self, asked: int) -> list[int]:
        data = self.active.objective.data
        if self.active.held.any():  # it is a tie already
            return [FEWEST_TIE_DIGITS]
        affordable = min(TIE_WORK // (len(data) * data.scores), TIE_DIGITS[-1])
        return [FEWEST_TIE_DIGITS, *[affordable] * (affordable > FEWEST_TIE_DIGITS)]

    def _stages(self, digits: int) -> Iterator[Stage]:
        """Until the parameters' errors leave each slope so many digits of the strength."""
        if not self.attempt.assessment.accurate:  # a damped Hessian would hide a flat direction
            yield from super()._stages(digits)
            return
        objective = self.active.objective
        data = objective.data
        largest = fractions(data.rows.largest())
        total = Fraction(objective.total_weight) / Fraction(2) ** objective.scaling.weight_exponent
        allowed = min(Fraction(1), Fraction(data.l1) / total / largest.max()) / 10**digits
        sizes = largest[self.active.entries % data.width]
        for stage in stages(self.attempt, lambda _: False):
            if stage.errors is not None:
                radii = each(lambda error: midpoint(error.upper()), stage.errors)
                if radii @ sizes <= allowed:
                    ends = stage.parameters - radii, stage.parameters + radii
                    yield replace(stage, intervals=list(zip(*ends, strict=True)))
                    return
            yield stage
