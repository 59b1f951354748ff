"""The softmax, which turns one score a class into probabilities, and its logarithm.

The classes run along the last axis. Neither function overflows or clips, and both keep their
relative accuracy where a probability is near 0 or near 1.
"""

import numpy as np
from numpy.typing import ArrayLike

from reflr.arrays import Floats, floats
from reflr.errors import InputError


def softmax(z: ArrayLike) -> Floats:
    r"""The probability of each class at scores ``z``.

    .. math:: p_k = \frac{e^{z_k}}{\sum_l e^{z_l}} = \frac{e^{z_k - m}}{\sum_l e^{z_l - m}},
              \qquad m = \max_l z_l

    The second form is the one computed, since none of its exponentials can overflow.

    >>> print(softmax([1000.0, 1000.0, 0.0]))
    [0.5 0.5 0. ]
    """
    _, e = _below_the_top(z)
    return shares(e)


@np.errstate(under="ignore")
def log_softmax(z: ArrayLike) -> Floats:
    r"""The logarithm of the softmax, accurate even where that rounds to 0 or 1.

    .. math:: \log p_k = (z_k - m) - \log\Big(1 + \sum_{l \ne \text{top}} e^{z_l - m}\Big)

    The top class's own term is exactly 1. It is left to ``log1p``, or it would swallow the rest.

    >>> print(log_softmax([42, 1, -3])[0])
    -1.591507375140482...e-18
    """
    gaps, e = _below_the_top(z)
    np.put_along_axis(e, gaps.argmax(axis=-1, keepdims=True), 0.0, axis=-1)
    return floats(gaps - np.log1p(e.sum(axis=-1, keepdims=True)))


@np.errstate(under="ignore")
def shares(e: Floats) -> Floats:
    """Each entry over the total of its row: the softmax, given the exponentials."""
    return floats(e / e.sum(axis=-1, keepdims=True))


@np.errstate(all="ignore")
def _below_the_top(scores: ArrayLike) -> tuple[Floats, Floats]:
    """z − m, and its exponential."""
    z = floats(scores)
    if not z.ndim or not z.shape[-1]:
        raise InputError(f"The softmax needs one score a class, but z has shape {z.shape}.")
    top = z.max(axis=-1, keepdims=True)
    gaps = np.where(z == top, 0.0, z - top)
    # The exponential would magnify what the subtraction rounded away by up to 700 times.
    of_z = gaps + top
    lost = (z - of_z) - (top + (gaps - of_z))
    return gaps, np.exp(gaps) * (1 + np.where(np.abs(lost) < 1e-9, lost, 0.0))
