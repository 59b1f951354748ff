"""The search itself: Newton's method in ever more careful arithmetic."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from reflr.arrays import Floats
from reflr.observations import Observations
from reflr.solver.accuracy import Assessment, ErrorEstimate
from reflr.solver.design import Design, design_for
from reflr.solver.factor import Factor, Method
from reflr.solver.newton import TRUSTED_DRIFT, Arithmetic, iterates
from reflr.solver.passes import Point, compensated_pass, plain_pass
from reflr.solver.start import start

CLOSE = 1e-7  # while a step still moves the scores by more, an error estimate would be wasted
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

    def answer(self) -> Sequence[Fraction] | Sequence[float]:
        """:meth:`parameters`, but left as floats if they are in the user's units already."""
        if self.design.changes_units:
            return self.parameters()
        return list((self.point.theta + self.step).tolist())

    def parameters(self) -> list[Fraction]:
        """The point plus its last step, in the user's units. Zero if the search overflowed."""
        theta = self.point.theta + self.step
        if not np.isfinite(theta).all():
            return [Fraction(0)] * len(theta)
        values = [Fraction(value) for value in theta.tolist()]
        if self.design.shift.any():  # a shift magnifies what the sum above rounded away
            pairs = zip(self.point.theta.tolist(), self.step.tolist(), strict=True)
            values = [Fraction(value) + Fraction(step) for value, step in pairs]
        return self.design.original(values)


@np.errstate(all="ignore")
def first_attempt(data: Observations) -> Attempt:
    """The tuned path, in plain float64. Most problems end here."""
    design = design_for(data)
    return _converge(design, *start(design), Arithmetic(plain_pass, Method.CHOLESKY_32))


def attempts(attempt: Attempt) -> Iterator[Attempt]:
    """The given attempt, then more careful ones that each carry on from the last."""
    yield attempt
    for arithmetic in CAREFUL:
        with np.errstate(all="ignore"):
            point = arithmetic.evaluate(attempt.design, attempt.point.theta + attempt.step)
            attempt = _converge(attempt.design, point, attempt.factor, arithmetic)
        yield attempt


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
        if iterate.drift > TRUSTED_DRIFT or not (close or iterate.stuck):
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
    if design.data.l2:
        return False
    z = point.z if design.data.offset is None else point.z - design.data.offset
    return bool((design.sign * z).min() > 1)
