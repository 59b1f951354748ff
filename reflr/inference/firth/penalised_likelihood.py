"""Firth's penalised likelihood, which has a finite maximum even under separation.

It is not concave. With few rows, or a row far from the rest, it often has several local maxima, and
so has each of its profiles' restricted problems. So every search starts from several places.

See Kosmidis and Firth, "Bias reduction in exponential family nonlinear models".
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice

import numpy as np

from reflr.data.data import Data
from reflr.errors import InputError
from reflr.fitting.curvature.factor import InverseFactor, factorise
from reflr.fitting.curvature.hessian import Method
from reflr.fitting.loss import distance
from reflr.fitting.objective import Scores
from reflr.inference.firth.descents import Stack
from reflr.inference.firth.starts import movable_rows, shrunk_optima, starts_around
from reflr.inference.likelihood.loss_difference import LossDifference, Rise
from reflr.inference.likelihood.minimisation import (
    SAME_RISE,
    SAME_SCORES,
    local_minima,
    minima_from,
)
from reflr.limits import MOST_FITTED_PARAMETERS
from reflr.numerics.arrays import Floats
from reflr.problem import Problem, require_softmax
from reflr.sigmoid import sigmoid

SEARCHED_RISE = 3.0  # the search goes on from each minimum this near the best, as in a 98% interval
SEARCHED_RISE_IF_HELD = 0.5  # with a parameter held, only the best is wanted
MOST_STACKED_ENTRIES = 2**22  # of the rows: descents on more gain nothing together, but take memory


class Firth(LossDifference):
    r"""An objective's loss in memory with Firth's penalty, above its value at the scores ``z``.

    .. math:: F - \tfrac12 \log \det H, \qquad
              \nabla = \sum_i \left[s_i (p_i - y_i) + h_i (p_i - \tfrac12)\right] x_i, \qquad
              h_i = s_i c_i \, x_i^\top H^{-1} x_i

    Attributes:
        better: The last point seen to lie below the anchor, if any.
    """

    is_convex = False
    levels = None  # the penalty and the search read the whole of H
    secants = 20  # H leaves out the curvature of the penalty, which so many learn

    def __init__(self, objective: LossDifference, z: Floats) -> None:
        super().__init__(Data(replace(objective.losses.sample, anchor=z)))
        self.level, slope = self._penalty(z, self.factor)
        self.better: list[Floats] = []
        self.slope = -slope  # at a maximum, the loss's slope cancels the penalty's

    def at(self, theta: Floats, since: Scores | None = None, method: Method | None = None) -> Rise:
        """The rise is infinite if H is singular."""
        loss = super().at(theta, since)
        if (factor := factorise(self, loss, Method.CHOLESKY_64)) is None:
            return replace(loss, rise=np.inf, gradient=loss.gradient * np.nan)
        penalty, slope = self._penalty(loss.z, factor)
        rise = loss.rise + (penalty - self.level)
        self.better = [theta] if rise < -SAME_RISE else self.better
        return Rise(theta, loss.z, loss.gradient + slope, loss.moved, None, rise, factor)

    def starts(self, found: list[Rise], held: Floats | None) -> Iterator[Floats]:
        """Starts around each of the low minima ``found``, also those that are added meanwhile."""
        within = SEARCHED_RISE if held is None else SEARCHED_RISE_IF_HELD
        for point in found:
            if point.factor and point.rise <= min(each.rise for each in found) + within:
                starts = [*starts_around(self, point, point.factor, held, found)]
                yield from self.new_minima(starts, held, found)

    def new_minima(
        self, starts: list[Floats], held: Floats | None, found: list[Rise]
    ) -> Iterator[Floats]:
        """Roughly where the starts lead, lowest first, but for the minima ``found`` by then."""
        if not starts or len(self.data) * self.data.width > MOST_STACKED_ENTRIES:
            yield from starts
            return
        fixed = np.zeros((0, self.data.width)) if held is None else held
        ends, values = self._stack.descended(np.vstack(starts), fixed)
        for k in np.argsort(values):
            z = self.sample.scores(ends[[k]])
            if all(distance(z, other.z) > SAME_SCORES for other in found):
                yield ends[[k]]

    @cached_property
    def _stack(self) -> Stack:
        return Stack(self)

    def _penalty(self, z: Floats, factor: InverseFactor) -> tuple[float, Floats]:
        loss = self.sample
        leverages = np.square(np.sqrt(loss.curvatures(z)) * factor.row_lengths(loss))
        penalty = float(np.linalg.slogdet(factor.root[:, 0])[1])
        return penalty, loss.rows.sums(leverages * (sigmoid(z) - 0.5))


def require_two_classes(problem: Problem) -> None:
    """Raise ``InputError`` unless the problem is binary, and of a size that can be searched."""
    require_softmax(problem, "firth=True")
    if len(problem.term_names) > MOST_FITTED_PARAMETERS:
        raise InputError(
            f"firth=True takes at most {MOST_FITTED_PARAMETERS:,} parameters, but the problem has "
            f"{len(problem.term_names):,}. Separated data get a table without it."
        )
    if problem.multinomial:
        raise InputError("firth=True is for two classes, so it does not go with multinomial=True.")


def maxima(objective: LossDifference) -> Iterator[tuple[Floats, Firth]]:
    """The highest maximum found, and the objective around it, which knows any others.

    If the use of that objective passes a higher point, a better maximum follows.
    """
    if (total := objective.data.weights().sum()) < objective.data.width:
        raise InputError(
            f"Weights count as frequencies, and these add up to {total:.3g}: less than one "
            "observation a parameter, so Firth's penalty would swamp the data. Pass counts."
        )
    theta, z, starts = shrunk_optima(objective)
    search = Firth(objective, z)
    search.tilt(search.losses.sample.anchor_residuals)
    found = minima_from(search, islice(starts, 1))
    if not (found and _is_alone(search, found[0])):
        for start in search.new_minima([*starts], None, found):
            found += minima_from(search, [start])
        found = local_minima(search, found)
    while True:
        best, *others = found
        firth = Firth(objective, best.z)
        firth.minima += [point.theta - best.theta for point in others]
        yield theta + best.theta, firth
        better = minima_from(search, (best.theta + each for each in firth.better))
        if not better or (found := local_minima(search, found + better))[0] is best:
            return


def _is_alone(firth: Firth, at: Rise) -> bool:
    """Whether a bound shows this maximum to be the highest, and no row could hold a lower one.

    log det H lies below its tangent in the curvatures c. So with v the variance of a row's score
    here, the objective rises at least as Σ s (ℓ − v c / 2) does. That is convex if no v exceeds 2,
    since c″ ≤ c = ℓ″, and it is level here.
    """
    if at.factor is None:
        return False
    v = np.square(at.factor.row_lengths(firth.sample)) / firth.weight_unit
    return bool(v.max() <= 2 and not movable_rows(firth, at.z, at.factor)[0])
