"""The second derivative of the loss."""

import numpy as np

from reflr.likelihood import scores
from reflr.numerics.arrays import Floats, Matrix, with_ones
from reflr.numerics.formulas import on_floats, on_rows


@on_floats
def curvature(z: Floats) -> Floats:
    r"""The second derivative of the row loss in the score. The label drops out.

    .. math:: \begin{aligned}
              \ell''(z) &= \sigma(z)\,\sigma(-z) \\
              &= \frac{e^{-|z|}}{(1 + e^{-|z|})^2}
              \end{aligned}

    The familiar :math:`p(1 - p)` is exactly 0 in float64 from :math:`z \approx 36.75`.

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
    >>> print(reflr.hessian.curvature(0.0), reflr.hessian.curvature(50.0))
    0.25 1.92874984796391...e-22
    """
    e = np.exp(-np.abs(z))
    c: Floats = e / (1 + e) ** 2
    return c


@on_rows
def hessian(
    X: Matrix,
    coef: Floats,
    intercept: float | None = None,
    *,
    sample_weight: Floats | float = 1.0,
    offset: Floats | float = 0.0,
) -> Floats:
    r"""The Hessian of the loss. No term is negative, so the loss is convex.

    .. math:: H = \sum_i s_i \, \ell''(z_i) \, x_i x_i^\top

    With an intercept, each :math:`x_i` ends in a 1.

    Parameters
    ----------
    X : array_like or sparse matrix
        The features, one row an observation.
    coef : array_like
        :math:`w`, one coefficient a column.
    intercept : float, optional
        :math:`b`. ``None`` means that the model has none.
    sample_weight : array_like, default 1
        :math:`s`, the weight of each row.
    offset : array_like, default 0
        A known term of each score.

    Returns
    -------
    numpy.ndarray
        A row and a column for each parameter, with any intercept last.

    Raises
    ------
    InputError
        If the shapes disagree.

    Examples
    --------
    >>> import reflr
    >>> print(reflr.hessian.hessian([[1.0], [3.0]], coef=[0.0], intercept=0.0))
    [[2.5 1. ]
     [1.  0.5]]
    """
    z = scores(X, coef, intercept, offset)
    c = sample_weight * curvature(z)
    A = X if intercept is None else with_ones(X)
    H: Floats = (A.T * c) @ A
    return H
