"""The objective around one point, measured from there so that small rises keep their digits."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from reflr.arrays import Floats, Mask, floats
from reflr.inference.coordinates import accurate_factor
from reflr.likelihood import row_loss
from reflr.line_search import DAMPING
from reflr.softmax import log_softmax
from reflr.solver.design import Design
from reflr.solver.factor import Factor, distance, factorise
from reflr.solver.gram import Method
from reflr.solver.newton import FAR
from reflr.solver.passes import change_in_scores, summed

STALE_AFTER = 0.05
LEAST_DAMPING = 1e-10  # separated rows may have no curvature left, and H then no inverse


@dataclass(frozen=True)
class Place:
    """A displacement from the anchor, with the scores, the rise and the gradient there."""

    d: Floats
    z: Floats
    rise: float
    gradient: Floats
    factor: Factor | None = None


class Likelihood:
    """The loss above its least, which it takes at the scores ``z``.

    The ``separated`` rows have no best score. Their least loss is 0, wherever ``z`` has them.

    Attributes:
        hollows: The displacement of each local minimum that is known. The loss has only its own.
    """

    memory = 0  # the secants that a search should keep

    def __init__(self, design: Design, z: Floats, separated: Mask | None = None) -> None:
        self.design, self.z, self.unit = design, z, np.ldexp(1.0, -design.weight_exponent)
        self.separated = np.zeros(len(design.data), bool) if separated is None else separated
        self.residuals = design.link.residuals(z) * ~self.separated
        self.rises, self.hollows = rises_from(z), [np.zeros(design.data.parameters)]
        self._factor: Factor | None = None
        self._made_at = z

    def at(self, d: Floats) -> Place:
        design, apart = self.design, self.separated
        change = change_in_scores(design, d)
        z, rises = design.link.anchored(self.z + change), self.rises(change)
        if apart.any():
            rises[apart] = row_loss(z[apart], design.data.y[apart])
        gradient = summed(design, design.link.residuals(z) - self.residuals)
        return Place(d, z, float(self.unit * (design.weight @ rises)), self.unit * gradient)

    def inverse(self, place: Place, gain: float = 0.0) -> Callable[[Floats], Floats]:
        """About H⁻¹ at a place. Rows that lie far out are damped in step with the last ``gain``."""
        if not place.factor and (
            not self._factor or distance(place.z, self._made_at) > STALE_AFTER
        ):
            damping = max(DAMPING * gain / len(self.separated), LEAST_DAMPING) / self.unit
            damping *= np.abs(place.z).max() > FAR
            self._factor, self._made_at = None, place.z
            while not self._factor and damping < np.inf:
                self._factor = factorise(self.design, place.z, Method.CHOLESKY_64, damping)
                damping = max(1e6 * damping, LEAST_DAMPING / self.unit)
        factor = place.factor or self._factor or accurate_factor(self.design, place.z)
        return lambda g: factor.solve(g) / self.unit


def rises_from(z: Floats) -> Callable[[Floats], Floats]:
    r"""The function from a change δ in the scores to each row's rise above its tangent.

    .. math:: \ell(z + \delta) - \ell(z) - \ell'(z)^\top \delta
              = \log \sum_k p_k e^{\delta_k} - \sum_k p_k \delta_k

    The label drops out. A binary row has the two scores 0 and z.
    """

    def by_class(scores: Floats) -> Floats:
        return scores if scores.ndim == 2 else np.array([np.zeros_like(scores), scores])

    log_p = log_softmax(by_class(z).T).T
    p, top = np.exp(log_p), log_p.argmax(axis=0)[None]

    def rises(change: Floats) -> Floats:
        delta = by_class(change)
        delta = delta - np.take_along_axis(delta, top, axis=0)
        logs = np.log1p((p * np.expm1(delta.clip(max=30))).sum(axis=0))
        far = delta.max(axis=0) > 30
        logs[far] = np.logaddexp.reduce(log_p[:, far] + delta[:, far], axis=0)
        return floats(logs - (p * delta).sum(axis=0))

    return rises
