r"""The proof that the lasso's other coefficients are exactly zero.

With the signs of the support fixed, the L1 term is linear and the bound encloses the optimum of
that smooth problem. If its signs are the fixed ones, and every other column has

.. math:: \left|\frac{\partial}{\partial w_j} \sum_i s_i \ell_i\right| < \alpha

over the whole enclosure, then zero is a subgradient there and the optimum is unique.
"""

from collections.abc import Sequence

import numpy as np
from flint import arb

from reflr.arrays import Floats
from reflr.observations import Observations
from reflr.proof.balls import ball, precision
from reflr.proof.intervals import Interval
from reflr.proof.objective import BallObjective


def pulls(data: Observations, intervals: Sequence[Interval], bits: int) -> tuple[Floats, Floats]:
    """For each column over these intervals: is its slope within the L1 strength, and its sign.

    Returns:
        −1 where the slope is proved within it, 1 where proved beyond it, and else 0. Then the sign
        that each coefficient would take if it left zero.
    """
    with precision(bits):
        w = [ball(lower).union(ball(upper)) for lower, upper in intervals]
        objective, strength = BallObjective(data), arb(data.l1)
        slopes = objective.loss_gradient(objective.margins(w))[: data.columns]
        verdicts = [(abs(g) > strength) - (abs(g) < strength) for g in slopes]
        return np.array(verdicts, float), np.array([1.0 if g.mid() < 0 else -1.0 for g in slopes])
