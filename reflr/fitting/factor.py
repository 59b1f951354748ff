"""The Hessian as a matrix, and a factor of its inverse in the cheapest arithmetic that will do.

The gradient alone decides where the optimum is. The Hessian only sets the pace and sizes the error
estimate, so two correct digits are enough.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import pairwise
from typing import Any

import numpy as np

from reflr.data.observations import Observations
from reflr.data.rows import Block
from reflr.fitting import tuning
from reflr.fitting.objective import ScaledObjective
from reflr.fitting.scaling import recentred, recentred_gradient
from reflr.numerics.arrays import EPSILON, SINGLE_EPSILON, Floats, Mask, floats, spans
from reflr.numerics.factors import (
    cholesky,
    cholesky_solve,
    shifted_cholesky,
    stacked_qr,
    triangles_solve,
    triangular_inverse,
)


class Method(IntEnum):
    """Ways to factor H, from the cheapest to the most accurate."""

    CHOLESKY_32 = 0
    CHOLESKY_64 = 1
    QR = 2


@dataclass(frozen=True)
class Hessian:
    """What a pass adds up for the Hessian, with weights s, curvatures c and centred columns a.

    Attributes:
        matrix: H among the free parameters or, for QR, the triangle R with RᵀR = H.
        norms: For each of them, the root of all that went into its diagonal entry.
        curvature: Σ s c.
        score_squares: Σ s c z².
        squares: Σ s a² for each column, which comes almost free with the rest.
    """

    method: Method
    matrix: Floats
    norms: Floats
    curvature: float
    score_squares: float
    squares: Floats

    def __add__(self, other: "Hessian") -> "Hessian":
        """That of both sets of rows."""
        by_qr = self.method is Method.QR
        return Hessian(
            self.method,
            stacked_qr(self.matrix, other.matrix) if by_qr else self.matrix + other.matrix,
            np.hypot(self.norms, other.norms),
            self.curvature + other.curvature,
            self.score_squares + other.score_squares,
            self.squares + other.squares,
        )


@dataclass(frozen=True)
class Factor:
    """H⁻¹ as the sum of ``t ⊗ t`` over the tables t in ``root``, to a relative ``rounding``.

    ``z`` holds the scores at which it was made, or ``None`` if it is sampled or damped.
    """

    root: Floats
    rounding: float
    z: Floats | None
    hessian: Hessian

    def solve(self, g: Floats) -> Floats:
        """H⁻¹ g."""
        flat = self.root.reshape(len(self.root), -1)
        return floats(flat @ g.ravel() @ flat).reshape(g.shape)

    def decrement(self, g: Floats) -> float:
        """Newton's decrement, sqrt(gᵀH⁻¹g)."""
        return np.float64(np.hypot.reduce(self.root.reshape(len(self.root), -1) @ g.ravel()))


class HessianMatrix:
    """H with a little added to its diagonal, which gives dependent columns some curvature."""

    def __init__(self, objective: ScaledObjective, hessian: Hessian) -> None:
        self.data = objective.data
        self.centre = objective.scaling.centre
        self.H = hessian.matrix
        diagonal = self.H.diagonal() * (1 + tuning.DIAGONAL_SHARES[hessian.method])
        np.fill_diagonal(self.H, np.where(diagonal > 0, diagonal, 1.0))

    def times(self, v: Floats) -> Floats:
        data = self.data
        product = data.table(self.H @ data.against_baseline(recentred(v, self.centre))[data.free])
        return recentred_gradient(data.completed(product), -self.centre)

    def solve_among(self, free: Mask, g: Floats) -> Floats:
        free = free & self.data.free
        places = np.flatnonzero(free[self.data.free])
        step = np.zeros_like(g)
        H = self.H if len(places) == len(self.H) else self.H[places][:, places]
        step[free] = cholesky_solve(H, recentred_gradient(g, self.centre)[free])
        return self.data.against_baseline(recentred(step, -self.centre))


def solver(objective: ScaledObjective, z: Floats) -> tuple[Callable[[Floats], Floats], bool]:
    """g ↦ H⁻¹g for a few gradients, and whether rounding has spoiled a pivot of its factor."""
    data = objective.data
    centre = objective.scaling.centre
    H = hessian_at(objective, z, Method.CHOLESKY_64).matrix
    upper = shifted_cholesky(H, H.diagonal().copy())

    def solve(g: Floats) -> Floats:
        step = data.table(triangles_solve(upper, recentred_gradient(g, centre)[data.free]))
        return data.against_baseline(recentred(step, -centre))

    return solve, bool((upper.diagonal() ** 2 < tuning.LOST_PIVOT * H.diagonal()).any())


