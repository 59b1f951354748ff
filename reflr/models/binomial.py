"""Two classes: one score a row, the log-odds of the positive class."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from reflr.gradient import signed_residual
from reflr.hessian import curvature
from reflr.models.family import Rises, Softmax, Words
from reflr.multinomial import binary_divergence
from reflr.numerics.arrays import Floats, Indices, floats
from reflr.sigmoid import log_sigmoid, sigmoid


@dataclass(frozen=True)
class Binomial(Softmax):
    """The :class:`~reflr.models.Family` with ℓ = log(1 + eᶻ) − yz."""

    name = "binomial"
    classes = 2
    lipschitz = 1 / 4
    words = Words(has_firth=True)

    def intercepts(self, totals: Floats) -> Floats:
        return floats(np.log(totals[1:] / totals[0]))

    def probabilities(self, z: Floats) -> Floats:
        return sigmoid(np.column_stack([-z[0], z[0]]))

    def log_probabilities(self, z: Floats) -> Floats:
        return log_sigmoid(np.column_stack([-z[0], z[0]]))

    def likeliest(self, z: Floats) -> Indices:
        return np.asarray(z[0] >= 0, np.intp)

    def losses(self, z: Floats, y: Floats) -> Floats:
        return -log_sigmoid((2 * y - 1) * z[0])  # the one term of row_loss that is not 0

    def residuals(self, z: Floats, y: Floats) -> Floats:
        return signed_residual(z, 2 * y - 1)

    def curvatures(self, z: Floats, y: Floats) -> Floats:
        return curvature(z)

    def least_curvatures(self, z: Floats, y: Floats) -> Floats:
        return curvature(z)

    def curvature_product(self, z: Floats, y: Floats) -> Callable[[Floats, slice], Floats]:
        c = curvature(z)
        return lambda change, span: c[:, span] * change

    def divergence(self, z: Floats, y: Floats) -> Callable[[Floats], Floats]:
        rise = binary_divergence(z[0])
        return lambda change: rise(change[0])

    def rises(self, z: Floats, y: Floats, weight: Floats) -> Rises:
        """With p the rarer class's probability and δ its gain, a rise is log(1 + e) − pδ.

        Here e = p (exp(δ) − 1), and the slope in δ is (1 − p) e / (1 + e).
        """
        towards_rarer, p = np.where(z > 0, -1.0, 1.0), sigmoid(-np.abs(z))
        of_tangent, of_slope = weight * p[0], weight * towards_rarer * (1 - p)

        def of_stack(e: Floats) -> tuple[Floats, Floats]:
            e *= towards_rarer
            tangents = e[:, 0] @ of_tangent
            np.expm1(e, out=e)
            e *= p
            logs = np.log1p(e)
            totals = logs[:, 0] @ weight - tangents
            e /= np.add(e, 1, out=logs)
            e *= of_slope
            return totals, e

        return of_stack

    def from_margins(self, margins: Floats, y: Floats) -> Floats:
        return self.margins(margins, y)

    def residuals_of(self, p: Floats, y: Floats) -> Floats:
        return (1 - 2 * y) * p
