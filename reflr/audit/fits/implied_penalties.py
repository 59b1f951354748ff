"""What the loss's derivatives at given parameters imply: a penalty, and a way downhill."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from reflr.numerics.arrays import Floats, floats
from reflr.numerics.factors import cholesky, triangles_solve
from reflr.optimizers.subroutines import solve

REFINEMENTS = 3  # the metric depends on the ridge that is being sought, but only weakly
CLEAR_PIVOT = 1e-6  # of its diagonal entry: with a smaller one, the Hessian may be singular
SUM_ROUNDING = 1e-12  # of the terms of a sum: a smaller total may be 0
DAMPING = 1e-10  # of the Hessian's diagonal: enough to solve where classes or columns are dependent


class Tried(NamedTuple):
    """A step, the loss's rise above its tangent there, and the total weight."""

    step: Floats
    rise: float
    weight: float


@dataclass(frozen=True)
class Stationarity:
    """The KKT conditions g + l2 w + l1 sign(w) = 0 at ``given``, as equations for l2 and l1.

    Attributes:
        derivatives: The loss's gradient and, in any rows below, its Hessian.
        units: A row for l2 and one for l1, with what multiplies it in each parameter.
        l2, l1: The problem's own strengths.
        tried: The steps so far. Problems that differ only in their penalties share this list.
    """

    given: Floats
    derivatives: Floats
    units: Floats
    l2: float
    l1: float
    tried: list[Tried] = field(default_factory=list)

    def of(self, given: Floats, penalty: tuple[float, float] | None) -> "Stationarity":
        """At parameters with the same probabilities, perhaps under another ``l2`` and ``l1``."""
        l2, l1 = penalty or (self.l2, self.l1)
        return replace(self, given=given, l2=l2, l1=l1)

    def least_excess(self) -> float:
        """The most that the mean objective falls by any step that was tried."""
        if not self.tried:
            return 0.0
        steps, rises, weights = map(np.array, zip(*self.tried, strict=True))
        w, l2, l1 = self.given, self.l2 * self.units[0], self.l1 * self.units[1]
        of_lasso = np.where(w * (w + steps) > 0, np.sign(w) * steps, abs(w + steps) - abs(w))
        terms = np.array([self.derivatives[0] * steps, l2 * steps * (w + steps / 2), l1 * of_lasso])
        changes = rises + (terms + SUM_ROUNDING * np.abs(terms)).sum(axis=(0, 2))
        return float(np.fmax.reduce(-changes / weights, initial=0))

    def downhill(self, lengths: tuple[float, ...]) -> Floats:
        """Shares of Newton's step, kept in one orthant. With short ones comes the step to 0."""
        w, l2, l1 = self.given, self.l2 * self.units[0], self.l1 * self.units[1]
        g = self.derivatives[0] + l2 * w
        g += np.where(w, l1 * np.sign(w), -g.clip(-l1, l1))
        moves, step = (g != 0) | (w != 0), np.zeros(len(w))
        if len(self.derivatives) > 1:
            H = self.derivatives[1:][np.ix_(moves, moves)]
            H[np.diag_indices_from(H)] += l2[moves] + DAMPING * H.diagonal()
            with suppress(np.linalg.LinAlgError):
                step[moves] = -triangles_solve(cholesky(H), g[moves])
        points = w + np.outer(lengths, step)
        points[(points * np.where(w, w, -g) < 0) & (l1 > 0)] = 0
        return floats((points if max(lengths) == 1 else np.vstack([points, 0 * w])) - w)

    def strength(self, share: float) -> float:
        """The strength at which a penalty with this share of L1 best meets them."""
        return float(self._solved(np.zeros(2), np.array([[1 - share], [share]])).sum())

    def share(self, strength: float) -> float:
        """The share of L1 that does so at this strength."""
        l2, l1 = self._solved(np.array([strength, 0.0]), np.array([[-1.0], [1.0]]))
        return float(l1 / (l2 + l1))

    def pair(self) -> Floats:
        """The ``l2`` and ``l1`` that do so together."""
        return self._solved(np.zeros(2), np.eye(2))

    def _solved(self, start: Floats, freedom: Floats) -> Floats:
        """The best (l2, l1) = start + freedom · t, by least squares, through H⁻¹ if H is known."""
        given, penalised = self.given, self.units[1] > 0
        used = ~(penalised & (given == 0) & freedom[1].any())  # a kink cancels any small slope
        slopes = (self.units * [given, np.sign(given)]).T[used]
        left = self.derivatives[0, used] + slopes @ start
        pulls = slopes @ freedom
        if not pulls.any():
            return np.full(2, np.nan)

        def nearest(weighted: Floats) -> Floats:
            t = np.linalg.lstsq(*map(np.nan_to_num, (weighted.T @ pulls, -weighted.T @ left)))[0]
            return floats(np.maximum(start + freedom @ t, 0.0))

        if len(self.derivatives) == 1:
            return nearest(pulls)
        H = self.derivatives[1:][used][:, used]
        pair = np.array([self.l2, self.l1])
        for _ in range(REFINEMENTS):
            with_ridge = H + np.diag(pair[0] * self.units[0, used])
            pair = nearest(np.column_stack([_solve(with_ridge, pull) for pull in pulls.T]))
        return pair


def _solve(H: Floats, b: Floats) -> Floats:
    """By Cholesky if H is clearly positive definite, which is many times as quick as the SVD."""
    with suppress(np.linalg.LinAlgError):
        upper = cholesky(H)
        if (upper.diagonal() ** 2 > CLEAR_PIVOT * H.diagonal()).all():
            return triangles_solve(upper, b)
    return solve(H, b)
