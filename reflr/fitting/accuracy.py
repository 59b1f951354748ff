"""How far an iterate is from the optimum: the proof's bound, estimated in float64.

With ν = sqrt(gᵀH⁻¹g) and R the largest sqrt(xᵀH⁻¹x) of any row, an optimum exists if νR < 1
(see :mod:`reflr.proof.bound`). If the Hessian stays within a factor 1 ± ρ of the factored one all
the way there, one more Newton step misses parameter j by about ρ ν sqrt((H⁻¹)ⱼⱼ) at most. To that
are added the rounding errors of the gradient, carried through H⁻¹. They are taken to line up, not
to cancel at random, because on sorted or repeated rows they do.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from reflr.data.rounding import SINGLE_SHARE_OF_SPREAD, SLACK_ULPS, surveyed_resolutions
from reflr.data.rows import CHUNK_ROWS
from reflr.fitting import tuning
from reflr.fitting.factor import Factor
from reflr.fitting.objective import Point, ScaledObjective
from reflr.fitting.promise import (
    Assessment,
    odds_against,
    score_error,
    sum_errors,
    term_sizes,
    tolerances,
)
from reflr.numerics.arrays import EPSILON, SINGLE_EPSILON, Floats, floats, spans


class Steps(Protocol):
    """What the estimate needs of a search, as ``FactorSteps`` describes it."""

    newton_step: Floats
    decrement: float
    drift: float


@dataclass(frozen=True)
class RowErrors:
    """What the rows contribute to the estimate, with weights s, residuals r and rows a."""

    reach: float  # R
    terms: Floats  # Σ s |r| |a|, the size of the terms in each entry of the gradient
    decrement: float  # what the errors of the residuals can add to ν
    carried: Floats  # and to each reported parameter


class ErrorEstimate:
    """The errors of the iterates that share one factor, and so have nearly the same scores.

    If the objective has only a sample of the rows, the last two arguments are of all of them.
    """

    def __init__(
        self,
        objective: ScaledObjective,
        factor: Factor,
        point: Point,
        odds: float | None = None,
        least_weight: float | None = None,
    ) -> None:
        data = objective.data
        hessian = factor.hessian
        self.objective = objective
        self.factor = factor
        self.deviations = np.sqrt(np.square(factor.root).sum(axis=0))
        reported = objective.reported(factor.root)
        self.reported_deviations = np.sqrt(np.square(reported).sum(axis=0))
        self._reported = reported.reshape(len(reported), -1)
        self.odds_against = odds or odds_against(objective, point.z)
        self._least_weight = least_weight or objective.weight.min()
        # sqrt(Σ s c a²) for each column as it stands, uncentred.
        self.norms = data.table(hessian.norms)
        if data.l2:
            share = 1 if data.l1 else objective.family.centred(np.eye(data.scores))[0, 0]
            self.norms = np.sqrt(np.maximum(self.norms**2 - share * objective.ridge, 0))
        self.norms += np.abs(objective.scaling.centre) * self.norms[:, -1:]
        self.root_curvature = np.sqrt(hessian.curvature)
        terms = np.hypot.reduce(self.norms * point.theta, axis=None)
        error = score_error(objective, np.sqrt(hessian.score_squares), terms) / self.root_curvature
        self.score_error = objective.family.self_concordance * error
        self.least_decrement = EPSILON * (terms + self.root_curvature + hessian.score_squares**0.5)

    @cached_property
    def responses(self) -> Floats:
        """For each reported parameter, how it answers to each entry of the gradient."""
        return self._reported.T @ self.factor.root.reshape(self._reported.shape)

    def is_at_noise_floor(self, point: Point, steps: Steps) -> bool:
        """Whether ν is so small that rounding alone could have made it."""
        errors = sum_errors(self.objective, point.theta, self.norms * self.root_curvature)
        of_sums = np.hypot.reduce(self.deviations * errors, axis=None)
        return not steps.decrement > self.least_decrement + of_sums

    def quick(self, point: Point, steps: Steps, terms: Floats | None = None) -> Assessment:
        """From the sums at hand, by the triangle and Cauchy–Schwarz inequalities."""
        objective = self.objective
        largest = np.sqrt(self.factor.hessian.squares / self._least_weight)
        largest += np.abs(objective.scaling.centre)
        largest[objective.data.columns :] = 1.0
        # A margin is of two scores at most, which this sum covers with self-concordance's factor.
        reach = (self.deviations @ largest).sum()
        noise = self._noise()
        terms = self.norms * np.sqrt(self.odds_against) if terms is None else terms
        return self._assess(
            point, steps, RowErrors(reach, terms, noise, noise * self.reported_deviations)
        )

    def sharp(self, point: Point, steps: Steps) -> Assessment:
        """From more passes, which follow each row's own error to each parameter."""
        objective = self.objective
        terms = term_sizes(objective, objective.residuals(point.z))
        if (assessment := self.quick(point, steps, terms)).is_final:
            return assessment
        rows = row_errors(
            objective, point.z, self.factor, self.followed, self.score_error, steps.decrement
        )
        return self.from_rows(point, steps, rows)

    @property
    def followed(self) -> Floats | None:
        """The ``responses``, unless there are too many to follow each row's error through."""
        data = self.objective.data
        is_few = data.scores == 1 or data.free.size <= tuning.FOLLOWED_PARAMETERS
        return self.responses if is_few else None

    def from_rows(self, point: Point, steps: Steps, rows: RowErrors) -> Assessment:
        """From what :func:`row_errors` found."""
        if self.followed is None:
            noise = min(rows.decrement, self._noise())
            rows = replace(rows, decrement=noise, carried=noise * self.reported_deviations)
        return self._assess(point, steps, rows)

    def _noise(self) -> float:
        return float(self.score_error * self.root_curvature + EPSILON * np.sqrt(self.odds_against))

    def _assess(self, point: Point, steps: Steps, rows: RowErrors) -> Assessment:
        objective = self.objective
        of_sums = sum_errors(objective, point.theta, rows.terms)
        decrement = steps.decrement + rows.decrement
        decrement += np.hypot.reduce(self.deviations * of_sums, axis=None)
        if not decrement * rows.reach < tuning.EXISTS_BELOW:
            return Assessment()
        drift = objective.family.self_concordance * steps.drift
        rho = np.expm1(drift + 2 * decrement * rows.reach) + self.factor.rounding
        errors = 2 * rho * steps.decrement * self.reported_deviations + rows.carried
        errors += np.sqrt(np.square(self.responses * of_sums.ravel()).sum(axis=1)).reshape(
            errors.shape
        )
        allowed = tolerances(
            objective, point.theta + steps.newton_step, self.factor.hessian.squares
        )
        return Assessment(
            exists=True,
            overlaps=objective.data.is_penalised or self._overlaps(decrement, rows),
            independent=self._is_independent(),
            accurate=bool((errors <= allowed).all()),
            decrement=decrement - (1 - 2 * rho) * steps.decrement,
            errors=errors,
        )

    def _overlaps(self, decrement: float, rows: RowErrors) -> bool:
        """Along a separating direction, moving every entry by its slack adds to ν."""
        scaling = self.objective.scaling
        data = self.objective.data
        terms = rows.terms + np.abs(scaling.scaled_shift) * rows.terms[:, -1:]
        added = 2 * SLACK_ULPS * (terms * self.deviations).sum(axis=0)[: data.columns]
        room = tuning.EXISTS_BELOW / rows.reach - decrement
        if added @ np.maximum(data.resolution, SINGLE_EPSILON) < room:  # no need to look closer
            return True
        return bool(added @ np.maximum(data.resolution, surveyed_resolutions(data)) < room)

    def _is_independent(self) -> bool:
        """A v with vᵀHv = 1 has |vⱼ| ≤ sqrt((H⁻¹)ⱼⱼ), and its scores cannot all be within slack."""
        objective = self.objective
        spreads = np.sqrt(self.factor.hessian.squares / objective.total_weight)
        slack = SINGLE_SHARE_OF_SPREAD * np.maximum(spreads, objective.scaling.size)
        slack[objective.data.columns :] = 0
        by_score = self.deviations @ slack
        least = (
            by_score.max() if objective.data.l1 else by_score[objective.family.free_scores].min()
        )
        return bool(self.root_curvature * least < tuning.INDEPENDENT_BELOW)


