"""The lowest point of a parabola plus an L1 term, by an active-set method."""

from typing import Protocol

import numpy as np

from reflr.arrays import Floats, Mask, floats
from reflr.solver.design import Design
from reflr.solver.gram import Method, sums_at
from reflr.solver.products import HessianProducts

MOST_FACES = 1_000
MOST_HALVINGS = 12
# This share of the diagonal is added to it, which gives dependent columns some curvature.
DAMPING = {Method.CHOLESKY_32: 1e-6, Method.CHOLESKY_64: 1e-13}


class Parabola(Protocol):
    """A Hessian, and how many faces it is worth trying with it."""

    faces: int

    def times(self, v: Floats) -> Floats:
        """H v."""

    def solve(self, g: Floats, free: Mask) -> Floats:
        """H⁻¹ g among the ``free`` parameters, and 0 for the others."""


class ByMatrix:
    """The Hessian as a matrix, which is that of the centred columns."""

    faces = MOST_FACES

    def __init__(self, design: Design, z: Floats, method: Method, damping: float) -> None:
        lower = np.tril(sums_at(design, z, method, damping).matrix)
        self.H = lower + np.tril(lower, -1).T + np.diag(DAMPING[method] * lower.diagonal())
        self.centre = np.append(design.centre, [0.0] * design.data.intercept)
        self.units = 1 / np.sqrt(np.where(self.H.diagonal() > 0, self.H.diagonal(), np.inf))

    def times(self, v: Floats) -> Floats:
        product = self.H[:, -1] * (self.centre @ v) + self.H @ v
        return floats(product + self.centre * product[-1])

    def solve(self, g: Floats, free: Mask) -> Floats:
        units, step = self.units[free], np.zeros_like(g)
        balanced = self.H[free][:, free] * units * units[:, None]
        np.fill_diagonal(balanced, 1.0)
        step[free] = units * np.linalg.solve(balanced, units * (g - self.centre * g[-1])[free])
        step[-1] -= self.centre @ step
        return step


class ByProducts:
    """The Hessian as products, with rough solutions."""

    faces = 4

    def __init__(self, design: Design, z: Floats) -> None:
        self.products = HessianProducts(design, z)

    def times(self, v: Floats) -> Floats:
        return self.products.times(v)

    def solve(self, g: Floats, free: Mask) -> Floats:
        return self.products.solve_among(free, g, 0.05, most=200)


def lowest(parabola: Parabola, start: Floats, g: Floats, strengths: Floats) -> Floats:
    """The w that minimises gᵀd + dᵀHd / 2 + Σ strength |w|, where d = w − start.

    Each round solves for the coefficients that are not 0, with their signs held, and goes as far
    that way as pays. Only once it has gone the whole way may others leave zero, or they would leave
    and return without end.
    """
    w, arrived, penalised = start, True, strengths > 0
    for face in range(parabola.faces):
        entering = (w == 0) & (np.abs(g) > strengths * (1 + 1e-10)) & penalised & arrived
        if arrived and face and not entering.any():
            break
        signs = np.where(entering, -np.sign(g), np.sign(w)) * penalised
        free, pull = (signs != 0) | ~penalised, g + strengths * signs
        while (backwards := entering & ((step := -parabola.solve(pull, free)) * signs < 0)).any():
            free, entering = free & ~backwards, entering & ~backwards
        if not -np.inf < pull @ step < 0:
            break
        crossings = np.where(step * signs < 0, -w / step, np.inf)
        for length in [*(t for t in 0.5 ** np.arange(MOST_HALVINGS) if t > crossings.min()), 0]:
            length = length or min(crossings.min(), 1.0)
            change = np.where(crossings <= length, -w, length * step)
            product = parabola.times(change)
            if (pull + product / 2) @ change < 0:
                break
        w, g, arrived = w + change, g + product, bool(crossings.min() > 1)
    return w
