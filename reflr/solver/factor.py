"""The inverse Hessian at a point, in the cheapest arithmetic that gets it roughly right.

The gradient alone decides where the optimum is. The Hessian only sets the pace and sizes the error
estimate, so two correct digits are enough.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from reflr.arrays import EPSILON, Floats, floats
from reflr.solver.design import Design
from reflr.solver.gram import Method, Sums, sums_at

MOST_ROUNDING = 0.01
FLAT_BEYOND = 746.0  # the curvature underflows to 0 past this score


@dataclass(frozen=True)
class Factor:
    """H⁻¹ ≈ root rootᵀ, with a relative error of ``rounding``.

    ``z`` holds the scores at which it was made, or ``None`` if it is sampled or damped.
    """

    root: Floats
    rounding: float
    z: Floats | None
    sums: Sums

    @cached_property
    def inverse(self) -> Floats:
        return self.root @ self.root.T

    def solve(self, g: Floats) -> Floats:
        return self.root @ (g @ self.root)

    def drift(self, z: Floats) -> float:
        """How far the scores have moved since. No curvature changed by more than exp of that."""
        return np.inf if self.z is None else distance(z, self.z)


def distance(z: Floats, other: Floats) -> float:
    """The largest change in a score, apart from rows so far out that they have no curvature."""
    change = z - other
    farthest = np.abs(change, out=change).argmax()
    if abs(z.flat[farthest]) < FLAT_BEYOND:
        return float(change.flat[farthest])
    bounds = (-FLAT_BEYOND, FLAT_BEYOND)
    return float(np.abs(z.clip(*bounds) - other.clip(*bounds)).max())


def largest_entries(design: Design, squares: Floats) -> Floats:
    """A bound on the size of any entry in each parameter's column, from :attr:`Sums.squares`."""
    return design.tiled(np.sqrt(squares / design.weight.min()) + np.abs(design.centre), 1.0)


def factorise(design: Design, z: Floats, cheapest: Method, damping: float = 0.0) -> Factor | None:
    """The factor by the first method that is accurate enough, or ``None`` if H is singular."""
    for method in list(Method)[cheapest:]:
        if factor := _inverted(design, None if damping else z, sums_at(design, z, method, damping)):
            return factor
    return None


def patched(design: Design, z: Floats, factor: Factor) -> Factor | None:
    """The factor brought up to date if only a few rows have moved far, as under a rare flag."""
    if factor.z is None or factor.sums.method is Method.QR:
        return None
    change = np.abs(z - factor.z)
    change = change.max(axis=0) if design.data.classes else change
    far = change > min(change.max() / 10, 0.1)
    if not 0 < np.count_nonzero(far) <= len(far) / 10:
        return None
    rows, old = np.flatnonzero(far), factor.sums
    few = design.take(rows)
    before, after = (sums_at(few, each[..., rows], Method.CHOLESKY_64) for each in (factor.z, z))
    sums = replace(
        old,
        matrix=old.matrix + (after.matrix - before.matrix),
        column_norms=np.sqrt(
            old.column_norms**2 + np.maximum(after.column_norms**2 - before.column_norms**2, 0)
        ),
        curvature=old.curvature + (after.curvature - before.curvature),
        score_squares=old.score_squares + max(after.score_squares - before.score_squares, 0),
    )
    return _inverted(design, np.where(far, z, factor.z), sums)


def _inverted(design: Design, z: Floats | None, sums: Sums) -> Factor | None:
    by_qr, single = sums.method is Method.QR, sums.method is Method.CHOLESKY_32
    try:
        root = _inverse_of_triangle(
            floats(sums.matrix if by_qr else np.linalg.cholesky(sums.matrix).T)
        )
    except np.linalg.LinAlgError:
        return None
    # With the columns' units taken out, the norm of the root is the condition number of B.
    condition = np.sqrt(np.square(root * sums.column_norms[:, None]).sum())
    epsilon = 2.0**-23 if single else EPSILON
    rounding = 8 * epsilon * (condition if by_qr else condition**2)
    if design.data.intercept:
        for part in root.reshape(design.data.contrasts, -1, len(root)):
            if single:  # the entries were rounded before they were centred
                uncentred = np.square(part[:-1] * design.centre[:, None]).sum() * sums.curvature
                rounding += epsilon * np.sqrt(uncentred)
            part[-1] -= design.centre @ part[:-1]
    return Factor(root, rounding, z, sums) if rounding <= MOST_ROUNDING else None


def _inverse_of_triangle(upper: Floats) -> Floats:
    """By halves. SciPy has a routine, but its BLAS threads stall while NumPy's are still busy."""
    half = len(upper) // 2
    if half < 32:
        return floats(np.linalg.inv(upper))
    inverse = np.zeros(upper.shape)
    first = inverse[:half, :half] = _inverse_of_triangle(upper[:half, :half])
    second = inverse[half:, half:] = _inverse_of_triangle(upper[half:, half:])
    inverse[:half, half:] = -first @ upper[:half, half:] @ second
    return inverse
