"""Ordered classes: two binary rows for each observation, and a row for its thresholds' gap.

:mod:`reflr.data.thresholds` makes the rows. A label of 0 or 1 says whether the level is above the
row's threshold. A gap has the label 2, and like a positive row it is better the larger it is.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from reflr import ordinal
from reflr.data.rows import Rows
from reflr.gradient import signed_residual
from reflr.hessian import curvature
from reflr.models.binomial import Binomial
from reflr.models.family import Family, Rises, Smoothness, Words
from reflr.multinomial import binary_divergence
from reflr.numerics.arrays import Floats, floats
from reflr.sigmoid import log_sigmoid

GAP = 2


@dataclass(frozen=True)
class Ordinal(Family):
    """The :class:`~reflr.models.Family` of :mod:`reflr.ordinal`."""

    name = "ordinal"
    classes = 3
    words = Words(
        intercept="the thresholds",
        constant="is constant, so it only moves the thresholds",
        predicts="predicts perfectly on which side of some threshold {} lie",
    )

    def smoothness(self, y: Floats) -> Smoothness:
        """A gap has |h‴| = h″ coth(g / 2) = h″ sqrt(1 + 4h″), which is at most h″ + 2 h″^(3/2)."""
        return Smoothness(1.0, barrier=2.0)

    def stretched(self, z: Floats, y: Floats) -> Floats:
        """coth(g / 2) is at most 1 + 2 / g. A gap that has closed is NaN, so no step is trusted."""
        return _with_gaps(z.copy(), z, y, lambda gap: gap + 2 * np.log(gap))

    def plain(self, y: Floats) -> tuple[Family, Floats]:
        return Binomial(), np.minimum(y, 1)

    def base_rate(self, rows: Rows, y: Floats, weight: Floats) -> Floats:
        just_below, just_above = -rows.sums(weight * (y == [[0], [1]]))[:, rows.columns :]
        return self.intercepts(np.append(just_below, just_above[-1:]))[None, : rows.intercepts]

    def intercepts(self, totals: Floats) -> Floats:
        return floats(np.log(totals.cumsum()[:-1] / totals[::-1].cumsum()[-2::-1]))

    def losses(self, z: Floats, y: Floats) -> Floats:
        return floats(_with_gaps(-log_sigmoid(self.margins(z, y)), z, y, ordinal.gap_loss)[0])

    def residuals(self, z: Floats, y: Floats) -> Floats:
        def of_gaps(gap: Floats) -> Floats:
            return np.where(gap > 0, ordinal.gap_residual(gap), np.nan)

        return _with_gaps(signed_residual(z, self.signs(y)), z, y, of_gaps)

    def curvatures(self, z: Floats, y: Floats) -> Floats:
        return _with_gaps(curvature(z), z, y, ordinal.gap_curvature)

    def divergence(self, z: Floats, y: Floats) -> Callable[[Floats], Floats]:
        of_binary = binary_divergence(z)
        of_gaps = partial(_gap_divergence, ordinal.gap_residual(z[:, y == GAP]))
        return lambda change: _with_gaps(of_binary(change), change, y, of_gaps)[0]

    def rises(self, z: Floats, y: Floats, weight: Floats) -> Rises:
        of_binary = Binomial().rises(z, y, weight * (y != GAP))
        gaps = np.flatnonzero(y == GAP)
        r = ordinal.gap_residual(z[0, gaps])

        def of_stack(changes: Floats) -> tuple[Floats, Floats]:
            widening = changes[:, 0, gaps]
            totals, slopes = of_binary(changes)
            slopes[:, 0, gaps] = weight[gaps] * (ordinal.gap_residual(z[0, gaps] + widening) - r)
            return totals + _gap_divergence(r, widening) @ weight[gaps], slopes

        return of_stack


def _gap_divergence(slopes: Floats, change: Floats) -> Floats:
    # 1 − exp(−g) grows by this share, which is −1 or less if the gap closes.
    share = np.where(slopes, slopes * np.expm1(-change), 0)
    return floats(-np.log1p(np.maximum(share, -1)) - slopes * change)


def _with_gaps(values: Floats, z: Floats, y: Floats, of_gaps: Callable[[Floats], Floats]) -> Floats:
    """The values of binary rows, with those of the gaps put in."""
    gaps = np.flatnonzero(y == GAP)
    values[0, gaps] = of_gaps(z[0, gaps])
    return values
