"""A cheap L for which LᵀHL is far nearer the identity than H, so conjugate gradients end sooner.

It works on tables, with a row for every class, since contrasts are correlated.
"""

import numpy as np

from reflr.arrays import EPSILON, Floats, floats, spans
from reflr.observations import Observations
from reflr.solver.design import Design

STANDS_OUT = 10  # a column gets a scale of its own if it varies this much more than others


class Scaling:
    """L centres the columns, which parts them from the intercept, and scales them.

    Attributes:
        total: Σ s c for each score.
        means: Each column's mean, weighted by s c. It is 0 with no intercept.
        squares: Σ s c a² for each column.
        units: The scales, and last that of any intercept.
    """

    def __init__(self, design: Design, c: Floats) -> None:
        data, self.columns = design.data, design.data.columns
        sums, self.squares = np.zeros((2, *c.shape[:-1], data.columns))
        for block in design.blocks:
            columns = design.columns(block)
            sums += c[..., block] @ columns if data.intercept else 0.0
            self.squares += c[..., block] @ design.squared(columns)
        self.total = np.maximum(c.sum(axis=-1, keepdims=True), 1e-300)
        self.means = sums / self.total
        variation = np.maximum(self.squares - self.means * sums, 8 * EPSILON * self.squares)
        ridge = design.ridge[: data.columns]
        diagonal = np.maximum(variation, _common_level(data, variation, ridge)) + ridge
        diagonal = np.concatenate([diagonal, self.total[..., : data.intercept]], axis=-1)
        self.units = 1 / np.sqrt(np.where(diagonal > 0, diagonal, np.inf))

    def whitened(self, g: Floats) -> Floats:
        """Lᵀ g."""
        table, last = g * self.units, self.columns
        if table.shape[-1] > last:
            table[..., :last] -= self.means * g[..., last:] * self.units[..., :last]
        return table

    def coloured(self, u: Floats) -> Floats:
        """L u."""
        table, last = u * self.units, self.columns
        if table.shape[-1] > last:
            table[..., last] -= np.einsum("...j,...j", self.means, table[..., :last])
        return table

    def unwhitened(self, u: Floats) -> Floats:
        """The g for which Lᵀ g is u."""
        table, last = u / self.units, self.columns
        if table.shape[-1] > last:
            table[..., :last] += self.means * table[..., last:]
        return table


class Rotating(Scaling):
    """For dense data with a ridge, L also undoes the columns' correlation, by their SVD.

    With one score LᵀHL is then the identity. Many classes share the SVD of their mean curvature.
    """

    def __init__(self, design: Design, c: Floats) -> None:
        super().__init__(design, c)
        last, rows = self.columns, len(design.data)
        shared = np.atleast_2d(c).mean(axis=0)
        self.means[...] = np.average(np.atleast_2d(self.means), 0, self.total.ravel())
        self.units[..., :last] = units = 1 / np.sqrt(design.ridge[:last])
        B, means = floats(np.zeros((0, last))), np.atleast_2d(self.means)[0]
        for block in spans(rows, max(4 * last, 2_048)):
            part = (design.columns(block) - means) * units * np.sqrt(shared[block, None])
            B = floats(np.linalg.qr(np.vstack([B, part]), mode="r")) if rows > last else part
        self.axes, sizes, _ = np.linalg.svd(np.nan_to_num(B.T), full_matrices=False)
        self.stretches = np.hypot(sizes, 1)

    def whitened(self, g: Floats) -> Floats:
        return self._stretched(super().whitened(g), 1 / self.stretches)

    def coloured(self, u: Floats) -> Floats:
        return super().coloured(self._stretched(u.copy(), 1 / self.stretches))

    def unwhitened(self, u: Floats) -> Floats:
        return super().unwhitened(self._stretched(u.copy(), self.stretches))

    def _stretched(self, table: Floats, factors: Floats) -> Floats:
        coef = table[..., : self.columns]
        along = coef @ self.axes
        coef -= along @ self.axes.T
        # What rounding left along the axes would not be stretched with the rest.
        left = coef @ self.axes
        coef += ((along + left) * factors - left) @ self.axes.T
        return table


def _common_level(data: Observations, variation: Floats, ridge: Floats) -> Floats:
    """A floor under the diagonal of wide data, so that most columns are scaled alike.

    Most eigenvalues of H then stay equal, and conjugate gradients need one round for all of them.
    """
    rank = len(data)
    if data.columns <= rank or not ridge.all():
        return np.zeros(())
    level = np.partition(variation / ridge, -rank, axis=-1)[..., -rank, None]
    return floats(STANDS_OUT * level * ridge)
