"""The active-set method: confirm the proposed signs, or correct them one at a time.

See Osborne, Presnell and Turlach (2000), "A new approach to variable selection in least squares
problems".

An active set's optimum is the lasso's if it has the set's signs, and no other slope is steeper than
the L1 strength. If a sign is wrong, go towards it until a coefficient reaches zero, and drop that.
If a slope is steeper, add its coefficient. The objective falls each time, so this ends.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from reflr.data.limits import MOST_CERTIFIED_PARAMETERS
from reflr.errors import ConvergenceError, InputError
from reflr.fitting import tuning
from reflr.fitting.attempts import Attempt, best_attempt, first_attempt
from reflr.fitting.lasso.active_set import ActiveSet
from reflr.fitting.lasso.flat import (
    has_flat_direction,
    slope_errors,
    tie_slopes,
    with_flat_directions_held,
    without_flat_directions,
)
from reflr.fitting.lasso.kkt import Conditions, conditions_at, signs_in_doubt
from reflr.fitting.lasso.proximal_newton import proposal
from reflr.fitting.lasso.ties import free_moves, without_dependence, without_shifts
from reflr.fitting.objective import ScaledObjective
from reflr.numerics.arrays import AnyArray, Floats, Mask
from reflr.proof.intervals import Interval, representative

if TYPE_CHECKING:
    from reflr.fitting.lasso.in_balls import Outcome


@dataclass(frozen=True)
class Optimum:
    """A table of floats or fractions in the user's units, and its intervals if balls found it.

    The intervals are proved if digits were asked for.

    Attributes:
        ties: The coefficients on the very point of leaving zero, as far as can be told.
        movable: Those that other optima change. There are none if this is the only one.
        up_to_rounding: Whether some of those others are optima only up to rounding of the input.
        theta: The same table in scaled units, rounded.
        z: Its scores, unless float64 could not find them accurately.
    """

    values: AnyArray
    intervals: list[Interval] | None
    ties: Mask
    movable: Mask
    up_to_rounding: bool
    theta: Floats
    z: Floats | None


@np.errstate(all="ignore")
def optimum(
    objective: ScaledObjective, near: Floats | None = None, digits: int | None = None
) -> Optimum:
    """The optimum as ``fit`` promises it or, with ``digits``, proved."""
    theta = np.nan_to_num(proposal(objective, near))
    active = ActiveSet(objective, theta, np.sign(theta) * ~objective.data.shifts)
    visits: Counter[int] = Counter()
    for _ in range(tuning.MOST_ACTIVE_SETS):
        key = hash((active.signs + 3 * active.held).astype(np.int8).tobytes())
        visits[key] += 1
        trial = _Trial(active, visits[key], digits)
        better = trial.smaller() or trial.by_estimate() or trial.by_balls()
        if better is None:
            return trial.optimum()
        active = better
    raise ConvergenceError(
        f"The lasso's zeros had not settled after {tuning.MOST_ACTIVE_SETS:,} changes. Drop nearly "
        "dependent columns, or add a small l2."
    )


@dataclass(frozen=True)
class _Trial:
    """One visit to an active set. Each check returns a better set, if it finds one.

    Rounding could lead in a circle, so only balls may end a second visit.
    """

    active: ActiveSet
    visit: int
    digits: int | None

    @property
    def is_first_visit(self) -> bool:
        return self.visit == 1

    def smaller(self) -> ActiveSet | None:
        """Drop coefficients whose columns are dependent, or whose optimum has the wrong sign."""
        active = self.active
        is_plain = not (active.objective.data.l2 or active.held.any())
        if is_plain and (smaller := self._independent()):
            return smaller
        if not self.is_first_visit:
            return None
        first = self._first_attempt  # if it was flung to a wrong sign, more care would be wasted
        smaller = None if first.assessment.exists else active.left_for(first.point.theta)
        smaller = smaller or active.left_for(self._theta)
        if smaller or self._attempt.assessment.accurate or not is_plain:
            return smaller
        return without_flat_directions(active.at(self._theta))

    def _independent(self) -> ActiveSet | None:
        active = self.active
        if smaller := without_shifts(active):
            return smaller
        # With many classes flat directions are common, and an attempt on one is dear.
        is_many = len(active.signs) > 1 and active.signs.any()
        if self.is_first_visit and is_many and (smaller := without_flat_directions(active)):
            return smaller
        if self._first_attempt.assessment.independent:
            return None
        is_wide = not is_many and active.smooth.data.parameters > tuning.FEW_COLUMNS
        smaller = without_flat_directions(active) if is_wide and self.is_first_visit else None
        return smaller or without_dependence(active, exactly=not self.is_first_visit)

    def by_estimate(self) -> ActiveSet | None:
        """Add the coefficient that most clearly violates the KKT conditions."""
        kkt = self._conditions
        if kkt is None or not kkt.violated.any():
            return None
        j = int(np.where(kkt.violated, kkt.excess / kkt.error, 0.0).argmax())
        return self.active.at(self._theta).with_sign(j, kkt.signs.flat[j])

    def by_balls(self) -> ActiveSet | None:
        """Settle what float64 left in doubt. If that takes too long, hold the flat directions."""
        if self._held and not self._affordable_stages:
            return self._held
        try:
            return self._proof.better if self._proof else None
        except ConvergenceError:
            if not self._held:
                raise
            return self._held

    def optimum(self) -> Optimum:
        found = self.active.at(self._theta)
        moves = list(self._conditions.free_moves if self._conditions else [])
        ties = np.zeros(self.active.signs.shape, dtype=bool)
        movable = ties | self.active.held
        if proof := self._proof:
            ties |= proof.ties
            moves = moves or free_moves(self.active, ties, proof.signs)
            if ties.any() and self._may_be_flat:
                movable |= ties & has_flat_direction(found.with_signs(ties, proof.signs))
            values = np.reshape([*map(representative, proof.intervals)], ties.shape)
        else:
            values = self.active.widened(self._attempt.answer())
            if self._conditions:  # where balls are too dear, one in doubt may do as well as another
                movable |= self._conditions.in_doubt
        is_rounded = bool(movable.any()) or not all(move.exact for move in moves)
        movable.flat[[j for move in moves for j in move.changes]] = True
        intervals = proof.intervals if proof else None
        z = self._attempt.scores if self._attempt.assessment.accurate else None
        return Optimum(values, intervals, ties, movable, is_rounded, found.theta, z)

    @cached_property
    def _first_attempt(self) -> Attempt:
        return first_attempt(self.active.smooth, self.active.theta[:, self.active.places])

    @cached_property
    def _attempt(self) -> Attempt:
        return best_attempt(self._first_attempt)

    @property
    def _theta(self) -> Floats:
        return self._attempt.point.theta + self._attempt.step

    @property
    def _can_be_proved(self) -> bool:
        data = self.active.smooth.data
        return bool(data.l2) or data.parameters <= MOST_CERTIFIED_PARAMETERS

    @property
    def _may_be_flat(self) -> bool:
        """A ridge curves every direction, and a proof must follow them all."""
        return not (self.digits or self.active.objective.data.l2)

    @cached_property
    def _held(self) -> ActiveSet | None:
        """The set with its flat directions held, if those are what float64 failed on."""
        active = self.active
        may_hold = self._may_be_flat and self._can_be_proved and self.visit <= tuning.HASTY_VISITS
        if self._attempt.assessment.accurate or not may_hold:
            return None
        there = active if active.left_for(self._theta) else active.at(self._theta)
        return with_flat_directions_held(there)

    @property
    def _affordable_stages(self) -> int:
        """How many steps in balls may go to following a flat direction. Too few are none."""
        data = self.active.smooth.data
        work = len(data) * data.scores * (data.parameters**2 + tuning.EXPONENTIAL_COST)
        stages = int(tuning.FLAT_WORK / work)
        return stages if stages >= tuning.FEWEST_STAGES else 0

    @cached_property
    def _conditions(self) -> Conditions | None:
        """The KKT conditions in float64, if those can be trusted."""
        if self._attempt.assessment.accurate and (self.is_first_visit or not self._can_be_proved):
            return conditions_at(self.active, self._attempt)
        return None

    @cached_property
    def _tied(self) -> Mask:
        tied = np.zeros(self.active.signs.shape, dtype=bool)
        for move in self._conditions.free_moves if self._conditions else ():
            tied.flat[list(move.changes)] = True
        return tied

    @cached_property
    def _gentle(self) -> Floats | None:
        """The slopes up to which a flat direction is a tie, once following it has failed."""
        active = self.active.at(self._theta)
        is_held = active.held.any()
        # A second visit gives balls their turn at a flat direction, and a third shows a circle.
        is_circle = self.visit > (2 if self._affordable_stages else 1)
        if not (self._may_be_flat and (is_held or is_circle)):
            return None
        gentle = tie_slopes(active)
        return np.maximum(gentle, slope_errors(active)) if is_held and self.visit > 1 else gentle

    def _is_flat_and_large(self, kkt: Conditions) -> bool:
        """Whether the doubt is about a flat direction, on data too large for even a few digits."""
        data = self.active.objective.data
        is_large = len(data) * data.scores * tuning.FEWEST_TIE_DIGITS > tuning.TIE_WORK
        if not (is_large and self._may_be_flat and kkt.in_doubt.any()):
            return False
        return has_flat_direction(self.active.at(self._theta).with_signs(kkt.in_doubt, kkt.signs))

    @cached_property
    def _proof(self) -> "Outcome | None":
        """The same in balls, if they are asked for or float64 leaves doubt."""
        if kkt := self._conditions:
            is_asked = self.digits and not kkt.free_moves
            in_doubt = kkt.in_doubt.any() or signs_in_doubt(self._attempt)
            in_doubt = (in_doubt and not self._is_flat_and_large(kkt)) or self.active.held.any()
            if not (is_asked or (in_doubt and self._can_be_proved)):
                return None
        if self.digits and not self._can_be_proved:
            raise InputError(
                f"With no l2, certify takes at most {MOST_CERTIFIED_PARAMETERS:,} parameters that "
                f"are not zero, but the optimum has {self.active.smooth.data.parameters:,}. Raise "
                "l1, or add an l2."
            )
        from reflr.fitting.lasso.in_balls import Estimate, Proof

        active = self.active.at(self._theta) if kkt else self.active
        most = self._affordable_stages if self._held else np.inf
        is_hasty = self.visit <= tuning.HASTY_VISITS
        arguments = active, self._attempt, is_hasty, self._tied, most
        data = active.objective.data
        is_tiny = len(data) * data.parameters <= tuning.TINY_ENTRIES  # its promise has no floor
        is_rigorous = self.digits or (is_tiny and self._gentle is None)
        proof = Proof(*arguments) if is_rigorous else Estimate(*arguments, self._gentle)
        return proof.outcome(self.digits or tuning.FLOAT64_DIGITS)
