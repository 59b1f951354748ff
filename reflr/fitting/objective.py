"""The objective in float64: the losses of all the chunks, plus the penalty.

The rest of the engine sees only the sums that are made here, wherever the rows are kept.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from reflr.data.data import Data
from reflr.data.levels import Levels
from reflr.data.observations import Observations
from reflr.data.rows import SMALL_ENTRIES
from reflr.fitting.curvature.hessian import SHORTEST, Hessian, Method, hessian_of
from reflr.fitting.loss import Loss, Precision, loss_of
from reflr.fitting.scaling import Scaling, scaling_for
from reflr.models import Family, Penalty, Predictor, Softmax
from reflr.numerics.arrays import Floats, Indices, floats
from reflr.numerics.compensated import accurate_sum, split_sum
from reflr.penalty import lasso, ridge, ridge_gradient

Result = TypeVar("Result")


@dataclass(frozen=True)
class Scores:
    """Parameters θ, and the scores ``z`` that they give the rows in memory."""

    theta: Floats
    z: Floats


@dataclass(frozen=True)
class Point(Scores):
    """The same, with what a pass over all the rows found there.

    Attributes:
        gradient: That of the smooth terms.
        moved: The largest change in any score since the point before, if one was given.
        hessian: It is here only if it was worth forming in the same pass.
        is_rough: Whether the gradient came from rough sums, so that no check may rest on it.
    """

    gradient: Floats
    moved: float
    hessian: Hessian | None
    is_rough: bool = field(default=False, kw_only=True)


@dataclass(frozen=True)
class _Sums:
    """What a chunk adds to a point. The ``gradient`` is in parts, so that adding loses nothing."""

    gradient: Floats
    moved: float
    hessian: Hessian | None
    z: Floats | None

    def __add__(self, other: "_Sums") -> "_Sums":
        parts = np.array(split_sum(np.concatenate([self.gradient, other.gradient])))
        hessian = self.hessian and other.hessian and self.hessian + other.hessian
        return _Sums(parts, float(np.maximum(self.moved, other.moved)), hessian, None)


@dataclass(frozen=True)
class Objective:
    r"""The function :math:`\sum_i s_i \ell(z_i, y_i) + P(\theta)` in scaled units.

    Attributes:
        penalty: P in those units. That in the user's is ``data.penalty``.
        has_optimum: Whether that is known, so that no separation need be ruled out.
    """

    losses: Data[Loss]
    penalty: Penalty
    has_optimum: bool
    precision: Precision = Precision.PLAIN

    @property
    def sample(self) -> Loss:
        """The loss of the rows in memory, which on Dask are only a sample."""
        return self.losses.sample

    @property
    def data(self) -> Observations:
        """Those rows in the user's units."""
        return self.losses.sample.data

    @property
    def predictor(self) -> Predictor:
        return self.losses.sample.data.predictor

    @property
    def family(self) -> Family:
        return self.losses.sample.data.family

    @property
    def softmax(self) -> Softmax:
        """The family, for a method that is chosen only if it is of this kind."""
        assert isinstance(self.family, Softmax)
        return self.family

    @property
    def scaling(self) -> Scaling:
        return self.losses.sample.scaling

    @property
    def levels(self) -> Levels | None:
        """Any that a factor of the Hessian eliminates."""
        if not (self.losses.is_in_memory and self.data.rows.is_sparse):
            return None
        return self.sample.rows.levels if self.data.may_eliminate else None

    @property
    def is_dense_in_memory(self) -> bool:
        return self.losses.is_in_memory and not self.data.rows.is_sparse

    @property
    def is_small(self) -> bool:
        """Whether NumPy's calls cost more than their arithmetic."""
        return len(self.data) * self.predictor.parameters <= SMALL_ENTRIES

    @property
    def gains_by_float32(self) -> bool:
        """Whether the Hessian is a large dense product, where alone float32 saves time."""
        return not (self.is_small or self.data.rows.is_sparse)

    @property
    def rough(self) -> "Objective":
        """The same with rough sums, where those save time and would not undo compensated ones."""
        pays = self.precision is Precision.PLAIN and self.losses.is_in_memory and not self.is_small
        return replace(self, precision=Precision.ROUGH) if pays else self

    @cached_property
    def total_weight(self) -> float:
        """That of all the rows, as the sample suggests."""
        return float(self.sample.weight.sum()) / self.losses.sampled_share

    @cached_property
    def mean_squares(self) -> Floats:
        """That of each centred column, among the rows in memory."""
        weight = self.sample.weight
        blocks = self.sample.rows.centred(self.scaling.centre, np.float64, SHORTEST)
        squares = sum(block.sums_of_squares(weight[None, span]) for span, block in blocks)
        return np.ravel(squares / weight.sum())

    @cached_property
    def largest(self) -> Floats:
        """The size of the largest entry in each column."""
        larger: Callable[[Floats, Floats], Floats] = np.maximum
        return floats(self.losses.reduce(lambda loss: loss.rows.largest(), larger))

    def at(self, theta: Floats, since: Scores | None = None, method: Method | None = None) -> Point:
        """One pass. Where passes are dear, it also forms the Hessian by a ``method`` if given."""
        precision, in_memory = self.precision, self.losses.is_in_memory
        method = None if in_memory else method

        def of_chunk(loss: Loss, before: Floats | None = None) -> _Sums:
            z, gradient = loss.scores_and_gradient(theta, precision)
            moved = np.inf if before is None else loss.distance(z, before)
            hessian = None if method is None else hessian_of(loss, z, method)
            return _Sums(gradient, moved, hessian, z if in_memory else None)

        sums = self.reduce(of_chunk, since) if since else self.losses.reduce(of_chunk)
        z = self.sample.scores(theta) if sums.z is None else sums.z
        hessian = sums.hessian and self.with_ridge(sums.hessian)
        gradient = self._gradient(theta, sums.gradient)
        return Point(theta, z, gradient, sums.moved, hessian, is_rough=precision is Precision.ROUGH)

    def beyond(self, point: Point, step: Floats) -> Point:
        """The point with the gradient of one a tiny step away, which θ has too few digits for."""
        theta = point.theta

        def of_chunk(loss: Loss) -> _Sums:
            gradient = loss.scores_and_gradient(theta, Precision.COMPENSATED, low=step)[1]
            return _Sums(gradient, 0.0, None, None)

        parts = self.losses.reduce(of_chunk).gradient
        return replace(point, gradient=self._gradient(theta, parts) + self.ridge_times(step))

    def reduce(
        self,
        function: Callable[[Loss, Floats], Result],
        at: Scores,
        add: Callable[[Result, Result], Result] = operator.add,
    ) -> Result:
        """One pass: a function of each chunk's loss and its scores, added up."""
        scores = self.scores_at(at)
        total: Result = self.losses.reduce(lambda loss: function(loss, scores(loss)), add)
        return total

    def scores_at(self, at: Scores) -> Callable[[Loss], Floats]:
        """The function from a chunk's loss to its scores. Only in memory are they known already."""
        if self.losses.is_in_memory:
            return lambda _: at.z
        return operator.methodcaller("scores", at.theta, self.precision)

    def hessian(self, at: Scores, method: Method, damping: float = 0.0) -> Hessian:
        """That of the smooth terms. It takes a pass, unless the point has it already."""
        if isinstance(at, Point) and at.hessian and at.hessian.method is method and not damping:
            return at.hessian
        of_chunk = partial(hessian_of, method=method, damping=damping)
        return self.with_ridge(self.reduce(of_chunk, at))

    def value(self, at: Scores) -> float:
        """The objective itself. Searches go by slopes, which keep more digits near an optimum."""
        loss = self.reduce(Loss.value, at)
        theta = self.predictor.penalised(at.theta)
        penalty = ridge(theta, self.penalty.l2) + lasso(theta, self.penalty.l1)
        return loss + penalty

    def value_at(self, theta: Floats) -> float:
        """The same from the parameters alone."""
        return self.value(Scores(theta, self.sample.scores(theta)))

    def ridge_times(self, theta: Floats) -> Floats:
        """The gradient of the ridge, which is also its Hessian times θ."""
        return ridge_gradient(self.predictor.penalised(theta), self.penalty.l2)

    def reported(self, theta: Floats) -> Floats:
        """Parameters as a model reports them, but still scaled."""
        return floats(self.predictor.centred(self.scaling.unshifted(theta)))

    @np.errstate(all="ignore")
    def base_rate(self) -> Floats:
        """The parameters with every coefficient 0, and intercepts for the classes' shares."""
        data = self.data
        theta = np.zeros(self.predictor.free.shape)
        intercepts = data.family.base_rate(self.sample.rows, data.y, self.sample.weight)
        theta[:, data.columns :] = np.where(np.isfinite(intercepts), intercepts, 0.0)
        if data.offset is not None:
            theta[:, data.columns :] -= np.median(data.offset) * data.rows.constant
        return theta

    def on_sample(self) -> "Objective":
        """The objective of the rows in memory, weighted to stand for all."""
        if self.losses.is_in_memory:
            return self
        weight = self.sample.weight / self.losses.sampled_share
        return replace(self, losses=Data(replace(self.sample, weight=weight)))

    def keep(self, places: Indices) -> "Objective":
        """The objective with some of the terms. Any intercept must be among them."""
        losses = self.losses.map(partial(Loss.keep, places=places))
        return replace(self, losses=losses, penalty=self.penalty.keep(places, self.data.intercepts))

    def with_penalty(self, penalty: Penalty) -> "Objective":
        """The objective under another penalty, given in the user's units."""
        losses = self.losses.map(partial(Loss.with_penalty, penalty=penalty))
        scaled = self.scaling.of_penalty(penalty)
        return Objective(losses, scaled, penalty.is_present, self.precision)

    def _gradient(self, theta: Floats, parts: Floats) -> Floats:
        if self.precision is Precision.ROUGH:
            return floats(parts.sum(axis=0) + self.penalty.linear + self.ridge_times(theta))
        # The slopes of the loss and of the L1 term all but cancel.
        return accurate_sum(np.concatenate([parts, self._linear[None]])) + self.ridge_times(theta)

    @cached_property
    def _linear(self) -> Floats:
        return np.zeros(self.predictor.free.shape) + self.penalty.linear

    def with_ridge(self, hessian: Hessian) -> Hessian:
        """That of the smooth terms, from that of the loss."""
        if not self.penalty.has_ridge:
            return hessian
        power = 1 / 2 if hessian.method is Method.QR else 1
        return hessian.plus(self.predictor.ridge_matrix(self.penalty.l2, power))


@np.errstate(all="ignore")
def objective_of(data: Data[Observations], scaling: Scaling | None = None) -> Objective:
    """The objective of these rows, in the units that suit them unless a ``scaling`` is given."""
    scaling = scaling or scaling_for(data)
    penalty = data.sample.penalty
    losses = data.map(partial(loss_of, scaling))
    return Objective(losses, scaling.of_penalty(penalty), penalty.is_present)
