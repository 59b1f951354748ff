"""Newton's method for penalised problems that are too wide for a Hessian matrix, and its errors.

With the intercept eliminated, no curvature is below the ridge's, so the error is at most the
gradient over the ridge. Where that is too crude, the rounding errors are simulated instead, and
carried through H⁻¹.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from reflr.arrays import EPSILON, Floats, floats
from reflr.solver.accuracy import (
    Assessment,
    penalty_sizes,
    summing_ulps,
    surprise,
    term_sizes,
    tolerances,
)
from reflr.solver.design import Design
from reflr.solver.factor import FLAT_BEYOND
from reflr.solver.links import ALL
from reflr.solver.newton import MOST_STEPS
from reflr.solver.passes import (
    Point,
    change_in_scores,
    compensated_pass,
    plain_pass,
    rough_pass,
    summed,
)
from reflr.solver.products import HessianProducts
from reflr.solver.stepping import Pass, advance

LOOSEST_SHARE = 0.1
LAST_BELOW = 1e-8  # the square of such a step is below the rounding of a score
REFITTED_ABOVE = 1.0
SIMULATIONS = 2
SAFETY = 10


def converge(design: Design, point: Point, evaluate: Pass) -> tuple[Point, Floats, Assessment]:
    """The last point, the step from it, and what the error estimate says of their sum."""
    estimate = _Estimate(design, evaluate is compensated_pass)
    hessian, moved, before = HessianProducts(design, point.z), np.inf, np.float64(np.nan)
    for _ in range(MOST_STEPS):
        size = np.float64(np.linalg.norm(hessian.whitened(point.gradient)))
        expected = moved * size / before  # about how far the next step will move the scores
        overflowed = not (np.isfinite(size) and np.isfinite(hessian.whitening.squares).all())
        if overflowed or hessian.gave_up:
            break
        if expected < LAST_BELOW or (moved < 1e-3 and not size < before / 2) or not size:
            point = evaluate(design, point.theta) if point.rough else point
            hessian.move_to(point.z, refit=True)
            return point, *estimate.last_step(point, hessian, expected)
        # The curvature changes along the step, so a closer solution would be wasted.
        share = max(expected / 3, LAST_BELOW / 5 / expected) if expected < np.inf else 1.0
        share = min(share, LOOSEST_SHARE)
        direction = -hessian.solve(point.gradient, share)
        # The solution may have changed the whitening, and with it the measure of size.
        before = np.float64(np.linalg.norm(hessian.whitened(point.gradient)))
        next_pass = rough_pass if evaluate is plain_pass and not expected < 1e-3 else evaluate
        point, moved = advance(design, point, direction, estimate.squares, next_pass)
        hessian.move_to(point.z, refit=moved > REFITTED_ABOVE)
    return point, np.zeros_like(point.theta), Assessment()


def _keeps_its_curvature(z: Floats, change: Floats) -> bool:
    """Whether each score moves only a little, or stays so far out that it has no curvature."""
    return bool(((change < 1e-3) | (np.abs(z) > FLAT_BEYOND + 4 * change)).all())


class _Doubt(NamedTuple):
    """How far off a point can be: in the Hessian's norm, in each output, and in each score."""

    decrement: float = np.inf
    errors: Floats = np.array(np.inf)
    scores: Floats = np.array(np.inf)


