"""What float64 leaves in doubt about an active set: whether balls decide it, and at what cost."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from reflr.data.limits import MOST_CERTIFIED_PARAMETERS
from reflr.errors import ConvergenceError, InputError
from reflr.fitting import tuning
from reflr.fitting.attempts import Attempt
from reflr.fitting.lasso.active_set import ActiveSet
from reflr.fitting.lasso.flat import (
    has_flat_direction,
    slope_errors,
    tie_slopes,
    with_flat_directions_held,
)
from reflr.fitting.lasso.kkt import Conditions, signs_in_doubt
from reflr.fitting.promise import is_tiny
from reflr.numerics.arrays import Floats, Mask

if TYPE_CHECKING:
    from reflr.fitting.lasso.in_balls import Outcome


def can_be_proved(active: ActiveSet) -> bool:
    """Whether balls can take so many parameters."""
    data = active.smooth.data
    return bool(data.l2) or data.parameters <= MOST_CERTIFIED_PARAMETERS


@dataclass(frozen=True)
class Doubt:
    """After an ``attempt`` on an active set, with its ``kkt`` conditions if those can be trusted.

    Attributes:
        visit: How often the search has come to this set.
        digits: Those that are to be proved, if any.
    """

    active: ActiveSet
    attempt: Attempt
    kkt: Conditions | None
    visit: int
    digits: int | None

    def better(self) -> ActiveSet | None:
        """The set that balls find. If that takes too long, this one with flat directions held."""
        if self._held and not self._affordable_stages:
            return self._held
        try:
            return self.outcome.better if self.outcome else None
        except ConvergenceError:
            if not self._held:
                raise
            return self._held

    @cached_property
    def outcome(self) -> "Outcome | None":
        """The KKT conditions in balls, if they are asked for or needed."""
        if not self._needs_balls:
            return None
        if self.digits and not can_be_proved(self.active):
            raise InputError(
                f"With no l2, certify takes at most {MOST_CERTIFIED_PARAMETERS:,} parameters that "
                f"are not zero, but the optimum has {self.active.smooth.data.parameters:,}. Raise "
                "l1, or add an l2."
            )
        from reflr.fitting.lasso.in_balls import Estimate, Proof

        active = self.end if self.kkt else self.active
        is_hasty = self.visit <= tuning.HASTY_VISITS
        most = self._affordable_stages if self._held else np.inf
        arguments = active, self.attempt, is_hasty, self._tied, most
        is_rigorous = self.digits or (is_tiny(active.objective.data) and self._gentle is None)
        proof = Proof(*arguments) if is_rigorous else Estimate(*arguments, self._gentle)
        return proof.outcome(self.digits or tuning.FLOAT64_DIGITS)

    def undecided(self) -> Mask:
        """The coefficients that might have other values at no cost that could be measured."""
        if outcome := self.outcome:
            return self.active.held | outcome.ties & self._is_flat(outcome.ties, outcome.signs)
        assert self.kkt
        return self.kkt.in_doubt  # balls were too dear

    @property
    def _needs_balls(self) -> bool:
        kkt = self.kkt
        if kkt is None or self.active.held.any() or (self.digits and not kkt.free_moves):
            return True
        data = self.active.objective.data
        is_large = len(data) * data.scores * tuning.FEWEST_TIE_DIGITS > tuning.TIE_WORK
        if not can_be_proved(self.active) or (is_large and self._is_flat(kkt.in_doubt, kkt.signs)):
            return False
        return bool(kkt.in_doubt.any()) or signs_in_doubt(self.attempt)

    @cached_property
    def end(self) -> ActiveSet:
        """The active set at the point where the attempt ended."""
        return self.active.at(self.attempt.point.theta + self.attempt.step)

    @cached_property
    def _tied(self) -> Mask:
        tied = np.zeros(self.active.signs.shape, dtype=bool)
        for move in self.kkt.free_moves if self.kkt else ():
            tied.flat[list(move.changes)] = True
        return tied

    @property
    def _may_be_flat(self) -> bool:
        """A ridge curves every direction, and a proof must follow them all."""
        return not (self.digits or self.active.objective.data.l2)

    def _is_flat(self, entering: Mask, signs: Floats) -> bool:
        """Whether there is a flat direction once these coefficients may take these signs."""
        may_be = self._may_be_flat and bool(entering.any())
        return may_be and has_flat_direction(self.end.with_signs(entering, signs))

    @cached_property
    def _held(self) -> ActiveSet | None:
        """The set with its flat directions held, if those are what float64 failed on."""
        active = self.active
        may_hold = self._may_be_flat and can_be_proved(active) and self.visit <= tuning.HASTY_VISITS
        if self.attempt.assessment.accurate or not may_hold:
            return None
        has_wrong_sign = (self.end.theta * active.signs < 0).any()
        return with_flat_directions_held(active if has_wrong_sign else self.end)

    @property
    def _affordable_stages(self) -> int:
        """How many steps in balls may go to following a flat direction. Too few are none."""
        data = self.active.smooth.data
        work = len(data) * data.scores * (data.parameters**2 + tuning.EXPONENTIAL_COST)
        stages = int(tuning.FLAT_WORK / work)
        return stages if stages >= tuning.FEWEST_STAGES else 0

    @cached_property
    def _gentle(self) -> Floats | None:
        """The slopes up to which a flat direction is a tie, once following it has failed."""
        is_held = self.active.held.any()
        # A second visit gives balls their turn at a flat direction, and a third shows a circle.
        is_circle = self.visit > (2 if self._affordable_stages else 1)
        if not (self._may_be_flat and (is_held or is_circle)):
            return None
        gentle = tie_slopes(self.end)
        return np.maximum(gentle, slope_errors(self.end)) if is_held and self.visit > 1 else gentle
