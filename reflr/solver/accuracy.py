"""How far an iterate is from the optimum: the proof's bound, estimated in float64.

With ν = sqrt(gᵀH⁻¹g) and R the largest sqrt(xᵀH⁻¹x) of any row, an optimum exists if νR < 1
(see :mod:`reflr.proof.bound`). If the Hessian stays within a factor 1 ± ρ of the factored one all
the way there, one more Newton step misses parameter j by about ρ ν sqrt((H⁻¹)ⱼⱼ) at most. To that
are added the rounding errors of the gradient, carried through H⁻¹.
"""

from dataclasses import dataclass

import numpy as np

from reflr.arrays import EPSILON, Floats
from reflr.gradient import signed_residual
from reflr.hessian import curvature
from reflr.solver.design import Design
from reflr.solver.factor import FLAT_BEYOND, Factor
from reflr.solver.newton import Iterate

PROMISE = 1e-12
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


class ErrorEstimate:
    """The errors at one iterate."""

    def __init__(self, design: Design, iterate: Iterate, compensated: bool) -> None:
        self.design, self.iterate = design, iterate
        factor, theta = iterate.factor, iterate.point.theta
        self.deviations = np.sqrt(factor.inverse.diagonal())
        terms = factor.sizes.gradient_terms

        # The sum over the rows rounds separately for each parameter.
        self.sum_error = terms * (16 * EPSILON**2)
        if not compensated:
            self.sum_error[: design.data.columns] = 2 * EPSILON * terms[: design.data.columns]
        self.sum_error += EPSILON * np.abs(design.ridge * theta)
        self.sum_decrement = float(np.hypot.reduce(self.deviations * self.sum_error))

        # A score rounds by an ulp of its terms, or of itself if they were summed exactly.
        z = iterate.point.z.clip(-FLAT_BEYOND, FLAT_BEYOND)
        c = design.weight * curvature(z)
        self.total_curvature = c.sum()
        size_of_scores = np.sqrt((c * z * z).sum() / self.total_curvature)
        self.size_of_terms = size_of_scores + self._size_of_terms()
        self.score_error = EPSILON * (size_of_scores if compensated else self.size_of_terms)
        # Σ s r² / c, which is large if a row is confidently wrong.
        self.surprise = (design.weight * np.exp(-design.sign * z)).sum()

    @property
    def at_noise_floor(self) -> bool:
        """Whether ν is so small that rounding alone could have made it."""
        rows = EPSILON * (1 + self.size_of_terms) * np.sqrt(self.total_curvature)
        return not self.iterate.decrement > rows + self.sum_decrement

    def quick(self) -> Assessment:
        """From the sums at hand, by the triangle and Cauchy-Schwarz inequalities."""
        design, factor = self.design, self.iterate.factor
        largest = np.sqrt(factor.sizes.squares / design.weight.min())
        largest[: design.data.columns] += np.abs(design.centre)
        noise = self.score_error * np.sqrt(self.total_curvature) + EPSILON * np.sqrt(self.surprise)
        return self._assess(largest @ self.deviations, noise, noise * self._output_deviations())

    def sharp(self) -> Assessment:
        """From one more pass, which follows each row's own error to each parameter."""
        design, factor, z = self.design, self.iterate.factor, self.iterate.point.z
        r, c = signed_residual(z, design.sign), curvature(z)
        row_error = design.weight * (2 * EPSILON * np.abs(r) + self.score_error * c)
        lengths = row_lengths(design, factor)
        matters = row_error > 0
        carried, to_outputs = 0.0, design.with_original_intercept(factor.inverse).T
        for block in design.blocks:
            influence = design.times(design.columns(block)[matters[block]], to_outputs)
            carried += row_error[block][matters[block]] @ np.abs(influence)
        # The bound may leave out any rows: those with no curvature, unless a step could bring some.
        in_play = (c > 0) | ~(4 * self.iterate.decrement * lengths < np.abs(z))
        noise = row_error[matters] @ lengths[matters]
        return self._assess(lengths.max(where=in_play, initial=0), noise, carried)

    def _assess(self, reach: float, row_decrement: float, carried: Floats | float) -> Assessment:
        design, iterate, factor = self.design, self.iterate, self.iterate.factor
        decrement = iterate.decrement + self.sum_decrement + row_decrement
        if not decrement * reach < MARGIN:
            return Assessment()
        rho = np.expm1(iterate.drift + 2 * decrement * reach) + factor.rounding
        summed = design.with_original_intercept(factor.inverse) * self.sum_error
        error = 2 * rho * iterate.decrement * self._output_deviations()
        error += np.sqrt(np.square(summed).sum(axis=1)) + carried
        robust = bool(design.data.l2) or (decrement + self._input_decrement()) * reach < MARGIN
        return Assessment(True, bool(robust), bool((error <= self._tolerance()).all()))

    def _output_deviations(self) -> Floats:
        root = self.design.with_original_intercept(self.iterate.factor.root)
        return np.append(self.deviations[:-1], np.hypot.reduce(root[-1]))

    def _size_of_terms(self) -> float:
        """The root sum of squares of the terms of a typical score."""
        design, theta = self.design, self.iterate.point.theta
        of_data = np.maximum(self.iterate.factor.sizes.diagonal - design.ridge, 0)
        sizes = np.sqrt(of_data / self.total_curvature)
        sizes[: design.data.columns] += np.abs(design.centre)
        return float(np.hypot.reduce(sizes * theta))

    def _input_decrement(self) -> float:
        """What moving every entry by its slack could add to ν along a separating direction."""
        design, columns = self.design, self.design.data.columns
        terms = self.iterate.factor.sizes.gradient_terms
        unshifted = terms[:columns] + np.abs(design.shift * design.scale) * terms[-1]
        slack = SLACK_ULPS * design.data.resolution
        return float(2 * (slack * unshifted) @ self.deviations[:columns])

    def _tolerance(self) -> Floats:
        design, iterate, columns = self.design, self.iterate, self.design.data.columns
        # Around any centre the mean square is at least the variance, which errs on the safe side.
        spread = np.sqrt(iterate.factor.sizes.squares[:columns] / design.weight.sum())
        floor = np.ones(design.data.parameters)
        floor[:columns] = 1 / np.where(spread == 0, design.scale, spread)
        answer = design.with_original_intercept(iterate.point.theta + iterate.step)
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
