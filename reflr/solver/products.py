"""The Hessian without its matrix: products with it, and solutions by conjugate gradients."""

from copy import copy

import numpy as np

from reflr.arrays import EPSILON, Floats, Mask, floats
from reflr.conjugate import conjugate_gradient
from reflr.limits import MOST_FITTED_PARAMETERS
from reflr.observations import Observations
from reflr.solver.design import Design

MATRIX_PAYS_UP_TO = 1_000
MOST_ROUNDS = 5_000
STANDS_OUT = 10  # a column gets a scale of its own if it varies this much more than others


def suit(data: Observations) -> bool:
    """Whether products are the only way, or likely to be the quicker one."""
    if not data.is_penalised or data.parameters <= MATRIX_PAYS_UP_TO:
        return False
    wide = len(data) < data.width
    return data.parameters > MOST_FITTED_PARAMETERS or data.is_sparse or wide


class HessianProducts:
    """H at the scores ``z``, with a cheap L for which LᵀHL is much nearer the identity.

    L centres the columns, which parts them from the intercept, and scales them.

    Attributes:
        total: Σ s c for each score.
        means: Each column's mean, weighted by s c. It is 0 with no intercept.
        squares: Σ s c a² for each column.
    """

    def __init__(self, design: Design, z: Floats) -> None:
        self.design, self.z, data = design, z, design.data
        self.to_residuals, c = design.link.curvature_product(z), design.link.curvatures(z)
        sums, self.squares = np.zeros((2, *z.shape[:-1], data.columns))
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

    def at(self, z: Floats) -> "HessianProducts":
        """H at nearby scores, with the same L."""
        moved = copy(self)
        moved.z, moved.to_residuals = z, self.design.link.curvature_product(z)
        return moved

    def times(self, v: Floats) -> Floats:
        """H v."""
        design, table = self.design, self.design.link.table(v)
        total = design.ridge_times(v)
        for block in design.blocks:
            columns = design.columns(block)
            r = self.to_residuals(design.times(columns, table), block)
            total += design.link.vector(design.sums(r, columns))
        return total

    def whitened(self, g: Floats) -> Floats:
        """Lᵀ g. It has a row for every class, since contrasts are correlated."""
        data, table = self.design.data, self.design.link.table(g)
        if data.classes:
            table[data.baseline] = -table.sum(axis=0)
        result = table * self.units
        if data.intercept:
            result[..., :-1] -= self.means * table[..., -1:] * self.units[..., :-1]
        return result.ravel()

    def coloured(self, u: Floats) -> Floats:
        """L u."""
        data, table = self.design.data, u.reshape(self.units.shape) * self.units
        if data.intercept:
            table[..., -1] -= np.einsum("...j,...j", self.means, table[..., :-1])
        return self.design.link.vector(table - table[data.baseline] if data.classes else table)

    def solve(
        self, g: Floats, share: float, free: Mask | None = None, most: int = MOST_ROUNDS
    ) -> Floats:
        """H⁻¹ g, with that ``share`` of g left over. Parameters that are not ``free`` stay 0."""

        def whitened(v: Floats) -> Floats:
            return self.whitened(v) if free is None else self.whitened(v) * free

        b = whitened(g)
        size = float(np.abs(b).max()) or 1.0  # its square may underflow
        b /= size
        tolerance = share * float(np.linalg.norm(b))
        u = conjugate_gradient(lambda u: whitened(self.times(self.coloured(u))), b, tolerance, most)
        return self.coloured(u * size)


def _common_level(data: Observations, variation: Floats, ridge: Floats) -> Floats:
    """A floor under the diagonal of wide data, so that most columns are scaled alike.

    Most eigenvalues of H then stay equal, and conjugate gradients need one round for all of them.
    """
    rank = len(data)
    if data.columns <= rank or not ridge.all():
        return np.zeros(())
    level = np.partition(variation / ridge, -rank, axis=-1)[..., -rank, None]
    return floats(STANDS_OUT * level * ridge)
