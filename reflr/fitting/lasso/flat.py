"""Directions along which the lasso's objective is flat, though the columns are independent.

They move only rows that have no curvature, most often since their class is beyond doubt. Text has
many: two words that differ only in such documents. So have classes that fall into groups far apart.
"""

from dataclasses import replace

import numpy as np

from reflr.fitting import tuning
from reflr.fitting.factor import Method, hessian_at
from reflr.fitting.lasso.active_set import ActiveSet
from reflr.fitting.lasso.ties import flat_tables, moves_among
from reflr.fitting.objective import scaled_objective
from reflr.fitting.promise import term_sizes
from reflr.numerics.arrays import EPSILON, Floats
from reflr.numerics.rank import surplus_columns


def without_flat_directions(active: ActiveSet) -> ActiveSet | None:
    """Follow each until a coefficient is 0, if it stays level. That only saves time."""
    smooth = active.smooth
    start = smooth.at(active.theta[:, active.places])
    directions = flat_tables(smooth, start.z)
    if not len(directions):
        return None
    sizes = term_sizes(smooth, smooth.residuals(start.z)) + np.abs(smooth.linear)

    def slope(theta: Floats, v: Floats) -> float:
        gradient = smooth.at(theta.reshape(sizes.shape)).gradient
        return float(np.vdot(gradient, v) - tuning.LEVEL_SLOPE * np.vdot(sizes, np.abs(v)))

    return active.thinned(directions, slope)


def with_flat_directions_held(active: ActiveSet) -> ActiveSet | None:
    """Hold a parameter of each where it is, so that float64 can find the others."""
    scaling = active.objective.scaling
    zeros = np.zeros_like(scaling.shift)  # or a held intercept would move with the coefficients
    objective = scaled_objective(active.objective.data, replace(scaling, shift=zeros, centre=zeros))
    active = ActiveSet(objective, scaling.unshifted(active.theta), active.signs, active.held)
    smooth = active.smooth
    data = smooth.data
    theta = active.theta[:, active.places]
    hessian = hessian_at(smooth, smooth.scores(theta), Method.QR)
    # With less, doubling a coefficient would not change its slope by as much as a tie may.
    sizes = np.maximum(np.abs(theta), 1 / smooth.scaling.size)
    least = (tie_slopes(active)[:, active.places] / sizes)[data.free]
    noise = np.sqrt(least) + tuning.FACTOR_ULPS * EPSILON / tuning.MOST_ROUNDING * hessian.norms
    flat = np.zeros(active.signs.shape, dtype=bool)
    flat.flat[active.entries[surplus_columns(np.nan_to_num(hessian.matrix / noise))]] = True
    if (at_zero := flat & (active.theta == 0) & (active.signs != 0)).any():
        return active.with_signs(at_zero, np.zeros(()))
    flat &= active.theta != 0
    return replace(active, held=active.held | flat) if flat.any() else None


def has_flat_direction(active: ActiveSet) -> bool:
    """Whether there is one besides the moves among dependent columns."""
    smooth = active.smooth
    flat = flat_tables(smooth, smooth.scores(active.theta[:, active.places]))
    return len(flat) > 0 and len(flat) > len(moves_among(active))


def tie_slopes(active: ActiveSet) -> Floats:
    """For each parameter, a slope too gentle to change any digit of the objective."""
    objective = active.objective
    value = objective.value(active.theta, objective.scores(active.theta))
    units = np.where(objective.data.shifts, min(value, objective.weight.min()), objective.lasso)
    return np.broadcast_to(tuning.HELD_SLOPE * units, active.signs.shape)


def slope_errors(active: ActiveSet) -> Floats:
    """What rounding in float64 adds to each slope: an ulp of the total size of its terms."""
    objective = active.objective
    return EPSILON * term_sizes(objective, objective.residuals(objective.scores(active.theta)))
