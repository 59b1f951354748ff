"""What a run is judged against: the optimum that ``fit`` finds, or the reason there is none."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from reflr.arrays import Floats, Indices
from reflr.errors import RankDeficientError, SeparationError
from reflr.fitting import fit
from reflr.hessian import curvature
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
            return Target(_distance_to(fit(problem).parameters(problem), objective))
        except RankDeficientError:
            return Target(_distance_to(_an_optimum(problem, objective), objective), _DEPENDENT)
    except RankDeficientError:
        return Target(note=_DEPENDENT)
    except SeparationError as error:
        return Target(note=f"No optimum exists: the data show {error.kind} separation.")


def _an_optimum(problem: Problem, objective: BinaryObjective) -> Floats:
    """One of many: that of columns which span the rest. All have the same scores."""
    w, kept = np.zeros(objective.X.shape[1]), _spanning_columns(problem, objective.X)
    if len(kept):
        X, weight, offset = objective.X[:, kept], objective.weight, objective.offset
        spanning = Problem(X, objective.y, sample_weight=weight, offset=offset, intercept=False)
        w[kept] = fit(spanning).coef
    return w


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
    """The typical error of a score: ‖w − w*‖ in the Hessian's norm, over the mean curvature."""
    c = objective.weight * curvature(objective.scores(optimum)) / objective.rows

    def distance(w: Floats) -> float:
        error = w - optimum
        squares = c @ np.square(objective.X @ error) + (objective.l2 * error) @ error
        return float(np.sqrt(squares / c.sum()))

    return distance
