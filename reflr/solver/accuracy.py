"""How far an iterate is from the optimum: the proof's bound, estimated in float64.

With ν = sqrt(gᵀH⁻¹g) and R the largest sqrt(xᵀH⁻¹x) of any row, an optimum exists if νR < 1
(see :mod:`reflr.proof.bound`). If the Hessian stays within a factor 1 ± ρ of the factored one all
the way there, one more Newton step misses parameter j by about ρ ν sqrt((H⁻¹)ⱼⱼ) at most. To that
are added the rounding errors of the gradient, carried through H⁻¹. They are taken to line up, not
to cancel at random, because on sorted or repeated rows they do.
"""

from dataclasses import dataclass

import numpy as np

from reflr.arrays import EPSILON, Floats
from reflr.gradient import signed_residual
from reflr.hessian import curvature
from reflr.solver.design import CHUNK_ROWS, Design
from reflr.solver.factor import Factor
from reflr.solver.newton import Iterate

PROMISE = 1e-12
TINY_ENTRIES = 1_000  # up to here higher precision is cheap, so even near-zeros get 12 digits
MARGIN = 0.05  # on separated data νR tends to 1 from above, so stay far below 1
SLACK_ULPS = 8  # what holds within this many ulps of the entries holds "up to rounding"


@dataclass(frozen=True)
class Assessment:
    """What the estimate supports.

    Attributes:
        exists: The data as given have an optimum.
        robust: So do all data within a few ulps of them.
        accurate: The iterate plus its step keeps the promise of 12 digits.
    """

    exists: bool = False
    robust: bool = False
    accurate: bool = False


@dataclass(frozen=True)
class _RowErrors:
    """What the rows contribute to the estimate, with weights s, residuals r and rows a."""

    reach: float  # R
    terms: Floats  # Σ s |r| |a|, the size of the terms in each entry of the gradient
    decrement: float  # what the errors of the residuals can add to ν
    carried: Floats  # and to each parameter


