"""How far an iterate is from the optimum: the proof's bound, estimated in float64.

With ν = sqrt(gᵀH⁻¹g) and R the largest sqrt(xᵀH⁻¹x) of any row, an optimum exists if νR < 1
(see :mod:`reflr.proof.bound`). If the Hessian stays within a factor 1 ± ρ of the factored one all
the way there, one more Newton step misses parameter j by about ρ ν sqrt((H⁻¹)ⱼⱼ) at most. To that
are added the rounding errors of the gradient, carried through H⁻¹. They are taken to line up, not
to cancel at random, because on sorted or repeated rows they do.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from reflr.data.rounding import SINGLE_SHARE_OF_SPREAD, SLACK_ULPS, surveyed_resolutions
from reflr.fitting.accuracy.tolerance import ErrorBound, score_error, sum_errors, tolerances
from reflr.fitting.curvature.factor import InverseFactor, spans_for
from reflr.fitting.loss import Loss
from reflr.fitting.objective import Objective, Point
from reflr.numerics.arrays import EPSILON, SINGLE_EPSILON, Floats, floats

EXISTS_BELOW = 0.05  # νR < 1 shows an optimum, but on separated data νR tends to 1 from above
INDEPENDENT_BELOW = 0.25  # a dependence needs 1, and the spreads in that test are only surveyed
REPEATED_ROWS = 4  # their roundings line up in the Hessian, to 3 times a factor's usual error
CARRIED_PARAMETERS = 200  # of many classes: carrying errors to more costs more than refinement


@dataclass(frozen=True)
class NewtonStep:
    """The ``step`` −H⁻¹g from a point, its ν, and how far the scores are from the factor's.

    The scores may have moved further by an ``earlier`` step, whose length is in H's norm.
    """

    point: Point
    step: Floats
    decrement: float
    drift: float
    earlier: float = 0.0

    @classmethod
    def by(cls, factor: InverseFactor, point: Point, drift: float) -> "NewtonStep":
        return cls(point, -factor.solve(point.gradient), factor.decrement(point.gradient), drift)


@dataclass(frozen=True)
class RowErrors:
    """What the rows contribute to the bound, with weights s, residuals r and rows a."""

    longest: float  # R
    terms: Floats  # Σ s |r| |a|, the size of the terms in each entry of the gradient
    decrement: float  # what the errors of the residuals can add to ν
    carried: Floats  # and to each reported parameter

    def __add__(self, other: "RowErrors") -> "RowErrors":
        return RowErrors(
            float(np.maximum(self.longest, other.longest)),
            self.terms + other.terms,
            self.decrement + other.decrement,
            self.carried + other.carried,
        )


class FactorCheck:
    """The errors of the iterates near a ``point`` that is a ``drift`` from where H was factored."""

    def __init__(
        self, objective: Objective, factor: InverseFactor, point: Point, drift: float
    ) -> None:
        predictor = objective.predictor
        hessian = factor.hessian
        self.objective = objective
        self.factor = factor
        # A dummy's entries are exact, and no row has two. The others' errors are carried in full.
        levels = objective.levels
        self.dummies = levels.places if levels else slice(0)
        self.others = levels.others if levels else slice(None)
        self.deviations = np.sqrt(np.square(factor.root).sum(axis=0) + factor.own**2)
        reported = objective.reported(factor.root)
        self.reported_deviations = np.sqrt(np.square(reported).sum(axis=0) + factor.own**2)
        self._reported = reported.reshape(len(reported), factor.own.size)
        self.smoothness = hessian.smoothness
        growth = np.exp(self.smoothness.self_concordance * drift)
        self.root_odds = np.sqrt(growth * hessian.odds_against)
        # sqrt(Σ s c a²) for each column as it stands, uncentred.
        self.norms = predictor.table(hessian.norms)
        if objective.penalty.has_ridge:
            of_ridge = objective.ridge_times(np.eye(predictor.scores, 1))[0]
            self.norms = np.sqrt(np.maximum(self.norms**2 - of_ridge, 0))
        curved = np.sqrt(hessian.curved_squares) * predictor.free
        self.norms = np.where(np.isfinite(curved), np.maximum(self.norms, curved), self.norms)
        of_ones = np.hypot.reduce(self.norms[:, objective.data.columns :], axis=1, initial=0)
        self.norms += (
            np.abs(objective.scaling.centre) * np.fmin(of_ones, hessian.curvature**0.5)[:, None]
        )
        self.root_curvature = np.sqrt(hessian.curvature)
        terms = np.hypot.reduce(self.norms * point.theta, axis=None)
        error = score_error(objective, np.sqrt(hessian.score_squares), terms) / self.root_curvature
        self.score_error = self.smoothness.ulps * error
        self.least_decrement = EPSILON * (terms + self.root_curvature + hessian.score_squares**0.5)

    @cached_property
    def responses(self) -> Floats:
        """For each reported parameter but a level's, how it answers to the gradient's entries."""
        return self._reported[:, self.others].T @ self.factor.root.reshape(self._reported.shape)

    def _response_to(self, errors: Floats) -> Floats:
        """The root of the sum of the squared answers to errors in those entries."""
        if not self.objective.levels:
            return floats(np.sqrt(np.square(self.responses * errors.ravel()).sum(axis=1)))
        triangle = np.linalg.qr((self.factor.root[:, 0] * errors).T, mode="r")
        of_root = np.sqrt(np.square(triangle @ self._reported).sum(axis=0))
        return floats(of_root + self.factor.own**2 * errors)

    def is_at_noise_floor(self, step: NewtonStep) -> bool:
        """Whether ν is so small that rounding alone could have made it."""
        errors = sum_errors(self.objective, step.point.theta, self.norms * self.root_curvature)
        of_sums = np.hypot.reduce(self.deviations * errors, axis=None)
        return not step.decrement > self.least_decrement + of_sums

    def quick(self, step: NewtonStep, terms: Floats | None = None) -> ErrorBound:
        """From the sums at hand, by the triangle and Cauchy–Schwarz inequalities."""
        hessian = self.factor.hessian
        largest = np.sqrt(hessian.squares / hessian.least_weight)
        largest += np.abs(self.objective.scaling.centre)
        largest[self.objective.data.columns :] = 1.0
        # No row is longer in one score than this. The sum covers a margin of two scores.
        largest[self.dummies] = 0.0
        lengths = self.deviations @ largest + self.deviations[:, self.dummies].max(initial=0)
        longest = max(lengths.sum(), self.smoothness.self_concordance * lengths.mean())
        noise = self._noise()
        terms = self.norms * self.root_odds if terms is None else terms
        return self._bound(step, RowErrors(longest, terms, noise, noise * self.reported_deviations))

    def sharp(self, step: NewtonStep) -> ErrorBound:
        """From a pass for the true sizes of the terms and, if that is not enough, by rows."""
        bound = self.quick(step, self.objective.reduce(Loss.term_sizes, step.point))
        return bound if bound.is_final else self.by_rows(step)

    def by_rows(self, step: NewtonStep) -> ErrorBound:
        """From a pass that carries each row's own error to each parameter."""
        objective = self.objective
        is_few = objective.predictor.scores == 1 or step.step.size <= CARRIED_PARAMETERS
        responses = self.responses if is_few else None
        of_chunk = partial(row_errors, self.factor, responses, self.score_error, step.decrement)
        rows = objective.reduce(of_chunk, step.point)
        noise = min(rows.decrement, self._noise())
        carried = noise * self.reported_deviations
        if is_few:
            carried.reshape(-1)[self.others] = rows.carried
        decrement = rows.decrement if is_few else noise
        return self._bound(step, replace(rows, decrement=decrement, carried=carried))

    def _noise(self) -> float:
        return float(self.score_error * self.root_curvature + EPSILON * self.root_odds)

    def _bound(self, step: NewtonStep, rows: RowErrors) -> ErrorBound:
        objective = self.objective
        hessian = self.factor.hessian
        of_sums = sum_errors(objective, step.point.theta, rows.terms)
        decrement = step.decrement + rows.decrement
        decrement += np.hypot.reduce(self.deviations * of_sums, axis=None)
        # No row has a leverage above 1, which bounds how fast a barrier's curvature changes.
        rows = replace(
            rows, longest=rows.longest + self.smoothness.barrier / hessian.least_weight**0.5
        )
        if not decrement * rows.longest < EXISTS_BELOW:
            return ErrorBound()
        drift = self.smoothness.self_concordance * step.drift
        rho = (
            np.expm1(drift + 2 * (decrement + step.earlier) * rows.longest)
            + REPEATED_ROWS * self.factor.rounding
        )
        errors = 2 * rho * step.decrement * self.reported_deviations + rows.carried
        errors += self._response_to(of_sums).reshape(errors.shape)
        mean_squares = hessian.squares / hessian.weight
        allowed = tolerances(objective, step.point.theta + step.step, mean_squares)
        return ErrorBound(
            exists=True,
            overlaps=objective.has_optimum or self._overlaps(decrement, rows),
            independent=self._is_independent(np.sqrt(mean_squares)),
            accurate=bool((errors <= allowed).all()),
            decrement=decrement - (1 - 2 * rho) * step.decrement,
            errors=errors,
        )

    def _overlaps(self, decrement: float, rows: RowErrors) -> bool:
        """Along a separating direction, moving every entry by its slack adds to ν."""
        data = self.objective.data
        total = rows.terms[:, data.columns :].sum(axis=1, keepdims=True)  # Σ s |r|
        total = total if data.intercept else np.array(self.factor.hessian.weight)
        terms = rows.terms + self.objective.scaling.away * total
        added = 2 * SLACK_ULPS * (terms * self.deviations).sum(axis=0)[: data.columns]
        added[self.dummies] = 0.0
        room = EXISTS_BELOW / rows.longest - decrement
        if added @ np.maximum(data.resolution, SINGLE_EPSILON) < room:  # no need to look closer
            return True
        return bool(added @ np.maximum(data.resolution, surveyed_resolutions(data)) < room)

    def _is_independent(self, spreads: Floats) -> bool:
        """A v with vᵀHv = 1 has |vⱼ| ≤ sqrt((H⁻¹)ⱼⱼ), and its scores cannot all be within slack."""
        objective = self.objective
        slack = SINGLE_SHARE_OF_SPREAD * np.maximum(spreads, objective.scaling.size)
        slack[objective.data.columns :] = slack[self.dummies] = 0
        by_score = (self.deviations @ slack)[objective.predictor.free.any(axis=1)]
        # Under a lasso each score has its own columns. Otherwise any one speaks for all.
        least = by_score.max() if objective.data.penalty.has_lasso else by_score.min()
        return bool(self.root_curvature * least < INDEPENDENT_BELOW)


