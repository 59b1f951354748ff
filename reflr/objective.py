"""What an optimizer sees of a problem: the mean objective F / S and its derivatives."""

from collections.abc import Callable
from functools import cached_property
from typing import Protocol

import numpy as np

from reflr.arrays import Floats, Indices, floats
from reflr.gradient import signed_residual
from reflr.hessian import curvature, hessian
from reflr.likelihood import row_loss, scores
from reflr.penalty import ridge, ridge_gradient, ridge_hessian
from reflr.problem import Problem, require_problem


class Objective(Protocol):
    r"""A smooth convex function that is a mean over rows, :math:`f = \frac{1}{n} \sum_i f_i`."""

    @property
    def rows(self) -> int:
        """n."""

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
        """f(w)."""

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
    """

    def __init__(self, problem: Problem) -> None:
        require_problem(problem)
        data = problem.observations
        self.rows, self.X, self.y = len(data), data.with_ones(), data.y
        self.sign = 2 * data.y - 1
        self.offset = np.zeros(len(data)) if data.offset is None else data.offset
        self.weight, l2 = np.ones(len(data)), data.l2 / len(data)
        for factor in data.weight_factors:  # scaled first, so that no total overflows
            self.weight, l2 = self.weight * (factor / factor.max()), l2 / float(factor.max())
        self.l2 = np.append(np.full(data.columns, l2 / self.weight.mean()), [0.0] * data.intercept)
        self.weight /= self.weight.mean()

    @cached_property
    def smoothness(self) -> float:
        rows = self.X * np.sqrt(self.weight / self.rows)[:, None]
        return float(np.linalg.norm(rows, 2) ** 2 / 4 + self.l2.max())

    @cached_property
    def row_smoothness(self) -> Floats:
        return floats(self.weight * np.square(self.X).sum(axis=1) / 4 + self.l2.max())

    @cached_property
    def coordinate_smoothness(self) -> Floats:
        return floats(self.weight @ np.square(self.X) / (4 * self.rows) + self.l2)

    def loss(self, w: Floats) -> float:
        return float(np.mean(self.weight * row_loss(self.scores(w), self.y))) + ridge(w, self.l2)

    def gradient(self, w: Floats, batch: Indices | None = None) -> Floats:
        rows = slice(None) if batch is None else batch
        X = self.X[rows]
        r = self.weight[rows] * signed_residual(X @ w + self.offset[rows], self.sign[rows])
        return r @ X / len(r) + ridge_gradient(w, self.l2)

    def hessian(self, w: Floats) -> Floats:
        total = hessian(self.X, w, sample_weight=self.weight, offset=self.offset)
        return total / self.rows + ridge_hessian(w, self.l2)

    def hessian_product(self, w: Floats) -> Callable[[Floats], Floats]:
        c = self.weight * curvature(self.scores(w)) / self.rows
        return lambda v: (c * (self.X @ v)) @ self.X + ridge_gradient(v, self.l2)

    def scores(self, w: Floats) -> Floats:
        return scores(self.X, w, offset=self.offset)

    def column(self, j: int) -> Floats:
        return self.X[:, j]

    def partial(self, w: Floats, z: Floats, j: int) -> float:
        of_rows = np.mean(self.weight * signed_residual(z, self.sign) * self.X[:, j])
        return float(of_rows + ridge_gradient(w[j], self.l2[j]))
