"""What one strategy hands to the next, and at last to ``fit``."""

from dataclasses import dataclass, field

import numpy as np

from reflr.fitting.accuracy.tolerance import ErrorBound
from reflr.fitting.curvature.hessian import EarlierHessian
from reflr.fitting.curvature.protocol import Curvature
from reflr.fitting.objective import Objective, Point, Scores
from reflr.numerics.arrays import AnyArray, Floats, floats
from reflr.numerics.compensated import on_grid, split_dot, split_sum
from reflr.numerics.rationals import fractions
from reflr.proof.intervals import Interval, reported, representative


@dataclass(frozen=True, kw_only=True)
class Start:
    """Where a strategy begins.

    Attributes:
        theta: The best parameters so far, in scaled units.
        is_warm: Whether they are known to be near the optimum.
        curvature: That of the last run of Newton's method.
        moved: How far the last step of that run moved a score.
        earlier: A Hessian that was made on the way to ``theta``.
        tried: How many of the strategies have had their turn.
    """

    objective: Objective
    theta: Floats
    is_warm: bool
    bound: ErrorBound = field(default_factory=ErrorBound)
    curvature: Curvature | None = None
    moved: float = np.inf
    earlier: EarlierHessian | None = None
    tried: int = 0


@dataclass(frozen=True, kw_only=True)
class Solution(Start):
    """The result of one strategy: the final iterate, the last step, and an error bound.

    ``theta`` is the sum of the first two, rounded. Kept apart, they hold more digits.

    Attributes:
        intervals: One for each free parameter in the user's units, if ball arithmetic proved them.
    """

    point: Point
    step: Floats
    intervals: list[Interval] | None = None

    @np.errstate(all="ignore")
    def table(self) -> AnyArray:
        """The parameters as a model reports them: floats, or fractions if they were proved."""
        objective = self.objective
        predictor, scaling = objective.predictor, objective.scaling
        if self.intervals is not None:
            values = map(representative, reported(self.intervals, objective.data))
            return np.array([*values], dtype=object).reshape(predictor.free.shape)
        if predictor.scores == 1 and not np.count_nonzero(scaling.shift):
            return self.theta * scaling.scale
        # A shift, or the centring of classes, would magnify what ``theta`` has rounded away.
        theta = self.point.theta
        large = theta * scaling.scale
        small = scaling.to_user(self.step)
        if objective.data.intercept:
            last = slice(objective.data.columns, None)
            lost = split_dot(theta, -scaling.scaled_shift, axis=1)
            terms = [theta[:, last], *(np.outer(part, scaling.constant) for part in lost)]
            large[:, last], remainder = split_sum(np.array(terms))
            small[:, last] += remainder
        rounded = on_grid(large, 2 * predictor.scores * np.abs(large).max(axis=0))
        table = predictor.centred(rounded) + predictor.centred((large - rounded) + small)
        return floats(np.where(np.isfinite(table), table, predictor.centred(large + small)))

    def scores(self) -> Scores:
        """Those after the last step."""
        loss = self.objective.sample
        return Scores(self.theta, loss.normalised(self.point.z + loss.times(self.step)))

    def as_fractions(self) -> AnyArray:
        """The free parameters in the user's units, exactly. They are 0 after an overflow."""
        predictor = self.objective.predictor
        if not np.isfinite(self.theta).all():
            return fractions(np.zeros(predictor.parameters))
        theta = fractions(self.point.theta) + fractions(self.step)
        table = predictor.against_baseline(self.objective.scaling.to_user(theta, fractions))
        return np.asarray(table[predictor.free])
