"""A start for classes that only a penalty keeps from being separated: the interior-point method.

There Newton's method flings rows far out, where they have no curvature to hold the next step, and
it needs hundreds of short steps. Here each row keeps *dual* probabilities p, which may exceed those
of its scores by a factor exp(s), where p s = μ. So every row has some curvature until μ falls to 0.
An L1 term is held in the same way. Steps follow Mehrotra's predictor–corrector method: see
https://en.wikipedia.org/wiki/Mehrotra_predictor%E2%80%93corrector_method.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from reflr.data.dense import DenseRows
from reflr.fitting import tuning
from reflr.fitting.factor import solver
from reflr.fitting.objective import ScaledObjective, distance, scaled_objective
from reflr.fitting.preconditioners import Jacobi
from reflr.fitting.products import HessianProducts
from reflr.fitting.start import base_rate
from reflr.numerics.arrays import Floats, floats
from reflr.numerics.line_search import WholeStep
from reflr.numerics.newton import newton


def interior_point(
    objective: ScaledObjective, preconditioner: type[Jacobi] | None = None
) -> Floats:
    """Parameters near the optimum, by products with this preconditioner or else by a matrix."""
    best = start = base_rate(objective)
    least = np.inf
    # Clipping a few pairs halves the number of steps, but it can lead them astray.
    for clipped in (tuning.CLIPPED, 0.0):
        steps = _Steps(objective, preconditioner, clipped)
        for iterate in newton(start, steps, WholeStep, tuning.MOST_INTERIOR_STEPS):
            if is_best := steps.value <= least * (1 + tuning.VALUE_ROUNDING):
                best = iterate.point * ~steps.zeros
                least = min(least, steps.value)
        if is_best or preconditioner:
            break
    return best


def in_row_span(objective: ScaledObjective) -> Floats:
    """The same for more columns than rows: a ridge's optimum is a combination of the rows."""
    data = objective.data
    scaling = objective.scaling
    columns = slice(data.columns)
    units = 1 / np.sqrt(objective.ridge[columns])
    A = (objective.rows.features() - scaling.centre[columns]) * units
    order = np.argsort(-np.abs(A).max(axis=0))  # so the large columns' rounding spares the small
    basis, triangle = np.linalg.qr(A[:, order].T)
    narrow = data.keep(data.with_intercept(np.arange(len(triangle))))
    rows = DenseRows(np.ascontiguousarray(triangle.T), data.intercept)
    reduced = scaled_objective(replace(narrow, rows=rows, weight_factors=(objective.weight,), l2=1))
    solved = reduced.scaling.to_user(interior_point(reduced))
    theta = np.zeros(data.free.shape)
    theta[:, order] = solved[:, : len(triangle)] @ basis.T * units[order]
    theta[:, data.columns :] = solved[:, len(triangle) :] - (theta @ scaling.centre)[:, None]
    return theta


