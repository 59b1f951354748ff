"""A start for wide, sparse data: accelerated proximal gradient steps (FISTA).

Where thousands of signs are in question, a Newton step is solved closely for signs that then
change. These steps cost one product each and reconsider every sign, and on text a hundred of them
find nearly all. They only propose the active set, so a poor result costs time, never accuracy.
"""

import numpy as np

from reflr.fitting import tuning
from reflr.fitting.objective import ScaledObjective
from reflr.fitting.preconditioners import Jacobi
from reflr.numerics.arrays import Floats, inner
from reflr.penalty import soft_threshold


def accelerated(objective: ScaledObjective, theta: Floats) -> tuple[Floats, bool]:
    """Scaled parameters, and whether their signs have settled."""
    z = objective.at(theta).z
    before = theta, z
    momentum = 1.0
    lipschitz = 1.0  # of the gradient in the preconditioner's units, found by backtracking
    unchanged = 0
    for count in range(tuning.MOST_GRADIENT_STEPS):
        if count.bit_count() <= 1 and count not in (1, 2):  # ever more seldom, as the scores settle
            metric = Jacobi(objective, objective.family.normalised(z), tuning.LEAST_CURVATURE)
        next_momentum = (1 + np.sqrt(1 + 4 * momentum**2)) / 2
        share = (momentum - 1) / next_momentum
        ahead = theta + share * (theta - before[0]), z + share * (z - before[1])
        before = theta, z
        theta, z, lipschitz = _step(objective, metric, *ahead, tuning.RELAXATION * lipschitz)
        if not lipschitz < tuning.MOST_LIPSCHITZ:
            return before[0], False
        # Once the momentum carries the point uphill, it starts anew.
        is_uphill = inner(ahead[0] - theta, (theta - before[0]) * metric.diagonal) > 0
        momentum = 1.0 if is_uphill else next_momentum
        unchanged = unchanged + 1 if (np.sign(theta) == np.sign(before[0])).all() else 0
        if unchanged > tuning.SETTLED_STEPS + count / 8:
            break
    is_settled = np.abs(z - before[1]).max() < tuning.SETTLED
    return objective.data.against_baseline(theta), bool(is_settled)


def _step(
    objective: ScaledObjective, metric: Jacobi, theta: Floats, z: Floats, lipschitz: float
) -> tuple[Floats, Floats, float]:
    """One proximal gradient step on centred columns, shortened until the curvature allows it."""
    r = objective.residuals(objective.family.normalised(z))
    g = objective.rows.sums(r) + objective.ridge * theta
    g -= metric.means * g[:, -1:]
    while True:
        lengths = metric.units**2 / lipschitz
        new = soft_threshold(theta - lengths * g, lengths * objective.lasso)
        step = new - theta
        new[:, -1] -= np.einsum("kj,kj->k", metric.means, step)
        change = objective.rows.times(new - theta)
        along = inner(objective.residuals(objective.family.normalised(z + change)) - r, change)
        along += inner(step, objective.ridge * step)
        if along <= lipschitz * inner(step, step * metric.diagonal):
            return new, z + change, lipschitz
        if not (lipschitz := tuning.BACKTRACKING * lipschitz) < tuning.MOST_LIPSCHITZ:
            return theta, z, lipschitz
