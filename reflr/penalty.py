"""The ridge and the lasso. They apply to the coefficients, never the intercept."""

import numpy as np

from reflr.numerics.arrays import Floats
from reflr.numerics.formulas import on_floats


@on_floats
def ridge(coef: Floats, l2: Floats) -> float:
    r"""The penalty, with ``l2`` as :math:`\lambda`: one number, or one for each coefficient.

    .. math:: P(w) = \frac{\lambda}{2} \lVert w \rVert^2

    Parameters
    ----------
    coef : array_like
        The coefficients.
    l2 : array_like
        The strength of the ridge.

    Returns
    -------
    float

    Examples
    --------
    >>> import reflr
    >>> reflr.penalty.ridge([3.0, 4.0], l2=2.0)
    25.0
    """
    return float(np.sum(l2 * coef * coef) / 2)


@on_floats
def ridge_gradient(coef: Floats, l2: Floats) -> Floats:
    r"""The gradient of the penalty.

    .. math:: \nabla P(w) = \lambda w

    Parameters
    ----------
    coef : array_like
        The coefficients.
    l2 : array_like
        The strength of the ridge.

    Returns
    -------
    numpy.ndarray
        One entry a coefficient.

    Examples
    --------
    >>> import reflr
    >>> print(reflr.penalty.ridge_gradient([3.0, 4.0], l2=2.0))
    [6. 8.]
    """
    return l2 * coef


@on_floats
def ridge_hessian(coef: Floats, l2: Floats) -> Floats:
    r"""The Hessian of the penalty.

    .. math:: \nabla^2 P(w) = \lambda I

    Parameters
    ----------
    coef : array_like
        The coefficients.
    l2 : array_like
        The strength of the ridge.

    Returns
    -------
    numpy.ndarray
        A diagonal matrix.

    Examples
    --------
    >>> import reflr
    >>> print(reflr.penalty.ridge_hessian([3.0, 4.0], l2=2.0))
    [[2. 0.]
     [0. 2.]]
    """
    return np.diag(l2 * np.ones(np.shape(coef)))


@on_floats
def lasso(coef: Floats, l1: Floats) -> float:
    r"""The L1 penalty, with ``l1`` as :math:`\alpha`: one number, or one for each coefficient.

    .. math:: P(w) = \alpha \sum_j |w_j|

    Parameters
    ----------
    coef : array_like
        The coefficients.
    l1 : array_like
        The strength of the lasso.

    Returns
    -------
    float

    Examples
    --------
    >>> import reflr
    >>> reflr.penalty.lasso([3.0, -4.0], l1=2.0)
    14.0
    """
    return float(np.sum(l1 * np.abs(coef)))


@on_floats
def soft_threshold(v: Floats, t: Floats) -> Floats:
    r"""Move ``v`` towards zero by ``t``, and stop there. It stands in for the lasso's gradient.

    .. math:: S(v, t) = \arg\min_w \tfrac12 (w - v)^2 + t |w|, \qquad
              S(v, t) = \operatorname{sign}(v) \max(|v| - t, 0)

    Parameters
    ----------
    v : array_like
        The values to shrink.
    t : array_like
        The threshold, at least 0.

    Returns
    -------
    numpy.ndarray
        One value for each entry.

    Examples
    --------
    >>> import reflr
    >>> print(reflr.penalty.soft_threshold([-3.0, -0.5, 2.0], 1.0))
    [-2.  0.  1.]
    """
    shrunk: Floats = np.sign(v) * np.maximum(np.abs(v) - t, 0)
    return shrunk + 0.0  # never -0
