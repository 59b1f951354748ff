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

The same holds of a multinomial problem, with the vectors :math:`(e_a - e_b) \otimes x_i` of every
two classes in place of :math:`x_i`. And it holds of any matrix below :math:`H`.

All that the argument needs is a rate at which the curvature fades. So :math:`R` is multiplied by
the largest of these factors in the subset, which holds whole sets. A set of :math:`n` rows with
:math:`m` cases has a softmax over subsets as its loss, and the factor :math:`2 \min(m, n - m)`. A
gap :math:`\gamma` between two thresholds must be positive, and has :math:`\coth(\gamma/2)`.

The bound on the third derivative is *generalised self-concordance*: see Bach (2010),
"Self-concordant analysis for logistic regression".
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from flint import arb, arb_mat

from reflr.numerics.balls import NEGLIGIBLE, balls, dot, each, midpoint, upper_root
from reflr.proof.families import Balls
from reflr.proof.intervals import Interval
from reflr.proof.objective import BallObjective


@dataclass(frozen=True)
class Bound:
    """Upper bounds on ν, R and each sqrt((H⁻¹)ⱼⱼ), and what they prove."""

    decrement: arb
    row_norm: arb
    deviations: list[arb]

    def radii(self) -> list[arb] | None:
        r"""How far each parameter can be from the optimum, or ``None`` unless νR < 1.

        .. math:: r = -\frac{\log(1 - \nu R)}{R}, \qquad |w^*_j - w_j| \le r \sqrt{(H^{-1})_{jj}}
        """
        product = self.decrement * self.row_norm
        if not product < 1:
            return None
        r = self.decrement if self.row_norm == 0 else -(-product).log1p() / self.row_norm
        return [(r * deviation).upper() for deviation in self.deviations]


def bound_at(w: Balls, g: Balls, subset: BallObjective) -> Bound | None:
    """Evaluate the theorem, given the gradient ``g`` of all the rows at ``w``.

    Returns ``None`` if the working precision cannot show that H is invertible. As a sum of
    squares, H is positive definite whenever it is invertible.
    """
    try:
        inverse = subset.hessian(z := subset.scores(w)).inv()
    except ZeroDivisionError:
        return None
    if not all(inverse[j, j] > 0 for j in range(len(g))):
        return None
    decrement = upper_root(dot(g, (inverse * arb_mat(len(g), 1, list(g))).entries()))
    deviations = [upper_root(inverse[j, j]) for j in range(len(g))]
    return _if_finite(Bound(decrement, subset.row_norm(inverse, z), deviations))


def bound_by_ridge(
    w: Balls, g: Balls, one_row: BallObjective, unused: Sequence[bool]
) -> Bound | None:
    r"""The theorem for a subset of one row :math:`x`, which needs no matrix.

    With that row's score in place of the intercept, H is diagonal: the ridge :math:`\lambda_j`
    for each coefficient, and the row's curvature :math:`c` for its score. So

    .. math:: \nu^2 = \sum_j \frac{(g_j - x_j g_b)^2}{\lambda_j} + \frac{g_b^2}{c},
              \qquad R^2 = \frac1c

    With no intercept the subset is empty. The contrasts of many classes multiply H⁻¹ by I + 11ᵀ.
    The optimum of an ``unused`` column, which is all zeros, is exactly 0.

    Returns ``None`` unless both curvatures are shown to be positive, and for several thresholds.
    """
    data = one_row.data
    (c,) = one_row.least_curvatures(one_row.scores(w))
    if not (data.penalty.is_strictly_convex and data.intercepts <= (c > 0)):
        return None
    roots = each(arb.sqrt, balls(data.penalty.l2[: data.columns]))
    table = data.predictor.completed(data.predictor.table(g))
    scores = one_row.family.scores_a_margin
    deviations = np.full(data.predictor.free.shape, arb(0))
    deviations[:, : data.columns] = each(upper_root, scores / roots**2)
    square = row_norm = arb(0)
    if data.intercept:
        x = balls(data.rows.features()[0] * data.rows.constant)
        square = _square(table[:, -1]) / c
        row_norm = upper_root(scores / c)
        table = table[:, :-1] - np.outer(table[:, -1], x)
        table = table * data.predictor.free[:, :-1] if data.penalty.has_lasso else table
        deviations[:, -1] = upper_root(scores * (1 / c + _square(x / roots)))
    decrement = upper_root(square + _square((table / roots).ravel()))
    exact = [is_unused and entry == 0 for is_unused, entry in zip(unused, w, strict=True)]
    return _if_finite(
        Bound(
            decrement,
            row_norm,
            list(np.where(exact, balls(np.zeros(1)), deviations[data.predictor.free])),
        )
    )


def _square(vector: Iterable[arb]) -> arb:
    entries = list(vector)
    return dot(entries, entries)


def _if_finite(bound: Bound) -> Bound | None:
    values = [bound.decrement, bound.row_norm, *bound.deviations]
    return bound if all(value.is_finite() for value in values) else None


def around(w: Balls, radii: Sequence[arb]) -> list[Interval] | None:
    """Rational intervals that hold the exact point ``w`` ± ``radii``, unless a radius is vast."""
    if not all(radius * NEGLIGIBLE < 1 for radius in radii):
        return None
    widths = [radius if radius == 0 else radius.max(NEGLIGIBLE).upper() for radius in radii]
    pairs = zip(map(midpoint, w), map(midpoint, widths), strict=True)
    return [(centre - width, centre + width) for centre, width in pairs]
