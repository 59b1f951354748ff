"""The search for a smooth optimum: Newton's method in ever more careful arithmetic."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from reflr.data.limits import MOST_FITTED_PARAMETERS
from reflr.fitting import tuning
from reflr.fitting.accuracy import ErrorEstimate
from reflr.fitting.accuracy_by_products import ProductEstimate
from reflr.fitting.factor import Factor, Method
from reflr.fitting.factor_steps import FactorSteps
from reflr.fitting.interior_point import in_row_span, interior_point
from reflr.fitting.objective import ObjectiveLine, Point, Precision, ScaledObjective
from reflr.fitting.preconditioners import (
    BlockJacobi,
    Jacobi,
    RowSpan,
    Woodbury,
    stronger_preconditioner,
)
from reflr.fitting.products import HessianProducts, ProductSteps, products_suit
from reflr.fitting.promise import Assessment, is_tiny
from reflr.fitting.start import base_rate, sample_of, start
from reflr.numerics.arrays import AnyArray, Floats, floats
from reflr.numerics.compensated import on_grid, split_dot, split_sum
from reflr.numerics.newton import Iterate, newton
from reflr.numerics.rationals import fractions


@dataclass(frozen=True)
class Attempt:
    """Where one arithmetic ended, its last step, and what the error estimate says of their sum."""

    objective: ScaledObjective
    point: Point
    step: Floats
    factor: Factor | None = None
    assessment: Assessment = field(default_factory=Assessment)
    products: HessianProducts | None = None

    @np.errstate(all="ignore")
    def answer(self) -> Floats:
        """The table that a model reports."""
        data = self.objective.data
        scaling = self.objective.scaling
        theta = self.point.theta
        if data.scores == 1 and not np.count_nonzero(scaling.shift):
            return floats((theta + self.step) * scaling.scale)
        # A shift, or the centring of classes, would magnify what that sum rounds away.
        large = theta * scaling.scale
        small = scaling.to_user(self.step)
        if data.intercept:
            terms = [theta[:, -1], *split_dot(theta, -scaling.scaled_shift, axis=1)]
            large[:, -1], remainder = split_sum(np.array(terms))
            small[:, -1] += remainder
        rounded = on_grid(large, 2 * data.scores * np.abs(large).max(axis=0))
        table = data.centred(rounded) + data.centred((large - rounded) + small)
        return floats(np.where(np.isfinite(table), table, data.centred(large + small)))

    @cached_property
    def scores(self) -> Floats:
        objective = self.objective
        return objective.family.normalised(self.point.z + objective.rows.times(self.step))

    @np.errstate(all="ignore")
    def resumed(self, objective: ScaledObjective) -> Point:
        return objective.at(self.point.theta + self.step)

    def exact(self) -> AnyArray:
        """The parameters in the user's units, as fractions. They are 0 if the search overflowed."""
        if not np.isfinite(self.point.theta + self.step).all():
            return fractions(np.zeros_like(self.step))
        theta = fractions(self.point.theta) + fractions(self.step)
        return self.objective.data.against_baseline(
            self.objective.scaling.to_user(theta, fractions)
        )


@np.errstate(all="ignore")
def first_attempt(objective: ScaledObjective, near: Floats | None = None) -> Attempt:
    """The quick one, in plain float64, perhaps from scaled parameters ``near`` the optimum."""
    if not objective.data.parameters:
        nothing = np.zeros(objective.data.free.shape)
        assessment = Assessment(exists=True, overlaps=True, independent=True, accurate=True)
        assessment = replace(assessment, decrement=0.0, errors=nothing)
        return Attempt(objective, objective.at(nothing), nothing, None, assessment)
    plain = replace(objective, precision=Precision.PLAIN)
    point = None if near is None else plain.at(near)
    if point and not np.isfinite(point.gradient).all():
        point = None
    data = objective.data
    # Only a cold start with a ridge alone is worth the interior-point method.
    is_cold = point is None and bool(data.l2) and not data.rows.is_sparse
    if products_suit(data):
        attempt = _by_products(plain, point or objective.at(base_rate(objective)), Jacobi)
        # On text the usual cause of failure is rare words that tie, which a matrix cannot mend.
        if attempt.assessment.accurate or (data.rows.is_sparse and not data.l2):
            return attempt
        is_exact = stronger_preconditioner(data) in (Woodbury, RowSpan)
        if data.parameters > MOST_FITTED_PARAMETERS or is_exact:
            return _by_stronger_products(attempt, is_cold and not attempt.assessment.exists)
        if attempt.assessment.exists:  # only digits are wanting, which more care will find
            return attempt
        point = None if is_cold else attempt.point
    if point:
        return _by_factor(plain, point, None, Method.CHOLESKY_32)
    is_dear = data.scores > 1 and data.parameters >= tuning.FEWEST_INTERIOR_PARAMETERS
    if is_cold and is_dear and not sample_of(objective):
        return _by_factor(plain, objective.at(interior_point(objective)), None, Method.CHOLESKY_64)
    return _by_factor(plain, *start(objective), Method.CHOLESKY_32)


def _by_stronger_products(failed: Attempt, is_cold: bool) -> Attempt:
    """Another try without a matrix, if there is a better preconditioner than Jacobi's."""
    objective = failed.objective
    kind = stronger_preconditioner(objective.data)
    if kind is Jacobi:
        return failed
    if not is_cold:
        return _by_products(objective, failed.point, kind)
    if kind is RowSpan:
        theta = in_row_span(objective)
    else:
        theta = interior_point(objective, kind if kind is BlockJacobi else None)
    return _by_products(objective, objective.at(theta), kind)


