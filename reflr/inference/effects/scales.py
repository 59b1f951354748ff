"""The scales on which two mean probabilities are compared.

Each has a link g. A change from P to Q is g(Q) − g(P), and a slope S is g′(P) S. Wald's interval
is made there, and a ratio is the exponential of that.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from reflr.inference.effects.averages import Average
from reflr.numerics.arrays import Floats

Function = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Scale:
    """The link g, and its first two derivatives."""

    g: Function
    dg: Function
    d2g: Function

    def of(self, average: Average) -> tuple[Floats, Floats]:
        """The quantity for each reported class, and a row with its gradient."""
        P, dP = average.level.values, average.level.gradients.T
        if after := average.after:
            Q, dQ = after.values, after.gradients.T
            value, gradient = self.g(Q) - self.g(P), self.dg(Q) * dQ - self.dg(P) * dP
        elif slope := average.slope:
            S, dS = slope.values, slope.gradients.T
            value, gradient = self.dg(P) * S, self.dg(P) * dS + self.d2g(P) * S * dP
        else:
            value, gradient = self.g(P), self.dg(P) * dP
        return value, gradient.T.reshape(len(value), -1)


SCALES = {
    "difference": Scale(lambda P: P, np.ones_like, np.zeros_like),
    "ratio": Scale(np.log, lambda P: 1 / P, lambda P: -1 / P**2),
    "odds ratio": Scale(
        logit, lambda P: 1 / (P * (1 - P)), lambda P: (2 * P - 1) / (P * (1 - P)) ** 2
    ),
}