class ErrorEstimate:
    """The errors of the iterates that share one factor, and so have nearly the same scores."""

    def __init__(self, design: Design, iterate: Iterate, compensated: bool) -> None:
        factor, columns = iterate.factor, design.data.columns
        self.design, self.factor, self.compensated = design, factor, compensated
        self.deviations = np.sqrt(factor.inverse.diagonal())
        self.to_outputs = design.with_original_intercept(factor.inverse)
        last = np.hypot.reduce(design.with_original_intercept(factor.root)[-1])
        self.output_deviations = np.append(self.deviations[:-1], last)
        self.centre = np.zeros(design.data.parameters)
        self.centre[:columns] = np.abs(design.centre)

        self.surprise = 0.0  # Σ s r² / c, which is large if any row is confidently wrong
        for block in design.blocks:
            odds_against = np.exp(-design.sign[block] * iterate.point.z[block])
            self.surprise += np.einsum("i,i", design.weight[block], odds_against)
        # Where the labels come in long runs, the terms of a sum share a sign and it rounds more.
        changes = np.count_nonzero(design.data.y[1:] != design.data.y[:-1])
        self.summing_ulps = 0.75 if 4 * changes > len(design.data) > CHUNK_ROWS else 3.0
        self.root_curvature = np.sqrt(factor.sums.curvature)
        # sqrt(Σ s c a²) for each column as it stands, uncentred.
        self.column_norms = np.sqrt(np.maximum(factor.sums.column_norms**2 - design.ridge, 0))
        self.column_norms += self.centre * self.root_curvature
        # A score rounds by an ulp of its terms, or only of itself if they were summed exactly.
        of_itself = EPSILON * np.sqrt(factor.sums.score_squares) / self.root_curvature
        of_terms = EPSILON * np.hypot.reduce(self.column_norms * iterate.point.theta)
        self.score_error = of_itself + (0 if compensated else of_terms / self.root_curvature)
        self.least_decrement = of_terms + (EPSILON + of_itself) * self.root_curvature

    def at_noise_floor(self, iterate: Iterate) -> bool:
        """Whether ν is so small that rounding alone could have made it."""
        ordinary_terms = self.column_norms * self.root_curvature
        summed = np.hypot.reduce(self.deviations * self._sum_error(iterate, ordinary_terms))
        return not iterate.decrement > self.least_decrement + summed

    def quick(self, iterate: Iterate) -> Assessment:
        """From the sums at hand, by the triangle and Cauchy-Schwarz inequalities."""
        reach = float(self.factor.largest(self.design) @ self.deviations)
        noise = self.score_error * self.root_curvature + EPSILON * np.sqrt(self.surprise)
        terms = self.column_norms * np.sqrt(self.surprise)
        errors = _RowErrors(reach, terms, noise, noise * self.output_deviations)
        return self._assess(iterate, errors)

    def sharp(self, iterate: Iterate) -> Assessment:
        """From one more pass, which follows each row's own error to each parameter."""
        design, z = self.design, iterate.point.z
        r, c = design.weight * np.abs(signed_residual(z, design.sign)), curvature(z)
        error = 2 * EPSILON * r + self.score_error * design.weight * c
        terms, carried = np.full_like(self.centre, r.sum()), np.zeros_like(self.centre)
        terms[: design.data.columns] = 0
        for block in design.blocks:
            matters = error[block] > 0
            columns = design.columns(block)[matters]
            terms[: design.data.columns] += r[block][matters] @ np.abs(columns)
            carried += error[block][matters] @ np.abs(design.times(columns, self.to_outputs.T))
        lengths = row_lengths(design, self.factor)
        # The bound may leave out any rows: those with no curvature, unless a step could bring some.
        in_play = (c > 0) | ~(4 * iterate.decrement * lengths < np.abs(z))
        reach, noise = lengths.max(where=in_play, initial=0), (error * lengths).sum(where=error > 0)
        return self._assess(iterate, _RowErrors(reach, terms, noise, carried))

    def _assess(self, iterate: Iterate, rows: _RowErrors) -> Assessment:
        sum_error = self._sum_error(iterate, rows.terms)
        decrement = iterate.decrement + rows.decrement
        decrement += np.hypot.reduce(self.deviations * sum_error)
        if not decrement * rows.reach < MARGIN:
            return Assessment()
        rho = np.expm1(iterate.drift + 2 * decrement * rows.reach) + self.factor.rounding
        error = 2 * rho * iterate.decrement * self.output_deviations + rows.carried
        error += np.sqrt(np.square(self.to_outputs * sum_error).sum(axis=1))
        robust = (decrement + self._input_decrement(rows.terms)) * rows.reach < MARGIN
        accurate = (error <= self._tolerance(iterate)).all()
        return Assessment(True, bool(robust or self.design.data.l2), bool(accurate))

    def _sum_error(self, iterate: Iterate, terms: Floats) -> Floats:
        """The error of the sum over the rows, which rounds separately for each parameter."""
        error, columns = terms * (16 * EPSILON**2), self.design.data.columns
        if not self.compensated:
            error[:columns] = self.summing_ulps * EPSILON * terms[:columns]
        return error + EPSILON * np.abs(self.design.ridge * iterate.point.theta)

    def _input_decrement(self, terms: Floats) -> float:
        """What moving every entry by its slack could add to ν along a separating direction."""
        design, columns = self.design, self.design.data.columns
        unshifted = terms[:columns] + np.abs(design.shift * design.scale) * terms[-1]
        slack = SLACK_ULPS * design.data.resolution
        return float(2 * (slack * unshifted) @ self.deviations[:columns])

    def _tolerance(self, iterate: Iterate) -> Floats:
        design = self.design
        answer = design.with_original_intercept(iterate.point.theta + iterate.step)
        if len(design.data) * len(answer) <= TINY_ENTRIES:
            return PROMISE * np.abs(answer)
        # Around any centre the mean square is at least the variance, which errs on the safe side.
        spread = np.sqrt(self.factor.sums.squares / design.total_weight)
        floor = np.ones(design.data.parameters)
        floor[: len(spread)] = 1 / np.where(spread == 0, design.scale, spread)
        return PROMISE * np.maximum(np.abs(answer), floor)


def row_lengths(design: Design, factor: Factor) -> Floats:
    """sqrt(xᵀH⁻¹x) for each row."""
    lengths = np.empty(len(design.data))
    for block in design.blocks:
        whitened = design.times(design.columns(block), factor.root)
        length = np.sqrt(np.einsum("ij,ij->i", whitened, whitened))
        overflowed = np.isinf(length)
        length[overflowed] = np.hypot.reduce(whitened[overflowed], axis=1)
        lengths[block] = length
    return lengths