def row_errors(
    objective: ScaledObjective,
    z: Floats,
    factor: Factor,
    responses: Floats | None,
    score_error: float,
    decrement: float,
) -> RowErrors:
    """What these rows contribute. Their errors are carried only if there are ``responses``."""
    family = objective.family
    r = objective.residuals(z)
    c = family.of_rivals(objective.curvatures(z), objective.data.y)
    error = 2 * EPSILON * family.of_rivals(np.abs(r), objective.data.y) + score_error * c
    lengths = row_lengths(objective, factor)
    # The bound may leave out any rows: those with no curvature, unless a step could bring some.
    stays_flat = 4 * decrement * lengths < np.abs(objective.margins(z))
    reach = family.self_concordance * lengths.max(where=(c > 0) | ~stays_flat, initial=0)
    noise = (error * lengths).sum(where=error > 0)
    carried = np.zeros(()) if responses is None else _carried(objective, responses, error)
    return RowErrors(reach, term_sizes(objective, r), noise, carried)


def _carried(objective: ScaledObjective, responses: Floats, error: Floats) -> Floats:
    """The most that these errors of the rows' residuals can do to each reported parameter."""
    carried = np.zeros(len(responses))
    for span in _short_spans(objective, len(carried)):
        z = objective.rows.block(span).times(responses.reshape(-1, objective.data.width))
        moves = objective.margins(z.reshape(len(carried), objective.data.scores, -1), span)
        matters = error[:, span] > 0
        carried += np.abs(moves[:, matters]) @ error[:, span][matters]
    return carried.reshape(objective.data.free.shape)


def row_lengths(objective: ScaledObjective, factor: Factor) -> Floats:
    """sqrt(xᵀH⁻¹x) for each row and rival. A margin is taken to be as long as both its scores."""
    data = objective.data
    roots = data.family.centred(factor.root).transpose(1, 0, 2)
    if len(factor.root) > data.width:
        roots = floats(np.linalg.qr(roots, mode="r"))  # the same lengths from fewer products
    lengths = np.empty((data.scores, len(data)))
    for span in _short_spans(objective, roots.shape[1]):
        z = objective.rows.block(span).times(roots.reshape(-1, data.width))
        z = z.reshape(*roots.shape[:2], -1)
        lengths[:, span] = np.sqrt(np.einsum("kji,kji->ki", z, z))
        if np.isinf(lengths[:, span]).any():
            lengths[:, span] = np.hypot.reduce(z, axis=1)
    if data.scores == 1:
        return lengths
    own = np.take_along_axis(lengths, data.y.astype(np.intp)[None], axis=0)
    return floats(own + data.family.of_rivals(lengths, data.y))


def _short_spans(objective: ScaledObjective, tables: int) -> list[slice]:
    """Rows few enough to hold their scores by so many tables."""
    count = tuning.GRAM_ENTRIES // (objective.data.scores * tables)
    return spans(len(objective.data), max(count, CHUNK_ROWS))
