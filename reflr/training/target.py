"""What a run or a fit is judged against: the optima of a problem, or why there is none."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import qr

from reflr.data.data import Data
from reflr.data.rounding import with_spread_slack
from reflr.errors import RankDeficientError, SeparationError
from reflr.fitting.api import fit_from
from reflr.fitting.existence.check import with_true_relations
from reflr.fitting.existence.dependence import relations
from reflr.model import Model
from reflr.models import Softmax
from reflr.numerics.arrays import EPSILON, Floats, Indices, dense, floats, widened, with_ones
from reflr.numerics.rank import spanning_columns
from reflr.objective import MeanObjective
from reflr.problem import Problem, with_terms


@dataclass(frozen=True)
class Target:
    """The distance from a point to the optimum, if there is one, and a note for the reader."""

    distance: Callable[[Floats], float] | None = None
    note: str | None = None


@dataclass(frozen=True)
class Optima:
    """One optimum, and whether it is the only one. All optima predict alike.

    Where unpenalised columns are dependent, the others differ from it by combinations of the
    columns of ``null_space``, which has a row for each term. Those relations may hold only
    ``up_to_rounding``.
    """

    one: Floats
    unique: bool
    null_space: Floats
    up_to_rounding: bool = False


def target_of(problem: Problem, objective: MeanObjective) -> Target:
    """Ask the data, not the optimizer, whether there is an optimum and where."""
    try:
        optima = optima_of(problem.data)
    except SeparationError as error:
        return Target(note=f"No optimum exists: the data show {error.kind} separation.")
    note = None if optima.unique else f"{why_many(problem)}, so many coefficients fit equally well."
    return Target(_distance_to(optima.one, objective), note)


def why_many(problem: Problem, up_to_rounding: bool | None = None) -> str:
    """The start of a sentence on why a problem has many optima. By default it claims the least."""
    how = {True: " up to rounding", False: "", None: ", at least up to rounding"}[up_to_rounding]
    return ("The lasso is tied" if problem.l1 else "The columns are linearly dependent") + how


def optima_of(
    data: Data[Problem],
    solve: Callable[[Data[Problem]], Model] | None = None,
    near: Floats | None = None,
) -> Optima:
    """What ``fit`` or ``solve`` finds; if columns are dependent, on those that span the rest.

    If there is no optimum at all, it raises ``SeparationError``.
    """
    rows = data.sample.observations
    try:
        model = solve(data) if solve else fit_from(data, near)
        return Optima(model.parameters(data.sample), model.unique, np.zeros((rows.width, 0)))
    except RankDeficientError as error:
        free, names = rows.penalty.unpenalised, data.sample.term_names
        if not {*error.columns} <= {names[j] for j in free}:  # a lasso's tie, which has no proof
            raise
        up_to_rounding = error.up_to_rounding
    data = with_true_relations(data)
    is_wide = data.is_whole and isinstance(rows.family, Softmax) and rows.distinct_rows < len(free)
    kept, vectors = (_surplus_columns if is_wide else _related_columns)(
        with_terms(free, data.sample)
    )
    kept = np.delete(np.arange(rows.width), np.delete(free, kept))
    null_space = widened(vectors.T, free, rows.width).T
    table = np.zeros(rows.predictor.free.shape)
    if len(kept):
        inner = optima_of(data.map(partial(with_terms, kept)), solve)
        table[:, kept] = inner.one.reshape(len(table), -1)
        further = np.zeros((rows.width, inner.null_space.shape[1]))
        further[kept] = inner.null_space
        null_space = np.hstack([null_space, further])
    return Optima(table.ravel(), False, null_space, up_to_rounding)


def _related_columns(problem: Problem) -> tuple[Indices, Floats]:
    """The terms to keep, and the relations for which ``fit`` refuses the problem."""
    found = relations(with_spread_slack(problem.observations))
    redundant = [relation.redundant for relation in found]
    vectors = floats([[float(entry) for entry in relation.vector] for relation in found])
    if problem.ordinal and max(redundant) >= (columns := problem.observations.columns):
        sizes = problem.observations.rows.largest()[:columns]  # a column must go in its place
        shares = vectors[:, :columns] * np.where(sizes > 0, sizes, 1)
        redundant = qr(shares, mode="r", pivoting=True)[1][: len(found)].tolist()
    return np.delete(np.arange(len(problem.term_names)), redundant), vectors.T


def _surplus_columns(problem: Problem) -> tuple[Indices, Floats]:
    """As many terms as there are rows, and how those make up each of the others.

    An exact search for so many relations would be slow, and no more than these can be independent.
    """
    data = problem.observations
    A = dense(with_ones(data.rows.matrix(), data.intercept))
    return spanning_columns(A, data.distinct_rows)


def _distance_to(optimum: Floats, objective: MeanObjective) -> Callable[[Floats], float]:
    """The typical error of a score: ‖w − w*‖ in the Hessian's norm, over the mean curvature.

    What the L1 term has above its tangent counts too, or weight could sit on the wrong columns.
    """
    z = objective.scores(optimum)
    share = objective.weight / objective.rows
    times_curvature = objective.row_curvature(z)
    slopes = objective.lasso_slopes(optimum)

    def squares(change: Floats) -> float:
        return float(np.vdot(share * times_curvature(change).T, change.T))

    units = np.eye(objective.scores_a_row)  # each score in turn; a pair of classes counts once
    total = sum(squares(np.ones_like(z) * unit) for unit in units) / min(len(units), 2)

    def distance(w: Floats) -> float:
        error = objective.centred(w - optimum)
        above_tangent = max(np.sum(objective.l1 * np.abs(w) - slopes * w), 0)
        penalties = (objective.l2 * error) @ error + 2 * above_tangent
        square = np.divide(max(squares(objective.times(error)), 0) + penalties, total)
        return max(float(np.sqrt(square)), EPSILON)  # the optimum itself is rounded

    return distance
