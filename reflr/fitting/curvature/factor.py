"""A factor of the inverse Hessian, which gives steps, error bounds and variances."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from reflr.fitting.curvature.hessian import GRAM_ENTRIES, Hessian, Method
from reflr.fitting.loss import Loss
from reflr.fitting.objective import Objective, Scores
from reflr.numerics.arrays import EPSILON, SINGLE_EPSILON, Floats, floats
from reflr.numerics.factors import cholesky, triangular_inverse

FACTOR_ULPS = 8  # the error of an inverse, in ulps for each unit of the condition number
MOST_ROUNDING = 0.01  # a factor with a larger error is made again by the next method
TRUSTED_DRIFT = 0.25  # while no score moves further, no curvature doubles and a factor still serves
FAR = 20.0  # a score, or a change in one, that leaves a row a hundred-millionth of its curvature
DAMPING = 0.01  # damping can hold back about this share of the last step's progress


@dataclass(frozen=True)
class InverseFactor:
    """H⁻¹ as the sum of ``t ⊗ t`` over the tables t in ``root``, to a relative ``rounding``."""

    root: Floats
    rounding: float
    hessian: Hessian

    def solve(self, g: Floats) -> Floats:
        """H⁻¹ g."""
        return self.solve_each(g.ravel()).reshape(g.shape)

    def solve_each(self, gradients: Floats) -> Floats:
        """The same for each flattened table along the last axis."""
        flat = self.root.reshape(len(self.root), -1)
        return floats(gradients @ flat.T @ flat)

    def decrement(self, g: Floats) -> float:
        """Newton's decrement, sqrt(gᵀH⁻¹g)."""
        return np.float64(np.hypot.reduce(self.root.reshape(len(self.root), -1) @ g.ravel()))

    def row_lengths(self, loss: Loss) -> Floats:
        """sqrt(xᵀH⁻¹x) for each row and rival. A margin is taken to be as long as its scores."""
        data = loss.data
        roots = data.predictor.centred(self.root).transpose(1, 0, 2)
        if len(self.root) > data.width:
            roots = floats(np.linalg.qr(roots, mode="r"))  # the same lengths from fewer products
        lengths = np.empty((len(roots), len(data)))
        for span in spans_for(loss, roots.shape[1]):
            z = loss.rows.block(span).times(roots.reshape(-1, data.width))
            z = z.reshape(*roots.shape[:2], -1)
            lengths[:, span] = np.sqrt(np.einsum("kji,kji->ki", z, z))
            if np.isinf(lengths[:, span]).any():
                lengths[:, span] = np.hypot.reduce(z, axis=1)
        return data.family.margin_sizes(lengths, data.y)


def factorise(
    objective: Objective, at: Scores, cheapest: Method, damping: float = 0.0
) -> InverseFactor | None:
    """The factor by the first method that is accurate enough, or ``None`` if H is singular."""
    for method in list(Method)[cheapest:]:
        if factor := inverted(objective, objective.hessian(at, method, damping)):
            return factor
    return None


def inverted(objective: Objective, hessian: Hessian) -> InverseFactor | None:
    """The factor of this Hessian, unless it is singular as far as its method can tell."""
    by_qr = hessian.method is Method.QR
    try:
        inverse = triangular_inverse(hessian.matrix if by_qr else cholesky(hessian.matrix)).T
    except np.linalg.LinAlgError:
        return None
    # With the columns' units taken out, its norm is the root of H's condition number.
    condition = np.square(inverse * hessian.norms).sum()
    root = objective.predictor.table(inverse)
    centre = objective.scaling.centre
    rounding = FACTOR_ULPS * EPSILON * (np.sqrt(condition) if by_qr else condition)
    if hessian.method is Method.CHOLESKY_32:  # the entries were rounded before they were centred
        uncentred = np.square(root * centre).sum() * hessian.curvature
        rounding = SINGLE_EPSILON * (FACTOR_ULPS * condition + np.sqrt(uncentred))
    if not rounding <= MOST_ROUNDING:
        return None
    return InverseFactor(uncentred_table(objective, inverse), rounding, hessian)


def uncentred_table(objective: Objective, parameters: Floats) -> Floats:
    """The table for free parameters of the centred columns, which are the Hessian's."""
    predictor, scaling = objective.predictor, objective.scaling
    table = scaling.recentred(predictor.table(parameters), -scaling.centre)
    return predictor.against_baseline(table)


def solved_by(objective: Objective, solve: Callable[[Floats], Floats], g: Floats) -> Floats:
    """H⁻¹ g as a table, from a function that solves with the Hessian's own matrix."""
    scaling = objective.scaling
    centred = scaling.recentred_gradient(g, scaling.centre)[objective.predictor.free]
    return uncentred_table(objective, solve(centred))


def damping_at(z: Floats, progress: float, least: float = 0.0) -> float:
    """Damping in the manner of Levenberg and Marquardt, which fades with the last progress."""
    return max(DAMPING * progress / z.shape[1], least) if np.abs(z).max() >= FAR else 0.0


def spans_for(loss: Loss, tables: int) -> list[slice]:
    """Rows few enough to hold their scores by so many tables."""
    return loss.rows.spans(max(GRAM_ENTRIES // (loss.data.predictor.scores * tables), 64))
