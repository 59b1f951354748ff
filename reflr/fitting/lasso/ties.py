"""Dependent columns under the lasso: weight can move among them without changing any score.

Such a move changes only the L1 term. If it lowers that, the point was no optimum. If it leaves it
alone, there are many.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache

import numpy as np

from reflr.data.data import Data
from reflr.data.observations import Observations
from reflr.data.rounding import SLACK_ULPS, shares_of_spread, with_spread_slack
from reflr.errors import ConvergenceError
from reflr.fitting.curvature.factor import uncentred_table
from reflr.fitting.curvature.hessian import Method
from reflr.fitting.curvature.products import HessianProducts, takes_any_width
from reflr.fitting.existence.dependence import relations
from reflr.fitting.existence.pairs import pairs_of
from reflr.fitting.existence.witnesses import Relation, failures
from reflr.fitting.lasso.active_set import ActiveSet
from reflr.fitting.loss import Loss
from reflr.fitting.objective import Objective, Scores
from reflr.fitting.scaling import Scaling
from reflr.limits import MOST_TIED_COLUMNS
from reflr.numerics.arrays import EPSILON, Floats, Indices, Mask, floats, widened
from reflr.numerics.rank import flat_directions
from reflr.numerics.rationals import fractions

FEW_COLUMNS = 200  # up to here relations are sought exactly among all the columns at once
KKT_SAFETY = 4  # the errors of the lasso's slopes are first-order estimates
WIDEST_TIE = 2.0**-15  # the slack of float32; a shift of a column earns it no more
LEVEL_SLOPE = 1e-15  # of its terms' sizes: a smaller slope is rounding, and so not uphill
SCREENED = 1_000  # parameters: the dense matrix of more costs more than a search for those at fault
SCREENING_ROUNDS = 1_000
SCREENING_SHARE = 1e-11  # of the product, which that search leaves,
UNSEEN = 1e-7  # and the share of an entry that makes its column a suspect
SIMPLEST = 64  # the largest denominator of a share that is guessed from its float
INFEASIBLE = 2  # linprog's status


@dataclass(frozen=True)
class Move:
    """A change of parameters in the user's units, by their place, that changes no score.

    ``slack`` is the share of its entries that rounding of the input could account for.
    """

    changes: dict[int, Fraction]
    exact: bool
    slack: float

    def without(self, place: int, other: "Move") -> "Move":
        """This move, plus as much of the other as cancels its change at ``place``."""
        if place not in self.changes:
            return self
        share = self.changes[place] / other.changes[place]
        changes = dict(self.changes)
        for j, change in other.changes.items():
            changes[j] = changes.get(j, Fraction(0)) - share * change
        nonzero = {j: change for j, change in changes.items() if change}
        return Move(nonzero, self.exact and other.exact, max(self.slack, other.slack))

    def shifted(self, by: int) -> "Move":
        """The same changes, so many places further on in the flattened table."""
        return replace(self, changes={j + by: change for j, change in self.changes.items()})

    def cost(self, slopes: Floats) -> Fraction:
        """The slope of the L1 term along it, from that in each coefficient."""
        return sum((Fraction(slopes.flat[j]) * x for j, x in self.changes.items()), Fraction(0))


def moves_among(active: ActiveSet, others: Mask | bool = False) -> list[Move]:
    """A basis of the moves among the active coefficients, the ``others`` and the free terms."""
    data = active.objective.data
    used = (active.signs != 0) | others
    # Adding one number to a column's coefficient in every class changes no probability.
    full = np.flatnonzero(used.all(axis=0) & (data.predictor.scores > 1)).tolist()
    entries = (range(j, used.size, data.width) for j in full)
    moves = [Move(dict.fromkeys(each, Fraction(1)), exact=True, slack=0.0) for each in entries]
    used[0, full] = False
    if data.predictor.scores == 1 and np.count_nonzero(used) <= FEW_COLUMNS:
        return _moves(replace(active, signs=floats(used)))

    @cache  # a relation among columns, such as a full set of levels, recurs in class after class
    def of_columns(*columns: int) -> list[Move]:
        places = np.union1d(columns, np.flatnonzero(data.predictor.no_l1))
        return _from_relations(
            with_spread_slack(data.keep(places)), places, active.objective.scaling
        )

    for direction in _suspects(replace(active, signs=floats(used))):
        group = (direction != 0) & ~data.predictor.no_l1
        classes, columns = group.nonzero()
        if len(set(classes)) == 1 and (guess := _guessed(active, direction[classes[0]], columns)):
            found = [guess.shifted(int(classes[0]) * data.width)]
        elif len(set(classes)) == 1:
            found = [move.shifted(int(classes[0]) * data.width) for move in of_columns(*columns)]
        else:
            found = _moves(replace(active, signs=floats(group)))
        moves += found[:1]
    return moves


def without_dependence(active: ActiveSet, within_rounding: bool) -> ActiveSet | None:
    """If the active columns are dependent, follow each move downhill until a coefficient is 0."""
    smooth = active.smooth
    is_wide = len(active.signs) == 1 and smooth.predictor.parameters > FEW_COLUMNS
    if is_wide and (smaller := without_flat_directions(active, within_rounding)):
        return smaller  # far sooner than exact relations would give it
    moves = [move for move in moves_among(active) if move.exact or within_rounding]
    directions = np.zeros((len(moves), active.signs[:, active.places].size))
    for k, move in enumerate(moves):
        table = np.zeros(active.signs.shape, dtype=object)
        table.flat[list(move.changes)] = list(move.changes.values())
        scaled = smooth.scaling.from_user(table[:, active.places], fractions)
        scaled = smooth.predictor.against_baseline(scaled).ravel()
        directions[k] = scaled / abs(scaled).max()

    def slope(_: Floats, v: Floats) -> float:
        terms = smooth.penalty.linear.ravel() * v
        return float(terms.sum() - len(terms) * EPSILON * np.abs(terms).sum())

    return active.thinned(directions, slope)


def without_flat_directions(active: ActiveSet, within_rounding: bool) -> ActiveSet | None:
    """Follow each direction of almost no curvature until a coefficient is 0, if it is downhill."""
    smooth = active.smooth
    if not (active.signs.any() and len(directions := flat_tables(smooth, active.scores))):
        return None
    sizes = smooth.reduce(Loss.term_sizes, active.scores) + np.abs(smooth.penalty.linear)
    rounding = LEVEL_SLOPE * within_rounding * sizes

    def slope(theta: Floats, v: Floats) -> float:
        gradient = smooth.at(theta.reshape(sizes.shape)).gradient
        return float(np.vdot(gradient, v) - np.vdot(rounding, np.abs(v)))

    return active.thinned(directions, slope)


def has_rare_columns(data: Observations, table: Floats) -> bool:
    """Whether many of the columns in use have a single entry. Flat directions are then common."""
    is_used = table[:, : data.columns].any(axis=0)
    return data.rows.is_sparse and bool(np.sum((data.rows.stored() == 1) & is_used) > FEW_COLUMNS)


def without_shifts(active: ActiveSet) -> ActiveSet | None:
    """Where every class uses a column, take away their median: the L1 term is least there."""
    full = active.signs.all(axis=0) & (len(active.signs) > 1)
    if not full.any():
        return None
    theta = active.theta - full * np.quantile(active.theta, 0.5, axis=0, method="lower")
    return ActiveSet(active.objective, theta, np.where(full, np.sign(theta), active.signs))


def spanned(moves: list[Move], outside: Indices) -> dict[int, Move]:
    """For each coefficient ``outside`` the active set that it alone makes up, the move."""
    unsolved = list(moves)
    others = set(outside.tolist())
    solved: dict[int, Move] = {}
    while unsolved:
        move, *unsolved = unsolved
        if (place := min(others.intersection(move.changes), default=None)) is not None:
            unsolved = [each.without(place, move) for each in unsolved]
            solved = {j: each.without(place, move) for j, each in solved.items()} | {place: move}
    return {j: move for j, move in solved.items() if others.intersection(move.changes) == {j}}


def free_moves(active: ActiveSet, ties: Mask, signs: Floats) -> list[Move]:
    """Moves that combine to take every tied coefficient only to the side of its sign, if any do."""
    from scipy.optimize import linprog

    if (
        active.objective.data.penalty.has_ridge
        or not ties.any()
        or not (moves := moves_among(active, ties))
    ):
        return []
    places = np.flatnonzero(ties).tolist()
    changes = np.array([[move.changes.get(j, 0) for j in places] for move in moves])
    outward = np.array([row / (abs(row).max() or 1) for row in changes], float) * signs[ties]
    zeros = np.zeros(outward.shape)
    found = linprog(zeros[:, 0], -outward.T, zeros[0], [outward.sum(axis=1)], [1], (None, None))
    if found.status == INFEASIBLE:
        return []
    if not found.success:
        raise ConvergenceError(
            f"{ties.sum():,} columns tie in the lasso, and the linear program that tells whether "
            f"the optimum is unique failed: {found.message} Add a small l2."
        )
    return [move for move, share in zip(moves, found.x, strict=True) if share]


def _guessed(active: ActiveSet, direction: Floats, columns: Indices) -> Move | None:
    """A relation among flags or counts has simple shares. The nearest such is tried exactly."""
    data, v = active.objective.data, active.objective.scaling.to_user(direction)
    places = np.flatnonzero(np.abs(v := v / v[columns[-1]]) > 0.5 / SIMPLEST)
    if not (data.rows.is_sparse and np.isfinite(v).all() and np.isin(columns, places).all()):
        return None
    shares = np.array([Fraction(x).limit_denominator(SIMPLEST) for x in v[places]])
    if len(failures(data, Relation(int(columns[-1]), places, shares, data.width, exact=True))):
        return None
    return Move(dict(zip(places.tolist(), shares, strict=True)), exact=True, slack=0.0)


def _moves(active: ActiveSet) -> list[Move]:
    pairs = pairs_of(with_spread_slack(active.smooth.data))
    return _from_relations(pairs, active.entries, active.objective.scaling)


def _from_relations(data: Observations, entries: Indices, scaling: Scaling) -> list[Move]:
    """The columns of ``data`` stand for these ``entries`` of the flattened table."""
    away = scaling.away[entries % len(scaling.shift)]
    moves = []
    for relation in relations(data):
        used = relation.places
        coarsest = data.resolution[used[used < data.columns]].max(initial=0)
        slack = KKT_SAFETY * SLACK_ULPS * coarsest
        if not relation.exact:  # a column far from zero is rounded coarsely, for its spread
            of_shift = slack * away[used].max()
            slack += shares_of_spread(coarsest) + min(of_shift, WIDEST_TIE)
        changes = dict(zip(entries[used].tolist(), relation.shares, strict=True))
        moves.append(Move(changes, relation.exact, float(slack)))
    return moves


def _suspects(active: ActiveSet) -> Iterator[Floats]:
    """Tables of the few among many coefficients that seem dependent. A search of all is slow."""
    smooth = active.smooth
    predictor, rows = smooth.predictor, len(smooth.data)
    loss = replace(smooth.sample, data=smooth.data.plain(), weight=np.ones(rows))
    unweighted = replace(smooth, losses=Data(loss))
    origin = Scores(np.zeros(predictor.free.shape), np.zeros((predictor.scores, rows)))
    for direction in flat_tables(unweighted, origin):
        yield active.widened(direction.reshape(origin.theta.shape))


def _in_flat_directions(objective: Objective, at: Scores) -> Indices:
    """The terms that may have a part in one, and the intercepts.

    Conjugate gradients recover a random table from its product with H, but for what H does not see.
    """
    data = objective.data
    if not takes_any_width(data):
        return np.arange(data.width)
    hessian = HessianProducts(objective, at.z)
    units = hessian.preconditioner.units
    if not np.isfinite(units).all():
        return np.arange(data.width)
    draws = np.random.default_rng(0).uniform(1, 2, units.shape)
    table = objective.predictor.table((units * draws)[objective.predictor.free])
    seen = hessian.solve_among(None, hessian.times(table), SCREENING_SHARE, SCREENING_ROUNDS)
    is_seen = (np.abs(table - seen) < UNSEEN * units) | ~objective.predictor.free
    return data.with_intercept(np.flatnonzero(~is_seen[:, : data.columns].all(axis=0)))


def flat_tables(objective: Objective, at: Scores) -> Floats:
    """The directions with almost no curvature at a point, as flattened tables."""
    parameters, size = objective.predictor.parameters, objective.predictor.free.size
    if objective.data.rows.is_sparse and objective.losses.is_in_memory and parameters > SCREENED:
        places = _in_flat_directions(objective, at)
        if len(places) < objective.data.width / 2:
            found = flat_tables(objective.keep(places), Scores(at.theta[:, places], at.z))
            found = found.reshape(len(found), len(at.theta), len(places))
            return floats(widened(found, places, objective.data.width).reshape(len(found), size))
    if parameters > MOST_TIED_COLUMNS:
        raise ConvergenceError(
            f"{parameters:,} coefficients are active in the lasso or tie with those, and some "
            f"seem to be dependent. reflr can sort that out for {MOST_TIED_COLUMNS:,}. Raise l1, "
            "or add a small l2."
        )
    if not parameters:
        return np.zeros((0, size))
    directions = flat_directions(objective.hessian(at, Method.CHOLESKY_64).matrix)
    return uncentred_table(objective, directions).reshape(len(directions), size)
