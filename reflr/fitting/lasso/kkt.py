"""The KKT conditions in float64: no slope at a zero coefficient is steeper than the L1 strength."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

import numpy as np

from reflr.data.rounding import SLACK_ULPS, shares_of_spread, surveyed_resolutions
from reflr.data.rows import Block
from reflr.fitting.lasso.active_set import ActiveSet
from reflr.fitting.lasso.ties import KKT_SAFETY, WIDEST_TIE, Move, moves_among, spanned
from reflr.fitting.loss import Loss
from reflr.fitting.objective import Objective, Scores
from reflr.fitting.solution import Solution
from reflr.numerics.arrays import EPSILON, Floats, Mask

STRENGTH_ROUNDING = 16 * EPSILON  # what a standard deviation may add to a column's own strength
MOST_SCORE_ERROR = 1e-8  # if rounding θ moves a score further, float64 cannot hold the optimum


@dataclass(frozen=True)
class Conditions:
    """A table for each of the first three.

    Attributes:
        excess: By how much a slope exceeds the strength. It is −∞ where that cannot matter.
        error: How far off that can be.
        signs: The sign that each coefficient would take on leaving zero.
        free_moves: Any moves to other optima.
    """

    excess: Floats
    error: Floats
    signs: Floats
    free_moves: tuple[Move, ...] = ()

    @property
    def violated(self) -> Mask:
        return self.excess > self.error

    @property
    def in_doubt(self) -> Mask:
        return ~(np.abs(self.excess) > self.error)

    def steepest_first(self, wanted: Mask) -> list[int]:
        """The places of these entries in the flattened table, the most clearly violated first."""
        places = np.flatnonzero(wanted)
        return [*places[np.argsort(-(self.excess / self.error).flat[places], kind="stable")]]


def conditions_at(active: ActiveSet, solution: Solution) -> Conditions:
    """At a solution of the active set's smooth problem."""
    objective = active.objective
    objective = objective.on_sample() if objective.losses.is_whole else objective
    data = objective.data
    at = Scores(active.theta, solution.scores().z)
    g, squares, sizes = objective.reduce(_sums, at)
    at_zero = (active.signs == 0) & ~objective.predictor.no_l1
    excess = np.where(at_zero, np.abs(g) - objective.penalty.l1, -np.inf)
    # |r| is at least the curvature, so Cauchy–Schwarz bounds every kind of error by these.
    norms, total = np.sqrt(squares), np.sqrt(sizes.sum(axis=0))
    of_distance = KKT_SAFETY * norms * solution.bound.decrement
    of_theta = np.hypot.reduce(norms * active.theta, axis=None)
    of_rounding = KKT_SAFETY * EPSILON * norms * (2 * total + of_theta)
    error = np.where(at_zero, of_distance + of_rounding, 0)
    if not (np.abs(excess) > error).all():  # beside an outlier that bound is far too large
        error = np.fmin(error, of_distance + slope_errors(objective, at))
    conditions = Conditions(excess, error, -np.sign(g))
    if data.penalty.has_ridge:
        return conditions
    # A column that the active ones make up, but for the rounding of the input, has nearly a tie.
    coarsest = np.maximum(surveyed_resolutions(data), data.resolution).max()
    away = objective.scaling.away
    of_active = min(SLACK_ULPS * coarsest * away[active.places].max(initial=0), WIDEST_TIE)
    slack = SLACK_ULPS * coarsest * (norms + away * total)
    slack += (shares_of_spread(coarsest) + of_active) * norms
    margin = error + np.where(at_zero, KKT_SAFETY * slack * total, 0)
    near = ~(np.abs(excess) > margin)
    return conditions if (excess > margin).any() else _with_ties(active, conditions, near)


def slope_errors(objective: Objective, at: Scores) -> Floats:
    """What rounding can add to each slope, followed row by row."""
    return KKT_SAFETY * objective.reduce(partial(_slope_errors, at.theta), at)


def _slope_errors(theta: Floats, loss: Loss, z: Floats) -> Floats:
    """What an ulp in each residual r, and in each term of each score, adds to the gradient."""
    residuals = np.abs(loss.residuals(z))

    def of_block(span: slice, block: Block) -> Floats:
        block, r = block.mapped(abs), residuals[:, span]
        of_scores = np.fmin(EPSILON * block.times(np.abs(theta)), MOST_SCORE_ERROR)
        of_others = np.nan_to_num((r * of_scores).sum(axis=0) / r.sum(axis=0))
        return block.sums(r * (2 * EPSILON + of_scores + of_others))

    return loss.rows.total(of_block, len(theta))


def _sums(loss: Loss, z: Floats) -> Floats:
    """Tables of Σ r a and of Σ |r| a², and one with each score's Σ |r| in every entry."""
    r = loss.residuals(z)

    def of_block(span: slice, block: Block) -> Floats:
        squares = block.sums_of_squares(np.abs(r[:, span]))
        total = np.broadcast_to(np.abs(r[:, span]).sum(axis=1, keepdims=True), squares.shape)
        return np.array([np.add(*block.pairwise_sums(r[:, span])), squares, total])

    return loss.rows.total(of_block, len(r))


def _with_ties(active: ActiveSet, conditions: Conditions, near: Mask) -> Conditions:
    """The slope of a column that the active ones make up follows from their signs, exactly."""
    if not near.any():
        return conditions
    excess = conditions.excess.copy()
    signs = conditions.signs.copy()
    l1 = np.broadcast_to(active.objective.data.penalty.l1, signs.shape)
    free_moves = []
    for j, move in spanned(moves_among(active, near), np.flatnonzero(near)).items():
        share = -move.cost(l1 * active.signs) / (move.changes[j] * Fraction(l1.flat[j]))
        are_unequal = len({*l1.flat[[*move.changes]]} - {0}) > 1
        if abs(abs(share) - 1) <= move.slack + STRENGTH_ROUNDING * are_unequal:
            excess.flat[j] = -np.inf
            free_moves.append(replace(move, exact=move.exact and abs(share) == 1))
        elif move.exact:
            excess.flat[j] = np.inf if abs(share) > 1 else -np.inf
            signs.flat[j] = -1 if share < 0 else 1
    return Conditions(excess, conditions.error, signs, tuple(free_moves))
