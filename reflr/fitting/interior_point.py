"""A start for classes that only a penalty keeps from being separated: the interior-point method.

There Newton's method flings rows far out, where they have no curvature to hold the next step, and
it needs hundreds of short steps. Here each row keeps *dual* probabilities p, which may exceed those
of its scores by a factor exp(s), where p s = μ. So every row has some curvature until μ falls to 0.
An L1 term is held in the same way. Steps follow Mehrotra's predictor–corrector method (see
https://en.wikipedia.org/wiki/Mehrotra_predictor%E2%80%93corrector_method), with Gondzio's multiple
centrality correctors.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from reflr.data.observations import Observations
from reflr.fitting import tuning
from reflr.fitting.factor import solver
from reflr.fitting.objective import ScaledObjective, distance
from reflr.fitting.preconditioners import Jacobi
from reflr.fitting.products import HessianProducts
from reflr.fitting.row_span import row_span
from reflr.fitting.scaling import recentred
from reflr.fitting.start import base_rate
from reflr.fitting.woodbury import InverseRoot, capped, has_few_rows, woodbury_fits
from reflr.numerics.arrays import Floats, floats
from reflr.numerics.line_search import WholeStep
from reflr.numerics.newton import newton


def interior_point(
    objective: ScaledObjective, preconditioner: type[Jacobi] | None = None
) -> Floats:
    """Parameters near the optimum, by products with this preconditioner or else by factors."""
    steps = _Steps(objective, preconditioner)
    best, room, least = base_rate(objective), steps.room, np.inf
    wasted = 0
    for iterate in newton(best, steps, WholeStep, tuning.MOST_INTERIOR_STEPS):
        if steps.value <= least * (1 + tuning.VALUE_ROUNDING):
            best, room, least, wasted = iterate.point, steps.room, min(least, steps.value), 0
        elif (wasted := wasted + steps.was_close) > tuning.INTERIOR_PATIENCE:
            break
    # If rounding kept μ from falling far, the slopes of small coefficients seem to have room too.
    for needed in np.geomspace(tuning.INSIDE, 1 / 2, 6) if room.any() else ():
        sparse = best * (room < needed)
        if objective.value(sparse, objective.scores(sparse)) < least * (1 + tuning.ZEROING_RISE):
            return floats(sparse)
    return best * (room < 1 / 2)


def step_cost(data: Observations) -> float:
    """That of one of its steps, in multiplications of a matrix product."""
    count = len(data) + data.width
    side = count if has_few_rows(data) else data.parameters
    of_factor = float(side) * (count * data.parameters + tuning.CHOLESKY_COST * side**2)
    return of_factor + tuning.PAIR_COST * (len(data) * data.family.classes + tuning.CALL_PAIRS)


def in_row_span(objective: ScaledObjective) -> Floats:
    """The same for a ridge on more columns than rows."""
    narrow, units, axes = row_span(objective)
    coef, intercept = np.split(interior_point(narrow), [narrow.data.columns], axis=1)
    return recentred(np.c_[coef @ axes.T * units, intercept], -objective.scaling.centre)


@dataclass(frozen=True)
class _Direction:
    """Newton's step for some ``targets`` of the pairs' products, and how far each part may go."""

    targets: Floats
    theta: Floats
    dual: Floats
    slack: Floats
    dual_length: float
    length: float


class _Steps:
    """Solves for each step, and moves the pairs whose products tend to 0 with it.

    The pairs are ``dual`` and ``slack``, flattened. First come p and s, with a row for the own
    class and one for each rival. Then, for each θ = θ⁺ − θ⁻ with an L1 strength λ and a slope g,
    come λ + g and θ⁺, and last λ − g and θ⁻.

    Attributes:
        value: The objective at the last point.
        room: By what share of the L1 strength each slope falls short of it there.
        was_close: Whether the sum of the pairs' products has ever been small beside the objective.
    """

    def __init__(self, objective: ScaledObjective, preconditioner: type[Jacobi] | None) -> None:
        data = objective.data
        self.objective = objective
        self.preconditioner = preconditioner
        self.penalised = data.free & (objective.lasso > 0)
        self.strengths = (objective.lasso * self.penalised)[self.penalised]
        self.shape = data.family.classes, len(data)
        p = np.full(self.shape, 1 / data.family.classes)
        self.dual = np.concatenate([p.ravel(), self.strengths, self.strengths])
        self.slack = tuning.FIRST_SLACK / data.family.classes / self.dual
        self.value = np.inf
        self.was_close = False
        self.room = np.zeros(data.free.shape)
        self._is_by_class = has_few_rows(data)  # else H's own matrix is quicker, while it serves
        self._last: tuple[Floats, float] | None = None

    def __call__(self, theta: Floats, moved: float) -> Floats | None:
        objective = self.objective
        z = objective.scores(theta)
        mean = np.mean(self.dual * self.slack)
        self.value = objective.value(theta, z)
        self.was_close |= bool(mean * len(self.dual) < tuning.SMALL_BARRIER * self.value)
        self.room = np.zeros_like(theta)
        self.room[self.penalised] = self._parts(self.dual)[1].min(axis=0) / self.strengths
        with_zeros = objective.scores(theta * (self.room < tuning.INSIDE)) if self.room.any() else z
        if self._has_settled(with_zeros, mean):
            return None
        try:
            step = self._corrected(self._linearised(theta, self._by_rival(z)), mean)
        except np.linalg.LinAlgError:
            return None
        self.dual = np.maximum(self.dual + step.dual_length * step.dual, tuning.KEPT * self.dual)
        self.slack = self.slack + step.length * step.slack
        p, _ = self._parts(self.dual)
        p /= p.sum(axis=0)
        self._last = z, mean
        return step.length * step.theta if np.isfinite(step.theta).all() else None

    def _corrected(self, direction: Callable[[Floats], _Direction], mean: float) -> _Direction:
        """Aim at 0 to see how far μ can fall. Then aim there, and mend the pairs that stray."""
        step = direction(np.zeros_like(self.dual))
        dual, slack = step.dual_length * step.dual, step.length * step.slack
        predicted = np.mean((self.dual + dual) * (self.slack + slack))
        target = mean * max((predicted / mean) ** 3, tuning.LEAST_CENTRING)
        step = direction(target - dual * slack)
        low, high = target / tuning.CENTRAL, target * tuning.CENTRAL
        for _ in range(tuning.CORRECTORS):
            lengths = np.array([step.dual_length, step.length])
            if lengths.min() > tuning.LONG_ENOUGH:
                break
            hoped = np.minimum(tuning.HOPED_FACTOR * lengths + tuning.HOPED_MORE, 1)
            products = (self.dual + hoped[0] * step.dual) * (self.slack + hoped[1] * step.slack)
            longer = direction(step.targets + (products.clip(low, high) - products).clip(-high))
            if not longer.dual_length + longer.length > lengths.sum():
                break
            step = longer
        return step

    def _has_settled(self, z: Floats, mean: float) -> bool:
        """Whether the scores stayed where they were while μ fell. At first all may be far out."""
        if self._last is None or mean > tuning.SMALL_BARRIER * self.value:
            return False
        last_z, last_mean = self._last
        return mean < last_mean / 2 and distance(z, last_z) < tuning.INTERIOR_MOVE

    def _linearised(self, theta: Floats, z: Floats) -> Callable[[Floats], _Direction]:
        """The function from targets to their direction. All share one factorisation."""
        objective = self.objective
        family = objective.family
        y = objective.data.y
        p, sides = self._parts(self.dual)
        s, halves = self._parts(self.slack)
        mass = capped(p / (1 + s), tuning.MOST_INTERIOR_LEAD)
        total = mass.sum(axis=0)
        stiffness = np.zeros_like(theta)
        stiffness[self.penalised] = 1 / (halves / sides).sum(axis=0)
        barrier = replace(objective, weight=objective.weight * total)
        log_mass = np.log(mass)
        scores = family.from_margins(log_mass[:1] - log_mass[1:], y)
        solve = self._solver(barrier, scores, stiffness)
        leaders = mass.argmax(axis=0), np.arange(len(y))
        residual = z - np.log(p)

        def change_of_p(gap: Floats) -> Floats:
            gap = gap - gap[leaders]  # so that nothing cancels
            return floats(mass * (gap - np.einsum("ki,ki->i", mass, gap) / total))

        def direction(targets: Floats) -> _Direction:
            of_rows, of_lasso = self._parts(targets)
            gap = residual + of_rows / p
            wanted = halves + (of_lasso - halves * self.strengths) / sides
            pull = np.zeros_like(theta)
            pull[self.penalised] = wanted[0] - wanted[1]
            pull = stiffness * (pull - theta)
            r = objective.weight * family.residuals_of((p + change_of_p(gap))[1:], y)
            step = -solve(objective.rows.sums(r) + objective.ridge_times(theta) - pull)
            of_p = change_of_p(gap + self._by_rival(objective.rows.times(step)))
            slope = (pull - stiffness * step)[self.penalised]
            dual = np.append(of_p, self.strengths + np.array([slope, -slope]) - sides)
            slack = (targets - self.slack * (self.dual + dual)) / self.dual
            # A few probabilities may stop short of 0 alone, and so not shorten the step.
            lengths = _length(self.dual, dual, tuning.CLIPPED), _length(self.slack, slack, 0)
            return _Direction(targets, step, dual, slack, *lengths)

        return direction

    def _solver(
        self, barrier: ScaledObjective, z: Floats, diagonal: Floats
    ) -> Callable[[Floats], Floats]:
        if self.preconditioner:
            products = HessianProducts(barrier, z, self.preconditioner)
            return partial(products.solve, share=tuning.REFINING_SHARE)
        if barrier.data.l1:
            barrier = replace(barrier, ridge=barrier.ridge + diagonal)
        if not self._is_by_class:
            solve, is_spoiled = solver(barrier, z)
            self._is_by_class = is_spoiled and woodbury_fits(barrier.data)
            if not self._is_by_class:
                return solve
        root = InverseRoot(barrier, z)
        return lambda g: root.right(root.left(g))

    def _parts(self, pairs: Floats) -> tuple[Floats, Floats]:
        of_rows, of_lasso = np.split(pairs, [np.prod(self.shape)])
        return of_rows.reshape(self.shape), of_lasso.reshape(2, -1)

    def _by_rival(self, z: Floats) -> Floats:
        margins = self.objective.margins(z)
        return np.vstack([np.zeros(margins.shape[1]), -margins])


def _length(values: Floats, step: Floats, spared: float) -> float:
    """How much of a step, at most all, keeps the values positive, but for a ``spared`` share."""
    changes = step / values
    rank = int(spared * len(values))
    steepest = -(np.partition(changes, rank)[rank] if rank else changes.min())
    return float(1 / max(1, steepest / (1 - tuning.KEPT)))
