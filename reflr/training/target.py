"""What a run is judged against: the optimum that ``fit`` finds, or the reason there is none."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from reflr.arrays import Floats, Indices
from reflr.errors import RankDeficientError, SeparationError
from reflr.fitting import fit
from reflr.objective import BinaryObjective
from reflr.problem import Problem

_DEPENDENT = "The columns are linearly dependent, so many coefficients fit equally well."


@dataclass(frozen=True)
class Target:
    """The distance from a point to the optimum, if there is one, and a note for the reader."""

    distance: Callable[[Floats], float] | None = None
    note: str | None = None


def target_of(problem: Problem, objective: BinaryObjective) -> Target:
    """Ask the data, not the optimizer, whether there is an optimum and where."""
    try:
        try:
            model = fit(problem)
            distance = _distance_to(model.parameters(problem), objective)
            return Target(distance, None if model.unique else _DEPENDENT)
        except RankDeficientError:
            if problem.observations.is_sparse:  # finding the spanning columns would make it dense
                raise
            return Target(_distance_to(_an_optimum(problem, objective), objective), _DEPENDENT)
    except RankDeficientError:
        return Target(note=_DEPENDENT)
    except SeparationError as error:
        return Target(note=f"No optimum exists: the data show {error.kind} separation.")


def _an_optimum(problem: Problem, objective: BinaryObjective) -> Floats:
    """One of many: that of columns which span the rest. All have the same scores."""
    w = np.zeros((objective.scores_a_row, objective.X.shape[1]))
    if len(kept := _spanning_columns(problem, objective.X)):
        spanning = Problem(
            objective.X[:, kept],
            objective.y,
            sample_weight=objective.weight,
            offset=problem.observations.offset,
            intercept=False,
            multinomial=problem.multinomial,
        )
        w[:, kept] = fit(spanning).coef
    return w.ravel()


def _spanning_columns(problem: Problem, A: Floats) -> Indices:
    from scipy.linalg import qr

    columns = problem.X.shape[1]
    X = A[:, :columns] / np.maximum(np.abs(A[:, :columns]).max(axis=0), 1e-300)
    noise = 16 * problem.observations.resolution * np.sqrt(len(A) * columns)
    centred = X - X.mean(axis=0) if problem.intercept else X
    triangle, order = qr(centred / noise, mode="r", pivoting=True)
    rank = np.count_nonzero(np.abs(triangle.diagonal()) > 1)
    return np.concatenate([np.sort(order[:rank]), np.arange(columns, A.shape[1])])


def _distance_to(optimum: Floats, objective: BinaryObjective) -> Callable[[Floats], float]:
    """The typical error of a score: ‖w − w*‖ in the Hessian's norm, over the mean curvature.

    What the L1 term has above its tangent counts too, or weight could sit on the wrong columns.
    """
    z, share = objective.scores(optimum), objective.weight / objective.rows
    bend, slopes = objective.row_curvature(z), objective.lasso_slopes(optimum)

    def squares(change: Floats) -> float:
        return float(np.vdot(share * bend(change).T, change.T))

    units = np.eye(objective.scores_a_row)  # each score in turn; a pair of classes counts once
    total = sum(squares(np.ones_like(z) * unit) for unit in units) / min(len(units), 2)

    def distance(w: Floats) -> float:
        error = objective.centred(w - optimum)
        above_tangent = max(np.sum(objective.l1 * np.abs(w) - slopes * w), 0)
        penalties = (objective.l2 * error) @ error + 2 * above_tangent
        return float(np.sqrt(np.divide(max(squares(objective.times(error)), 0) + penalties, total)))

    return distance
