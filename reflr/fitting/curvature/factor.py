"""A factor of the inverse Hessian, which gives steps, error bounds and variances."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reflr.fitting.curvature.hessian import GRAM_ENTRIES, Hessian, Method
from reflr.fitting.curvature.within_levels import WithinLevels, within_levels
from reflr.fitting.loss import Loss
from reflr.fitting.objective import Objective, Scores
from reflr.numerics.arrays import EPSILON, SINGLE_EPSILON, Floats, floats, norm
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
    hessian: Hessian | WithinLevels

    @property
    def own(self) -> Floats:
        """A table whose squares H⁻¹ also has on its diagonal: 0, but for eliminated levels."""
        return np.zeros(self.root.shape[1:])

    def deviations(self, linear: Callable[[Floats], Floats] = floats) -> Floats:
        """Each sqrt((H⁻¹)ⱼⱼ), perhaps after a change of parameters that spares any levels."""
        return floats(np.hypot(np.hypot.reduce(linear(self.root), initial=0), self.own))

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


@dataclass(frozen=True)
class LevelFactor(InverseFactor):
    """That of :class:`WithinLevels`, whose ``root`` has tables only for the other terms."""

    hessian: WithinLevels

    @cached_property
    def own(self) -> Floats:
        own = np.zeros(self.root.shape[1:])
        own[0, self.hessian.levels.places] = self.hessian.totals**-0.5
        return own

    def solve_each(self, gradients: Floats) -> Floats:
        flat = self.root[:, 0]
        return floats(gradients @ flat.T @ flat + gradients * self.own[0] ** 2)

    def decrement(self, g: Floats) -> float:
        return np.float64(np.hypot(norm(self.root[:, 0] @ g[0]), norm(self.own * g)))

    def row_lengths(self, loss: Loss) -> Floats:
        of_own = loss.rows.times(self.own)
        return np.hypot(super().row_lengths(loss), of_own) if len(self.root) else of_own


def factorise(
    objective: Objective, at: Scores, cheapest: Method, damping: float = 0.0
) -> InverseFactor | None:
    """The factor by the first method that is accurate enough, or ``None`` if H is singular."""
    for method in list(Method)[cheapest:]:
        if factor := factor_by(method, objective, at, damping):
            return factor
    return None


def factor_by(
    method: Method, objective: Objective, at: Scores, damping: float = 0.0
) -> InverseFactor | None:
    """That by one method, which eliminates any levels."""
    if objective.levels is None:
        return inverted(objective, objective.hessian(at, method, damping))
    method = max(method, Method.CHOLESKY_64)
    hessian = within_levels(objective.sample, at.z, objective.penalty.l2, method, damping)
    if not hessian.totals.all() or (inverse := _inverse_root(hessian)) is None:
        return None
    levels, by_qr = hessian.levels, method is Method.QR
    root = np.empty((len(inverse), 1, objective.data.width))
    root[:, 0, levels.others], root[:, 0, levels.places] = inverse, -inverse @ hessian.means.T
    # Taking the means off costs no more digits than QR does. Only S itself is ever squared.
    condition = np.sqrt(1 + np.square(inverse * hessian.norms[levels.others]).sum())
    condition += 0 if by_qr else (np.square(inverse) * hessian.matrix.diagonal()).sum()
    rounding = FACTOR_ULPS * EPSILON * condition
    return LevelFactor(root, rounding, hessian) if rounding <= MOST_ROUNDING else None


def _inverse_root(hessian: Hessian | WithinLevels) -> Floats | None:
    is_triangle = hessian.method is Method.QR or not len(hessian.matrix)
    try:
        return triangular_inverse(hessian.matrix if is_triangle else cholesky(hessian.matrix)).T
    except np.linalg.LinAlgError:
        return None


def inverted(objective: Objective, hessian: Hessian) -> InverseFactor | None:
    """The factor of this Hessian, unless it is singular as far as its method can tell."""
    by_qr = hessian.method is Method.QR
    if (inverse := _inverse_root(hessian)) is None:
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
