"""The log-likelihood of logistic regression, and its negative: the loss."""

import numpy as np

from reflr.numerics.arrays import Floats, Matrix
from reflr.numerics.formulas import on_floats, on_rows
from reflr.sigmoid import log_sigmoid


@on_rows
def scores(
    X: Matrix, coef: Floats, intercept: float | None = None, offset: Floats | float = 0.0
) -> Floats:
    r"""The score of each row of ``X``.

    .. math:: z = Xw + b + \text{offset}

    Parameters
    ----------
    X : array_like or sparse matrix
        The features, one row an observation.
    coef : array_like
        :math:`w`, one coefficient a column.
    intercept : float, optional
        :math:`b`. ``None`` means that the model has none.
    offset : array_like, default 0
        A known term of each score.

    Returns
    -------
    numpy.ndarray
        One score a row.

    Raises
    ------
    InputError
        If the shapes disagree.

    Examples
    --------
    >>> import reflr
    >>> print(reflr.likelihood.scores([[1, 2], [3, 4]], [1, -1], 0.5))
    [-0.5 -0.5]
    """
    z: Floats = X @ coef + (intercept or 0.0) + offset
    return z


@on_floats
def row_loss(z: Floats, y: Floats) -> Floats:
    r"""The cross-entropy of label ``y``, 0 or 1, at score ``z``.

    .. math:: \begin{aligned}
              \ell(z, y) &= -y \log \sigma(z) \\
              &\quad - (1 - y) \log \sigma(-z) \\
              &= \log(1 + e^z) - yz
              \end{aligned}

    The first form is the one computed: its terms have the same sign, so nothing cancels.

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
    >>> print(reflr.likelihood.row_loss(0.0, 1), reflr.likelihood.row_loss(800.0, 0))
    0.6931471805599453 800.0
    """
    return -y * log_sigmoid(z) - (1 - y) * log_sigmoid(-z)


@on_rows
def log_likelihood(
    X: Matrix,
    y: Floats,
    coef: Floats,
    intercept: float | None = None,
    *,
    sample_weight: Floats | float = 1.0,
    offset: Floats | float = 0.0,
) -> float:
    r"""The log-probability of all the labels, with ``sample_weight`` as :math:`s`.

    .. math:: \log \text{likelihood} = -\sum_i s_i \, \ell(z_i, y_i)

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
    float

    Raises
    ------
    InputError
        If the shapes disagree.

    Examples
    --------
    >>> import reflr
    >>> reflr.likelihood.log_likelihood([[1.0], [2.0]], [0, 1], coef=[0.0])
    -1.3862943611198906
    """
    z = scores(X, coef, intercept, offset)
    return -float(np.sum(sample_weight * row_loss(z, y)))
