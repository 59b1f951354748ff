"""The active-set method: propose the signs, solve with them fixed, and check the zeros.

An active set's optimum is the lasso's if it has the set's signs, and no other slope is steeper than
the L1 strength. If a sign is wrong, go towards it until a coefficient reaches zero, and drop that.
If a slope is steeper, add its coefficient. The objective falls each time, so this ends.

See Osborne, Presnell and Turlach (2000), "A new approach to variable selection in least squares
problems".
"""

from dataclasses import dataclass, replace

import numpy as np

from reflr.errors import ConvergenceError
from reflr.fitting.lasso.active_set import ActiveSet
from reflr.fitting.lasso.flat import has_flat_direction, level_slopes
from reflr.fitting.lasso.kkt import Conditions, conditions_at
from reflr.fitting.lasso.proximal_newton import proposal
from reflr.fitting.lasso.smooth import Evidence, Solved, solve_with_signs
from reflr.fitting.lasso.ties import Move, free_moves
from reflr.fitting.objective import Objective
from reflr.fitting.solve import refined
from reflr.numerics.arrays import AnyArray, Floats

MOST_ACTIVE_SETS = 2_000  # a proposal is usually right, or wrong in a few signs
MOST_ROUNDINGS = 100  # a coefficient whose slope is steeper by so many must be able to enter


@dataclass(frozen=True)
class Optimum(Solved):
    """A solved set that meets the KKT conditions.

    Attributes:
        moves: Exact or nearly exact relations along which there are other optima.
        is_level: Whether the objective is also level in some direction, to float64's digits.
    """

    moves: tuple[Move, ...]
    is_level: bool

    @property
    def is_unique(self) -> bool:
        return not (self.moves or self.is_level)

    def table(self) -> AnyArray:
        """The parameters as a model reports them."""
        return self.active.widened(self.solution.table())


@np.errstate(all="ignore")
def optimum(objective: Objective, near: Floats | None = None) -> Optimum:
    """An optimum within ``fit``'s tolerance or, if it is tied up to rounding, within the KKT's."""
    theta, earlier = proposal(objective, near)
    theta = np.nan_to_num(theta)
    proposed = ActiveSet(objective, theta, np.sign(theta) * ~objective.predictor.no_l1)
    found = solve_with_signs(proposed, Evidence.WITHIN_ROUNDING, earlier)
    for _ in range(MOST_ACTIVE_SETS):
        kkt, is_level = _conditions(found)
        better, has_equal = _better_set(found, kkt, is_level)
        if better is None:
            return _optimum(found, kkt, is_level or has_equal)
        found = better
    raise unsettled()


def unsettled() -> ConvergenceError:
    return ConvergenceError(
        "The lasso's zeros did not settle. Drop nearly dependent columns, or add a small l2."
    )


def _better_set(found: Solved, kkt: Conditions, is_level: bool) -> tuple[Solved | None, bool]:
    """A better set if a zero breaks the KKT conditions, and whether an equally good one was met.

    Where a slope is too near the L1 strength to tell, solving with its coefficient decides.
    """
    has_equal = False
    for j in kkt.steepest_first(kkt.violated if is_level else kkt.violated | kkt.in_doubt):
        trial = found.with_entered(j, kkt.signs.flat[j])
        if trial.lacks_any_of(found) and not (kkt.violated.flat[j] or trial.is_below(found)):
            has_equal = True
        elif (trial.active.signs != found.active.signs).any():
            return trial, has_equal
    return None, has_equal


def _optimum(found: Solved, kkt: Conditions, is_level: bool) -> Optimum:
    """No error bound stands behind a level optimum, so there the slopes must speak for it."""
    if is_level and (kkt.excess > MOST_ROUNDINGS * kkt.error).any():
        raise unsettled()
    moves = kkt.free_moves or (
        () if is_level else free_moves(found.active, kkt.in_doubt, kkt.signs)
    )
    return Optimum(found.active, found.solution, found.earlier, tuple(moves), is_level)


def _conditions(found: Solved) -> tuple[Conditions, bool]:
    """The KKT conditions as sharply as they are needed, and whether the objective is level."""
    active = found.active
    kkt = conditions_at(active, found.solution)
    if found.solution.bound.accurate:
        if kkt.violated.any() or not kkt.in_doubt.any():
            return kkt, False
        may_tie = not active.objective.data.penalty.has_ridge
        if not (may_tie and has_flat_direction(active.with_signs(kkt.in_doubt, kkt.signs))):
            return conditions_at(active, refined(found.solution)), False
    return replace(kkt, error=level_slopes(active.objective, found.scores)), True