def hessian_at(
    objective: ScaledObjective, z: Floats, method: Method, damping: float = 0.0
) -> Hessian:
    """One pass. ``damping / (1 + |z|)²`` is added to each row's curvature.

    Far from the optimum, that keeps a step from flinging rows that have no curvature of their own.
    """
    data = objective.data
    dtype: Any = np.float32 if method is Method.CHOLESKY_32 else np.float64
    count = max(min(tuning.GRAM_ENTRIES // data.parameters, tuning.TALLEST), tuning.SHORTEST)
    add_rows = _stacked if method is Method.QR else _summed
    matrix = _ridge(objective, power=1 / 2 if method is Method.QR else 1)
    curvature = score_squares = 0.0
    squares = np.zeros(data.width)
    for span, block in objective.rows.centred(objective.scaling.centre, dtype, count):
        scores = z[:, span]
        c = objective.curvatures(scores, span)
        curvature += c.sum()
        score_squares += np.vdot(c * scores, scores)
        squares += block.sums_of_squares(objective.weight[None, span].astype(dtype))[0]
        added = damping / (1 + np.abs(scores)) ** 2 if damping else np.zeros(())
        v = data.family.gram_weights(scores, c, objective.weight[span], added)
        matrix = add_rows(data, matrix, block, v)
    norms = np.hypot.reduce(matrix) if method is Method.QR else np.sqrt(matrix.diagonal())
    return Hessian(method, matrix, norms, curvature, score_squares, squares)


def _summed(data: Observations, H: Floats, block: Block, v: Floats) -> Floats:
    """H with these rows added. Each score's own block is formed apart, so that nothing cancels."""
    roots = data.family.diagonal_weights(v)
    if data.scores == 1:
        H += block.gram(roots, data.free)
        return H
    gram = block.gram(v, data.free)
    ends = data.free.sum(axis=1).cumsum().tolist()
    for k, (first, end) in enumerate(pairwise([0, *ends])):
        gram[first:end, first:end] = -block.gram(roots[k : k + 1], data.free[k : k + 1])
    H -= gram
    return H


def _stacked(data: Observations, triangle: Floats, block: Block, v: Floats) -> Floats:
    """The triangle of a QR factorisation with these rows added."""
    waiting: list[Floats] = []
    parts = spans(v.shape[1], max(tuning.SHORTEST // data.scores, data.width))
    for part in parts:
        rows = replace(block, X=block.X[part]).dense()
        roots = data.family.curvature_roots(v[:, part])
        which, rivals = np.nonzero(roots.any(axis=2))  # a class that is far behind has no curvature
        waiting.append((roots[which, rivals, :, None] * rows[which, None])[:, data.free])
        if sum(map(len, waiting)) >= data.parameters or part == parts[-1]:
            triangle = stacked_qr(triangle, np.vstack(waiting))
            waiting = []
    return triangle


def factorise(
    objective: ScaledObjective, z: Floats, cheapest: Method, damping: float = 0.0
) -> Factor | None:
    """The factor by the first method that is accurate enough, or ``None`` if H is singular."""
    for method in list(Method)[cheapest:]:
        hessian = hessian_at(objective, z, method, damping)
        if factor := inverted(objective, hessian, None if damping else z):
            return factor
    return None


def cheapest_method(objective: ScaledObjective) -> Method:
    """float32 saves time only in a large dense product."""
    is_large = not (objective.is_small or objective.rows.is_sparse)
    return Method.CHOLESKY_32 if is_large else Method.CHOLESKY_64


def damping_at(z: Floats, progress: float, least: float = 0.0) -> float:
    """Damping in the manner of Levenberg and Marquardt, which fades with the last progress."""
    is_far = np.abs(z).max() >= tuning.FAR
    return max(tuning.DAMPING * progress / z.shape[1], least) if is_far else 0.0


def updated(objective: ScaledObjective, z: Floats, factor: Factor) -> Factor | None:
    """The factor brought up to date if only a few rows have moved far, as under a rare flag."""
    old = factor.hessian
    if factor.z is None or old.method is Method.QR:
        return None
    change = np.abs(z - factor.z).max(axis=0)
    moved = change > tuning.FEW * min(change.max(), 1)
    if not 0 < np.count_nonzero(moved) <= tuning.FEW * len(moved):
        return None
    few = objective.take(np.flatnonzero(moved))
    before, after = (hessian_at(few, each[:, moved], Method.CHOLESKY_64) for each in (factor.z, z))
    hessian = replace(
        old,
        matrix=old.matrix + (after.matrix - before.matrix),
        norms=np.sqrt(old.norms**2 + np.maximum(after.norms**2 - before.norms**2, 0)),
        curvature=old.curvature + (after.curvature - before.curvature),
        score_squares=old.score_squares + max(after.score_squares - before.score_squares, 0),
    )
    return inverted(objective, hessian, np.where(moved, z, factor.z))


def inverted(objective: ScaledObjective, hessian: Hessian, z: Floats | None) -> Factor | None:
    """The factor of this Hessian, unless it is singular as far as its method can tell."""
    by_qr = hessian.method is Method.QR
    try:
        inverse = triangular_inverse(hessian.matrix if by_qr else cholesky(hessian.matrix)).T
    except np.linalg.LinAlgError:
        return None
    # With the columns' units taken out, its norm is the root of H's condition number.
    condition = np.square(inverse * hessian.norms).sum()
    root = objective.data.table(inverse)
    centre = objective.scaling.centre
    rounding = tuning.FACTOR_ULPS * EPSILON * (np.sqrt(condition) if by_qr else condition)
    if hessian.method is Method.CHOLESKY_32:  # the entries were rounded before they were centred
        uncentred = np.square(root * centre).sum() * hessian.curvature
        rounding = SINGLE_EPSILON * (tuning.FACTOR_ULPS * condition + np.sqrt(uncentred))
    if not rounding <= tuning.MOST_ROUNDING:
        return None
    return Factor(objective.data.against_baseline(recentred(root, -centre)), rounding, z, hessian)


def _ridge(objective: ScaledObjective, power: float) -> Floats:
    """The ridge's part of H, to this power."""
    data = objective.data
    strengths = objective.ridge**power
    if data.l1 or data.scores == 1 or not np.count_nonzero(strengths):
        return np.diag(np.broadcast_to(strengths, data.free.shape)[data.free])
    # Centring mixes the free classes by I − 11ᵀ/K, whose one eigenvalue other than 1 is 1/K.
    share = (1 - data.scores**-power) / (data.scores - 1)
    mixing = np.eye(data.scores - 1) - share
    return floats(np.kron(mixing, np.diag(strengths)))
