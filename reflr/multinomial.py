"""The loss of a row that has one score a class, and its first two derivatives in those scores.

The classes run along the last axis, and a label ``y`` is the position of its class.
"""

import numpy as np
from numpy.typing import ArrayLike

from reflr.arrays import Floats, Mask, floats
from reflr.errors import InputError
from reflr.softmax import log_softmax, softmax


def row_loss(z: ArrayLike, y: ArrayLike) -> Floats:
    r"""The cross-entropy of label ``y`` at scores ``z``.

    .. math:: \ell(z, y) = -\log p_y = \log \sum_k e^{z_k} - z_y

    >>> print(row_loss([0.0, 0.0, 0.0], 2))
    1.098612288668109...
    """
    log_p = log_softmax(z)
    return floats(-log_p.sum(axis=-1, where=one_hot(y, log_p)))[()]


def residual(z: ArrayLike, y: ArrayLike) -> Floats:
    r"""The slope of the row loss in each score: the prediction minus the label.

    .. math:: \frac{\partial \ell}{\partial z_k} = p_k - [k = y]

    >>> print(residual([0.0, 50.0, 0.0], 1))
    [ 1.92874985e-22 -3.85749970e-22  1.92874985e-22]
    """
    p = softmax(z)
    return less_the_label(p, one_hot(y, p))


def less_the_label(p: Floats, own: Mask) -> Floats:
    r"""The residual, given the probabilities and a mask of each row's ``own`` class.

    .. math:: p_y - 1 = -\sum_{k \ne y} p_k

    The right-hand side is the one computed. The left is exactly 0 once :math:`p_y` rounds to 1.
    """
    others = p * ~own
    return floats(others - own * others.sum(axis=-1, keepdims=True))


@np.errstate(under="ignore")
def curvature(z: ArrayLike) -> Floats:
    r"""The matrix of second derivatives of the row loss in the scores. The label drops out.

    .. math:: W_{kl} = -p_k p_l \quad (k \ne l), \qquad
              W_{kk} = p_k (1 - p_k) = \sum_{l \ne k} p_k p_l

    >>> print(curvature([0.0, 0.0]))
    [[ 0.25 -0.25]
     [-0.25  0.25]]
    """
    p = softmax(z)
    diagonal = np.eye(p.shape[-1], dtype=bool)
    pairs = p[..., :, None] * p[..., None, :] * ~diagonal
    return floats(diagonal * pairs.sum(axis=-1, keepdims=True) - pairs)


def times_curvature(p: Floats, v: Floats) -> Floats:
    r"""That matrix times ``v``, given the probabilities, without forming it.

    .. math:: (Wv)_k = p_k \Big(v_k - \sum_l p_l v_l\Big)
    """
    return floats(p * (v - (p * v).sum(axis=-1, keepdims=True)))


def one_hot(y: ArrayLike, like: Floats) -> Mask:
    """For each row of ``like``, a mask that is true at its label."""
    labels, classes = floats(y), like.shape[-1]
    if labels.shape not in ((), like.shape[:-1]):
        raise InputError(f"y must have shape {like.shape[:-1]}, but has shape {labels.shape}.")
    own: Mask = labels[..., None] == np.arange(classes)
    if not (known := own.any(axis=-1)).all():
        raise InputError(f"y must hold positions from 0 to {classes - 1}, not {labels[~known][0]}.")
    return own
