"""Preconditioners: a cheap L for which LᵀHL is near the identity, which saves rounds.

They work on tables with a row for every class, the baseline's too, since contrasts are correlated.
"""

from dataclasses import replace

import numpy as np

from reflr.data.limits import MOST_FITTED_PARAMETERS
from reflr.data.observations import Observations
from reflr.data.rows import Block
from reflr.families import Binomial
from reflr.fitting import tuning
from reflr.fitting.factor import Method, factorise
from reflr.fitting.objective import ScaledObjective
from reflr.numerics.arrays import EPSILON, Floats, Indices, floats
from reflr.numerics.factors import principal_axes


class Jacobi:
    """L centres the columns, which parts them from the intercept, and scales them by H's diagonal.

    Attributes:
        total: Σ s c for each score, with weights s and curvatures c.
        means: Each column's mean, weighted by s c. It is 0 for the intercept, or if there is none.
        squares: Σ s c a² for each column a.
        diagonal: That of H for the centred columns.
        units: The scales, which are one over its roots.
    """

    def __init__(self, objective: ScaledObjective, c: Floats) -> None:
        data = objective.data

        def moments(span: slice, block: Block) -> Floats:
            return np.array([block.sums(c[:, span]), block.sums_of_squares(c[:, span])])

        sums, self.squares = objective.rows.total(moments, len(c))
        self.total = np.maximum(c.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        is_column = np.arange(data.width) < data.columns
        self.means = sums / self.total * (is_column & data.intercept)
        diagonal = np.maximum(self.squares - self.means * sums, 8 * EPSILON * self.squares)
        variation = diagonal[:, : data.columns]
        ridge = objective.ridge[: data.columns]
        if data.columns > len(data) and ridge.all() and not data.l1:
            # On wide data most eigenvalues are the ridge's. If most columns are scaled alike, they
            # stay equal, and conjugate gradients need one round for all of them.
            level = np.partition(variation / ridge, -len(data))[:, -len(data), None]
            np.maximum(variation, tuning.STANDS_OUT * level * ridge, out=variation)
        diagonal += objective.ridge
        self.diagonal = diagonal
        self.units = 1 / np.sqrt(np.where(diagonal > 0, diagonal, np.inf))

    def left(self, g: Floats) -> Floats:
        """Lᵀ g, whose length is about sqrt(gᵀH⁻¹g)."""
        return floats((g - self.means * g[:, -1:]) * self.units)

    def right(self, u: Floats) -> Floats:
        """L u."""
        table = u * self.units
        table[:, -1] -= np.vecdot(self.means, table)
        return table

    def undo_left(self, u: Floats) -> Floats:
        """The g for which Lᵀ g is u."""
        g = u / self.units
        return floats(g + self.means * g[:, -1:])


class BlockJacobi(Jacobi):
    """L also undoes the correlation among the dense columns, by a factor of each score's own block.

    Both Jacobi preconditioners are in Barrett and others (1994), *Templates for the Solution of
    Linear Systems*.
    """

    def __init__(self, objective: ScaledObjective, c: Floats) -> None:
        super().__init__(objective, c)
        self.places = objective.data.with_intercept(dense_columns(objective.data))
        block = objective.keep(self.places)
        block = replace(block, data=replace(block.data, family=Binomial()))
        self.roots = self.units[:, self.places, None] * np.eye(len(self.places))
        zeros = np.zeros((1, c.shape[1]))  # there a binomial row has a quarter of its weight
        for k, weight in enumerate(4 * c):
            if factor := factorise(replace(block, weight=weight), zeros, Method.CHOLESKY_64):
                self.roots[k] = factor.root[:, 0]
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


class Spectral(Jacobi):
    """For wide, dense data with a ridge, L also undoes the columns' correlation, by their SVD.

    With one score LᵀHL is then the identity. Many classes share the SVD of their mean curvature.
    """

    def __init__(self, objective: ScaledObjective, c: Floats) -> None:
        super().__init__(objective, c)
        rows = objective.rows
        columns = slice(rows.columns)
        self.means[:] = np.average(self.means, axis=0, weights=self.total.ravel())
        self.units[:, columns] = 1 / np.sqrt(objective.ridge[columns])
        B = (rows.features() - self.means[0, columns]) * self.units[0, columns]
        B *= np.sqrt(c.mean(axis=0))[:, None]
        self._axes, sizes = principal_axes(B)
        self._stretches = np.hypot(sizes, 1)

    def left(self, g: Floats) -> Floats:
        return self._stretched(super().left(g), 1 / self._stretches)

    def right(self, u: Floats) -> Floats:
        return super().right(self._stretched(u.copy(), 1 / self._stretches))

    def undo_left(self, u: Floats) -> Floats:
        return super().undo_left(self._stretched(u.copy(), self._stretches))

    def _stretched(self, table: Floats, factors: Floats) -> Floats:
        coef = table[:, : len(self._axes)]
        along = coef @ self._axes
        coef -= along @ self._axes.T
        # What rounding left along the axes would not be stretched with the rest.
        rest = coef @ self._axes
        coef += ((along + rest) * factors - rest) @ self._axes.T
        return table


def stronger_preconditioner(data: Observations) -> type[Jacobi]:
    """One for problems on which :class:`Jacobi` has proved too weak. It may be that one again."""
    if data.signs is not None and data.scores > 1:  # each score has its own columns
        return Jacobi
    if has_row_span(data):
        return Spectral
    return BlockJacobi if 0 < len(dense_columns(data)) <= tuning.LARGEST_BLOCK else Jacobi


def has_row_span(data: Observations) -> bool:
    """Whether the optimum lies in the span of dense rows that are few enough to factor."""
    is_wide = len(data) < min(data.columns, MOST_FITTED_PARAMETERS)
    return bool(data.l2) and is_wide and not data.rows.is_sparse


def dense_columns(data: Observations) -> Indices:
    return np.flatnonzero(data.rows.stored() > tuning.FEW * len(data))
