r"""A multinomial problem as a binary one that is separated by the same directions.

A direction lowers the multinomial loss for ever if it lets no row's own class :math:`y` fall behind
any other class :math:`k`, and puts some ahead. Each such lead is linear in the parameters: it is
their product with the *pair* :math:`(e_y - e_k) \otimes x`. So the question is the binary one, for
pairs that all count as positive.
"""

import numpy as np
from scipy import sparse

from reflr.arrays import Indices, Matrix, with_ones
from reflr.observations import Observations


def pairs_of(data: Observations) -> Observations:
    """The pairs as sparse rows, by rival and then by observation. Binary data are their own."""
    if not data.classes:
        return data
    rows = sparse.csr_array(with_ones(data.stored(), data.intercept))

    def against(rivals: Indices) -> Matrix:
        signs = (1.0 * (data.y == k) - (rivals == k) for k in data.free_classes())
        return sparse.hstack([sparse.diags_array(each) @ rows for each in signs], format="csr")

    X = sparse.csr_array(sparse.vstack([against(rivals) for rivals in data.rivals()], format="csr"))
    resolution = np.tile(np.append(data.resolution, [0.0] * data.intercept), data.contrasts)
    return Observations(X, np.ones(X.shape[0]), None, (), None, 0.0, False, resolution)
