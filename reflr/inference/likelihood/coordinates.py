"""Coordinates in which the inverse Hessian keeps its digits, and the way back to the user's."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from reflr.data.dense import SURVEYED_ROWS, DenseRows
from reflr.data.observations import Observations
from reflr.data.rows import SMALL_ENTRIES
from reflr.data.sparse import SPARSE_BELOW, rows_of
from reflr.fitting.curvature.factor import InverseFactor
from reflr.inference.likelihood.loss_difference import (
    ENOUGH_ROUNDING,
    AnchoredLoss,
    LossDifference,
    loss_around,
)
from reflr.models import Binomial, Penalty
from reflr.numerics.arrays import Floats, Matrix, evenly_spaced, floats
from reflr.numerics.compensated import accurate_sum
from reflr.problem import Problem

SPARSE_ROUNDING = 1e-8  # of Cholesky's method: up to here QR gives 12 digits with no new columns
REFINEMENTS = 3  # of a least-squares fit by the normal equations, each of which regains digits


@dataclass(frozen=True)
class Coordinates:
    """An objective in which the user's terms are ``units * (to_terms @ theta)`` for each score."""

    objective: LossDifference
    to_terms: Matrix
    units: Floats

    def to_user(self, tables: Floats) -> Floats:
        """One table of parameters, or a stack of them, in the user's terms."""
        flat = tables.reshape(-1, tables.shape[-1])
        return floats(self.units * (flat @ self.to_terms.T)).reshape(
            *tables.shape[:-1], len(self.units)
        )


def coordinates_for(objective: LossDifference) -> Coordinates:
    """The fit's columns or, if they are much alike at the anchor, orthogonal ones."""
    if _is_mostly_zeros(objective):
        thin = objective.with_columns(_as_sparse)
        if thin.cholesky and thin.cholesky.rounding <= SPARSE_ROUNDING:
            objective = thin
    units = objective.scaling.scale
    to_terms = _unshifting(objective)
    if objective.data.rows.is_sparse or objective.is_well_conditioned:
        return Coordinates(objective, to_terms, units)
    gram = LossDifference(objective.losses.map(_weighted_by_curvature))
    factor = gram.qr_factor(gram.origin)
    orthogonal = objective.with_columns(partial(_orthogonalised, factor))
    return Coordinates(orthogonal, to_terms @ _basis(factor).T * orthogonal.scaling.scale, units)


def coordinates_at_zero(problem: Problem, data: Observations) -> Coordinates:
    """Those of binary observations in memory, anchored where every score is 0."""
    return coordinates_for(loss_around(problem, data, np.zeros((1, len(data)))))


def least_squares(at_zero: LossDifference, z: Floats) -> Floats:
    """The table whose scores are nearest to ``z``. At such an anchor, H is a quarter of XᵀSX."""
    loss = at_zero.sample
    table = at_zero.origin.theta
    for _ in range(REFINEMENTS):
        gradient = loss.rows.sums(loss.weight * (z - loss.times(table)))
        table = table + at_zero.factor.solve(gradient) / 4
    return table


def _unshifting(objective: LossDifference) -> Matrix:
    """The matrix that undoes the shift of the columns. With many levels it has to be sparse."""
    scaling, data = objective.scaling, objective.data
    if not objective.levels:
        return scaling.unshifted(np.eye(data.width)).T
    moved = np.flatnonzero(scaling.shift)  # each adds to the intercept, which is the last term
    entries = np.append(np.ones(data.width), -scaling.scaled_shift[moved])
    starts = np.append(np.arange(data.width), len(entries))
    places = np.append(np.arange(data.width), moved)
    return sparse.csr_array((entries, places, starts), (data.width, data.width))


def _is_mostly_zeros(objective: LossDifference) -> bool:
    rows = objective.data.rows
    may_gain = objective.losses.is_in_memory and not rows.is_sparse and rows.entries > SMALL_ENTRIES
    some = evenly_spaced(len(rows), SURVEYED_ROWS)
    return may_gain and bool(np.mean(rows.features(some) != 0) < SPARSE_BELOW)


def _as_sparse(loss: AnchoredLoss) -> Observations:
    data = loss.data
    rows = rows_of(sparse.csr_array(data.rows.matrix()), data.intercept)
    return replace(data, rows=data.rows.with_features(rows))


def _weighted_by_curvature(loss: AnchoredLoss) -> AnchoredLoss:
    """A loss with one score, whose Hessian is the Gram matrix of the columns under that weight."""
    c = loss.curvatures(loss.anchor).sum(axis=0)
    return replace(loss, data=replace(loss.data, family=Binomial()), weight=c, anchor=0 * c[None])


def _basis(gram: InverseFactor) -> Floats:
    return floats(gram.root[:, 0] * np.sqrt(gram.hessian.curvature))


def _orthogonalised(gram: InverseFactor, loss: AnchoredLoss) -> Observations:
    """The new columns are differences of ones that are alike, so they may need exact products."""
    basis = _basis(gram)
    if gram.rounding > ENOUGH_ROUNDING:
        X = np.hstack(
            loss.rows.map(lambda _, block: accurate_sum(floats(block.exact_times(basis))))
        )
    else:
        X = loss.rows.times(basis)
    rows = loss.rows.with_terms(DenseRows(np.ascontiguousarray(X.T), intercept=False))
    return replace(loss.data, rows=rows, penalty=Penalty.on_columns(len(basis), intercepts=0))
