"""The lasso's second phase: solve an active set's smooth problem, dropping what has to go."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from reflr.fitting.curvature.hessian import EarlierHessian
from reflr.fitting.lasso.active_set import CLEAR_FALL, ActiveSet
from reflr.fitting.lasso.flat import stationary
from reflr.fitting.lasso.ties import (
    has_rare_columns,
    without_dependence,
    without_flat_directions,
    without_shifts,
)
from reflr.fitting.objective import Scores
from reflr.fitting.solution import Solution
from reflr.fitting.solve import FLOAT64_DIGITS, first_solution, refined, solutions


class Evidence(Enum):
    """What it takes to drop a coefficient. Only a fall of the objective rules out a circle."""

    WITHIN_ROUNDING = auto()  # even a rise within rounding will do, which suits only a proposal
    ROUGH = auto()  # some iterate has its sign wrong, which saves solving a set that is wrong
    ACCURATE = auto()  # an accurate solution, or an iterate in balls, has its sign wrong


@dataclass(frozen=True)
class Solved:
    """An active set at the solution of its smooth problem, which has the set's signs.

    The solution is accurate or, if the objective is level in some direction, only stationary.
    """

    active: ActiveSet
    solution: Solution
    earlier: EarlierHessian | None

    @property
    def scores(self) -> Scores:
        """The point, for the whole objective."""
        return Scores(self.active.theta, self.solution.scores().z)

    def is_below(self, other: "Solved") -> bool:
        """Whether the objective is lower here, by more than its rounding."""
        value = self.active.objective.value
        return value(self.scores) < (1 - CLEAR_FALL) * value(other.scores)

    def lacks_any_of(self, other: "Solved") -> bool:
        """Whether some coefficient of the other set is 0 here."""
        return bool(other.active.signs[self.active.signs == 0].any())

    def with_entered(self, j: int, sign: float) -> "Solved":
        """The same once coefficient ``j`` has had its chance to take this sign."""
        larger = self.active.with_sign(j, sign)
        found = solve_with_signs(larger, Evidence.ROUGH, self.earlier)
        if found.lacks_any_of(self) and not found.is_below(self):
            return solve_with_signs(larger, Evidence.ACCURATE)
        return found


def solve_with_signs(
    active: ActiveSet, evidence: Evidence, earlier: EarlierHessian | None = None
) -> Solved:
    """Drop coefficients until the optimum of the rest has their signs."""
    while isinstance(found := _solution_or_smaller(active, evidence, earlier), ActiveSet):
        active = found
    return Solved(active.at(found.theta), found, earlier)


def _solution_or_smaller(
    active: ActiveSet, evidence: Evidence, earlier: EarlierHessian | None
) -> Solution | ActiveSet:
    """The optimum of the smooth problem, or a smaller set on the way to it."""
    may_tie = not active.objective.data.penalty.has_ridge
    within_rounding = evidence is Evidence.WITHIN_ROUNDING
    is_rough = evidence is not Evidence.ACCURATE
    if may_tie and (smaller := without_shifts(active)):
        return smaller
    # Newton's method is slow to fail on a flat direction.
    is_likely = (
        may_tie
        and is_rough
        and (len(active.signs) > 1 or has_rare_columns(active.objective.data, active.signs))
    )
    if is_likely and (smaller := without_flat_directions(active, within_rounding)):
        return smaller
    earlier = earlier and earlier.keep(active.places, active.smooth.predictor.free)
    first = first_solution(active.smooth, active.theta[:, active.places], earlier)
    may_be_dependent = may_tie and not first.bound.independent
    if may_be_dependent and (smaller := without_dependence(active, within_rounding)):
        return smaller
    for solution in solutions(first):
        if solution.bound.accurate:
            solution = refined(solution) if _has_sign_in_doubt(solution) else solution
            return active.left_for(solution.theta, solution.bound) or solution
        if is_rough and (smaller := active.left_for(solution.theta, solution.bound)):
            return smaller
    if may_tie and (found := stationary(active, solution)):
        return found
    from reflr.fitting.to_proof import proved

    # With no ridge, a set that has a wrong sign may have no optimum for the balls to reach.
    solution = proved(solution, FLOAT64_DIGITS, active.is_left_far if is_rough or may_tie else None)
    return active.left_for(solution.theta, solution.bound) or solution


def _has_sign_in_doubt(solution: Solution) -> bool:
    predictor = solution.objective.predictor
    is_small = np.abs(solution.theta) <= solution.bound.errors
    return bool((is_small & predictor.free & ~predictor.no_l1).any())
