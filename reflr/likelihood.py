"""The log-likelihood of logistic regression, and its negative: the loss."""

import numpy as np
from numpy.typing import ArrayLike

from reflr.arrays import Floats, floats, matrix
from reflr.errors import InputError
from reflr.sigmoid import log_sigmoid


def per_row(values: ArrayLike, z: Floats, what: str) -> Floats:
    """One number, or one for each score. NumPy would cross a column with every row in silence."""
    if np.shape(values) not in ((), z.shape):
        raise InputError(f"{what} must have shape {z.shape}, but has shape {np.shape(values)}.")
    return floats(values)


def scores(
    X: ArrayLike, coef: ArrayLike, intercept: float | None = None, offset: ArrayLike = 0.0
) -> Floats:
    r"""The score of each row of ``X``, with ``coef`` as :math:`w` and ``intercept`` as :math:`b`.

    .. math:: z = Xw + b + \text{offset}

    An intercept of ``None`` means that the model has none.

    >>> print(scores([[1, 2], [3, 4]], [1, -1], 0.5))
    [-0.5 -0.5]
    """
    if np.ndim(coef) != 1 or np.shape(X)[-1:] != np.shape(coef):
        raise InputError(f"X has shape {np.shape(X)}, which coef of {np.shape(coef)} does not fit.")
    z: Floats = matrix(X) @ floats(coef)
    return z + (intercept or 0.0) + per_row(offset, z, "offset")


@np.errstate(under="ignore")
def row_loss(z: ArrayLike, y: ArrayLike) -> Floats:
    r"""The cross-entropy of label ``y``, 0 or 1, at score ``z``.

    .. math:: \ell(z, y) = -y \log \sigma(z) - (1 - y) \log \sigma(-z) = \log(1 + e^z) - yz

    The first form is the one computed: its terms have the same sign, so nothing cancels.

    >>> print(row_loss(0.0, 1), row_loss(800.0, 0))
    0.6931471805599453 800.0
    """
    z, y = floats(z), floats(y)
    return -y * log_sigmoid(z) - (1 - y) * log_sigmoid(-z)


def log_likelihood(
    X: ArrayLike,
    y: ArrayLike,
    coef: ArrayLike,
    intercept: float | None = None,
    *,
    sample_weight: ArrayLike = 1.0,
    offset: ArrayLike = 0.0,
) -> float:
    r"""The log-probability of all the labels, with ``sample_weight`` as :math:`s`.

    .. math:: \log L(w, b) = -\sum_i s_i \, \ell(z_i, y_i)

    >>> log_likelihood([[1.0], [2.0]], [0, 1], coef=[0.0])
    -1.3862943611198906
    """
    z = scores(X, coef, intercept, offset)
    s, y = per_row(sample_weight, z, "sample_weight"), per_row(y, z, "y")
    return -float(np.sum(s * row_loss(z, y)))
