"""The sigmoid beside two other activations of neural networks, each with its derivative."""

import numpy as np
from numpy.typing import ArrayLike

from reflr.arrays import Floats, floats
from reflr.hessian import curvature
from reflr.sigmoid import sigmoid

__all__ = ["relu", "relu_derivative", "sigmoid", "sigmoid_derivative", "tanh", "tanh_derivative"]


def sigmoid_derivative(z: ArrayLike) -> Floats:
    r"""The slope of the sigmoid, which is also the curvature of the row loss.

    .. math:: \sigma'(z) = \sigma(z)\,\sigma(-z)
    """
    return curvature(z)


@np.errstate(under="ignore")
def tanh(z: ArrayLike) -> Floats:
    r"""The sigmoid stretched to run from −1 to 1.

    .. math:: \tanh z = 2\sigma(2z) - 1
    """
    return np.tanh(floats(z))


@np.errstate(over="ignore", under="ignore")
def tanh_derivative(z: ArrayLike) -> Floats:
    r"""The slope of tanh. The familiar :math:`1 - \tanh^2 z` is exactly 0 from about z = 19.

    .. math:: \tanh' z = 4\sigma'(2z)

    >>> print(tanh_derivative(0.0), tanh_derivative(20.0))
    1.0 1.69934170211663...e-17
    """
    return 4 * curvature(2 * floats(z))


def relu(z: ArrayLike) -> Floats:
    r"""The rectified linear unit.

    .. math:: \operatorname{relu}(z) = \max(z, 0)
    """
    return np.maximum(floats(z), 0)


def relu_derivative(z: ArrayLike) -> Floats:
    """1 where ``z`` is positive, else 0. At the kink there is no derivative, and 0 is the custom.

    >>> print(relu_derivative([-2.0, 0.0, 3.0]))
    [0. 0. 1.]
    """
    return np.heaviside(floats(z), 0)
