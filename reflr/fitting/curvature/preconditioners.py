"""Preconditioners: a cheap L for which LᵀHL is near the identity, which saves rounds.

They work on tables with a row for every class, the baseline's too, since contrasts are correlated.
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from reflr.data.observations import Observations
from reflr.data.rows import Block
from reflr.fitting.curvature.hessian import SHORTEST
from reflr.fitting.curvature.row_span import has_row_span, row_span
from reflr.fitting.curvature.woodbury import InverseRoot, woodbury_fits
from reflr.fitting.objective import Objective
from reflr.numerics.arrays import EPSILON, Floats, Indices, floats
from reflr.numerics.factors import shifted_cholesky, triangular_inverse

DENSE_SHARE = 0.1  # of the rows: a column with more stored entries counts as dense
LARGEST_BLOCK = 1_000  # columns: a larger block for each score costs as much as it saves


class Jacobi:
    """L centres the columns, which parts them from the intercept, and scales them by H's diagonal.

    Attributes:
        curvatures: s c, with weights s and the curvatures c at the scores z, plus what is added.
        means: Each column's mean, weighted by s c. It is 0 for the intercept, or if there is none.
        squares: Σ s c a² for each column a.
        diagonal: That of H for the centred columns.
        units: The scales, which are one over its roots.
        root: The part of L that makes LLᵀ all but H⁻¹, if it has one.
    """

    root: InverseRoot | None = None

    def __init__(self, objective: Objective, z: Floats, added: float = 0.0) -> None:
        data = objective.data
        self.curvatures = c = objective.sample.curvatures(z) + added * objective.sample.weight

        def moments(span: slice, block: Block) -> Floats:
            return np.array([block.sums(c[:, span]), block.sums_of_squares(c[:, span])])

        sums, self.squares = objective.sample.rows.total(moments, len(c))
        total = np.maximum(c.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        is_column = np.arange(data.width) < data.columns
        self.means = sums / total * (is_column & data.intercept)
        diagonal = np.maximum(self.squares - self.means * sums, 8 * EPSILON * self.squares)
        diagonal += objective.penalty.l2
        self.diagonal = diagonal
        self.units = 1 / np.sqrt(np.where(diagonal > 0, diagonal, np.inf))

    def left(self, g: Floats) -> Floats:
        """Lᵀ g, whose length is about sqrt(gᵀH⁻¹g)."""
        u = self.means * -g[:, -1:]
        u += g
        u *= self.units
        return floats(u)

    def right(self, u: Floats) -> Floats:
        """L u."""
        table = u * self.units
        table[:, -1] -= np.einsum("kj,kj->k", self.means, table)
        return table

    def undo_left(self, u: Floats) -> Floats:
        """The g for which Lᵀ g is u."""
        g = u / self.units
        return floats(g + self.means * g[:, -1:])


class BlockJacobi(Jacobi):
    """L also undoes the correlation among some columns, by a factor of each score's own block.

    By default those are the dense columns. Both Jacobi preconditioners are in Barrett and others
    (1994), *Templates for the Solution of Linear Systems*.
    """

    def __init__(self, objective: Objective, z: Floats, columns: Indices | None = None) -> None:
        super().__init__(objective, z)
        columns = dense_columns(objective.data) if columns is None else columns
        self.places = objective.data.with_intercept(columns)
        self.roots = self.units[:, self.places, None] * np.eye(len(self.places))
        with suppress(np.linalg.LinAlgError):
            self.roots = _inverse_roots(objective.keep(self.places), self.curvatures)
        self.means[:, self.places] = 0.0
        self.units[:, self.places] = 1.0

    def left(self, g: Floats) -> Floats:
        u = super().left(g)
        u[:, self.places] = (self.roots @ u[:, self.places, None])[..., 0]
        return u

    def right(self, u: Floats) -> Floats:
        u = u.copy()
        u[:, self.places] = (u[:, None, self.places] @ self.roots)[:, 0]
        return super().right(u)

    def undo_left(self, u: Floats) -> Floats:
        u = u.copy()
        u[:, self.places] = np.linalg.solve(self.roots, u[:, self.places, None])[..., 0]
        return super().undo_left(u)


def _inverse_roots(objective: Objective, curvatures: Floats) -> Floats:
    """For each score's curvatures c, a matrix T with TᵀT the inverse of Σ c aaᵀ plus the ridge."""
    scaling, width = objective.scaling, objective.data.width
    H = np.tile(np.diag(objective.penalty.l2), (len(curvatures), 1, 1))
    factors, used = np.sqrt(curvatures)[:, None], np.ones((1, width), bool)
    for span, block in objective.sample.rows.centred(scaling.centre, np.float64, SHORTEST):
        for k, own in enumerate(factors):
            H[k] += block.gram(own[:, span], used)
    inverses = [
        triangular_inverse(R).T for R in shifted_cholesky(H, np.einsum("kjj->kj", H).copy())
    ]
    return floats(scaling.recentred(np.array(inverses), -scaling.centre))


