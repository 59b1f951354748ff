"""The softmax, which turns one score a class into probabilities, and its logarithm.

The classes run along the last axis. Neither function overflows or clips, and both keep their
relative accuracy where a probability is near 0 or near 1.
"""

import numpy as np

from reflr.errors import InputError
from reflr.numerics.arrays import Floats, floats
from reflr.numerics.formulas import in_blocks, on_floats

LINEAR_BELOW = 1e-9  # exp(x) is 1 + x below this. Only a difference whose exp is 0 loses more.


@on_floats
@in_blocks
def softmax(z: Floats) -> Floats:
    r"""The probability of each class at scores ``z``.

    .. math:: p_k = \frac{e^{z_k}}{\sum_l e^{z_l}}, \qquad
              p_k = \frac{e^{z_k - m}}{\sum_l e^{z_l - m}}, \qquad m = \max_l z_l

    The second form is the one computed, since none of its exponentials can overflow.

    Parameters
    ----------
    z : array_like
        One score a class.

    Returns
    -------
    numpy.ndarray
        One value a class.

    Raises
    ------
    InputError
        If ``z`` has no axis of classes.

    Examples
    --------
    >>> import reflr
    >>> print(reflr.softmax.softmax([1000.0, 1000.0, 0.0]))
    [0.5 0.5 0. ]
    """
    m = _largest(z)
    return shares(_exp_of_difference(z, m))


@on_floats
@in_blocks
def log_softmax(z: Floats) -> Floats:
    r"""The logarithm of the softmax, accurate even where that rounds to 0 or 1.

    .. math:: \log p_k = (z_k - m) - \log\Big(1 + \sum_{l \ne \text{top}} e^{z_l - m}\Big)

    The top class's own term is exactly 1. It is left to ``log1p``, or it would swallow the rest.

    Parameters
    ----------
    z : array_like
        One score a class.

    Returns
    -------
    numpy.ndarray
        One value a class.

    Raises
    ------
    InputError
        If ``z`` has no axis of classes.

    Examples
    --------
    >>> import reflr
    >>> print(reflr.softmax.log_softmax([42, 1, -3])[0])
    -1.591507375140482...e-18
    """
    m = _largest(z)
    top = z.argmax(axis=-1, keepdims=True)
    others = _exp_of_difference(z, m) * (np.arange(z.shape[-1]) != top)
    log_p: Floats = _difference(z, m) - np.log1p(others.sum(axis=-1, keepdims=True))
    return log_p


@np.errstate(under="ignore")
def shares(e: Floats) -> Floats:
    r"""The softmax, given the exponentials: each over the total of its row.

    .. math:: p_k = \frac{e_k}{\sum_l e_l}

    Parameters
    ----------
    e : numpy.ndarray
        One exponential a class.

    Returns
    -------
    numpy.ndarray
        One value a class.

    Examples
    --------
    >>> import reflr
    >>> import numpy as np
    >>> print(reflr.softmax.shares(np.array([1.0, 3.0])))
    [0.25 0.75]
    """
    p: Floats = e / e.sum(axis=-1, keepdims=True)
    return p


def _largest(z: Floats) -> Floats:
    if not z.ndim or not z.shape[-1]:
        raise InputError(f"The softmax needs one score a class, but z has shape {z.shape}.")
    return floats(z.max(axis=-1, keepdims=True))


@np.errstate(all="ignore")
def _difference(z: Floats, m: Floats) -> Floats:
    """z − m, which is 0 for the top class even if its score is infinite."""
    return np.where(z == m, 0.0, z - m)


@np.errstate(all="ignore")
def _exp_of_difference(z: Floats, m: Floats) -> Floats:
    """exp(z − m). The exponential would magnify the rounding of z − m by up to 700 times."""
    rounded = _difference(z, m)
    of_z = rounded + m
    lost = (z - of_z) - (m + (rounded - of_z))
    return floats(np.exp(rounded) * (1 + np.where(np.abs(lost) < LINEAR_BELOW, lost, 0.0)))