def row_errors(
    factor: InverseFactor,
    responses: Floats | None,
    score_error: float,
    decrement: float,
    loss: Loss,
    z: Floats,
) -> RowErrors:
    """What one chunk contributes. Its errors are carried only if there are ``responses``."""
    family, y = loss.data.family, loss.data.y
    c = family.of_rivals(loss.curvatures(z), y)
    error = 2 * EPSILON * family.of_rivals(np.abs(loss.residuals(z)), y) + score_error * c
    lengths = factor.row_lengths(loss)
    # The bound may leave out any rows: those with no curvature, unless a step could bring some.
    stays_flat = 4 * decrement * lengths < np.abs(loss.margins(z))
    longest = family.smoothness(y).self_concordance * lengths.max(
        where=(c > 0) | ~stays_flat, initial=0
    )
    noise = (error * lengths).sum(where=error > 0)
    carried = np.zeros(()) if responses is None else _carried(loss, responses, error)
    return RowErrors(longest, loss.term_sizes(z), noise, carried)


def _carried(loss: Loss, responses: Floats, error: Floats) -> Floats:
    """The most that these errors of the rows' residuals can do to each reported parameter."""
    shape = loss.data.predictor.free.shape
    carried = np.zeros(len(responses))
    for span in spans_for(loss, len(carried)) if len(carried) else ():
        z = loss.rows.block(span).times(responses.reshape(-1, shape[1]))
        moves = loss.margins(z.reshape(len(carried), shape[0], -1), span)
        matters = error[:, span] > 0
        carried += np.abs(moves[:, matters]) @ error[:, span][matters]
    return carried
