"""The search itself: Newton's method in ever more careful arithmetic."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from reflr.arrays import AnyArray, Floats, Indices
from reflr.limits import MOST_FITTED_PARAMETERS
from reflr.observations import Observations
from reflr.solver import matrix_free, products
from reflr.solver.accuracy import Assessment, ErrorEstimate
from reflr.solver.design import Design
from reflr.solver.factor import Factor
from reflr.solver.gram import Method
from reflr.solver.newton import TRUSTED_DRIFT, Arithmetic, iterates
from reflr.solver.passes import Point, change_in_scores, compensated_pass, plain_pass, rough_pass
from reflr.solver.start import base_rate, start
from reflr.solver.stepping import Pass
from reflr.solver.survey import design_for

CLOSE = 1e-7  # while a step still moves the scores by more, an error estimate would be wasted
PLAIN = Arithmetic(plain_pass, Method.CHOLESKY_32)
CAREFUL = (
    Arithmetic(compensated_pass, Method.CHOLESKY_32),
    Arithmetic(compensated_pass, Method.QR, always_fresh=True),
)


@dataclass(frozen=True)
class Attempt:
    """Where one arithmetic ended, and what the error estimate says of that place."""

    design: Design
    point: Point
    factor: Factor | None
    step: Floats
    assessment: Assessment

    @np.errstate(all="ignore")
    def answer(self) -> Floats:
        """The outputs of the point plus its last step, in the user's units."""
        design, data = self.design, self.design.data
        table = design.outputs(self.point.theta + self.step).reshape(-1, data.width)
        table[:, : data.columns] *= design.scale
        if design.shift.any() and np.isfinite(table).all():
            # A shift magnifies what the sum above rounded away.
            shifted = np.flatnonzero(design.shift)
            terms = [Fraction(design.shift[j]) * Fraction(design.scale[j]) for j in shifted]
            exact = self._exact(np.append(shifted, data.columns))
            table[:, -1] = data.outputs(exact[:, -1] - exact[:, :-1] @ np.array(terms))
        return table.ravel()

    def scores(self) -> Floats:
        """The scores at the point plus its last step."""
        return self.design.link.anchored(self.point.z + change_in_scores(self.design, self.step))

    def parameters(self) -> list[Fraction]:
        """The point plus its last step, in the user's units. Zero if the search overflowed."""
        if not np.isfinite(self.point.theta + self.step).all():
            return [Fraction(0)] * len(self.step)
        return self.design.original(list(self._exact(np.arange(self.design.data.width)).ravel()))

    def _exact(self, places: Indices) -> AnyArray:
        shape, exact = (self.design.data.contrasts, -1), np.frompyfunc(Fraction, 1, 1)
        theta, step = (each.reshape(shape)[:, places] for each in (self.point.theta, self.step))
        return np.asarray(exact(theta) + exact(step))


@np.errstate(all="ignore")
def first_attempt(data: Observations, near: Floats | None = None) -> Attempt:
    """The tuned path, in plain float64, perhaps from parameters ``near`` the optimum."""
    design = design_for(data)
    point = None if near is None else plain_pass(design, design.from_original(near))
    if point is not None and not np.isfinite(point.gradient).all():
        point = None
    if products.suit(data):
        attempt = _by_products(design, point or rough_pass(design, base_rate(design)), plain_pass)
        if attempt.assessment.accurate or data.parameters > MOST_FITTED_PARAMETERS:
            return attempt
        point = attempt.point
    return _converge(design, *((point, None) if point else start(design)), PLAIN)


def attempts(attempt: Attempt) -> Iterator[Attempt]:
    """The given attempt, then more careful ones that each carry on from the last."""
    design = attempt.design
    yield attempt
    if design.data.parameters > MOST_FITTED_PARAMETERS:
        with np.errstate(all="ignore"):
            attempt = _by_products(design, _resumed(attempt), compensated_pass)
        yield attempt
        return
    for arithmetic in CAREFUL:
        with np.errstate(all="ignore"):
            attempt = _converge(design, _resumed(attempt), attempt.factor, arithmetic)
        yield attempt


def best_attempt(first: Attempt) -> Attempt:
    """The first of :func:`attempts` that is accurate, or else the last."""
    for attempt in attempts(first):
        if attempt.assessment.accurate:
            break
    return attempt


def _resumed(attempt: Attempt) -> Point:
    return compensated_pass(attempt.design, attempt.point.theta + attempt.step)


def _by_products(design: Design, point: Point, evaluate: Pass) -> Attempt:
    point, step, assessment = matrix_free.converge(design, point, evaluate)
    return Attempt(design, point, None, step, assessment)


def _converge(
    design: Design, point: Point, factor: Factor | None, arithmetic: Arithmetic
) -> Attempt:
    """Iterate until the answer is good, or until this arithmetic can do no more."""
    estimate = None
    for iterate in iterates(design, point, factor, arithmetic):
        if isinstance(iterate, Point):
            point = iterate
            break
        point = iterate.point
        if iterate.moved > 0.5 and _separates(design, point):
            break
        close = iterate.decrement < CLOSE * np.sqrt(iterate.factor.sums.curvature)
        if iterate.drift > TRUSTED_DRIFT or point.rough or not (close or iterate.stuck):
            continue
        if estimate is None or estimate.factor is not iterate.factor:
            estimate = ErrorEstimate(design, iterate, arithmetic.evaluate is compensated_pass)
        assessment = estimate.quick(iterate)
        if not (assessment.accurate and assessment.robust):
            if not (iterate.stuck or estimate.at_noise_floor(iterate)):
                continue
            assessment = estimate.sharp(iterate)
        step = iterate.step if assessment.exists else np.zeros_like(iterate.step)
        return Attempt(design, point, iterate.factor, step, assessment)
    return Attempt(design, point, None, np.zeros_like(point.theta), Assessment())


def _separates(design: Design, point: Point) -> bool:
    """With no penalty and every row on its own side, further steps would only run off."""
    if design.data.is_penalised:
        return False
    z = point.z if design.data.offset is None else point.z - design.data.offset
    return bool(design.link.margins(z).min() > 1)
