"""A smaller model under a larger one's Firth penalty.

The penalty depends on the columns, so two models' own penalised likelihoods cannot be compared. The
smaller model is instead fitted as the larger one, held to the scores that the smaller can give.
"""

from collections.abc import Callable, Iterator

import numpy as np

from reflr.inference.firth.penalised_likelihood import Firth, maxima
from reflr.inference.firth.starts import shrunk_optima
from reflr.inference.likelihood.coordinates import coordinates_at_zero, least_squares
from reflr.inference.likelihood.deviance import deviance_of
from reflr.inference.likelihood.loss_difference import LossDifference, Rise
from reflr.inference.likelihood.minimisation import local_minima, minima_from, not_reached
from reflr.numerics.arrays import Floats, floats
from reflr.problem import Problem


class Restricted(Firth):
    """Firth's objective, on which no step changes ``constraints @ θ``."""

    def __init__(self, objective: LossDifference, constraints: Floats) -> None:
        super().__init__(objective, objective.origin.z)
        self.constraints = constraints

    def starts(self, found: list[Rise], held: Floats | None) -> Iterator[Floats]:
        return super().starts(found, self.constraints)

    def inverse(self, point: Rise, progress: float = 0.0) -> Callable[[Floats], Floats]:
        root = (point.factor or self.qr_factor(point)).root[:, 0]
        free = _complement(self.constraints @ root.T) @ root
        return lambda g: floats(g @ free.T @ free / self.weight_unit)


def penalised_deviances(smaller: Problem, larger: Problem) -> tuple[float, float]:
    """Each nested problem's least deviance under the larger's penalty, which is 0 at its best."""
    many = coordinates_at_zero(larger, larger.observations).objective
    for theta, firth in maxima(many):
        has_terms = smaller.observations.width > 0  # if not, it is the one point where θ is 0
        rise = _least_rise(smaller, many, firth) if has_terms else firth.at(-theta).rise
    after = deviance_of(firth)
    return after + 2 * rise, after


def _least_rise(smaller: Problem, many: LossDifference, firth: Firth) -> float:
    few = coordinates_at_zero(smaller, smaller.observations).objective
    columns = (few.sample.times(each[None]) for each in np.eye(few.data.width))
    basis = np.vstack([least_squares(many, column) for column in columns])
    _, z, shrunk = shrunk_optima(few)
    starts = least_squares(many, z - firth.origin.z) + np.array([*shrunk]) @ basis
    restricted = Restricted(firth, _complement(basis))
    if not (known := minima_from(restricted, starts)):
        raise not_reached()
    rise = local_minima(restricted, known)[0].rise
    firth.better = restricted.better  # which makes the search for the larger's best go on
    return rise


def _complement(vectors: Floats) -> Floats:
    """An orthonormal row for each direction that is at right angles to these rows."""
    return floats(np.linalg.qr(vectors.T, mode="complete")[0][:, len(vectors) :].T)
