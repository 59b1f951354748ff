"""Newton steps from a Cholesky or QR factor of the Hessian. One may serve several steps."""

from dataclasses import replace

import numpy as np

from reflr.fitting.accuracy.by_factor import FactorCheck, NewtonStep
from reflr.fitting.accuracy.tolerance import ErrorBound
from reflr.fitting.curvature.factor import (
    FAR,
    TRUSTED_DRIFT,
    InverseFactor,
    damping_at,
    factorise,
    inverted,
)
from reflr.fitting.curvature.hessian import EarlierHessian, Method
from reflr.fitting.line import Line
from reflr.fitting.loss import Precision
from reflr.fitting.objective import Objective, Point
from reflr.numerics.arrays import EPSILON, Floats
from reflr.numerics.quasi_newton import Secant, two_loop

ROUGH_ABOVE = 3e-5  # after a step that changes a typical score so much, another is sure to follow
CLOSE = 1e-7  # while a step changes a typical score by more, an error bound would be wasted
STUCK_WITHIN = 1e-2  # a move this short should shrink ν many times over,
STUCK_CONTRACTION = 0.9  # so if it leaves this share of ν, rounding has taken over
MOST_STALLS = 10  # steps in a row that fail to shrink it, after which a far row is left to balls
STANDSTILL = 1e-9  # a move this short changes no curvature that a factor could see
HESSIAN_PASSES = 2.3  # a float32 Hessian costs this many gradients, as measured,
PARAMETERS_A_PASS = 80  # and one more for each so many parameters
LAST_STRETCH = 0.02  # a factor made with this much of a move to go will serve to the end
CHEAP_DRIFT = 1e-3  # where a Hessian costs little more than a gradient, it is renewed after this
REUSED_DRIFT = 0.01  # within it, a step by the last Hessian still gains two digits