class _Estimate:
    def __init__(self, design: Design, compensated: bool) -> None:
        self.design, self.compensated = design, compensated

    @cached_property
    def squares(self) -> Floats:
        """Σ s a² for each centred column."""
        design, total = self.design, np.zeros(self.design.data.columns)
        for block in design.blocks:
            columns = design.columns(block)
            centred = columns - design.centre if design.centre.any() else columns
            total += design.weight[block] @ design.squared(centred)
        return total

    def last_step(
        self, point: Point, hessian: HessianProducts, expected: float
    ) -> tuple[Floats, Assessment]:
        """The step from a point that is close, and how far their sum can be from the optimum."""
        design = self.design
        r, step, left_over = design.link.residuals(point.z), 0 * point.theta, point.gradient
        sum_error, share = self._sum_error(point, r), 1e-13 / expected if expected > 0 else 1e-3
        for judge in (self._by_the_ridge, self._by_simulation):
            step = step - hessian.solve(left_over, min(max(share, 1e-7), 0.1))
            change = np.abs(change_in_scores(design, step))
            if not (_keeps_its_curvature(point.z, change) and hessian.whitening.units.all()):
                return np.zeros_like(step), Assessment()
            left_over, share = point.gradient + hessian.times(step), 1e-3
            # The curvature changes by a share ``change`` along the step, as if the scores were off.
            score_errors = self._score_error(point, hessian) + 2 * np.square(change.clip(max=1))
            doubt = judge(hessian, left_over, sum_error, score_errors)
            exists = _keeps_its_curvature(point.z, doubt.scores)
            allowed = tolerances(design, point.theta + step, self.squares)
            if accurate := exists and bool((doubt.errors <= allowed).all()):
                break
        return step, Assessment(exists, exists, accurate, doubt.decrement, doubt.errors)

    def _by_the_ridge(
        self, hessian: HessianProducts, g: Floats, sum_error: Floats, score_errors: Floats
    ) -> _Doubt:
        design, data, z = self.design, self.design.data, hessian.z
        if data.classes or not data.l2:
            return _Doubt()
        units, of_intercept = 1 / np.sqrt(design.ridge[: data.columns]), g[-1] * data.intercept
        means, total = hessian.whitening.means, hessian.whitening.total[0]
        decrement = np.linalg.norm((g[: data.columns] - means * of_intercept) * units)
        decrement += np.linalg.norm(sum_error[: data.columns] * units)
        decrement += abs(of_intercept) / np.sqrt(total)
        decrement += np.sqrt(design.link.curvatures(z) @ np.square(score_errors))
        decrement += 2 * EPSILON * np.sqrt(surprise(design, z))
        middle = (means + design.shift * design.scale) * units
        errors = decrement * design.tiled(units, np.sqrt(1 / total + middle @ middle))
        lengths = [design.squared(design.columns(block)) @ units**2 for block in design.blocks]
        return _Doubt(float(decrement), errors, decrement * np.sqrt(np.concatenate(lengths)))

    def _by_simulation(
        self, hessian: HessianProducts, g: Floats, sum_error: Floats, score_errors: Floats
    ) -> _Doubt:
        design, doubt = self.design, _Doubt(0.0, np.zeros(()), np.zeros(()))
        # Any one direction holds about 1 / sqrt(parameters) of random noise, so none is missed.
        share = 0.03 / np.sqrt(len(g))
        for noise in self._noises(hessian, g, sum_error, score_errors):
            moved = SAFETY * hessian.solve(noise, share)
            missed = np.linalg.norm(hessian.whitened(hessian.times(moved) / SAFETY - noise))
            if not missed <= 2 * share * np.linalg.norm(hessian.whitened(noise)):
                return _Doubt()
            doubt = _Doubt(
                doubt.decrement + abs(SAFETY * float(moved @ noise)) ** 0.5,
                np.maximum(doubt.errors, np.abs(design.outputs(moved))),
                np.maximum(doubt.scores, np.abs(change_in_scores(design, moved))),
            )
        return doubt

    def _noises(
        self, hessian: HessianProducts, g: Floats, sum_error: Floats, score_errors: Floats
    ) -> Iterator[Floats]:
        """Errors that the gradient might have, from those of the rows and those of their sum."""
        link, z, whitening = self.design.link, hessian.z, hessian.whitening
        rng = np.random.default_rng(0)
        for bit in range(SIMULATIONS):
            # Signs from the scores' own bits: equal rows round alike, and their errors line up.
            first, second = (1 - 2 * (z.view(np.int64) >> (2 * bit + k) & 1) for k in (3, 4))
            r = hessian.to_residuals(first * score_errors, ALL)
            r += 2 * EPSILON * second * link.residuals(z)
            of_rows = summed(self.design, sum(link.corrections(r, ALL), r))
            of_sum = sum_error * rng.standard_normal(len(sum_error))
            # What the solution leaves over might all lie along the direction of least curvature.
            left_over = np.linalg.norm(hessian.whitened(g)) * rng.standard_normal(
                whitening.units.shape
            )
            of_sum += link.vector(whitening.unwhitened(left_over))
            rows, sums = (np.linalg.norm(hessian.whitened(each)) for each in (of_rows, of_sum))
            # A rough solution would not see the one beside far more of the other.
            yield from [of_rows, of_sum] if rows > 10 * sums else [of_rows + of_sum]

    def _sum_error(self, point: Point, r: Floats) -> Floats:
        design = self.design
        ulps = design.tiled(np.full(design.data.columns, summing_ulps(design)), 0.0)
        of_rows = 0.0 if self.compensated else ulps * term_sizes(design, r)
        return floats(EPSILON * (of_rows + penalty_sizes(design, point.theta)))

    def _score_error(self, point: Point, hessian: HessianProducts) -> float:
        """A score rounds by an ulp of its terms, or only of itself if they were summed exactly."""
        design, z = self.design, point.z
        squares = np.vdot(design.link.curvatures(z) * z, z)
        if not self.compensated:
            table = np.square(design.link.table(point.theta))
            squares += np.vdot(hessian.whitening.squares, table[..., : design.data.columns])
            squares += np.vdot(hessian.whitening.total, table[..., -1:]) * design.data.intercept
        return float(2 * EPSILON * np.sqrt(squares / hessian.whitening.total.sum()))