def attempts(attempt: Attempt) -> Iterator[Attempt]:
    """The given attempt, then more careful ones that each carry on from the last."""
    yield attempt
    objective = replace(attempt.objective, precision=Precision.COMPENSATED)
    if attempt.products:
        attempt = _by_products(objective, attempt.resumed(objective), attempt.products.kind)
        yield attempt
        if (better := _refined(attempt)) is not attempt:
            yield (attempt := better)
    if objective.data.parameters <= MOST_FITTED_PARAMETERS:
        for method in (Method.CHOLESKY_32, Method.QR):
            attempt = _by_factor(objective, attempt.resumed(objective), attempt.factor, method)
            yield attempt
            if (better := _refined(attempt)) is not attempt:
                yield better


@np.errstate(all="ignore")
def _refined(attempt: Attempt) -> Attempt:
    """Iterative refinement, unless the problem is so small that a proof costs no more."""
    data = attempt.objective.data
    if is_tiny(data) or not (data.is_penalised or attempt.assessment.exists):
        return attempt
    from reflr.fitting.refinement import refined_by_factor, refined_by_products

    found = None
    if attempt.factor:
        found = refined_by_factor(attempt.objective, attempt.point, attempt.step, attempt.factor)
    elif attempt.products:
        found = refined_by_products(
            attempt.objective, attempt.point, attempt.step, attempt.products
        )
    return replace(attempt, step=found[0], assessment=found[1]) if found else attempt


def best_attempt(first: Attempt) -> Attempt:
    """The first of :func:`attempts` that is accurate, or else the last."""
    for attempt in attempts(first):
        if attempt.assessment.accurate:
            break
    return attempt


def _iterates(
    objective: ScaledObjective, point: Point, steps: FactorSteps | ProductSteps
) -> Iterator[Iterate[Point]]:
    """Newton's method. One that began with rough sums keeps to them until it is nearly done."""

    def line(point: Point, step: Floats) -> ObjectiveLine:
        precision = objective.precision if steps.is_nearly_done else point.precision
        return replace(objective, precision=precision).line(point, step)

    return newton(point, steps, line, tuning.MOST_STEPS)


@np.errstate(all="ignore")
def _by_products(objective: ScaledObjective, point: Point, kind: type[Jacobi]) -> Attempt:
    steps = ProductSteps(objective, point.z, kind)
    point = deque(_iterates(objective, point, steps), maxlen=1)[0].point
    if not steps.has_arrived:
        return Attempt(objective, point, np.zeros_like(point.theta), products=steps.hessian)
    point = objective.at(point.theta) if point.precision is Precision.ROUGH else point
    step, assessment = ProductEstimate(objective, steps.hessian, point).last_step(steps.expected)
    return Attempt(objective, point, step, None, assessment, steps.hessian)


@np.errstate(all="ignore")
def _by_factor(
    objective: ScaledObjective, point: Point, factor: Factor | None, method: Method
) -> Attempt:
    """Iterate until the answer is good, or until this arithmetic can do no more."""
    steps = FactorSteps(objective, factor, method)
    estimate = None
    # A penalised optimum exists, so a search that has not shown one yet has further to go.
    is_last_resort = objective.data.is_penalised and method is Method.QR
    for iterate in _iterates(objective, point, steps):
        point = iterate.point
        if steps.factor is None or _runs_off(objective, iterate, steps.decrement):
            break
        is_close = steps.is_within(tuning.CLOSE) or steps.is_stuck
        if not is_close or steps.drift > tuning.TRUSTED_DRIFT or point.precision is Precision.ROUGH:
            continue
        if estimate is None or estimate.factor is not steps.factor:
            estimate = ErrorEstimate(objective, steps.factor, point)
        assessment = estimate.quick(point, steps)
        if not assessment.is_final:
            if not (steps.is_stuck or estimate.is_at_noise_floor(point, steps)):
                continue
            assessment = estimate.sharp(point, steps)
            if is_last_resort and not (assessment.exists or steps.is_stuck):
                continue
        step = steps.newton_step if assessment.exists else np.zeros_like(point.theta)
        return Attempt(objective, point, step, steps.factor, assessment)
    return Attempt(objective, point, np.zeros_like(point.theta))


def _runs_off(objective: ScaledObjective, iterate: Iterate[Point], decrement: float) -> bool:
    """Whether the classes look separated, so that a search for the direction should come first.

    They are if every row is well on its own side. They may be if a long step has left next to
    nothing to gain. That is worth a look only where the next Hessians would be dear. A lasso's
    active set may have no optimum either, if a step has flung a coefficient to the wrong sign.
    """
    data = objective.data
    if data.signs is not None and tuning.FAR < iterate.moved < np.inf:
        return bool((iterate.point.theta * data.signs < 0).any())
    if data.is_penalised or not tuning.RUNNING_OFF < iterate.moved < np.inf:
        return False
    is_dear = data.scores > 1 and len(data) * data.parameters**2 > tuning.DEAR_HESSIAN
    if is_dear and objective.precision is Precision.PLAIN and decrement < tuning.NOTHING_TO_GAIN:
        return True
    z = iterate.point.z if objective.offset is None else iterate.point.z - objective.offset
    return bool(objective.margins(z).min() > tuning.WELL_APART)
