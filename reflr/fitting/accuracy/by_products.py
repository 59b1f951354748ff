"""How far an iterate is from the optimum, where there is no Hessian matrix to bound that with.

The ridge bounds the error, as ``ridge_bound`` explains. Where that is a little too crude, the
rounding errors are simulated and carried roughly through H⁻¹, and the ridge bounds what that leaves
over. Where it is far too crude, they are carried through closely.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from reflr.fitting.accuracy.ridge_bound import RidgeBound
from reflr.fitting.accuracy.tolerance import (
    TOLERANCE,
    ErrorBound,
    keeps_curvature,
    score_error,
    sum_errors,
    tolerances,
)
from reflr.fitting.curvature.products import HessianProducts
from reflr.fitting.objective import Objective, Point
from reflr.numerics.arrays import EPSILON, Floats, inner, norm

SIMULATIONS = 2  # draws of rounding errors
SAFETY = 10  # both of two normal draws fall short of a tenth of their deviation 1 time in 150
SIMULATION_SHARE = 0.03  # their solutions leave this share of what one direction holds
ROUGH_SIMULATION = 0.05  # of the noise, that a solution may leave where the ridge nearly suffices
LEFT_OVER = 0.2  # of the allowed error, for what a solution leaves, as the ridge bounds it
LOOSEST_SHARE = 0.2  # of the gradient, that a step may leave: fewer rounds need more steps
TIGHTEST_SHARE = 1e-7  # past this, the recurrence's residual drifts from the true one
REFINING_SHARE = 1e-3  # a second solution, for what the first left over
FIBONACCI_HASH = -0x61C8864680B583EB  # 2⁶⁴ over the golden ratio, as a signed integer


@dataclass(frozen=True)
class _Errors:
    """How far off a point can be: in the Hessian's norm, in each parameter, and in each score."""

    decrement: float = np.inf
    parameters: Floats = field(default_factory=lambda: np.array(np.inf))
    scores: Floats = field(default_factory=lambda: np.array(np.inf))

    @np.errstate(all="ignore")
    def share_of(self, allowed: Floats) -> float:
        """For the parameter that uses most of what it is allowed."""
        return float(np.fmax.reduce(self.parameters / allowed, axis=None))

    def or_larger(self, other: "_Errors") -> "_Errors":
        """Each is the larger of two draws, but the decrement is their sum."""
        return _Errors(
            self.decrement + other.decrement,
            np.maximum(self.parameters, other.parameters),
            np.maximum(self.scores, other.scores),
        )

    def __add__(self, other: "_Errors") -> "_Errors":
        return _Errors(
            self.decrement + other.decrement,
            self.parameters + other.parameters,
            self.scores + other.scores,
        )


Estimate = Callable[[Floats, Floats], _Errors]
"""From the gradient that is left over, and the errors of the scores."""


