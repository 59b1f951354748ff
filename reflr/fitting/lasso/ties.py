"""Dependent columns under the lasso: weight can move among them without changing any score.

Such a move changes only the L1 term. If it lowers that, the point was no optimum. If it leaves it
alone, there are many. Text has many more directions that are nearly flat: two words that differ
only in documents whose class is beyond doubt.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from reflr.data.limits import MOST_TIED_COLUMNS
from reflr.data.rounding import SLACK_ULPS, shares_of_spread, with_spread_slack
from reflr.errors import ConvergenceError
from reflr.fitting import tuning
from reflr.fitting.existence.dependence import relations
from reflr.fitting.existence.pairs import pairs_of
from reflr.fitting.factor import Method, hessian_at
from reflr.fitting.lasso.active_set import ActiveSet
from reflr.fitting.objective import ScaledObjective
from reflr.fitting.scaling import recentred
from reflr.numerics.arrays import Floats, Indices, Mask, floats
from reflr.numerics.rank import flat_directions
from reflr.numerics.rationals import fractions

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

    def cost(self, signs: Floats) -> Fraction:
        """The slope of Σ |w| along it, among coefficients of these signs."""
        return sum((int(signs.flat[j]) * change for j, change in self.changes.items()), Fraction(0))


def moves_among(active: ActiveSet, others: Mask | bool = False) -> list[Move]:
    """A basis of the moves among the active coefficients, the ``others`` and the intercept."""
    data = active.objective.data
    used = (active.signs != 0) | others
    # Adding one number to a column's coefficient in every class changes no probability.
    full = np.flatnonzero(used.all(axis=0) & (data.scores > 1)).tolist()
    entries = (range(j, used.size, data.width) for j in full)
    moves = [Move(dict.fromkeys(each, Fraction(1)), exact=True, slack=0.0) for each in entries]
    used[0, full] = False
    if data.scores == 1 and np.count_nonzero(used) <= tuning.FEW_COLUMNS:
        return _moves(replace(active, signs=floats(used)))
    for group in _suspects(replace(active, signs=floats(used))):
        moves += _moves(replace(active, signs=floats(group)))[:1]
    return moves


def without_dependence(active: ActiveSet, exactly: bool) -> ActiveSet | None:
    """If the active columns are dependent, follow each move downhill until a coefficient is 0."""
    smooth = active.smooth
    moves = [move for move in moves_among(active) if move.exact or not exactly]
    directions = np.zeros((len(moves), active.signs[:, active.places].size))
    slopes = np.zeros(len(moves))
    for k, move in enumerate(moves):
        table = np.zeros(active.signs.shape, dtype=object)
        table.flat[list(move.changes)] = list(move.changes.values())
        scaled = smooth.scaling.from_user(table[:, active.places], fractions)
        scaled = smooth.data.against_baseline(scaled).ravel()
        size = abs(scaled).max()
        directions[k] = scaled / size
        slopes[k] = move.cost(active.signs) * Fraction(active.objective.data.l1) / size
    return active.thinned(directions, slopes, lambda _: 0.0)


def without_shifts(active: ActiveSet) -> ActiveSet | None:
    """Where every class uses a column, take away their median: the L1 term is least there."""
    full = active.signs.all(axis=0) & (len(active.signs) > 1)
    if not full.any():
        return None
    theta = active.theta - full * np.quantile(active.theta, 0.5, axis=0, method="lower")
    return ActiveSet(active.objective, theta, np.where(full, np.sign(theta), active.signs))


def without_flat_directions(active: ActiveSet) -> ActiveSet | None:
    """The same in float64, for nearly flat directions. It saves time, and decides nothing."""
    smooth = active.smooth
    point = smooth.at(active.theta[:, active.places])
    directions = _flat_directions(smooth, point.z)
    curvature_times = smooth.family.curvature_product(point.z, smooth.data.y)

    def curvature(v: Floats) -> float:
        change = smooth.rows.times(v.reshape(point.theta.shape))
        return float(np.vdot(change, smooth.weight * curvature_times(change, slice(None))))

    thinned = active.thinned(directions, directions @ point.gradient.ravel(), curvature)
    if thinned is None:
        return None
    # A direction can look flat only because the rows that bound it are far out.
    end = smooth.at(thinned.theta[:, active.places])
    before = smooth.value(point.theta, point.z)
    is_level = smooth.value(end.theta, end.z) <= before * (1 + tuning.VALUE_ROUNDING)
    return thinned if is_level else None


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

    if active.objective.data.l2 or not ties.any() or not (moves := moves_among(active, ties)):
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
            f"the optimum is unique failed: {found.message} Change l1 slightly, or add a small l2."
        )
    return [move for move, share in zip(moves, found.x, strict=True) if share]


def _moves(active: ActiveSet) -> list[Move]:
    data = pairs_of(with_spread_slack(active.smooth.data))
    scaling = active.objective.scaling
    away = np.broadcast_to(np.abs(scaling.scaled_shift), active.signs.shape)
    moves = []
    for relation in relations(data):
        used = np.flatnonzero(relation.vector)
        coarsest = data.resolution[used[used < data.columns]].max(initial=0)
        slack = tuning.KKT_SAFETY * SLACK_ULPS * coarsest
        if not relation.exact:  # a column far from zero is rounded coarsely, for its spread
            of_shift = slack * away.flat[active.entries[used]].max()
            slack += shares_of_spread(coarsest) + min(of_shift, tuning.WIDEST_TIE)
        changes = dict(zip(active.entries[used].tolist(), relation.vector[used], strict=True))
        moves.append(Move(changes, relation.exact, float(slack)))
    return moves


def _suspects(active: ActiveSet) -> Iterator[Mask]:
    """Small groups of many coefficients that seem dependent. One search of all takes minutes."""
    smooth = active.smooth
    data = smooth.data
    if data.parameters:
        unweighted = replace(smooth, weight=np.ones(len(data)))
        for direction in _flat_directions(unweighted, np.zeros((data.scores, len(data)))):
            yield active.widened((direction.reshape(data.free.shape) != 0) & ~data.shifts)


def _flat_directions(objective: ScaledObjective, z: Floats) -> Floats:
    data = objective.data
    if data.parameters > MOST_TIED_COLUMNS:
        raise ConvergenceError(
            f"{data.parameters:,} coefficients are active in the lasso or tie with those, and some "
            f"seem to be dependent. reflr can sort that out for {MOST_TIED_COLUMNS:,}. Raise l1, "
            "or add a small l2."
        )
    tables = data.table(flat_directions(hessian_at(objective, z, Method.CHOLESKY_64).matrix))
    tables = data.against_baseline(recentred(tables, -objective.scaling.centre))
    return tables.reshape(len(tables), data.free.size)
