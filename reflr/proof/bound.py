r"""The theorem behind every certificate.

The row loss has :math:`|\ell'''| \le \ell''`, so its curvature cannot fall faster than
exponentially: :math:`\ell''(z + t) \ge \ell''(z) e^{-|t|}`. At any point :math:`w`, let :math:`g`
be the gradient, and :math:`H` the Hessian of any subset of the rows plus the ridge. If :math:`H`
is positive definite, put

.. math:: \nu = \sqrt{g^\top H^{-1} g}, \qquad R = \max_{i \in \text{subset}}
          \sqrt{x_i^\top H^{-1} x_i}

Along a ray :math:`w + tu` with :math:`u^\top H u = 1`, the objective's second derivative is at
least :math:`e^{-Rt}`, so its slope is at least :math:`-\nu + (1 - e^{-Rt}) / R`. If
:math:`\nu R < 1`, that is positive on every ray beyond :math:`r = -\log(1 - \nu R) / R`. So the
optimum :math:`w^*` exists, is unique, and

.. math:: |w^*_j - w_j| \le r \sqrt{(H^{-1})_{jj}}
"""

from collections.abc import Sequence
from dataclasses import dataclass

from flint import arb, arb_mat

from reflr.proof.balls import NEGLIGIBLE, BallObjective, dot, midpoint, upper_root
from reflr.proof.intervals import Interval


@dataclass(frozen=True)
class Bound:
    """Upper bounds on ν, R and each sqrt((H⁻¹)ⱼⱼ), and what they prove."""

    decrement: arb
    reach: arb
    deviations: list[arb]

    def radii(self) -> list[arb] | None:
        r"""How far each parameter can be from the optimum, or ``None`` unless νR < 1.

        .. math:: r = -\frac{\log(1 - \nu R)}{R}, \qquad |w^*_j - w_j| \le r \sqrt{(H^{-1})_{jj}}
        """
        product = self.decrement * self.reach
        if not product < 1:
            return None
        r = self.decrement if self.reach == 0 else -(-product).log1p() / self.reach
        return [(r * deviation).upper() for deviation in self.deviations]


def bound_at(w: Sequence[arb], g: Sequence[arb], subset: BallObjective) -> Bound | None:
    """Evaluate the theorem, given the gradient ``g`` of all the rows at ``w``.

    Returns ``None`` if the working precision cannot show that H is invertible. As a sum of
    squares, H is positive definite whenever it is invertible.
    """
    try:
        inverse = subset.hessian(subset.curvatures(subset.scores(w))).inv()
    except ZeroDivisionError:
        return None
    decrement = upper_root(dot(g, (inverse * arb_mat(len(g), 1, g)).entries()))
    longest = arb(0)
    for _, rows in subset.blocks():
        for x, solved in zip(rows.tolist(), (rows * inverse).tolist(), strict=True):
            longest = longest.max(dot(x, solved).upper())
    deviations = [upper_root(inverse[j, j]) for j in range(len(g))]
    if not all(value.is_finite() for value in [decrement, longest, *deviations]):
        return None
    return Bound(decrement, upper_root(longest), deviations)


def around(w: Sequence[arb], radii: Sequence[arb]) -> list[Interval] | None:
    """Rational intervals that hold the exact point ``w`` ± ``radii``, unless a radius is vast."""
    if not all(radius * NEGLIGIBLE < 1 for radius in radii):
        return None
    widths = [radius if radius == 0 else radius.max(NEGLIGIBLE).upper() for radius in radii]
    pairs = zip(map(midpoint, w), map(midpoint, widths), strict=True)
    return [(centre - width, centre + width) for centre, width in pairs]
