"""The lasso's optimum in ball arithmetic, for ``certify``. What no digits can decide is a tie."""

from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import compress

import numpy as np

from reflr.errors import InputError
from reflr.fitting.curvature.products import takes_any_width
from reflr.fitting.lasso.active_set import ActiveSet
from reflr.fitting.lasso.solve import MOST_ACTIVE_SETS, Optimum, unsettled
from reflr.fitting.lasso.ties import Move, free_moves, without_dependence, without_shifts
from reflr.fitting.solution import Solution
from reflr.fitting.to_proof import proved, ridge_suffices
from reflr.limits import MOST_CERTIFIED_PARAMETERS
from reflr.numerics.arrays import Mask
from reflr.proof.intervals import Interval, reported
from reflr.proof.zeros import slopes_against_strength

TIE_DIGITS = (60, 400)  # a slope that equals the L1 strength to 400 digits is a tie


@dataclass(frozen=True)
class Proof:
    """An interval for each reported parameter. They are proved unless there are ties.

    Attributes:
        ties: The coefficients on the very point of leaving zero, as far as can be told.
        moves: Any moves among those to other optima.
    """

    intervals: list[Interval]
    ties: Mask
    moves: list[Move]


@np.errstate(all="ignore")
def proof_of(found: Optimum, digits: int) -> Proof:
    """The active-set method once more, from what ``fit`` found, with every decision in balls."""
    active, solution = found.active, found.solution
    # To leave at the first wrong sign saves time, and a set may have no optimum to prove. But
    # rounding could then lead in a circle, so a set that comes up again is solved to the end.
    seen: set[bytes] = set()
    for _ in range(MOST_ACTIVE_SETS):
        signs = active.signs.astype(np.int8).tobytes()
        outcome = _proof_or_better(active, solution, digits, signs not in seen)
        if isinstance(outcome, Proof):
            return outcome
        seen.add(signs)
        active = outcome
        while not active.objective.data.penalty.has_ridge and (
            smaller := without_shifts(active) or without_dependence(active, within_rounding=False)
        ):
            active = smaller
        point = active.smooth.at(active.theta[:, active.places])
        solution = replace(
            solution, objective=active.smooth, theta=point.theta, point=point, step=0 * point.theta
        )
    raise unsettled()


def _proof_or_better(
    active: ActiveSet, solution: Solution, digits: int, may_give_up: bool
) -> Proof | ActiveSet:
    data = active.objective.data
    parameters = active.smooth.predictor.parameters
    if parameters > MOST_CERTIFIED_PARAMETERS and not ridge_suffices(data):
        case, advice = f"For the {data.family.name} model", ""
        if takes_any_width(data) and not data.penalty.is_coercive:
            case = "With a penalty_factor of 0"
        elif takes_any_width(data):
            case, advice = "With no l2", ", or add an l2"
        raise InputError(
            f"{case}, certify takes at most {MOST_CERTIFIED_PARAMETERS:,} parameters that "
            f"are not zero, but the optimum has {parameters:,}. Raise l1{advice}."
        )
    for wanted in [digits, *(more for more in TIE_DIGITS if more > digits)]:
        solution = proved(solution, wanted, active.is_left_far if may_give_up else None)
        # A coefficient that seems to be exactly 0 stays in the set, to be tried with more digits.
        strictly = replace(solution.bound, errors=-np.spacing(np.zeros(())))
        if smaller := active.left_for(solution.theta, strictly):
            return smaller
        intervals = [(Fraction(0), Fraction(0))] * active.signs.size
        for place, interval in zip(active.entries.tolist(), solution.intervals or [], strict=True):
            intervals[place] = interval
        verdicts, signs = slopes_against_strength(data, intervals, wanted)
        is_active = active.signs != 0
        if (beyond := np.flatnonzero((verdicts > 0) & ~is_active)).size:
            return active.at(solution.theta).with_sign(beyond[0], signs.flat[beyond[0]])
        holds_zero = np.reshape([low <= 0 <= high for low, high in intervals], signs.shape)
        if not (ties := np.where(is_active, holds_zero, verdicts == 0)).any():
            break
    intervals = reported([*compress(intervals, data.predictor.free.flat)], data)
    return Proof(
        intervals, ties, free_moves(active, ties, np.where(is_active, active.signs, signs))
    )
