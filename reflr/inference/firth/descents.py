"""Many descents of Firth's objective at once, one a row. They only propose where minima lie."""

from functools import partial

import numpy as np

from reflr.gradient import signed_residual
from reflr.hessian import curvature
from reflr.inference.likelihood.loss_difference import LossDifference
from reflr.likelihood import row_loss
from reflr.numerics.arrays import EPSILON, Floats, dense, floats, spans
from reflr.numerics.quasi_newton import Secant, by_row, two_loop

MOST_STEPS = 120
SECANTS = 8
LAST_GAIN = 1e-9  # then the scores are near enough to the minimum's to tell it from another
LONGEST_STEP = 10.0  # in standard errors, since far out the curvature says nothing
CACHED_ENTRIES = 2**16  # of the weighted rows of so many points at a time


class Stack:
    """Firth's objective up to a constant, for displacements from an objective's anchor."""

    def __init__(self, objective: LossDifference) -> None:
        loss = objective.losses.sample
        self.columns = np.ascontiguousarray(dense(loss.rows.whole()).T)
        self.anchor, self.y = loss.anchor[0], loss.data.y
        self.weight = objective.weight_unit * loss.weight

    def at(self, theta: Floats) -> tuple[Floats, Floats, Floats]:
        """The value, the gradient and H⁻¹ at each point."""
        parts = spans(len(theta), 1 + CACHED_ENTRIES // self.columns.size)
        value, g, inverse = map(
            np.concatenate, zip(*(self._at(theta[s]) for s in parts), strict=True)
        )
        return value, g, inverse

    def _at(self, theta: Floats) -> tuple[Floats, Floats, Floats]:
        A = self.columns
        z = self.anchor + theta @ A
        weighted = A * (self.weight * curvature(z))[:, None]
        H = weighted @ A.T
        diagonal = np.einsum("sjj->sj", H)
        diagonal += 16 * EPSILON * diagonal + np.finfo(float).tiny  # so that each has an inverse
        inverse, (sign, log_det) = np.linalg.inv(H), np.linalg.slogdet(H)
        h = np.einsum("sji,ji->si", inverse @ weighted, A)
        r = signed_residual(z, 2 * self.y - 1)
        value = row_loss(z, np.broadcast_to(self.y, z.shape)) @ self.weight - log_det / 2
        return (
            np.where((sign > 0) & np.isfinite(inverse).all(axis=(1, 2)), value, np.inf),
            (self.weight * r + h * (r + self.y - 0.5)) @ A.T,
            inverse,
        )

    def descended(self, theta: Floats, held: Floats) -> tuple[Floats, Floats]:
        """Where each start comes to rest, and the value there. Each keeps ``held @ θ``.

        Each takes L-BFGS steps from its own H⁻¹, and a step that fails is tried again, shorter.
        """
        theta = theta.copy()
        value, g, inverse = self.at(theta)
        active = np.flatnonzero(np.isfinite(value))
        g, inverse, share = g[active], inverse[active], np.ones(len(active))
        secants: list[Secant] = []
        for _ in range(MOST_STEPS):
            among = _among(held, inverse)
            step = -two_loop(g, secants, partial(_times, among), by_row)
            gain = -np.vecdot(g, step)
            if not (goes_on := share * gain > LAST_GAIN).any():
                break
            active, step, gain, g, inverse, share = (
                each[goes_on] for each in (active, step, gain, g, inverse, share)
            )
            step *= (share * np.minimum(LONGEST_STEP / np.sqrt(gain), 1))[:, None]
            new, new_g, new_inverse = self.at(theta[active] + step)
            fell = new < value[active]
            secants = [(s[goes_on], u[goes_on]) for s, u in secants[-SECANTS:]]
            secants.append((step, np.where(fell[:, None], new_g - g, 0)))
            theta[active[fell]] += step[fell]
            value[active[fell]], g[fell], inverse[fell] = new[fell], new_g[fell], new_inverse[fell]
            share = np.where(fell, np.minimum(4 * share, 1), share / 4)
        return theta, value


def _among(held: Floats, inverse: Floats) -> Floats:
    """Each H⁻¹ for the steps that are at right angles to the rows of ``held``."""
    if not len(held):
        return inverse
    responses = held @ inverse
    return floats(inverse - responses.mT @ np.linalg.pinv(responses @ held.T, 0) @ responses)


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return floats(np.vecdot(matrices, vectors[:, None]))
