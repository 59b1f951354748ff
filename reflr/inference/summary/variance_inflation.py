"""Variance inflation: how many times an estimate's variance exceeds that of its column alone.

It is the diagonal of the inverse of the estimates' correlation matrix, as in R's ``car::vif``. The
intercept stays out of that matrix, so a column is not inflated just for lying far from 0.
"""

import numpy as np

from reflr.inference.covariance.roots import lengths
from reflr.inference.summary.coefficients import Coefficients
from reflr.numerics.arrays import Floats, floats
from reflr.numerics.factors import triangular_inverse

EXTREME = 1e6  # an error 1,000 times as large. A raw cubic in adults' ages has a hundredth of this


def variance_inflation(table: Coefficients) -> Floats:
    """A factor for each name, class by class. It is 1 for an intercept or an infinite error.

    It is also 1 for the levels of an eliminated factor.
    """
    factors = np.ones(len(table.names))
    is_slope = np.isfinite(table.estimates) & ~table._intercepts
    model_root = table._fitted.covariance.model_root
    for places in np.split(np.arange(len(factors)), table._scores):
        if len(places := places[is_slope[places]]) > 1:
            places, root = model_root.given_levels(places)
            triangle = floats(np.linalg.qr(root.T / lengths(model_root.shared[places]), mode="r"))
            factors[places] = lengths(triangular_inverse(triangle)) ** 2
    return factors
