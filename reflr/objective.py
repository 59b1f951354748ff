"""What an optimizer sees of a problem: the mean objective F / S and its derivatives."""

from collections.abc import Callable
from functools import cached_property
from typing import Protocol

import numpy as np

from reflr import multinomial
from reflr.arrays import Floats, Indices, Matrix, dense, floats, with_ones
from reflr.errors import InputError
from reflr.gradient import signed_residual
from reflr.hessian import curvature, hessian
from reflr.likelihood import row_loss
from reflr.limits import MOST_FITTED_PARAMETERS
from reflr.penalty import lasso, ridge, ridge_gradient, ridge_hessian
from reflr.problem import Problem, require_problem
from reflr.softmax import softmax

Rows = slice | Indices


class Objective(Protocol):
    r"""A smooth convex function that is a mean over rows, :math:`f = \frac{1}{n} \sum_i f_i`.

    An L1 term may be added to it. Only :meth:`loss` includes that.
    """

    @property
    def rows(self) -> int:
        """n."""

    @property
    def l1(self) -> Floats:
        """The strength of the L1 term on each parameter."""

    @property
    def smoothness(self) -> float:
        """L: no eigenvalue of the Hessian of f is ever larger."""

    @property
    def row_smoothness(self) -> Floats:
        """The same bound for each fᵢ."""

    @property
    def coordinate_smoothness(self) -> Floats:
        """The same bound for each diagonal entry of the Hessian of f."""

    def loss(self, w: Floats) -> float:
        """f(w), plus any L1 term."""

    def gradient(self, w: Floats, batch: Indices | None = None) -> Floats:
        """∇f(w), or the mean of ∇fᵢ(w) over a batch of rows."""

    def hessian(self, w: Floats) -> Floats:
        """∇²f(w)."""

    def hessian_product(self, w: Floats) -> Callable[[Floats], Floats]:
        """The function v ↦ ∇²f(w) v, which never forms the matrix."""

    def scores(self, w: Floats) -> Floats:
        """The rows' scores, z."""

    def column(self, j: int) -> Floats:
        """∂z / ∂wⱼ."""

    def partial(self, w: Floats, z: Floats, j: int) -> float:
        """∂f / ∂wⱼ, given the scores at w."""