class Woodbury(Jacobi):
    """LLᵀ is H⁻¹ itself, or nearly: see :mod:`reflr.fitting.curvature.woodbury`."""

    root: InverseRoot

    def __init__(self, objective: Objective, z: Floats) -> None:
        super().__init__(objective, z)
        self.root = InverseRoot(objective, z)

    def left(self, g: Floats) -> Floats:
        return self.root.left(g)

    def right(self, u: Floats) -> Floats:
        return self.root.right(u)

    def undo_left(self, u: Floats) -> Floats:
        return self.root.undo_left(u)


class RowSpan(Jacobi):
    """The same for wide rows, within their span. Across it the ridge is all the curvature."""

    root: InverseRoot

    def __init__(self, objective: Objective, z: Floats) -> None:
        super().__init__(objective, z)
        narrow, units, self._axes = row_span(objective)
        self.means[:] = objective.scaling.centre
        self.units[:] = np.append(units, [1.0] * objective.data.intercept)
        self.root = InverseRoot(narrow, z)

    def left(self, g: Floats) -> Floats:
        return self._within(super().left(g), self.root.left)

    def right(self, u: Floats) -> Floats:
        return super().right(self._within(u, self.root.right))

    def undo_left(self, u: Floats) -> Floats:
        return super().undo_left(self._within(u, self.root.undo_left))

    def _within(self, table: Floats, function: Callable[[Floats], Floats]) -> Floats:
        axes = self._axes
        coef, intercept = np.split(table, [len(axes)], axis=1)
        along = coef @ axes
        across = coef - along @ axes.T
        rest = across @ axes  # what rounding left along the axes would escape the function
        along, intercept = np.split(function(np.c_[along + rest, intercept]), [axes.shape[1]], 1)
        return floats(np.c_[across + (along - rest) @ axes.T, intercept])


def stronger_preconditioner(data: Observations) -> type[Jacobi]:
    """One for problems on which :class:`Jacobi` has proved too weak. It may be that one again."""
    return exact_kind(data) or (BlockJacobi if has_blocks(data) else Jacobi)


def exact_kind(data: Observations) -> type[Jacobi] | None:
    """The one that is as good as a factor, if there is room for it."""
    if _differs_by_score(data):
        return None
    if has_row_span(data):
        return RowSpan
    return Woodbury if data.predictor.scores > 1 and woodbury_fits(data) else None


def has_blocks(data: Observations) -> bool:
    """Whether :class:`BlockJacobi` applies."""
    return not _differs_by_score(data) and 0 < len(dense_columns(data)) <= LARGEST_BLOCK


def _differs_by_score(data: Observations) -> bool:
    """Whether each score has its own columns, as in a lasso's active set."""
    return data.penalty.signs is not None and data.predictor.scores > 1


def dense_columns(data: Observations) -> Indices:
    return np.flatnonzero(data.rows.stored() > DENSE_SHARE * len(data))
