"""The first derivative of the loss."""

import numpy as np

from reflr.likelihood import scores
from reflr.numerics.arrays import Floats, Matrix
from reflr.numerics.formulas import on_floats, on_rows
from reflr.sigmoid import sigmoid


@on_floats
def residual(z: Floats, y: Floats) -> Floats:
    r"""The slope of the row loss in the score: the prediction minus the label.

    .. math:: \begin{aligned}
              \ell'(z, y) &= \sigma(z) - y \\
              &= (1 - y)\,\sigma(z) - y\,\sigma(-z)
              \end{aligned}

    The second form is the one computed, since :math:`\sigma(z) - 1` is exactly 0 in float64 from
    :math:`z \approx 36.75`. The error is within 5 ulps for labels 0 and 1; for a fractional label
    it is that small in absolute terms.

    Parameters
    ----------
    z : array_like
        Scores.
    y : array_like
        The labels, 0 or 1.

    Returns
    -------
    numpy.ndarray
        One value for each entry.

    Examples
    --------
    >>> import reflr
    >>> print(reflr.gradient.residual(0.0, 1), reflr.gradient.residual(50.0, 1))
    -0.5 -1.92874984796391...e-22
    """
    return (1 - y) * sigmoid(z) - y * sigmoid(-z)


@on_floats
def signed_residual(z: Floats, sign: Floats) -> Floats:
    r"""The same residual for a label written as a ``sign`` :math:`t = 2y - 1`, in half the work.

    .. math:: \ell'(z) = -t\,\sigma(-tz)

    Parameters
    ----------
    z : array_like
        Scores.
    sign : array_like
        The labels, −1 or 1.

    Returns
    -------
    numpy.ndarray
        One value for each entry.

    Examples
    --------
    >>> import reflr
    >>> print(reflr.gradient.signed_residual(0.0, [-1, 1]))
    [ 0.5 -0.5]
    """
    opposite = -sign
    return opposite * sigmoid(opposite * z)


@on_rows
def gradient(
    X: Matrix,
    y: Floats,
    coef: Floats,
    intercept: float | None = None,
    *,
    sample_weight: Floats | float = 1.0,
    offset: Floats | float = 0.0,
) -> Floats:
    r"""The gradient of the loss, which is minus the log-likelihood.

    .. math:: \nabla_w = \sum_i s_i \, \ell'(z_i, y_i) \, x_i, \qquad
              \nabla_b = \sum_i s_i \, \ell'(z_i, y_i)

    The entry for :math:`b` comes last, and is left out if ``intercept`` is ``None``.

    Parameters
    ----------
    X : array_like or sparse matrix
        The features, one row an observation.
    y : array_like
        The labels, 0 or 1.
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
        One entry a parameter.

    Raises
    ------
    InputError
        If the shapes disagree.

    Examples
    --------
    >>> import reflr
    >>> print(reflr.gradient.gradient([[1.0], [2.0]], [0, 1], coef=[0.0], intercept=0.0))
    [-0.5  0. ]
    """
    z = scores(X, coef, intercept, offset)
    r = sample_weight * residual(z, y)
    by_coef: Floats = r @ X
    return by_coef if intercept is None else np.append(by_coef, r.sum())
