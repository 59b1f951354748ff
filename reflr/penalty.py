"""The ridge and the lasso. They apply to the coefficients, never the intercept."""

import numpy as np
from numpy.typing import ArrayLike

from reflr.arrays import Floats, floats


def ridge(coef: ArrayLike, l2: ArrayLike) -> float:
    r"""The penalty, with ``l2`` as :math:`\lambda`: one number, or one for each coefficient.

    .. math:: P(w) = \frac{\lambda}{2} \lVert w \rVert^2

    >>> ridge([3.0, 4.0], l2=2.0)
    25.0
    """
    w = floats(coef)
    return float(np.sum(floats(l2) * w * w) / 2)


def ridge_gradient(coef: ArrayLike, l2: ArrayLike) -> Floats:
    r"""The gradient of the penalty.

    .. math:: \nabla P(w) = \lambda w
    """
    return floats(l2) * floats(coef)


def ridge_hessian(coef: ArrayLike, l2: ArrayLike) -> Floats:
    r"""The Hessian of the penalty.

    .. math:: \nabla^2 P(w) = \lambda I
    """
    return np.diag(floats(l2) * np.ones(np.shape(coef)))


def lasso(coef: ArrayLike, l1: ArrayLike) -> float:
    r"""The L1 penalty, with ``l1`` as :math:`\alpha`: one number, or one for each coefficient.

    .. math:: P(w) = \alpha \sum_j |w_j|

    >>> lasso([3.0, -4.0], l1=2.0)
    14.0
    """
    return float(np.sum(floats(l1) * np.abs(floats(coef))))


def soft_threshold(v: ArrayLike, t: ArrayLike) -> Floats:
    r"""Move ``v`` towards zero by ``t``, and stop there. It stands in for the lasso's gradient.

    .. math:: S(v, t) = \arg\min_w \tfrac12 (w - v)^2 + t |w|
              = \operatorname{sign}(v) \max(|v| - t, 0)

    >>> print(soft_threshold([-3.0, -0.5, 2.0], 1.0))
    [-2.  0.  1.]
    """
    v, t = floats(v), floats(t)
    shrunk: Floats = np.sign(v) * np.maximum(np.abs(v) - t, 0)
    return shrunk + 0.0  # never -0
