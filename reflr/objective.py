"""What an optimizer sees of a problem: the mean objective F / S and its derivatives."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.special import expit

from reflr import multinomial
from reflr.errors import InputError
from reflr.hessian import hessian
from reflr.limits import MOST_FITTED_PARAMETERS
from reflr.numerics.arrays import Floats, Indices, Matrix, dense, floats, with_ones
from reflr.penalty import lasso, ridge, ridge_gradient, ridge_hessian
from reflr.problem import Problem, require_problem, require_softmax

TIE = 1e-9  # a slope this near the L1 strength is at it, to the digits that a gradient keeps


class Objective(Protocol):
    r"""A smooth convex function that is a mean over rows, :math:`f = \frac{1}{n} \sum_i f_i`.

    An L1 term may be added to it. Only :meth:`loss` includes that.

    Attributes
    ----------
    rows : int
        The number of rows, n.
    l1 : numpy.ndarray
        The strength of the L1 term on each parameter.
    smoothness : float
        L, a Lipschitz constant of the gradient: no eigenvalue of the Hessian of f is ever
        larger.
    row_smoothness : numpy.ndarray
        The same bound for each fᵢ.
    coordinate_smoothness : numpy.ndarray
        The same bound for each diagonal entry of the Hessian of f.

    Examples
    --------
    >>> import reflr
    >>> import numpy as np
    >>> objective = reflr.objective.objective_of(reflr.Problem([1, 3], [0, 1]))
    >>> print(objective.gradient(np.zeros(2)))
    [-0.5  0. ]
    """

    rows: int
    l1: Floats

    @property
    def smoothness(self) -> float: ...

    @property
    def row_smoothness(self) -> Floats: ...

    @property
    def coordinate_smoothness(self) -> Floats: ...

    def loss(self, w: Floats) -> float:
        """f(w), plus any L1 term.

        Parameters
        ----------
        w : numpy.ndarray
            The parameters.

        Returns
        -------
        float

        Examples
        --------
        >>> import reflr
        >>> import numpy as np
        >>> f = reflr.objective.objective_of(reflr.Problem([1, 3], [0, 1]))
        >>> round(f.loss(np.zeros(2)), 3)
        0.693
        """

    def gradient(self, w: Floats, batch: Indices | None = None) -> Floats:
        """∇f(w), or the mean of ∇fᵢ(w) over a batch of rows.

        Parameters
        ----------
        w : numpy.ndarray
            The parameters.
        batch : numpy.ndarray of int, optional
            The positions of the rows. By default, all.

        Returns
        -------
        numpy.ndarray

        Examples
        --------
        >>> import reflr
        >>> import numpy as np
        >>> f = reflr.objective.objective_of(reflr.Problem([1, 3], [0, 1]))
        >>> print(f.gradient(np.zeros(2), batch=np.array([0])))
        [0.5 0.5]
        """

    def hessian(self, w: Floats) -> Floats:
        """∇²f(w).

        Parameters
        ----------
        w : numpy.ndarray
            The parameters.

        Returns
        -------
        numpy.ndarray

        Raises
        ------
        InputError
            If the data are sparse, and there are too many parameters for a dense matrix.

        Examples
        --------
        >>> import reflr
        >>> import numpy as np
        >>> f = reflr.objective.objective_of(reflr.Problem([1, 3], [0, 1]))
        >>> print(f.hessian(np.zeros(2)))
        [[1.25 0.5 ]
         [0.5  0.25]]
        """

    def hessian_product(self, w: Floats) -> Callable[[Floats], Floats]:
        """The function v ↦ ∇²f(w) v, which never forms the matrix.

        Parameters
        ----------
        w : numpy.ndarray
            The parameters.

        Returns
        -------
        callable

        Examples
        --------
        >>> import reflr
        >>> import numpy as np
        >>> f = reflr.objective.objective_of(reflr.Problem([1, 3], [0, 1]))
        >>> print(f.hessian_product(np.zeros(2))(np.array([1.0, 0.0])))
        [1.25 0.5 ]
        """

    def scores(self, w: Floats) -> Floats:
        """The rows' scores, z.

        Parameters
        ----------
        w : numpy.ndarray
            The parameters.

        Returns
        -------
        numpy.ndarray
            One score a row or, if multinomial, a column of them for each class.

        Examples
        --------
        >>> import reflr
        >>> import numpy as np
        >>> f = reflr.objective.objective_of(reflr.Problem([1, 3], [0, 1]))
        >>> print(f.scores(np.array([1.0, -2.0])))
        [-1.  1.]
        """

    def column(self, j: int) -> Floats:
        """∂z / ∂wⱼ.

        Parameters
        ----------
        j : int
            The position of a parameter.

        Returns
        -------
        numpy.ndarray
            In the shape of the scores.

        Examples
        --------
        >>> import reflr
        >>> import numpy as np
        >>> f = reflr.objective.objective_of(reflr.Problem([1, 3], [0, 1]))
        >>> print(f.column(0))
        [1. 3.]
        """

    def partial(self, w: Floats, z: Floats, j: int) -> float:
        """∂f / ∂wⱼ, given the scores at w.

        Parameters
        ----------
        w : numpy.ndarray
            The parameters.
        z : numpy.ndarray
            The scores, as :meth:`scores` gives them.
        j : int
            The position of a parameter.

        Returns
        -------
        float

        Examples
        --------
        >>> import reflr
        >>> import numpy as np
        >>> f = reflr.objective.objective_of(reflr.Problem([1, 3], [0, 1]))
        >>> f.partial(w=np.zeros(2), z=np.zeros(2), j=0)
        -0.5
        """


class MeanObjective(Objective):
    r"""The :class:`Objective` of a problem: its :math:`F` over the total weight :math:`S`.

    .. math:: f_i(w) = \frac{n s_i}{S} \, \ell(x_i^\top w + \text{offset}_i,\ y_i)
              + \frac{\lambda}{2S} \lVert w \rVert^2

    As in textbooks, the intercept is the last entry of :math:`w`, on a column of ones, and the
    penalty skips it. The bounds on the Hessian are Lipschitz constants of the gradient. They all
    come from the greatest curvature of :math:`\ell`.

    Parameters
    ----------
    problem : Problem
        The data and the penalty.

    Attributes
    ----------
    X : numpy.ndarray or scipy.sparse.csr_array
        The rows, with that column of ones.
    y, offset : numpy.ndarray
        Each row's label, and the known term of its score.
    weight : numpy.ndarray
        :math:`n s_i / S`, which is 1 on average.
    l2, l1 : numpy.ndarray
        :math:`\lambda / S` and :math:`\alpha / S` for each parameter.
    scores_a_row : int
        1 or, if multinomial, the number of classes.
    rows : int
        As in :class:`Objective`.
    smoothness : float
        As in :class:`Objective`.
    row_smoothness, coordinate_smoothness : numpy.ndarray
        As in :class:`Objective`.

    Examples
    --------
    >>> import reflr
    >>> objective = reflr.objective.objective_of(reflr.Problem([1, 3], [0, 1]))
    >>> print(objective.X)
    [[1. 1.]
     [3. 1.]]
    """

    def __init__(self, problem: Problem) -> None:
        require_problem(problem)
        data = problem.observations
        self._family = require_softmax(problem, "The course's objective")
        self._centred = data.predictor.centred
        self.rows = len(data)
        self.X = with_ones(data.rows.matrix(), data.intercept)
        self.y = data.y
        self.offset = np.zeros(len(data)) if data.offset is None else data.offset
        self.scores_a_row = data.predictor.scores
        self.weight = np.ones(len(data))
        strengths = np.tile([data.penalty.l2, data.penalty.l1], self.scores_a_row) / len(data)
        for factor in data.weight_factors:  # scaled first, so that no total overflows
            self.weight *= factor / factor.max()
            strengths /= factor.max()
        self.l2, self.l1 = strengths / self.weight.mean()
        self.weight /= self.weight.mean()

    @cached_property
    def smoothness(self) -> float:
        rows = self.X * np.sqrt(self.weight / self.rows)[:, None]
        return float(np.square(_spectral_norm(rows)) * self._family.lipschitz + self.l2.max())

    @cached_property
    def row_smoothness(self) -> Floats:
        lengths = (self.X**2).sum(axis=1)
        return floats(self.weight * lengths * self._family.lipschitz + self.l2.max())

    @cached_property
    def coordinate_smoothness(self) -> Floats:
        by_column = self.weight @ self.X**2 / (4 * self.rows)  # no p (1 − p) is above 1/4
        return floats(np.tile(by_column, self.scores_a_row) + self.l2)

    def loss(self, w: Floats) -> float:
        of_rows = float(np.mean(self.weight * self.row_losses(self.scores(w))))
        return of_rows + ridge(w, self.l2) + lasso(w, self.l1)

    def gradient(self, w: Floats, batch: Indices | None = None) -> Floats:
        rows = slice(None) if batch is None else batch
        X = self.X if batch is None else self.X[batch]
        z = self.times(w, X).T + self.offset[rows]
        r = self.weight[rows] * self.residuals(z.T, rows).T
        return floats((r @ X).ravel() / X.shape[0] + ridge_gradient(w, self.l2))

    def hessian(self, w: Floats) -> Floats:
        if len(w) > MOST_FITTED_PARAMETERS and not isinstance(self.X, np.ndarray):
            raise InputError(
                f"The Hessian of sparse data is formed for at most {MOST_FITTED_PARAMETERS:,} "
                f"parameters, not {len(w):,}. Use newton_cg or lbfgs."
            )
        return self._summed_hessian(w) / self.rows + ridge_hessian(w, self.l2)

    def hessian_product(self, w: Floats) -> Callable[[Floats], Floats]:
        curvature_times = self.row_curvature(self.scores(w))

        def product(v: Floats) -> Floats:
            r = self.weight / self.rows * curvature_times(self.times(v)).T
            return floats((r @ self.X).ravel() + ridge_gradient(v, self.l2))

        return product

    def scores(self, w: Floats) -> Floats:
        return floats(self.times(w).T + self.offset).T

    def column(self, j: int) -> Floats:
        k, term = divmod(j, self.X.shape[1])
        feature = dense(self._by_column[:, term : term + 1])[:, 0]
        return self._by_row(np.outer(np.arange(self.scores_a_row) == k, feature))

    def partial(self, w: Floats, z: Floats, j: int) -> float:
        of_rows = np.vdot(self.weight * self.residuals(z).T, self.column(j).T) / self.rows
        return float(of_rows + ridge_gradient(w[j], self.l2[j]))

    def times(self, v: Floats, X: Matrix = None) -> Floats:
        """What ``v`` adds to the scores of the rows ``X``, which by default are all.

        Parameters
        ----------
        v : numpy.ndarray
            A change in the parameters.
        X : numpy.ndarray or sparse matrix, optional
            Some rows of the attribute ``X``.

        Returns
        -------
        numpy.ndarray

        Examples
        --------
        >>> import reflr
        >>> import numpy as np
        >>> f = reflr.objective.objective_of(reflr.Problem([1, 3], [0, 1]))
        >>> print(f.times(np.array([1.0, -2.0])))
        [-1.  1.]
        """
        table = v.reshape(self.scores_a_row, -1)
        return floats((self.X if X is None else X) @ self._by_row(table))

    def row_losses(self, z: Floats) -> Floats:
        """Each row's loss at the scores ``z``.

        Parameters
        ----------
        z : numpy.ndarray
            The scores, as :meth:`scores` gives them.

        Returns
        -------
        numpy.ndarray

        Examples
        --------
        >>> import reflr
        >>> import numpy as np
        >>> f = reflr.objective.objective_of(reflr.Problem([1, 3], [0, 1]))
        >>> print(f.row_losses(np.zeros(2)).round(3))
        [0.693 0.693]
        """
        return self._family.losses(np.atleast_2d(z.T), self.y)

    def residuals(self, z: Floats, rows: slice | Indices = slice(None)) -> Floats:
        """The derivative of those rows' losses in each of their scores ``z``.

        Parameters
        ----------
        z : numpy.ndarray
            The scores, as :meth:`scores` gives them.
        rows : slice or numpy.ndarray of int, optional
            The rows to which they belong. By default, all.

        Returns
        -------
        numpy.ndarray

        Examples
        --------
        >>> import reflr
        >>> import numpy as np
        >>> f = reflr.objective.objective_of(reflr.Problem([1, 3], [0, 1]))
        >>> print(f.residuals(np.zeros(2)))
        [ 0.5 -0.5]
        """
        return self._by_row(self._family.residuals(self._by_score(z), self.y[rows]))

    def row_curvature(self, z: Floats) -> Callable[[Floats], Floats]:
        """The function from a small change in the scores to the change in the residuals.

        Parameters
        ----------
        z : numpy.ndarray
            The scores, as :meth:`scores` gives them.

        Returns
        -------
        callable

        Examples
        --------
        >>> import reflr
        >>> import numpy as np
        >>> f = reflr.objective.objective_of(reflr.Problem([1, 3], [0, 1]))
        >>> print(f.row_curvature(np.zeros(2))(np.ones(2)))
        [0.25 0.25]
        """
        product = self._family.curvature_product(self._by_score(z), self.y)
        return lambda change: self._by_row(product(np.atleast_2d(change.T), slice(None)))

    def centred(self, w: Floats) -> Floats:
        """The parameters in the form in which a model holds them.

        Parameters
        ----------
        w : numpy.ndarray
            The parameters.

        Returns
        -------
        numpy.ndarray

        Examples
        --------
        >>> import reflr
        >>> import numpy as np
        >>> f = reflr.objective.objective_of(reflr.Problem([1, 3], [0, 1]))
        >>> print(f.centred(np.array([1.0, -2.0])))
        [ 1. -2.]
        """
        return floats(self._centred(w.reshape(self.scores_a_row, -1)).ravel())

    def lasso_slopes(self, optimum: Floats) -> Floats:
        """The slopes of the L1 term that cancel the gradient there. Near ties count as ties.

        Parameters
        ----------
        optimum : numpy.ndarray
            The parameters at an optimum.

        Returns
        -------
        numpy.ndarray

        Examples
        --------
        >>> import reflr
        >>> problem = reflr.Problem([1, 3], [0, 1], l1=0.5)
        >>> optimum = reflr.fit(problem).parameters(problem)
        >>> print(reflr.objective.objective_of(problem).lasso_slopes(optimum)[0])
        0.25
        """
        slopes = np.where(optimum, np.sign(optimum) * self.l1, -self.gradient(optimum))
        return np.where(np.abs(slopes) > (1 - TIE) * self.l1, np.sign(slopes) * self.l1, slopes)

    def _by_score(self, z: Floats) -> Floats:
        """Scores as a family takes them."""
        return self._family.normalised(np.atleast_2d(z.T), self.y)

    @abstractmethod
    def _by_row(self, values: Floats) -> Floats:
        """Values from a family, in the shape of :meth:`scores`."""

    @abstractmethod
    def _summed_hessian(self, w: Floats) -> Floats: ...

    @cached_property
    def _by_column(self) -> Matrix:
        return self.X if isinstance(self.X, np.ndarray) else self.X.tocsc()


class BinaryObjective(MeanObjective):
    """The :class:`MeanObjective` of two classes, whose scores are a vector.

    Parameters
    ----------
    problem : Problem
        The data and the penalty.

    Attributes
    ----------
    sign : numpy.ndarray
        Each label as −1 or 1.

    Examples
    --------
    >>> import reflr
    >>> print(reflr.objective.BinaryObjective(reflr.Problem([1, 3], [0, 1])).sign)
    [-1.  1.]
    """

    @cached_property
    def sign(self) -> Floats:
        """Each label as −1 or 1."""
        return 2 * self.y - 1

    def gradient(self, w: Floats, batch: Indices | None = None) -> Floats:
        if batch is None or len(batch) != 1 or not isinstance(self.X, np.ndarray):
            return super().gradient(w, batch)
        # One row is four times as quick in plain numbers as in arrays of one entry.
        i = batch[0]
        x, t = self.X[i], self.sign[i]
        g: Floats = self.weight[i] * -t * expit(-t * (x.dot(w) + self.offset[i])) * x + self.l2 * w
        return g

    def _by_row(self, values: Floats) -> Floats:
        return floats(values[0])

    def _summed_hessian(self, w: Floats) -> Floats:
        return hessian(self.X, w, sample_weight=self.weight, offset=self.offset)


class MultinomialObjective(MeanObjective):
    r"""The :class:`MeanObjective` with one score a class, :math:`z_{ik} = x_i^\top w_k`.

    The parameters go class by class. Adding one vector to every :math:`w_k` changes no probability,
    so the Hessian of the loss is singular.

    Parameters
    ----------
    problem : Problem
        The data and the penalty.

    Examples
    --------
    >>> import reflr
    >>> problem = reflr.Problem([1, 2, 3], ["a", "b", "c"], multinomial=True)
    >>> reflr.objective.MultinomialObjective(problem).scores_a_row
    3
    """

    def _by_row(self, values: Floats) -> Floats:
        return values.T

    def _summed_hessian(self, w: Floats) -> Floats:
        W = self.weight * multinomial.curvature(self.scores(w)).T
        return np.block([[dense((self.X.T * c) @ self.X) for c in row] for row in W])


def objective_of(problem: Problem) -> MeanObjective:
    """The objective that :func:`reflr.train` hands to an optimizer.

    Parameters
    ----------
    problem : Problem
        The data and the penalty.

    Returns
    -------
    MeanObjective

    Raises
    ------
    InputError
        If ``problem`` is not a ``Problem``.

    Examples
    --------
    >>> import reflr
    >>> reflr.objective.objective_of(reflr.Problem([1, 3], [0, 1])).rows
    2
    """
    require_problem(problem)
    return (MultinomialObjective if problem.multinomial else BinaryObjective)(problem)


def _spectral_norm(A: Matrix) -> float:
    """The largest singular value."""
    if isinstance(A, np.ndarray) or min(A.shape) < 3:
        return float(np.linalg.norm(dense(A), 2))
    from scipy.sparse.linalg import svds

    start = np.random.default_rng(0).standard_normal(min(A.shape))
    return float(svds(A, k=1, v0=start, return_singular_vectors=False)[0]) if A.nnz else 0.0
