"""The Hessian without its matrix: products with it, and solutions by conjugate gradients."""

import numpy as np

from reflr.arrays import Floats, Mask
from reflr.conjugate import conjugate_gradient
from reflr.limits import MOST_FITTED_PARAMETERS
from reflr.observations import Observations
from reflr.solver.design import Design
from reflr.solver.whitening import Rotating, Scaling

MATRIX_PAYS_UP_TO = 1_000
MOST_ROUNDS = 10_000


def suit(data: Observations) -> bool:
    """Whether products are the only way, or likely to be the quicker one."""
    if not data.is_penalised or data.parameters <= MATRIX_PAYS_UP_TO:
        return False
    wide = len(data) < data.width
    return data.parameters > MOST_FITTED_PARAMETERS or data.is_sparse or wide


class HessianProducts:
    """H at the scores ``z``.

    Attributes:
        rotates: Whether scaling the columns has proved too little, so that their SVD is used.
        gave_up: Whether a solution has cost more than a Hessian matrix would.
    """

    def __init__(self, design: Design, z: Floats, rotates: bool = False) -> None:
        self.design, self.rotates, self.gave_up, self._rounds = design, rotates, False, 0
        self.move_to(z, refit=True)

    def move_to(self, z: Floats, refit: bool) -> None:
        """Become H at other scores. Unless they are near, ``refit`` the whitening too."""
        link = self.design.link
        self.z, self.to_residuals = z, link.curvature_product(z)
        if refit:
            self.whitening = (Rotating if self.rotates else Scaling)(
                self.design, link.curvatures(z)
            )

    def times(self, v: Floats) -> Floats:
        """H v."""
        design, table = self.design, self.design.link.table(v)
        total, self._rounds = design.ridge_times(v), self._rounds + 1
        for block in design.blocks:
            columns = design.columns(block)
            r = self.to_residuals(design.times(columns, table), block)
            total += design.link.vector(design.sums(r, columns))
        return total

    def whitened(self, g: Floats) -> Floats:
        """Lᵀ g, whose length is about sqrt(gᵀH⁻¹g)."""
        data, table = self.design.data, self.design.link.table(g)
        if data.classes:
            table[data.baseline] = -table.sum(axis=0)
        return self.whitening.whitened(table).ravel()

    def solve(self, g: Floats, share: float) -> Floats:
        """H⁻¹ g, with that ``share`` of g left over if the rounds suffice."""
        data, self._rounds = self.design.data, 0
        side, most = min(len(data), data.columns), MOST_ROUNDS
        can_rotate = data.l2 and not self.design.is_sparse and side <= MOST_FITTED_PARAMETERS
        if can_rotate and not self.rotates:
            most = 100 + side // (2 * data.contrasts)  # about the cost of the SVD
        elif data.parameters <= MOST_FITTED_PARAMETERS:
            most = 100 + data.parameters // 4
        solved = self.solve_among(None, g, share, most)
        if self._rounds >= most and can_rotate and not self.rotates:
            self.rotates = True
            self.move_to(self.z, refit=True)
            return self.solve(g, share)
        self.gave_up |= self._rounds >= most and most < MOST_ROUNDS
        return solved

    def solve_among(self, free: Mask | None, g: Floats, share: float, most: int) -> Floats:
        """The same in at ``most`` so many rounds. Parameters that are not ``free`` stay 0."""

        def whitened(v: Floats) -> Floats:
            return self.whitened(v) if free is None else self.whitened(v) * free

        b = whitened(g)
        size = float(np.abs(b).max()) or 1.0  # its square may underflow
        b /= size
        tolerance = share * float(np.linalg.norm(b))
        u = conjugate_gradient(
            lambda u: whitened(self.times(self._coloured(u))), b, tolerance, most
        )
        return self._coloured(u * size)

    def _coloured(self, u: Floats) -> Floats:
        data, table = (
            self.design.data,
            self.whitening.coloured(u.reshape(self.whitening.units.shape)),
        )
        return self.design.link.vector(table - table[data.baseline] if data.classes else table)