class ProductCheck:
    """The last step from a point that is close, and the errors of their sum."""

    def __init__(self, objective: Objective, hessian: HessianProducts, point: Point) -> None:
        self.objective = objective
        self.hessian = hessian
        self.point = point
        hessian.precondition()
        self.r = objective.sample.residuals(point.z)
        self.c = objective.sample.curvatures(point.z)
        terms = objective.sample.term_sizes(point.z)
        self.sum_errors = sum_errors(objective, point.theta, terms)
        self.is_empty = ~(terms.any(axis=0) | hessian.preconditioner.squares.any(axis=0))
        self.ridge = (
            RidgeBound(objective, point.z) if objective.penalty.is_strictly_convex else None
        )
        of_scores = np.sqrt(inner(self.c * point.z, point.z))
        of_terms = np.sqrt(inner(hessian.preconditioner.squares, np.square(point.theta)))
        self.score_error = 2 * score_error(objective, of_scores, of_terms) / np.sqrt(self.c.sum())

    def last_step(self, expected: float) -> tuple[Floats, ErrorBound]:
        """The step is ``expected`` to move the scores about so far."""
        objective = self.objective
        point = self.point
        share = TOLERANCE / 10 / expected if expected > 0 else REFINING_SHARE
        share = min(max(share, TIGHTEST_SHARE), LOOSEST_SHARE)
        step, g = self._improved(np.zeros_like(point.theta), point.gradient, share)
        self.hessian.speed_up(step)
        for estimate, left_over in self._estimates(g):
            if left_over < 1:
                step, g = self._improved(step, g, max(left_over, REFINING_SHARE))
            change = np.abs(objective.sample.times(step))
            if not (keeps_curvature(point.z, change) and self.hessian.preconditioner.units.all()):
                return np.zeros_like(step), ErrorBound()
            # The curvature changes by a share ``change`` along the step, as if the scores were off.
            errors = estimate(g, self.score_error + 2 * np.square(change.clip(max=1)))
            exists = keeps_curvature(point.z, errors.scores)
            allowed = tolerances(objective, point.theta + step, objective.mean_squares)
            if accurate := exists and bool((errors.parameters <= allowed).all()):
                break
        return step, ErrorBound(
            exists, exists, exists, accurate, errors.decrement, errors.parameters
        )

    def _estimates(self, g: Floats) -> Iterator[tuple[Estimate, float]]:
        """From the cheapest on, each with the share of g to leave before it is tried."""
        allowed = tolerances(self.objective, self.point.theta, self.objective.mean_squares)
        crudeness = self._of_rounding(np.array(self.score_error)).share_of(allowed)
        if crudeness < SAFETY:
            excess = self._of_left_over(g).share_of(allowed) / LEFT_OVER
            yield self._by_the_ridge, 1 / max(excess, 1)
            yield partial(self._roughly, share=ROUGH_SIMULATION / max(crudeness, 1)), 1
        yield self._by_simulation, REFINING_SHARE

    def _improved(self, step: Floats, g: Floats, share: float) -> tuple[Floats, Floats]:
        """The step with what it left over solved for, and what it leaves then."""
        step = step - self.hessian.solve(g, share)
        return step, self.point.gradient + self.hessian.times(step)

    def _by_the_ridge(self, g: Floats, score_errors: Floats) -> _Errors:
        return self._of_left_over(g) + self._of_rounding(score_errors)

    def _roughly(self, g: Floats, score_errors: Floats, share: float) -> _Errors:
        errors = _Errors(0.0, np.zeros(()), np.zeros(()))
        for noise in self._noises(np.zeros_like(g), score_errors):
            solved = self.hessian.solve(noise, share)
            rest = self._of_left_over(SAFETY * (noise - self.hessian.times(solved)))
            errors = errors.or_larger(self._of_solution(solved, noise) + rest)
        return self._of_left_over(g) + errors

    def _of_left_over(self, g: Floats) -> _Errors:
        """What the ridge says of a gradient that is known."""
        return self._within(self.ridge.decrement(g), g) if self.ridge else _Errors()

    def _of_rounding(self, score_errors: Floats) -> _Errors:
        """What it says of the errors that the gradient may have."""
        if not self.ridge:
            return _Errors()
        objective = self.objective
        # The baseline's slopes are what the others leave, so they take on all their errors.
        decrement = norm(objective.predictor.completed(self.sum_errors) * self.ridge.units)
        decrement += np.sqrt(np.sum(self.c * np.square(score_errors)))
        decrement += 2 * EPSILON * np.sqrt(objective.sample.odds_against(self.point.z))
        return self._within(float(decrement), self.sum_errors)

    def _within(self, decrement: float, g: Floats) -> _Errors:
        """An empty column has nothing to do with the others, so only its own slope counts."""
        ridge = self.ridge
        assert ridge
        parameters = np.tile(decrement * ridge.deviations, (len(g), 1))
        empty = self.is_empty & (ridge.units > 0)
        parameters[:, empty] = np.abs(g[:, empty]).sum(axis=0) * np.square(ridge.units[empty])
        return _Errors(decrement, parameters, decrement * ridge.lengths)

    def _of_solution(self, solved: Floats, noise: Floats) -> _Errors:
        moved = SAFETY * solved
        return _Errors(
            SAFETY * abs(float(inner(solved, noise))) ** 0.5,
            np.abs(self.objective.reported(moved)),
            np.abs(self.objective.sample.times(moved)),
        )

    def _by_simulation(self, g: Floats, score_errors: Floats) -> _Errors:
        hessian = self.hessian
        errors = _Errors(0.0, np.zeros(()), np.zeros(()))
        # Any one direction holds about 1 / sqrt(parameters) of random noise, so none is missed.
        share = SIMULATION_SHARE / np.sqrt(g.size)
        flat, along_flat = np.zeros_like(g), np.inf
        for noise in self._noises(g, score_errors):
            solved = hessian.solve(noise, share)
            left_over = noise - hessian.times(solved)
            if not hessian.size(left_over) <= 2 * share * hessian.size(noise):
                return _Errors()
            # The rows' errors hold little of the flattest directions, which the last one found.
            solved += flat * (inner(flat, left_over) / along_flat)
            flat, along_flat = solved, float(inner(solved, noise)) or np.inf
            errors = errors.or_larger(self._of_solution(solved, noise))
        return errors

    def _noises(self, g: Floats, score_errors: Floats) -> Iterator[Floats]:
        """Errors that the gradient might have, from those of the rows and those of their sum."""
        objective = self.objective
        hessian = self.hessian
        rng = np.random.default_rng(0)
        bits = self.point.z.view(np.int64)
        bits = bits + 2 * bits.sum(axis=0) + np.arange(len(bits))[:, None]  # a top score is just 0
        # The top bits of this product depend on all of a score's, even after cancellation.
        bits = (bits * FIBONACCI_HASH) >> (64 - 2 * SIMULATIONS)
        for draw in range(SIMULATIONS):
            # Signs from the scores' own bits: equal rows round alike, and their errors line up.
            first, second = (1 - 2 * (bits >> (2 * draw + k) & 1) for k in (0, 1))
            r = objective.sample.weight * hessian.curvature_times(first * score_errors, slice(None))
            r += 2 * EPSILON * second * self.r
            r += sum(objective.family.residual_corrections(r, objective.data.y))
            of_rows = objective.sample.rows.sums(r)
            of_sum = self.sum_errors * rng.standard_normal(g.shape)
            # What the solution leaves over might all lie along the direction of least curvature.
            of_sum += hessian.preconditioner.undo_left(
                hessian.size(g) * rng.standard_normal(g.shape)
            )
            # A rough solution would not see the one beside far more of the other.
            if hessian.size(of_rows) > SAFETY * hessian.size(of_sum):
                yield from (of_sum, of_rows)
            else:
                yield of_rows + of_sum
