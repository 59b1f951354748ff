"""Coordinate descent."""

from collections.abc import Iterator

import numpy as np

from reflr.numerics.arrays import Floats
from reflr.objective import Objective
from reflr.penalty import soft_threshold


def coordinate_descent(objective: Objective, start: Floats) -> Iterator[Floats]:
    r"""Improve one parameter at a time. One step is a sweep over all of them.

    .. math:: w_j \leftarrow S\Big(w_j - \frac{1}{C_j} \frac{\partial f}{\partial w_j}(w),\
              \frac{\alpha}{C_j}\Big)

    :math:`S` is the soft threshold, which does nothing unless there is an L1 strength
    :math:`\alpha`.

    :math:`C_j` bounds the curvature along parameter :math:`j`, so each update minimises a parabola
    that lies above the loss, and the loss never rises. Where the curvature is at least :math:`\mu`,
    the error falls by a constant factor a sweep. With no penalty the columns' units do not matter,
    but correlation between them slows it. Keeping the scores up to date makes a sweep as cheap as a
    few gradients.

    Parameters
    ----------
    objective : Objective
        What to minimise.
    start : numpy.ndarray
        The first parameters.

    Yields
    ------
    numpy.ndarray
        The parameters after each sweep.

    Examples
    --------
    >>> import reflr
    >>> problem = reflr.Problem([1, 2, 3, 4], [0, 1, 0, 1], l1=0.5)
    >>> run = reflr.train(problem, reflr.optimizers.coordinate_descent, steps=200)
    >>> print(run.model.coef.round(2))
    [0.41]
    """
    w = start.copy()
    C = objective.coordinate_smoothness
    w[(C == 0) & (objective.l1 > 0)] = 0  # a column of zeros has nothing else to improve
    while True:
        z = objective.scores(w)
        for j in np.flatnonzero(C).tolist():
            step = w[j] - objective.partial(w, z, j) / C[j]
            new = soft_threshold(step, objective.l1[j] / C[j])
            z += (new - w[j]) * objective.column(j)
            w[j] = new
        yield w.copy()
