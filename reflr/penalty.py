"""The ridge penalty and its derivatives. It applies to the coefficients, never the intercept."""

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
