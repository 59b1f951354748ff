"""The loss of a row that has one score a class, and its first two derivatives in those scores.

The classes run along the last axis, and a label ``y`` is the position of its class.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from reflr.errors import InputError
from reflr.numerics.arrays import Floats, Mask, floats
from reflr.numerics.formulas import on_floats
from reflr.sigmoid import log_sigmoid, sigmoid
from reflr.softmax import log_softmax, softmax

# Past this change in a score nothing cancels, and a probability that underflowed may matter.
LARGE_CHANGE = 30


@on_floats
def row_loss(z: Floats, y: Floats) -> Floats:
    r"""The cross-entropy of label ``y`` at scores ``z``.

    .. math:: \ell(z, y) = -\log p_y = \log \sum_k e^{z_k} - z_y

    Parameters
    ----------
    z : array_like
        One score a class.
    y : array_like
        The position of each row's class.

    Returns
    -------
    numpy.ndarray
        One loss a row.

    Raises
    ------
    InputError
        If ``y`` does not hold one class's position for each row.

    Examples
    --------
    >>> import reflr
    >>> print(reflr.multinomial.row_loss([0.0, 0.0, 0.0], 2))
    1.098612288668109...
    """
    log_p = log_softmax(z)
    loss: Floats = -log_p.sum(axis=-1, where=_one_hot(y, log_p))
    return loss


@on_floats
def residual(z: Floats, y: Floats) -> Floats:
    r"""The slope of the row loss in each score: the prediction minus the label.

    .. math:: \frac{\partial \ell}{\partial z_k} = p_k - [k = y]

    Parameters
    ----------
    z : array_like
        One score a class.
    y : array_like
        The position of each row's class.

    Returns
    -------
    numpy.ndarray
        One value a class.

    Raises
    ------
    InputError
        If ``y`` does not hold one class's position for each row.

    Examples
    --------
    >>> import reflr
    >>> print(reflr.multinomial.residual([0.0, 50.0, 0.0], 1))
    [ 1.92874985e-22 -3.85749970e-22  1.92874985e-22]
    """
    p = softmax(z)
    return less_the_label(p, _one_hot(y, p))


def less_the_label(p: Floats, own: Mask) -> Floats:
    r"""The residual, given the probabilities and a mask of each row's ``own`` class.

    .. math:: p_y - 1 = -\sum_{k \ne y} p_k

    The right-hand side is the one computed. The left is exactly 0 once :math:`p_y` rounds to 1.

    Parameters
    ----------
    p : numpy.ndarray
        One probability a class.
    own : numpy.ndarray of bool
        True at each row's label.

    Returns
    -------
    numpy.ndarray
        One value a class.

    Examples
    --------
    >>> import reflr
    >>> import numpy as np
    >>> p = np.array([0.25, 0.75])
    >>> print(reflr.multinomial.less_the_label(p, np.array([False, True])))
    [ 0.25 -0.25]
    """
    others = p * ~own
    r: Floats = others - own * others.sum(axis=-1, keepdims=True)
    return r


@on_floats
def curvature(z: Floats) -> Floats:
    r"""The matrix of second derivatives of the row loss in the scores. The label drops out.

    .. math:: W_{kl} = -p_k p_l \quad (k \ne l), \qquad
              W_{kk} = p_k (1 - p_k) = \sum_{l \ne k} p_k p_l

    Parameters
    ----------
    z : array_like
        One score a class.

    Returns
    -------
    numpy.ndarray
        A square matrix for each row.

    Raises
    ------
    InputError
        If ``z`` has no axis of classes.

    Examples
    --------
    >>> import reflr
    >>> print(reflr.multinomial.curvature([0.0, 0.0]))
    [[ 0.25 -0.25]
     [-0.25  0.25]]
    """
    p = softmax(z)
    return curvature_from_products(p[..., :, None] * p[..., None, :])


def curvature_from_products(products: Floats) -> Floats:
    r"""The :func:`curvature`, given each :math:`p_k p_l`. It is linear, so they may be sums.

    .. math:: W_{kl} = -p_k p_l \quad (k \ne l), \qquad W_{kk} = \sum_{l \ne k} p_k p_l

    Parameters
    ----------
    products : numpy.ndarray
        A square matrix for each row.

    Returns
    -------
    numpy.ndarray
        A square matrix for each row.

    Examples
    --------
    >>> import reflr
    >>> import numpy as np
    >>> p = np.array([0.25, 0.75])
    >>> print(reflr.multinomial.curvature_from_products(np.outer(p, p)))
    [[ 0.1875 -0.1875]
     [-0.1875  0.1875]]
    """
    diagonal = np.eye(products.shape[-1], dtype=bool)
    others = products * ~diagonal
    W: Floats = diagonal * others.sum(axis=-1, keepdims=True) - others
    return W


def curvature_diagonal(p: Floats) -> Floats:
    """The diagonal of the :func:`curvature`, given the probabilities.

    .. math:: W_{kk} = p_k (1 - p_k)

    For a :math:`p_k` above 1/2, the sum of the others stands in for :math:`1 - p_k`.

    Parameters
    ----------
    p : numpy.ndarray
        One probability a class.

    Returns
    -------
    numpy.ndarray
        One value a class.

    Examples
    --------
    >>> import reflr
    >>> import numpy as np
    >>> p = np.array([0.25, 0.75])
    >>> print(reflr.multinomial.curvature_diagonal(p))
    [0.1875 0.1875]
    """
    is_likely = p > 1 / 2
    others = (p * ~is_likely).sum(axis=-1, keepdims=True)
    return p * np.where(is_likely, others, 1 - p)


def curvature_root(p: Floats) -> Floats:
    r"""A matrix :math:`L` for which :math:`L^\top L` is the :func:`curvature`.

    .. math:: L_{yk} = \sqrt{p_y} \, (p_k - [k = y])

    So the curvature is the variance of the residual, if the label is drawn from :math:`p`.

    Parameters
    ----------
    p : numpy.ndarray
        One probability a class.

    Returns
    -------
    numpy.ndarray
        A square matrix for each row.

    Examples
    --------
    >>> import reflr
    >>> import numpy as np
    >>> L = reflr.multinomial.curvature_root(np.array([0.25, 0.75]))
    >>> print(L.T @ L)
    [[ 0.1875 -0.1875]
     [-0.1875  0.1875]]
    """
    each_label = np.eye(p.shape[-1], dtype=bool)
    return np.sqrt(p[..., :, None]) * less_the_label(p[..., None, :], each_label)


def times_curvature(p: Floats, v: Floats) -> Floats:
    r"""The :func:`curvature` times ``v``, given the probabilities, without forming it.

    .. math:: (Wv)_k = p_k \Big(v_k - \sum_l p_l v_l\Big)

    Parameters
    ----------
    p : numpy.ndarray
        One probability a class.
    v : numpy.ndarray
        A change in each score.

    Returns
    -------
    numpy.ndarray
        One value a class.

    Examples
    --------
    >>> import reflr
    >>> import numpy as np
    >>> p = np.array([0.25, 0.75])
    >>> print(reflr.multinomial.times_curvature(p, np.array([1.0, 0.0])))
    [ 0.1875 -0.1875]
    """
    product: Floats = p * (v - (p * v).sum(axis=-1, keepdims=True))
    return product


@on_floats
def divergence(z: Floats) -> Callable[[Floats], Floats]:
    r"""The function from a change δ in the scores to the row loss's rise above its tangent.

    .. math:: \ell(z + \delta) - \ell(z) - \ell'(z)^\top \delta
              = \log \sum_k p_k e^{\delta_k} - \sum_k p_k \delta_k

    This is the loss's Bregman divergence. The label drops out, and the right-hand side keeps its
    digits for a small δ, where the losses on the left would cancel.

    Parameters
    ----------
    z : array_like
        One score a class.

    Returns
    -------
    callable
        It takes an array δ of the shape of ``z``, and gives one rise a row.

    Raises
    ------
    InputError
        If ``z`` has no axis of classes.

    Examples
    --------
    >>> import reflr
    >>> import numpy as np
    >>> rise = reflr.multinomial.divergence([0.0, 0.0])
    >>> print(rise(np.array([0.0, 1.0])).round(6))
    0.120115
    """
    log_p = log_softmax(z)
    p = np.exp(log_p)
    top = log_p.argmax(axis=-1, keepdims=True)

    def rise(change: Floats) -> Floats:
        delta = change - np.take_along_axis(change, top, axis=-1)
        logs = np.asarray(np.log1p((p * np.expm1(delta.clip(max=LARGE_CHANGE))).sum(axis=-1)))
        is_large = delta.max(axis=-1) > LARGE_CHANGE
        logs[is_large] = np.logaddexp.reduce(log_p[is_large] + delta[is_large], axis=-1)
        return floats(logs - (p * delta).sum(axis=-1))

    return rise


@on_floats
def binary_divergence(z: Floats) -> Callable[[Floats], Floats]:
    r""":func:`divergence` for a binary row, whose two classes have the scores 0 and ``z``.

    With :math:`p` the rarer class's probability and :math:`\delta` that class's gain, it is

    .. math:: \log\bigl(1 + p\,(e^\delta - 1)\bigr) - p\,\delta

    Parameters
    ----------
    z : array_like
        Scores. They may be infinite.

    Returns
    -------
    callable
        It takes an array δ of the shape of ``z``, and gives one rise for each entry.

    Examples
    --------
    >>> import reflr
    >>> import numpy as np
    >>> print(reflr.multinomial.binary_divergence(0.0)(np.array(1.0)).round(6))
    0.120115
    """
    towards_rarer, p = np.where(z > 0, -1.0, 1.0), sigmoid(-np.abs(z))

    def rise(change: Floats) -> Floats:
        delta = towards_rarer * change
        logs = np.asarray(np.log1p(p * np.expm1(delta.clip(max=LARGE_CHANGE))))
        if (is_large := delta > LARGE_CHANGE).any():
            exact = np.logaddexp(log_sigmoid(np.abs(z)), log_sigmoid(-np.abs(z)) + delta)
            logs = np.where(is_large, exact, logs)
        return floats(logs - p * delta)

    return rise


def _one_hot(y: ArrayLike, like: Floats) -> Mask:
    """For each row of ``like``, a mask that is true at its label."""
    labels = floats(y)
    classes = like.shape[-1]
    if labels.shape not in ((), like.shape[:-1]):
        raise InputError(f"y must have shape {like.shape[:-1]}, but has shape {labels.shape}.")
    own: Mask = labels[..., None] == np.arange(classes)
    if not (known := own.any(axis=-1)).all():
        raise InputError(f"y must hold positions from 0 to {classes - 1}, not {labels[~known][0]}.")
    return own
