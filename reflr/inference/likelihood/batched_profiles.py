"""Many profile limits and tests at once, each a row of one matrix.

Each is a point at which the gradient is parallel to ``held``, the direction of its parameter. A
limit's point has a given rise, and a test's has a given value of the parameter. All start at Wald's
answer, and take quasi-Newton steps from the optimum's inverse Hessian, so that one product with the
rows serves them all. No step is guarded. One that does not settle is left to
:mod:`~reflr.inference.likelihood.profile`.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from reflr.inference.likelihood.loss_difference import LossDifference
from reflr.inference.likelihood.minimisation import LEAST_GAIN, RISE_ERROR
from reflr.numerics.arrays import Floats, floats
from reflr.numerics.quasi_newton import Secant, by_row, two_loop

MOST_STEPS = 25  # ordinary data take 2 to 10
LARGEST_GAIN = 10 * RISE_ERROR  # that the last step may promise, however fast the steps shrink
RISE_ROUNDING = 1e-14  # of a rise in the thousands, which has no more digits


def limits_and_rises(
    objective: LossDifference, held: Floats, nulls: Floats, target: float
) -> tuple[Floats, Floats, Floats]:
    """For each row of ``held``, its two displacements at the ``target``, and its rise at a null.

    What has not settled is NaN.
    """
    count = len(held)
    responses = objective.solve_each(held)
    errors = np.sqrt(np.vecdot(held, responses))
    reach = np.sqrt(2 * target) * errors
    values = np.concatenate([-reach, reach, nulls])
    starts = np.tile(responses / errors[:, None] ** 2, (3, 1)) * values[:, None]
    targets = np.repeat([target, target, np.nan], count)
    values, rises = _settled(objective, np.tile(held, (3, 1)), starts, targets)
    return values[:count], values[count : 2 * count], rises[2 * count :]


def _settled(
    objective: LossDifference, held: Floats, theta: Floats, targets: Floats
) -> tuple[Floats, Floats]:
    """Each point's value of its parameter, and its rise. With no target, the value stays."""
    found = np.full((2, len(theta)), np.nan)
    ways = np.sign(np.vecdot(held, theta))
    active, last_gain = np.arange(len(theta)), np.zeros(len(theta))
    secants: list[Secant] = []
    step = last_g = theta
    for count in range(MOST_STEPS):
        rise, g = objective.at_each(theta)
        secants += [(step, g - last_g)] if count else []
        inverse = partial(two_loop, secants=secants, inverse=objective.solve_each, dot=by_row)
        step, rise, gain = _step(inverse, held[active], rise, g, targets[active])
        theta = theta + step
        # The gain is known about as well as the last step was, which the gain's fall shows.
        error = gain * np.fmin(3 * np.sqrt(gain / last_gain), 1).clip(RISE_ERROR / LARGEST_GAIN)
        is_done = error <= RISE_ERROR * np.minimum(rise, 1) + RISE_ROUNDING * rise + LEAST_GAIN
        found[:, active[is_done]] = np.vecdot(held[active], theta)[is_done], rise[is_done]
        if not (goes_on := ~is_done & np.isfinite(gain)).any():
            break
        active, theta, step, last_g, last_gain = (
            each[goes_on] for each in (active, theta, step, g, gain)
        )
        secants = [(s[goes_on], u[goes_on]) for s, u in secants]
    return np.where(ways * found[0] > 0, found[0], np.nan), found[1]


def _step(
    inverse: Callable[[Floats], Floats], held: Floats, rise: Floats, g: Floats, targets: Floats
) -> tuple[Floats, Floats, Floats]:
    """Newton's step, the profile at the present value, and the step's squared length by H."""
    response, pull = inverse(np.array([held, g]))
    variance = np.vecdot(held, response)
    slope = np.vecdot(held, pull) / variance
    across = slope[:, None] * response - pull  # to the lowest point with the same value
    fall = np.abs(np.vecdot(across, g - slope[:, None] * held))
    profile = np.maximum(rise - fall / 2, 0)
    # The root of the profile is nearly straight.
    move = np.where(targets > 0, 2 * (np.sqrt(targets * profile) - profile) / slope, 0)
    gain = np.where((targets > 0) & (profile == 0), np.inf, fall + move**2 / variance)
    return floats(across + (move / variance)[:, None] * response), profile, gain
