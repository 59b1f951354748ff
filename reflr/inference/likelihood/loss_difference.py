"""The loss less its value at one point, the *anchor*, formed so that a small rise keeps its digits.

A profile limit lies where the loss has risen by about 2, and the loss itself may be a billion. So
each row's rise above its tangent is summed instead: its Bregman divergence.

This is the engine's objective with another origin: its θ is a displacement from the anchor. The
engine's Hessian, factors and line search therefore serve it as they are, in memory and on Dask.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter, itemgetter, methodcaller

import numpy as np

from reflr.data.data import Data, add_each
from reflr.data.observations import Observations
from reflr.errors import ConvergenceError
from reflr.fitting.curvature.factor import InverseFactor, damping_at, factor_by, factorise
from reflr.fitting.curvature.hessian import Method
from reflr.fitting.loss import Loss, Precision, loss_of
from reflr.fitting.objective import Objective, Point, Scores
from reflr.fitting.scaling import Scaling, scaling_for
from reflr.models.family import Rises
from reflr.numerics.arrays import Floats, Mask, floats, spans
from reflr.problem import Problem

ENOUGH_ROUNDING = 2e-12  # an inverse's error is typically under a tenth of InverseFactor.rounding
MOST_QR_PRODUCTS = 10**9  # rows × parameters²: beyond this, QR of sparse rows takes seconds
ENOUGH_ROUNDING_IF_QR_IS_SLOW = 2e-9  # a factor of thousands of levels alone has up to 1e-9
STALE_AFTER = 0.05  # a change in the scores up to which a factor still gains a digit a step
LEAST_DAMPING = 1e-10  # separated rows may have no curvature left, and H then no inverse
MORE_DAMPING = 1e6  # the factor by which it grows, until H has one
STACKED_ROWS = 2**11  # at a time, for a stack of points,
CACHED_SCORES = 2**16  # and so many points that their scores stay in cache


@dataclass(frozen=True)
class AnchoredLoss(Loss):
    """The loss of one chunk of a ``problem``, whose scores at θ = 0 are the ``anchor``.

    The ``separated`` pairs have no best margin. Their least loss is 0, wherever the anchor is.
    """

    problem: Problem
    anchor: Floats
    separated: Mask = field(default_factory=lambda: np.asarray(False))

    def scores(self, theta: Floats, precision: Precision = Precision.PLAIN) -> Floats:
        return self.normalised(self.anchor + self.times(theta))

    def anchored_at(self, parameters: Floats) -> "AnchoredLoss":
        """With the scores of these parameters, and any offset, as the anchor."""
        return replace(self, anchor=super().scores(parameters))

    def difference(self, theta: Floats) -> tuple[Floats, float, Floats]:
        """The scores at θ, the rise above the tangent at the anchor, and that rise's gradient."""
        change = self.times(theta)
        z = self.normalised(self.anchor + change)
        rises = self._divergence(change)
        if self.separated.any():
            rises += self.data.family.lost_to(z, self.data.y, self.separated)
        gradient = self.rows.sums(self.residuals(z) - self.anchor_residuals)
        return z, float(self.weight @ rises), gradient

    def differences(self, tables: Floats) -> tuple[Floats, Floats]:
        """The rise and its gradient at each of a stack of tables, if no pair is separated."""
        count, scores, width = tables.shape
        rises, gradients = np.zeros(count), np.zeros(tables.shape)
        for span, of_stack in self._rises:
            block = self.rows.block(span)
            fitting = CACHED_SCORES // (scores * (span.stop - span.start))
            for some in spans(count, max(fitting, width // scores // 4, 1)):
                z = block.times(tables[some].reshape(-1, width))
                totals, slopes = of_stack(z.reshape(-1, scores, z.shape[1]))
                rises[some] += totals
                gradients[some] += block.sums(slopes.reshape(z.shape)).reshape(-1, scores, width)
        return rises, gradients

    @cached_property
    def _rises(self) -> list[tuple[slice, Rises]]:
        family, y = self.data.family, self.data.y
        stretches = self.rows.spans(max(STACKED_ROWS // len(self.anchor), self.rows.width, 256))
        return [(s, family.rises(self.anchor[:, s], y[s], self.weight[s])) for s in stretches]

    @cached_property
    def anchor_residuals(self) -> Floats:
        return self.residuals(self._best)

    @cached_property
    def _best(self) -> Floats:
        return self.data.family.ruled_out(self.anchor, self.data.y, self.separated)

    @cached_property
    def _divergence(self) -> Callable[[Floats], Floats]:
        return self.data.family.divergence(self._best, self.data.y)


@dataclass(frozen=True)
class Rise(Point):
    """A point with its ``rise`` above the anchor, and the ``factor`` there if that took one."""

    rise: float
    factor: InverseFactor | None = None


class LossDifference(Objective):
    """The sum of the chunks' rises. Unless it is tilted, the anchor is taken to be the optimum.

    Attributes:
        origin: The anchor, as a point of this objective.
        weight_unit: What the scaled weights count in. Rises and gradients are in the user's units.
        slope: The gradient at the anchor.
        minima: Each local minimum that is known. The loss alone has only the one.
    """

    losses: Data[AnchoredLoss]
    is_convex = True
    secants = 0  # how many a quasi-Newton method needs, for any curvature that H leaves out

    def __init__(self, losses: Data[AnchoredLoss]) -> None:
        super().__init__(losses, losses.sample.data.penalty, has_optimum=True)
        self.origin = Scores(np.zeros(self.predictor.free.shape), losses.sample.anchor)
        self.weight_unit = np.ldexp(1.0, -self.scaling.weight_exponent)
        self.slope = self.origin.theta
        self.minima = [self.origin.theta]
        self._damped: InverseFactor | None = None
        self._made_at = self.origin

    def at(self, theta: Floats, since: Scores | None = None, method: Method | None = None) -> Rise:
        """One pass, which forms no Hessian."""
        before = since and self.scores_at(since)

        def of_chunk(loss: AnchoredLoss) -> tuple[Floats, float, Floats, list[float]]:
            z, rise, gradient = loss.difference(theta)
            return z, rise, gradient, [loss.distance(z, before(loss)) if before else np.inf]

        chunks = self.losses.map(of_chunk)
        rise, gradient, moves = chunks.reduce(itemgetter(1, 2, 3), add_each)
        rise = float(self.weight_unit * rise + np.vdot(self.slope, theta))
        gradient = self.weight_unit * gradient + self.slope
        return Rise(theta, chunks.sample[0], gradient, max(moves), None, rise)

    def at_each(self, points: Floats) -> tuple[Floats, Floats]:
        """One pass: the rise and the gradient at each row of ``points``, a flattened table."""
        tables = points.reshape(-1, *self.origin.theta.shape)
        rises, gradients = self.losses.reduce(methodcaller("differences", tables), add_each)
        return self.weight_unit * rises, self.weight_unit * gradients.reshape(points.shape)

    def solve_each(self, gradients: Floats) -> Floats:
        """H⁻¹ at the anchor times each such row."""
        return floats(self.factor.solve_each(gradients) / self.weight_unit)

    def tilt(self, residuals: Floats) -> None:
        """Add the slope of these residuals, for an anchor in memory that is not the optimum."""
        self.slope = self.weight_unit * self.sample.rows.sums(residuals)

    def with_columns(self, change: Callable[[AnchoredLoss], Observations]) -> "LossDifference":
        """The same difference in other columns of the same span."""
        changed = self.losses.map(lambda loss: replace(loss, data=change(loss)))
        scaling = scaling_for(changed.map(attrgetter("data")))
        return LossDifference(changed.map(lambda x: anchored(x.problem, x.data, x.anchor, scaling)))

    def starts(self, found: list[Rise], held: Floats | None) -> Iterator[Floats]:
        """Points that may lead to minima besides those ``found``. A convex loss has none."""
        yield from ()

    @cached_property
    def cholesky(self) -> InverseFactor | None:
        """H⁻¹ at the anchor by Cholesky's method, if that has any digits."""
        return factor_by(Method.CHOLESKY_64, self, self.origin)

    @property
    def is_well_conditioned(self) -> bool:
        """Whether it has about 12, or 9 where QR would be slow since it fills in sparse rows."""
        products = len(self.data) * self.predictor.parameters**2
        is_qr_slow = self.data.rows.is_sparse and not self.levels and products > MOST_QR_PRODUCTS
        enough = ENOUGH_ROUNDING_IF_QR_IS_SLOW if is_qr_slow else ENOUGH_ROUNDING
        return self.cholesky is not None and self.cholesky.rounding <= enough

    @cached_property
    def factor(self) -> InverseFactor:
        """H⁻¹ at the anchor, as accurate as standard errors need."""
        return (self.is_well_conditioned and self.cholesky) or self.qr_factor(self.origin)

    def qr_factor(self, at: Scores) -> InverseFactor:
        if (factor := factorise(self, at, Method.QR)) is None:
            raise ConvergenceError(
                "The Hessian is singular in float64, so there are no standard errors. Drop nearly "
                "dependent columns, and look for sentinels."
            )
        return factor

    def inverse(self, point: Rise, progress: float = 0.0) -> Callable[[Floats], Floats]:
        """About H⁻¹ at a point, damped in step with the last ``progress``."""
        if not point.factor and self._is_stale(point):
            least = LEAST_DAMPING / self.weight_unit
            damping = damping_at(point.z, progress / self.weight_unit, least)
            self._damped = None
            self._made_at = point
            while not self._damped and damping < np.inf:
                self._damped = factorise(self, point, Method.CHOLESKY_64, damping)
                damping = max(MORE_DAMPING * damping, least)
        factor = point.factor or self._damped or self.qr_factor(point)
        return lambda g: factor.solve(g) / self.weight_unit

    def _is_stale(self, point: Rise) -> bool:
        if not self._damped or self.sample.distance(point.z, self._made_at.z) > STALE_AFTER:
            return True
        # Rows that are not in the sample show only in the last move.
        return STALE_AFTER < point.moved < np.inf and point is not self._made_at


def anchored(problem: Problem, data: Observations, z: Floats, scaling: Scaling) -> AnchoredLoss:
    """The loss of ``data``, which are the problem's observations or are made from them."""
    loss = loss_of(scaling, data)
    return AnchoredLoss(data, scaling, loss.rows, loss.weight, problem, z)


def loss_around(problem: Problem, data: Observations, z: Floats) -> LossDifference:
    """The difference from the scores ``z``, for observations in memory."""
    return LossDifference(Data(anchored(problem, data, z, scaling_for(Data(data)))))