class _Steps:
    """Solves for each step, and moves the pairs whose products tend to 0 with it.

    The pairs are ``dual`` and ``slack``, flattened. First come p and s, with a row for the own
    class and one for each rival. Then, for each θ = θ⁺ − θ⁻ with an L1 strength λ and a slope g,
    come λ + g and θ⁺, and last λ − g and θ⁻.

    Attributes:
        clipped: The share of the pairs that may stop short of 0 alone, and not shorten the step.
        value: The objective at the last point.
        zeros: The coefficients that the L1 term seems to hold at 0 there.
    """

    def __init__(
        self, objective: ScaledObjective, preconditioner: type[Jacobi] | None, clipped: float
    ) -> None:
        data = objective.data
        self.clipped = clipped
        self.objective = objective
        self.preconditioner = preconditioner
        self.penalised = data.free & (objective.lasso > 0)
        self.strengths = (objective.lasso * self.penalised)[self.penalised]
        self.shape = data.family.classes, len(data)
        p = np.full(self.shape, 1 / data.family.classes)
        spreads = np.sqrt(objective.squares / objective.total_weight) * self.penalised
        room = np.maximum(self.strengths, spreads[self.penalised] / data.family.classes)
        self.dual = np.concatenate([p.ravel(), room, room])
        self.slack = tuning.FIRST_SLACK / data.family.classes / self.dual
        self.value = np.inf
        self.zeros = np.zeros_like(self.penalised)
        self._last: tuple[Floats, float] | None = None

    def __call__(self, theta: Floats, moved: float) -> Floats | None:
        objective = self.objective
        z = objective.at(theta).z
        self.value = objective.value(theta, z)
        mean = np.mean(self.dual * self.slack)
        if self._has_settled(z, mean):
            return None
        try:
            direction = self._linearised(theta, self._by_rival(z))
            _, dual, slack = direction(np.zeros_like(self.dual))
            dual *= self._length(self.dual, dual)
            slack *= self._length(self.slack, slack)
            predicted = np.mean((self.dual + dual) * (self.slack + slack))
            centring = max((predicted / mean) ** 3, tuning.LEAST_CENTRING)
            step, dual, slack = direction(centring * mean - dual * slack)
        except np.linalg.LinAlgError:
            return None
        length = self._length(self.slack, slack)
        dual *= self._length(self.dual, dual)
        self.dual = np.maximum(self.dual + dual, tuning.KEPT * self.dual)
        self.slack = np.maximum(self.slack + length * slack, tuning.KEPT * self.slack)
        p, _ = self._parts(self.dual)
        p /= p.sum(axis=0)
        self._last = z, mean
        return floats(length * step) if np.isfinite(step).all() else None

    def _has_settled(self, z: Floats, mean: float) -> bool:
        """Whether the scores stayed where they were while μ fell. At first all may be far out."""
        if self._last is None or mean > tuning.SMALL_BARRIER * self.value:
            return False
        last_z, last_mean = self._last
        return mean < last_mean / 2 and distance(z, last_z) < tuning.INTERIOR_MOVE

    def _linearised(
        self, theta: Floats, z: Floats
    ) -> Callable[[Floats], tuple[Floats, Floats, Floats]]:
        """From targets for the pairs' products, Newton's step in θ, ``dual`` and ``slack``."""
        objective = self.objective
        family = objective.family
        y = objective.data.y
        p, sides = self._parts(self.dual)
        s, halves = self._parts(self.slack)
        mass = p / (1 + s)
        stiffness = np.zeros_like(theta)
        stiffness[self.penalised] = 1 / (halves / sides).sum(axis=0)
        barrier = replace(objective, weight=objective.weight * mass.sum(axis=0))
        log_mass = np.log(mass)
        scores = family.from_margins(log_mass[:1] - log_mass[1:], y)
        solve = self._solver(barrier, scores, stiffness)
        leaders = mass.argmax(axis=0)[None]

        def change_of_p(gap: Floats) -> Floats:
            gap = gap - np.take_along_axis(gap, leaders, axis=0)  # so that nothing cancels
            return floats(mass * (gap - (mass * gap).sum(axis=0) / mass.sum(axis=0)))

        def direction(targets: Floats) -> tuple[Floats, Floats, Floats]:
            of_rows, of_lasso = self._parts(targets)
            gap = z - np.log(p) + of_rows / p
            wanted = halves + (of_lasso - halves * self.strengths) / sides
            pull = np.zeros_like(theta)
            pull[self.penalised] = wanted[0] - wanted[1]
            pull = stiffness * (pull - theta)
            r = objective.weight * family.residuals_of((p + change_of_p(gap))[1:], y)
            step = -solve(objective.rows.sums(r) + objective.ridge_times(theta) - pull)
            of_p = change_of_p(gap + self._by_rival(objective.rows.times(step)))
            slope = (pull - stiffness * step)[self.penalised]
            dual = np.append(of_p, self.strengths + np.array([slope, -slope]) - sides)
            return step, dual, (targets - self.slack * (self.dual + dual)) / self.dual

        self.zeros[self.penalised] = sides.min(axis=0) > tuning.INSIDE * self.strengths
        return direction

    def _solver(
        self, barrier: ScaledObjective, z: Floats, diagonal: Floats
    ) -> Callable[[Floats], Floats]:
        if self.preconditioner:
            products = HessianProducts(barrier, z, self.preconditioner)
            return partial(products.solve, share=tuning.REFINING_SHARE)
        if barrier.data.l1:
            barrier = replace(barrier, ridge=barrier.ridge + diagonal)
        return solver(barrier, z)

    def _parts(self, pairs: Floats) -> tuple[Floats, Floats]:
        of_rows, of_lasso = np.split(pairs, [np.prod(self.shape)])
        return of_rows.reshape(self.shape), of_lasso.reshape(2, -1)

    def _by_rival(self, z: Floats) -> Floats:
        margins = self.objective.margins(z)
        return np.vstack([np.zeros(margins.shape[1]), -margins])

    def _length(self, values: Floats, step: Floats) -> float:
        """The share of a step, at most all of it, that keeps these values positive."""
        steepest = np.quantile(-step / values, 1 - self.clipped)
        return float(1 / max(1, steepest / (1 - tuning.KEPT)))