class BinaryObjective:
    r"""The :class:`Objective` of a problem: its :math:`F` over the total weight :math:`S`.

    .. math:: f_i(w) = \frac{n s_i}{S} \, \ell(x_i^\top w + \text{offset}_i,\ y_i)
              + \frac{\lambda}{2S} \lVert w \rVert^2

    As in textbooks, the intercept is the last entry of :math:`w`, on a column of ones, and the
    penalty skips it. The bounds on the Hessian all come from :math:`\ell'' \le 1/4`.

    Attributes:
        X: The rows, with that column of ones.
        weight: :math:`n s_i / S`, which is 1 on average.
        l2: :math:`\lambda / S` for each parameter.
        l1: :math:`\alpha / S` likewise.
    """

    most_curvature = 1 / 4

    def __init__(self, problem: Problem) -> None:
        require_problem(problem)
        data = problem.observations
        self.rows, self.X, self.y = len(data), with_ones(data.stored(), data.intercept), data.y
        self.sign = 2 * data.y - 1
        self.offset = np.zeros(len(data)) if data.offset is None else data.offset
        self.weight, strengths = np.ones(len(data)), np.array([data.l2, data.l1]) / len(data)
        for factor in data.weight_factors:  # scaled first, so that no total overflows
            self.weight, strengths = self.weight * (factor / factor.max()), strengths / factor.max()
        self.scores_a_row = max(data.classes, 1)
        penalised = np.tile(np.arange(data.width) < data.columns, self.scores_a_row)
        self.l2, self.l1 = np.where(penalised, strengths[:, None] / self.weight.mean(), 0.0)
        self.weight /= self.weight.mean()

    @cached_property
    def smoothness(self) -> float:
        rows = self.X * np.sqrt(self.weight / self.rows)[:, None]
        return float(np.square(_largest_stretch(rows)) * self.most_curvature + self.l2.max())

    @cached_property
    def row_smoothness(self) -> Floats:
        return floats(self.weight * (self.X**2).sum(axis=1) * self.most_curvature + self.l2.max())

    @cached_property
    def coordinate_smoothness(self) -> Floats:
        by_column = self.weight @ self.X**2 / (4 * self.rows)
        return floats(np.tile(by_column, self.scores_a_row) + self.l2)

    def loss(self, w: Floats) -> float:
        of_rows = float(np.mean(self.weight * self.row_losses(self.scores(w))))
        return of_rows + ridge(w, self.l2) + lasso(w, self.l1)

    def gradient(self, w: Floats, batch: Indices | None = None) -> Floats:
        rows, X = (slice(None), self.X) if batch is None else (batch, self.X[batch])
        r = self.weight[rows] * self.residuals(self.times(w, X) + self.offset[rows], rows).T
        return floats((r @ X).ravel() / X.shape[0] + ridge_gradient(w, self.l2))

    def hessian(self, w: Floats) -> Floats:
        if len(w) > MOST_FITTED_PARAMETERS and not isinstance(self.X, np.ndarray):
            raise InputError(
                f"The Hessian of sparse data is formed for at most {MOST_FITTED_PARAMETERS:,} "
                f"parameters, not {len(w):,}. Use newton_cg or lbfgs."
            )
        return self._summed_hessian(w) / self.rows + ridge_hessian(w, self.l2)

    def hessian_product(self, w: Floats) -> Callable[[Floats], Floats]:
        bend, share = self.row_curvature(self.scores(w)), self.weight / self.rows
        return lambda v: (
            (share * bend(self.times(v)).T @ self.X).ravel() + ridge_gradient(v, self.l2)
        )

    def scores(self, w: Floats) -> Floats:
        return self.times(w) + self.offset

    def column(self, j: int) -> Floats:
        return self._feature(j)

    def partial(self, w: Floats, z: Floats, j: int) -> float:
        of_rows = np.vdot(self.weight * self.residuals(z).T, self.column(j).T) / self.rows
        return float(of_rows + ridge_gradient(w[j], self.l2[j]))

    def times(self, v: Floats, X: Matrix = None) -> Floats:
        """What ``v`` adds to the scores of the rows ``X``, which by default are all."""
        return floats((self.X if X is None else X) @ v)

    def row_losses(self, z: Floats) -> Floats:
        return row_loss(z, self.y)

    def residuals(self, z: Floats, rows: Rows = slice(None)) -> Floats:
        return signed_residual(z, self.sign[rows])

    def row_curvature(self, z: Floats) -> Callable[[Floats], Floats]:
        """The function from a small change in the scores to the change in the residuals."""
        c = curvature(z)
        return lambda change: c * change

    def centred(self, w: Floats) -> Floats:
        """The parameters in the form in which a model holds them."""
        return w

    def lasso_slopes(self, optimum: Floats) -> Floats:
        """The slopes of the L1 term that cancel the gradient there. Near ties count as ties."""
        slopes = np.where(optimum, np.sign(optimum) * self.l1, -self.gradient(optimum))
        return np.where(np.abs(slopes) > (1 - 1e-9) * self.l1, np.sign(slopes) * self.l1, slopes)

    def _summed_hessian(self, w: Floats) -> Floats:
        return hessian(self.X, w, sample_weight=self.weight, offset=self.offset)

    def _feature(self, j: int) -> Floats:
        return dense(self._by_column[:, j : j + 1])[:, 0]

    @cached_property
    def _by_column(self) -> Matrix:
        return self.X if isinstance(self.X, np.ndarray) else self.X.tocsc()


class MultinomialObjective(BinaryObjective):
    r"""The same with one score a class, :math:`z_{ik} = x_i^\top w_k`.

    The parameters go class by class. No eigenvalue of a row's curvature is above 1/2. Adding one
    vector to every :math:`w_k` changes no probability, so the Hessian of the loss is singular.
    """

    most_curvature = 1 / 2

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.offset = self.offset[:, None]

    def column(self, j: int) -> Floats:
        k, j = divmod(j, self.X.shape[1])
        return floats(np.outer(self._feature(j), np.arange(self.scores_a_row) == k))

    def times(self, v: Floats, X: Matrix = None) -> Floats:
        return super().times(v.reshape(self.scores_a_row, -1).T, X)

    def row_losses(self, z: Floats) -> Floats:
        return multinomial.row_loss(z, self.y)

    def residuals(self, z: Floats, rows: Rows = slice(None)) -> Floats:
        return multinomial.residual(z, self.y[rows])

    def row_curvature(self, z: Floats) -> Callable[[Floats], Floats]:
        p = softmax(z)
        return lambda change: multinomial.times_curvature(p, change)

    def centred(self, w: Floats) -> Floats:
        table = w.reshape(self.scores_a_row, -1)
        return floats((table - table.mean(axis=0)).ravel())

    def _summed_hessian(self, w: Floats) -> Floats:
        W = self.weight * multinomial.curvature(self.scores(w)).T
        return np.block([[dense((self.X.T * c) @ self.X) for c in row] for row in W])


def objective_of(problem: Problem) -> BinaryObjective:
    """The objective that :func:`reflr.train` hands to an optimizer."""
    require_problem(problem)
    return (MultinomialObjective if problem.multinomial else BinaryObjective)(problem)


def _largest_stretch(A: Matrix) -> float:
    """The largest singular value."""
    if isinstance(A, np.ndarray) or min(A.shape) < 3:
        return float(np.linalg.norm(dense(A), 2))
    from scipy.sparse.linalg import svds

    start = np.random.default_rng(0).standard_normal(min(A.shape))
    return float(svds(A, k=1, v0=start, return_singular_vectors=False)[0]) if A.nnz else 0.0
