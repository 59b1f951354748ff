"""Gradient descent, and its proximal form for the lasso."""

from collections.abc import Iterator

import numpy as np

from reflr.numerics.arrays import Floats
from reflr.objective import Objective
from reflr.optimizers.options import below_one, rate_or_inverse, smooth_only
from reflr.penalty import soft_threshold


@smooth_only
def gradient_descent(
    objective: Objective, start: Floats, *, rate: float | None = None, momentum: float = 0.0
) -> Iterator[Floats]:
    r"""Step against the gradient, with ``rate`` as :math:`\eta` and ``momentum`` as :math:`\beta`.

    .. math:: v \leftarrow \beta v + \nabla f(w), \qquad w \leftarrow w - \eta v

    With no momentum, any :math:`\eta < 2/C` lowers the loss at every step. The default is
    :math:`1/C`. Then :math:`f(w_k) - f^* \le C \lVert w_0 - w^* \rVert^2 / (2k)`, and where the
    curvature is at least :math:`\mu`, that gap shrinks by :math:`1 - 1/\kappa` a step. Well-chosen
    momentum turns :math:`\kappa` into :math:`\sqrt\kappa` near the optimum, but may raise the loss
    on the way.

    Parameters
    ----------
    objective : Objective
        What to minimise.
    start : numpy.ndarray
        The first parameters.
    rate : float, optional
        The learning rate :math:`\eta`.
    momentum : float, default 0
        :math:`\beta`, from 0 up to but not including 1.

    Yields
    ------
    numpy.ndarray
        The parameters after each step.

    Raises
    ------
    InputError
        If the objective has an L1 term, or an option is out of range.

    Examples
    --------
    >>> import reflr
    >>> problem = reflr.Problem([1, 2, 3, 4], [0, 1, 0, 1], l2=1.0)
    >>> run = reflr.train(problem, reflr.optimizers.gradient_descent, steps=500)
    >>> print(run.model.coef.round(2))
    [0.45]
    """
    rate = rate_or_inverse(rate, objective.smoothness)
    momentum = below_one(momentum, "momentum")
    w = start
    velocity = np.zeros_like(start)
    while True:
        velocity = momentum * velocity + objective.gradient(w)
        w = w - rate * velocity
        yield w


def proximal_gradient(
    objective: Objective, start: Floats, *, rate: float | None = None
) -> Iterator[Floats]:
    r"""Step against the gradient of the smooth part, then shrink towards zero for the L1 term.

    .. math:: w \leftarrow S\big(w - \eta \nabla f(w),\ \eta \alpha\big)

    :math:`S` is the soft threshold, and :math:`\alpha` the L1 strength in the mean objective. It
    sets a coefficient to exactly 0 whenever the step leaves it within :math:`\eta \alpha` of 0. The
    default rate and the guarantees are those of gradient descent, which it is when there is no L1
    term. It is also known as ISTA.

    Parameters
    ----------
    objective : Objective
        What to minimise.
    start : numpy.ndarray
        The first parameters.
    rate : float, optional
        The learning rate :math:`\eta`.

    Yields
    ------
    numpy.ndarray
        The parameters after each step.

    Raises
    ------
    InputError
        If ``rate`` is not positive.

    Examples
    --------
    >>> import reflr
    >>> problem = reflr.Problem([1, 2, 3, 4], [0, 1, 0, 1], l1=0.5)
    >>> run = reflr.train(problem, reflr.optimizers.proximal_gradient, steps=500)
    >>> print(run.model.coef.round(2))
    [0.41]
    """
    rate = rate_or_inverse(rate, objective.smoothness)
    w = start
    while True:
        w = soft_threshold(w - rate * objective.gradient(w), rate * objective.l1)
        yield w
