"""The sigmoid, which turns a score into a probability, with its logarithm and its inverse.

Each function is within 5 ulps of the true value for every finite float64. None clips.
"""

import numpy as np

from reflr.errors import InputError
from reflr.numerics.arrays import Floats
from reflr.numerics.formulas import entry_by_entry, on_floats


@on_floats
@entry_by_entry
def sigmoid(z: Floats) -> Floats:
    r"""The probability of the positive class at score ``z``.

    .. math:: \sigma(z) = \frac{1}{1 + e^{-z}} = \frac{e^{z}}{1 + e^{z}}

    The first form serves :math:`z \ge 0` and the second :math:`z < 0`. Both then need only
    :math:`e^{-|z|}`, which cannot overflow.

    Parameters
    ----------
    z : array_like
        Scores.

    Returns
    -------
    numpy.ndarray
        One value for each entry.

    Examples
    --------
    >>> import reflr
    >>> print(reflr.sigmoid.sigmoid(0.0), reflr.sigmoid.sigmoid(-720.0))
    0.5 2.0322308024e-313
    """
    e = np.exp(-np.abs(z))
    numerator = np.maximum(e, z >= 0)  # 1 where z ≥ 0 and e elsewhere, without a branch
    p: Floats = numerator / (1 + e)
    return p


@on_floats
@entry_by_entry
def log_sigmoid(z: Floats) -> Floats:
    r"""The logarithm of the sigmoid, accurate even where the sigmoid rounds to 0 or 1.

    .. math:: \log \sigma(z) = \min(z, 0) - \log(1 + e^{-|z|})

    Parameters
    ----------
    z : array_like
        Scores.

    Returns
    -------
    numpy.ndarray
        One value for each entry.

    Examples
    --------
    >>> import reflr
    >>> print(reflr.sigmoid.log_sigmoid(-1000.0), reflr.sigmoid.log_sigmoid(50.0))
    -1000.0 -1.92874984796391...e-22
    """
    return np.minimum(z, 0) - np.log1p(np.exp(-np.abs(z)))


@on_floats
def logit(p: Floats) -> Floats:
    r"""The log-odds of a probability: the inverse of the sigmoid.

    .. math:: \operatorname{logit}(p) = \log \frac{p}{1 - p} = 2 \operatorname{artanh}(2p - 1)

    Near :math:`p = 1/2` the odds round to 1 and their logarithm loses its digits, so the second
    form serves from :math:`p = 1/4` up, where :math:`2p - 1` is exact.

    Parameters
    ----------
    p : array_like
        Probabilities.

    Returns
    -------
    numpy.ndarray
        One value for each entry.

    Raises
    ------
    InputError
        If an entry is outside 0 to 1.

    Examples
    --------
    >>> import reflr
    >>> print(reflr.sigmoid.logit([0.0, 0.5, 1.0]))
    [-inf   0.  inf]
    """
    _require_probabilities(p)
    return np.where(p < 0.25, np.log(p / (1 - p)), 2 * np.arctanh(2 * p - 1))[()]


def _require_probabilities(p: Floats) -> None:
    outside = (p < 0) | (p > 1)
    if outside.any():
        raise InputError(f"logit needs probabilities from 0 to 1, but got {p[outside][0]}.")