class ByFactor:
    """The :class:`~reflr.fitting.curvature.protocol.Curvature` that forms the Hessian's matrix.

    It uses the ``cheapest`` method that is accurate enough, and may begin with a rough ``factor``,
    such as a subsample's. While a factor ages, BFGS updates from the steps since then correct it.

    Attributes:
        decrement: Newton's decrement ν = sqrt(gᵀH⁻¹g) at the last point.
        drift: At least how far any score there is from where the factor was made. It is infinite
            for a sampled or damped factor.
    """

    def __init__(
        self, objective: Objective, cheapest: Method, factor: InverseFactor | None = None
    ) -> None:
        self.objective = objective
        self.factor = factor
        self.decrement = self.drift = np.inf
        self._method = cheapest if objective.gains_by_float32 else max(cheapest, Method.CHOLESKY_64)
        self._is_last_resort = cheapest is Method.QR
        self._is_stuck = False
        self._stalls = 0
        self._secants: list[Secant] = []
        self._last: Point | None = None
        self._check: FactorCheck | None = None

    @property
    def is_trusted(self) -> bool:
        """Whether the factor is near enough to the Hessian at the last point to bound errors."""
        fade = self.factor.hessian.smoothness.self_concordance if self.factor else 0.0
        return self.drift * max(fade / 2, 1) <= TRUSTED_DRIFT

    def point_at(self, theta: Floats) -> Point:
        return self.objective.at(theta, method=self._method)

    def reuse(self, earlier: EarlierHessian, first: Point) -> None:
        """Begin with a factor of that Hessian, if it is near enough to the first point's."""
        if (drift := self.objective.sample.distance(first.z, earlier.z)) <= TRUSTED_DRIFT:
            self.factor, self.drift = inverted(self.objective, earlier.hessian), drift

    def step(self, point: Point, moved: float) -> Floats | None:
        self.drift += moved if self._last else 0.0
        if (last := self._last) and moved < FAR:
            self._secants.append((point.theta - last.theta, point.gradient - last.gradient))
        if self._is_stale(point, moved) or self._is_last_resort or point.hessian:
            self._refactorise(point, moved)
        self._last = point
        if self.factor is None:
            return None
        self.decrement = self.factor.decrement(point.gradient)
        return -two_loop(point.gradient, self._secants, self.factor.solve)

    def line(self, point: Point, step: Floats) -> Line:
        objective = self.objective
        if objective.losses.is_in_memory:
            is_far = not (self._stalls or self._is_within(ROUGH_ABOVE))
            return Line(objective.rough if is_far else objective, point, step)
        will_be_stale = not self.drift + np.abs(objective.sample.times(step)).max() < REUSED_DRIFT
        return Line(objective, point, step, self._method if will_be_stale else None)

    def last_step(self, point: Point) -> tuple[Floats, ErrorBound] | None:
        factor = self.factor
        if factor is None or point.is_rough or not self.is_trusted:
            return None
        if not (self._is_within(CLOSE) or self._is_stuck):
            return None
        check = self._check = self._check or FactorCheck(self.objective, factor, point, self.drift)
        step = NewtonStep.by(factor, point, self.drift)
        bound = check.quick(step)
        if not bound.is_final:
            if not (self._is_stuck or check.is_at_noise_floor(step)):
                return None
            bound = check.sharp(step)
            # If an optimum is known to exist but does not show, some far row has further to go.
            has_further_to_go = self.objective.has_optimum and not (bound.exists or self._is_stuck)
            if has_further_to_go and self._is_last_resort and self._stalls <= MOST_STALLS:
                return None
            is_compensated = self.objective.precision is Precision.COMPENSATED
            if is_compensated and bound.exists and not bound.accurate:
                # The rounding of θ itself keeps ν large, so take one more step with more digits.
                end = self.objective.beyond(point, step.step)
                rest = replace(NewtonStep.by(factor, end, self.drift), earlier=step.decrement)
                return step.step + rest.step, check.sharp(rest)
        return step.step if bound.exists else np.zeros_like(step.step), bound

    def _is_within(self, change: float) -> bool:
        """Whether the last step changes a typical score by less than this."""
        return bool(self.factor and self.decrement < change * self.factor.hessian.curvature**0.5)

    def _is_stale(self, point: Point, moved: float) -> bool:
        """A new Hessian pays if progress is slow, or if so little way is left that it will last."""
        if self.factor is None:
            return True
        contraction = self.factor.decrement(point.gradient) / self.decrement
        is_near = self.is_trusted and moved < STUCK_WITHIN
        self._stalls = 0 if contraction < STUCK_CONTRACTION else self._stalls + 1
        self._is_stuck = is_near and self._stalls > 0
        if self.objective.is_small and self.objective.losses.is_in_memory:
            return not (self.drift <= CHEAP_DRIFT and self.is_trusted)
        passes = HESSIAN_PASSES + self.objective.predictor.parameters / PARAMETERS_A_PASS
        is_slow = contraction > 1 - 2 / passes
        will_last = moved * contraction < LAST_STRETCH
        return not self.is_trusted and (is_slow or will_last)

    def _refactorise(self, point: Point, moved: float) -> None:
        """Damp the new factor only if rows have just been flung far, or if it needs that."""
        objective = self.objective
        was_flung = FAR < moved < np.inf
        self.factor = None if was_flung else factorise(objective, point, self._method)
        self.drift = 0.0
        self._check = None
        self._secants = []
        if self.factor is None:
            progress = objective.total_weight
            if last := self._last:
                progress = abs(float(np.vdot(point.theta - last.theta, last.gradient)))
            if moved < STANDSTILL and progress < EPSILON * objective.total_weight:
                return  # damped steps have come to rest where the Hessian is singular
            if (damping := damping_at(point.z, progress)) or was_flung:
                self.factor = factorise(objective, point, self._method, damping)
                self.drift = np.inf if damping else 0.0
        if self.factor:
            self._method = self.factor.hessian.method
