"""The profile of one parameter: the least that the objective can be while it is held at a value."""

from contextlib import suppress

import numpy as np

from reflr.errors import ConvergenceError
from reflr.inference.likelihood.loss_difference import AnchoredLoss, LossDifference, Rise
from reflr.inference.likelihood.minimisation import (
    SAME_RISE,
    local_minima,
    minimum,
    not_reached,
    tangent,
)
from reflr.numerics.arrays import Floats

MOST_TRIALS = 300  # enough to double a stride across float64's useful range, and then bisect
LIMIT_GAP = 1e-7  # Newton's last step squares this share of the root of the rise
LARGEST_SCORE = 1e10  # a profile may bring such a score back to 0, and then has 6 digits of it


class Profile:
    """The profile of the parameter ``held · θ``, as a displacement from the objective's anchor."""

    def __init__(self, objective: LossDifference, held: Floats) -> None:
        self.objective = objective
        self.held = held
        self.minima = [*map(objective.at, objective.minima)]
        self.tested: list[Rise] = []

    def rise_at(self, value: float) -> float:
        """Half the likelihood-ratio statistic for that displacement."""
        self.tested.append(self._best(self._minimum_at(value, self.minima[0]), self.minima[1:]))
        return max(self.tested[-1].rise, 0.0)

    def limit(self, way: float, target: float) -> float:
        """The last value, going that ``way`` (±1), at which the profile is ``target``.

        It follows the outermost known branch to the target, and then any lower one found there.
        """
        peak, *branches = self.minima
        last = np.nan  # with huge counts, float64 may have no value that is nearer the target
        for _ in range(MOST_TRIALS):
            inside = [p for p in branches + self.tested if p.rise < target - SAME_RISE]
            outermost = max([peak, *inside], key=lambda point: way * self._value(point))
            x, reached = self._crossing(outermost, way, target)
            best = self._best(reached, branches)
            if best.rise >= target - SAME_RISE or way * x == last:
                return way * x
            branches.append(best)
            last = way * x
        raise not_reached()

    def _best(self, point: Rise, branches: list[Rise]) -> Rise:
        """The lowest minimum among those that have this one's value of the parameter."""
        known = [point]
        for branch in (each for each in branches if each.rise < point.rise):
            with suppress(ConvergenceError):  # on the way there, a branch may lose all of det H
                known.append(self._minimum_at(self._value(point), branch))
        return local_minima(self.objective, known, self.held)[0]

    def _crossing(self, point: Rise, way: float, target: float) -> tuple[float, Rise]:
        """A bracketed root search on the square root of the profile, which is nearly straight."""
        below = way * self._value(point)
        above = np.inf
        if self.objective.losses.sample.separated.any():  # with no peak, go a score at a time
            stride = 1 / np.abs(self.objective.sample.times(self._tangent(point))).max()
            below = -np.inf
            x = 0.0
        else:
            variance = float(np.vdot(self.held, self.objective.inverse(point)(self.held)))
            stride = (2 * variance) ** 0.5 * (target**0.5 - max(point.rise, 0.0) ** 0.5)
            x = below + stride
        for _ in range(MOST_TRIALS):
            point = self._minimum_at(way * x, point)
            root = np.sqrt(max(point.rise, 0.0))
            slope = way * np.vdot(self._tangent(point), point.gradient)
            gap = np.sqrt(target) - root
            step = 2 * root * gap / slope if slope > 0 and root else np.sign(gap) * np.inf
            if abs(gap) <= LIMIT_GAP * root and np.isfinite(step):
                return float(x + step), point
            below, above = (x, above) if gap > 0 else (below, x)
            if above - below <= 10 * LIMIT_GAP**2 * abs(x):
                return float(x), point
            x += np.clip(step, -stride, stride)
            x = x if below < x < above else (below + above) / 2
            stride *= 2
        raise not_reached()

    def _minimum_at(self, value: float, point: Rise) -> Rise:
        """The lowest point with that displacement. One that is far off is approached in stages."""
        for _ in range(MOST_TRIALS):
            step = self._tangent(point) * (value - self._value(point))
            share = 1.0
            while (
                not np.isfinite((new := self.objective.at(point.theta + share * step)).rise)
                and share
            ):
                share /= 4
            point = minimum(self.objective, new, self.held, roughly=True)
            if share == 1:
                return point
        raise not_reached()

    def _value(self, point: Rise) -> float:
        return float(np.vdot(self.held, point.theta))

    def _tangent(self, point: Rise) -> Floats:
        return tangent(self.objective.inverse(point), self.held)


def require_moderate_scores(objective: LossDifference) -> None:
    """One pass. Raise ``ConvergenceError`` if a score is too large for any profile."""
    size, row = objective.losses.reduce(_largest_score, max)
    if size > LARGEST_SCORE:
        raise ConvergenceError(
            f"Row {row} has a score of size {size:.1e}, which is too large to profile in "
            'float64. Look there for a sentinel, or use intervals="wald".'
        )


def _largest_score(loss: AnchoredLoss) -> tuple[float, int]:
    """The size of the largest finite score at the anchor, and its row."""
    sizes = np.abs(loss.anchor).max(axis=0, where=np.isfinite(loss.anchor), initial=0)
    return sizes.max(), loss.problem.first_row + loss.data.sources()[sizes.argmax()]
