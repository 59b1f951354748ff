"""The lowest point of a parabola plus the L1 term: one step of the proximal Newton method."""

from collections.abc import Callable
from functools import partial

import numpy as np

from reflr.fitting.curvature.hessian import Hessian
from reflr.fitting.objective import Objective
from reflr.numerics.arrays import Floats, Mask, floats
from reflr.numerics.factors import solver_of

ENTERS_ABOVE = 1 + 1e-9  # times the strength, or a repeated column would enter by rounding
DIAGONAL_SHARES = (1e-6, 1e-13)  # a little above the rounding of a float32 and a float64 Hessian

Times = Callable[[Floats], Floats]
SolveAmong = Callable[[Mask, Floats], Floats]


class HessianMatrix:
    """H with a little added to its diagonal, which gives dependent columns some curvature."""

    def __init__(self, objective: Objective, hessian: Hessian) -> None:
        self.predictor = objective.predictor
        self.scaling, self.centre = objective.scaling, objective.scaling.centre
        self.H = hessian.matrix.copy()
        diagonal = self.H.diagonal() * (1 + DIAGONAL_SHARES[hessian.method])
        np.fill_diagonal(self.H, np.where(diagonal > 0, diagonal, 1.0))
        self._factored: tuple[bytes, Times] = b"", partial(np.multiply, 0.0)

    def times(self, v: Floats) -> Floats:
        predictor = self.predictor
        centred = predictor.against_baseline(self.scaling.recentred(v, self.centre))[predictor.free]
        product = predictor.completed(predictor.table(self.H @ centred))
        return self.scaling.recentred_gradient(product, -self.centre)

    def solve_among(self, free: Mask, g: Floats) -> Floats:
        """H⁻¹g among the ``free`` parameters. The factor serves until those change."""
        free = free & self.predictor.free
        if free.tobytes() != self._factored[0]:
            places = np.flatnonzero(free[self.predictor.free])
            H = self.H if len(places) == len(self.H) else self.H[places][:, places]
            self._factored = free.tobytes(), solver_of(H)
        step = np.zeros_like(g)
        step[free] = self._factored[1](self.scaling.recentred_gradient(g, self.centre)[free])
        return self.predictor.against_baseline(self.scaling.recentred(step, -self.centre))


def lowest(
    w: Floats,
    g: Floats,
    strengths: Floats,
    times: Times,
    solve_among: SolveAmong,
    goes_on: Callable[[int], bool],
) -> Floats:
    """From w, where the parabola has the gradient g, by an active-set method.

    Each round solves for the coefficients that are not 0, with their signs held, and goes as far
    that way as pays. Only once it has gone the whole way may others leave zero, or they would leave
    and return without end. ``goes_on`` is told how many rounds there have been.
    """
    penalised = strengths > 0
    arrived, count = True, 0
    while goes_on(count):
        entering = (w == 0) & (np.abs(g) > strengths * ENTERS_ABOVE) & penalised & arrived
        if arrived and count and not entering.any():
            break
        signs = np.where(entering, -np.sign(g), np.sign(w)) * penalised
        slope = g + strengths * signs
        free = (signs != 0) | ~penalised
        step = -solve_among(free, slope)
        while (backwards := entering & (step * signs < 0)).any():
            free &= ~backwards
            step = -solve_among(free, slope)
        if not -np.inf < np.vdot(slope, step) < 0:
            break
        crossings = np.where(step * signs < 0, -w / step, np.inf)
        change, product = _projected(w, slope, step, crossings, times)
        w, g = w + change, g + product
        arrived, count = bool(crossings.min() > 1), count + 1
    return w


def _projected(
    w: Floats, slope: Floats, step: Floats, crossings: Floats, times: Times
) -> tuple[Floats, Floats]:
    """Halve the step, with each coefficient stopped at 0, until the parabola falls along it."""
    first = min(crossings.min(), 1.0)
    halves = 0.5 ** np.arange(12)
    for length in [*halves[halves > first], first]:
        change = floats(np.where(crossings <= length, -w, length * step))
        product = times(change)
        if np.vdot(slope + product / 2, change) < 0:
            break
    return change, product
