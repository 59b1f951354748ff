"""Dependent columns under the lasso: weight can move among them without changing any score.

Such a move changes only the L1 term. If it lowers that, the point was no optimum. If it leaves it
alone, there are many.
"""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from scipy.optimize import linprog

from reflr.arrays import Floats, Indices
from reflr.observations import Observations
from reflr.solver.accuracy import SLACK_ULPS
from reflr.verdicts.dependence import relations, without_slack_for_whole_numbers


@dataclass(frozen=True)
class Move:
    """A change of parameters, by their place, that changes no score.

    ``slack`` is the share of its entries that rounding of the input could account for.
    """

    changes: dict[int, Fraction]
    exact: bool
    slack: float

    def without(self, place: int, other: "Move") -> "Move":
        """This move, plus as much of the other as cancels its change at ``place``."""
        if place not in self.changes:
            return self
        share, changes = self.changes[place] / other.changes[place], dict(self.changes)
        for j, change in other.changes.items():
            changes[j] = changes.get(j, Fraction(0)) - share * change
        nonzero = {j: change for j, change in changes.items() if change}
        return Move(nonzero, self.exact and other.exact, max(self.slack, other.slack))

    def cost(self, signs: Floats) -> Fraction:
        """The slope of Σ |w| along it, among coefficients of these signs."""
        terms = (int(signs[j]) * change for j, change in self.changes.items() if j < len(signs))
        return sum(terms, Fraction(0))


def moves_among(data: Observations, columns: Indices) -> list[Move]:
    """A basis of the moves among these columns and the intercept."""
    places = np.append(columns, np.arange(data.columns, data.width))
    few = without_slack_for_whole_numbers(data.keep(places))
    moves = []
    for relation in relations(few):
        used = [k for k, change in enumerate(relation.vector) if change]
        coarsest = few.resolution[[k for k in used if k < few.columns]].max(initial=0)
        changes = {int(places[k]): relation.vector[k] for k in used}
        moves.append(Move(changes, relation.exact, 4 * SLACK_ULPS * float(coarsest)))
    return moves


def slide(w: Floats, signs: Floats, moves: list[Move]) -> None:
    """Follow each move downhill until a coefficient is 0. The support is then independent."""
    while moves:
        move, *moves = moves
        way = -1 if move.cost(signs) > 0 else 1
        changes = {j: way * change for j, change in move.changes.items()}
        shrinking = [j for j in changes if j < len(signs) and changes[j] * int(signs[j]) < 0]
        length, first = min((abs(Fraction(w[j]) / changes[j]), -j) for j in shrinking)
        for j, change in changes.items():
            w[j] = Fraction(w[j]) + length * change
        signs[-first], moves = 0, [each.without(-first, move) for each in moves]


def spanned(moves: list[Move], outside: Indices) -> dict[int, Move]:
    """For each column ``outside`` the support that it alone makes up, the move that shows it."""
    unsolved, others = list(moves), set(outside.tolist())
    solved: dict[int, Move] = {}
    while unsolved:
        move, *unsolved = unsolved
        if (place := min(others.intersection(move.changes), default=None)) is not None:
            unsolved = [each.without(place, move) for each in unsolved]
            solved = {j: each.without(place, move) for j, each in solved.items()} | {place: move}
    return {j: move for j, move in solved.items() if others.intersection(move.changes) == {j}}


def free_move(moves: list[Move], ties: Indices, signs: Floats) -> list[int]:
    """The places of some move that takes every tied coefficient only to its own side of zero."""
    if not moves:
        return []
    changes = [[move.changes.get(j, Fraction(0)) for j in ties.tolist()] for move in moves]
    outward = np.array([[c / (max(map(abs, row)) or 1) for c in row] for row in changes], float)
    outward = (outward * signs[ties]).T
    found = linprog(
        np.zeros(len(moves)), -outward, np.zeros(len(ties)), [outward.sum(0)], [1], (None, None)
    )
    if not found.success:
        return []
    used = (move for move, share in zip(moves, found.x, strict=True) if abs(share) > 1e-9)
    return sorted({j for move in used for j in move.changes})
