r"""Where to look for the other local maxima of Firth's penalised likelihood.

By the Cauchy-Binet formula, det H is a sum over the sets S of as many rows as there are parameters:

.. math:: \det H = \sum_S \det(X_S)^2 \prod_{i \in S} s_i c_i

Each term is log-concave, and large only while its rows have scores near 0. So local maxima differ
in which rows have the leverage. From a known one, each start moves a random set of rows to scores
near 0. The starts that are tried are those that lose least for the leverage that they move.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from reflr.data.data import Data
from reflr.errors import ConvergenceError
from reflr.fitting.curvature.factor import InverseFactor
from reflr.gradient import signed_residual
from reflr.hessian import curvature
from reflr.inference.likelihood.loss_difference import LossDifference, Rise
from reflr.inference.likelihood.minimisation import minimum
from reflr.likelihood import row_loss
from reflr.numerics.arrays import EPSILON, Floats, floats
from reflr.sigmoid import sigmoid

# Observations a parameter, half of each label: from what Firth's penalty adds to almost none.
ADDED = (1.0, 0.03, 1e-8)
# A row can hold a maximum of its own only if at a score of 0 it would add this share to det H,
LEAST_LEVERAGE = 0.25
# and if the loss rises by less than this on the way there. Large data seldom have such a row.
MOST_COST = 20.0
NEAR_ZERO = 2.0  # a score within this has over 40% of the greatest curvature
MOST_ROWS = 100  # that are moved; the others' loss is taken to be its parabola
MOST_SETS = 1_000  # on small data, screening these costs about as much as one descent
MOST_PRODUCTS = 10**7  # which keeps that cost with many columns
STIFF = 1e6  # the weight that holds a row at its target, against 1 for all the rest
LEAST_RIDGE = 1e-9  # above the rounding of H, for a direction that loses all of its rows
# Starts are ranked by (rise + LEVEL) / (leverage moved)². The next two limits were set on the
# low seeds of tests/inference/firth_study.py, where wider ones found no more maxima.
LEVEL = 0.5
WORST_RANK = 4.0
MOST_STARTS = 6


def shrunk_optima(objective: LossDifference) -> tuple[Floats, Floats, Iterator[Floats]]:
    """The base rate's parameters and scores, and the first starts as displacements from there.

    They are the optima of the loss with the labels moved a little to 1/2, and that point itself.
    A far row's label is moved less, or that alone would hold its score near 0.
    """
    theta = objective.base_rate()
    loss = objective.losses.sample.anchored_at(theta)
    units = loss.scaling.size[None] ** -2
    squares = np.hstack(loss.rows.map(lambda _, block: block.squared.times(units)))
    nearness = 1 / np.maximum(squares / (np.median(squares) or 1.0), 1)
    shrunk = LossDifference(Data(loss))
    towards_half = loss.weight * (loss.data.y - 0.5) * nearness

    def starts() -> Iterator[Floats]:
        start, total = shrunk.origin.theta, shrunk.weight_unit * shrunk.total_weight
        for added in theta.size * np.array(ADDED):
            shrunk.tilt(loss.anchor_residuals + added / (total + added) * towards_half)
            with suppress(ConvergenceError):  # almost separated, H may be singular at that optimum
                yield (start := minimum(shrunk, shrunk.at(start), roughly=True).theta)
        yield shrunk.origin.theta

    return theta, loss.anchor, starts()


def movable_rows(objective: LossDifference, z: Floats, factor: InverseFactor) -> tuple[int, Floats]:
    """How many rows could hold a maximum of their own, and what moving each row is worth."""
    variances = np.square(factor.row_lengths(objective.sample)[0]) / objective.weight_unit
    gain = objective.weight_unit * objective.sample.weight * variances / 4
    cost = np.square(np.maximum(np.abs(z[0]) - NEAR_ZERO, 0)) / variances / 2
    count = np.count_nonzero((gain > LEAST_LEVERAGE) & (cost < MOST_COST))
    return int(count), np.sqrt(np.minimum(gain, 1)) / (1 + cost)


def starts_around(
    objective: LossDifference, at: Rise, H: InverseFactor, held: Floats | None, found: list[Rise]
) -> Iterator[Floats]:
    """Displacements that keep ``held @ θ``, and are unlike the minima ``found``, which may grow."""
    root = H.root[:, 0].T / np.sqrt(objective.weight_unit)
    movable, worth = movable_rows(objective, at.z, H)
    free = np.eye(len(root))
    if held is not None:
        free = np.linalg.qr((held @ root).T, mode="complete")[0][:, len(held) :]
    if not movable or not free.size:
        return
    rows = np.argsort(-worth)[: min(np.count_nonzero(worth > 0), MOST_ROWS)]
    few = objective.sample.take(rows)
    U = few.rows.times(root.T).T  # in these coordinates H is the identity
    near = _Neighbourhood(U, at.z[0, rows], 2 * few.data.y - 1, objective.weight_unit * few.weight)
    count = min(MOST_SETS, 20 * movable**2, 1 + MOST_PRODUCTS // (U.size * len(root)))
    steps = near.steps(free, worth[rows], count)
    rises, leverages = near.screen(steps)
    rises = np.maximum(rises + at.rise - min(each.rise for each in found), 0)
    tried: list[int] = []
    for _ in range(MOST_STARTS):
        known = near.screen(
            np.linalg.solve(root, np.vstack([p.theta - at.theta for p in found]).T).T
        )[1]
        seen = np.vstack([known, leverages[tried]])
        moved = np.abs(leverages - seen[:, None]).sum(axis=2).min(axis=0) / 2
        ranks = np.nan_to_num((rises + LEVEL) / moved**2, nan=np.inf)
        if ranks.min() > WORST_RANK:
            return
        tried.append(int(ranks.argmin()))
        yield at.theta + root @ steps[tried[-1]]


class _Neighbourhood:
    """The rows ``U`` at a minimum, with their scores, their labels as signs, and their weights."""

    def __init__(self, U: Floats, z: Floats, sign: Floats, weights: Floats) -> None:
        self.U = U
        self.z = z
        self.sign = sign
        self.weights = weights
        self.c = weights * curvature(z)
        self.h = self.c * np.square(U).sum(axis=1)
        self.slopes = self.h * (sigmoid(z) - 0.5) + weights * signed_residual(z, sign)

    def steps(self, free: Floats, worth: Floats, count: int) -> Floats:
        """Least-squares steps along the ``free`` directions, each for a random set of rows.

        Each row of the set goes to the score that Firth's method would give it alone. Half of the
        sets fix every direction. With a smaller one, rows of high leverage may be left out.
        """
        rng = np.random.default_rng(0)
        U = self.U @ free
        width = free.shape[1]
        sizes = np.minimum(rng.integers(0, 2 * width + 1, (count, 1)), width)
        chosen = (rng.exponential(size=(count, len(U))) / worth).argsort().argsort() < sizes
        left_out = (rng.random(chosen.shape) < self.h**2 / 2) & ~chosen & (sizes < width)
        stiffness = STIFF * chosen / np.square(self.U).sum(axis=1)
        gaps = self.sign * np.log1p(2 * self.weights) - self.z
        H = self._hessians(U, stiffness - left_out * self.c)
        targets = (stiffness * gaps + left_out * self.slopes) @ U
        return floats(np.linalg.solve(H, targets[..., None])[..., 0] @ free.T)

    def screen(self, steps: Floats) -> tuple[Floats, Floats]:
        """About how far each step rises, and the leverages that it gives the rows."""
        change = steps @ self.U.T
        z = self.z + change
        c = self.weights * curvature(z)
        H = self._hessians(self.U, c - self.c)
        losses = row_loss(z, self.sign > 0) - row_loss(self.z, self.sign > 0)
        others = (np.square(steps).sum(axis=1) - change**2 @ self.c) / 2 - change @ self.slopes
        rises = losses @ self.weights + others - np.linalg.slogdet(H)[1] / 2
        return rises, c * np.einsum("sij,ij->si", self.U @ np.linalg.inv(H), self.U)

    @staticmethod
    def _hessians(U: Floats, added: Floats) -> Floats:
        """H with each row of curvatures ``added``, and a little more so that it has an inverse."""
        H = np.eye(U.shape[1]) + (U.T * added[:, None, :]) @ U
        ridge = LEAST_RIDGE + 4 * EPSILON * np.trace(H, axis1=1, axis2=2)
        return floats(H + ridge[:, None, None] * np.eye(U.shape[1]))
