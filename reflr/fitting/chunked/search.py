"""Newton's method by passes: from the sample's optimum, until the error estimate is content."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from reflr.errors import ConvergenceError
from reflr.fitting import tuning
from reflr.fitting.accuracy import ErrorEstimate, RowErrors, row_errors
from reflr.fitting.attempts import Attempt, first_attempt
from reflr.fitting.chunked.passes import Passed, Passes, PassLine
from reflr.fitting.factor import Factor, Method, cheapest_method, damping_at, inverted
from reflr.fitting.objective import Precision, ScaledObjective, distance
from reflr.fitting.promise import Assessment
from reflr.numerics.arrays import Floats
from reflr.numerics.newton import newton


def start_of(passes: Passes) -> Floats:
    attempt = first_attempt(passes.objective)
    return np.nan_to_num(attempt.point.theta + attempt.step, posinf=0, neginf=0)


def smooth_optimum(passes: Passes, theta: Floats) -> Attempt:
    """In plain float64 or, if that falls short, with compensated sums. It may not be accurate."""
    if not passes.objective.data.parameters:
        return first_attempt(passes.objective)
    attempt = _attempt(passes, theta, cheapest_method(passes.objective))
    for method in (Method.CHOLESKY_64, Method.QR):
        if not attempt.assessment.accurate:
            careful = passes.changed(replace(passes.objective, precision=Precision.COMPENSATED))
            attempt = _attempt(careful, attempt.point.theta + attempt.step, method)
    return attempt


def require_accuracy(attempt: Attempt) -> Attempt:
    if not attempt.assessment.accurate:
        raise ConvergenceError(
            "float64 cannot give 12 digits of this optimum, and on Dask there is no higher "
            "precision. Look for a sentinel or for nearly dependent columns, or standardise."
        )
    return attempt


def _attempt(passes: Passes, theta: Floats, method: Method) -> Attempt:
    steps = _Steps(passes, method)
    objective = passes.objective
    point = passes.at(theta, method, 0 * theta)
    for iterate in newton(point, steps, steps.line, tuning.MOST_PASSES):
        point = iterate.point
        if steps.factor is None or iterate.step is None:
            break
        if steps.drift > tuning.TRUSTED_DRIFT:
            continue
        totals = point.totals
        estimate = ErrorEstimate(
            objective, steps.factor, point, totals.odds_against, totals.least_weight
        )
        assessment = estimate.quick(point, steps)
        if not assessment.accurate:
            if not (steps.is_stuck or estimate.is_at_noise_floor(point, steps)):
                continue
            assessment = _sharp(passes, estimate, point, steps)
        return Attempt(objective, point, steps.newton_step, steps.factor, assessment)
    return Attempt(objective, point, np.zeros_like(theta))


def _sharp(passes: Passes, estimate: ErrorEstimate, point: Passed, steps: "_Steps") -> Assessment:
    arguments = estimate.factor, estimate.followed, estimate.score_error, steps.decrement
    rows = passes.total(partial(_row_errors, point.theta, arguments), _added)
    return estimate.from_rows(point, steps, rows)


def _row_errors(
    theta: Floats, arguments: tuple[Factor, Floats | None, float, float], share: ScaledObjective
) -> RowErrors:
    return row_errors(share, share.scores_and_sums(theta)[0], *arguments)


def _added(results: Sequence[RowErrors]) -> RowErrors:
    return RowErrors(
        reach=float(np.max([each.reach for each in results])),
        terms=np.sum([each.terms for each in results], axis=0),
        decrement=sum(each.decrement for each in results),
        carried=np.sum([each.carried for each in results], axis=0),
    )


class _Steps:
    """Solves for each step. A pass makes a new Hessian unless the scores have hardly moved.

    Its attributes are those of :class:`~reflr.fitting.factor_steps.FactorSteps`.
    """

    def __init__(self, passes: Passes, method: Method) -> None:
        self.passes = passes
        self.method = method
        self.factor: Factor | None = None
        self.newton_step = np.zeros(())
        self.decrement = self.drift = np.inf
        self.is_stuck = False

    def __call__(self, point: Passed, moved: float) -> Floats | None:
        self.drift += moved  # at least how far any score is from the factor's
        if point.totals.hessian or self.drift > tuning.TRUSTED_DRIFT:
            self._factorise(point)
        if self.factor is None:
            return None
        decrement = self.factor.decrement(point.gradient)
        has_stalled = not decrement < tuning.STUCK_CONTRACTION * self.decrement
        self.is_stuck = moved < tuning.STUCK_WITHIN and has_stalled
        self.decrement = decrement
        self.newton_step = -self.factor.solve(point.gradient)
        return self.newton_step

    def line(self, point: Passed, step: Floats) -> PassLine:
        objective = self.passes.objective
        expected = self.drift + distance(objective.at(point.theta + step).z, point.z)
        method = self.method if not expected < tuning.REUSED_DRIFT else None
        return PassLine(
            lambda theta, move: self.passes.at(theta, method, move), objective.lasso, point, step
        )

    def _factorise(self, point: Passed) -> None:
        """By the first method that is accurate enough or, failing all, with damping."""
        passes = self.passes
        still = 0 * point.theta
        self.drift = 0.0
        hessian = point.totals.hessian
        for method in list(Method)[self.method :]:
            self.method = method
            hessian = hessian or passes.at(point.theta, self.method, still).totals.hessian
            if hessian and (factor := inverted(passes.objective, hessian, None)):
                self.factor = factor
                return
            hessian = None
        self.drift = np.inf
        damping = damping_at(point.z, passes.objective.total_weight)
        hessian = (
            passes.at(point.theta, self.method, still, damping).totals.hessian if damping else None
        )
        self.factor = inverted(passes.objective, hessian, None) if hessian else None
