"""The estimates, each with the coordinates from which its error and its profile are read."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial

import numpy as np
from scipy import sparse

from reflr.display.progress import tracked
from reflr.inference.covariance.design import SamplingDesign
from reflr.inference.covariance.roots import Root
from reflr.inference.covariance.sandwich import Covariance, sandwich
from reflr.inference.firth.penalised_likelihood import maxima
from reflr.inference.likelihood.batched_profiles import limits_and_rises
from reflr.inference.likelihood.coordinates import Coordinates, coordinates_at_zero, coordinates_for
from reflr.inference.likelihood.optimum import Optimum
from reflr.inference.likelihood.profile import Profile, require_moderate_scores
from reflr.inference.separation.extended_mle import OptimumAtInfinity
from reflr.inference.separation.score_limits import ScoreLimits
from reflr.numerics.arrays import Floats, Indices, dense, floats
from reflr.problem import Problem

STACKED_PARAMETERS = 128  # at a time, so that a progress bar keeps moving,
STACKED_ENTRIES = 2**17  # or so many that their secants take some tens of megabytes
KEPT_OBJECTIVES = 4  # infinite estimates that share one may alternate with some that do not


@dataclass(frozen=True)
class Estimates:
    """Each row of ``contrasts`` combines the classes into one set of reported parameters.

    Attributes:
        coordinates: Those of every combination of the parameters that the data determine.
        infinite: By its place, the value of each parameter that diverges, and a function that
            makes its own coordinates if a profile needs them.
        limits: Under separation, where each linear function of the parameters tends.
    """

    optimum: Optimum
    contrasts: Floats
    coordinates: Coordinates
    infinite: dict[int, tuple[float, Callable[[], Coordinates]]] = field(default_factory=dict)
    limits: ScoreLimits | None = None

    @property
    def finite_values(self) -> Floats:
        """Under separation, only the combinations that the data determine mean anything."""
        return floats(self.contrasts @ self.optimum.values).ravel()

    @property
    def values(self) -> Floats:
        """Under separation, some are infinite or undetermined."""
        values = np.where(
            self.limits.diverging if self.limits else False, np.nan, self.finite_values
        )
        for j, (infinity, _) in self.infinite.items():
            values[j] = infinity
        return values

    def covariance(self, design: SamplingDesign | None) -> Covariance:
        """The inverse Hessian or, with a ``design``, the sandwich."""
        coordinates, objective = self.coordinates, self.coordinates.objective
        unit = np.sqrt(objective.weight_unit)
        tables = coordinates.to_user(self.contrasts @ objective.factor.root / unit)
        root = Root(tables.reshape(len(tables), tables.shape[1] * tables.shape[2]).T)
        if levels := objective.levels:
            own = sparse.csr_array(coordinates.to_terms[:, levels.places])
            own.data = own.data * objective.factor.own[0, levels.places][own.indices] / unit
            own.data *= coordinates.units.repeat(np.diff(own.indptr))
            root = Root(root.shared, own)
        return sandwich(objective, root, design) if design else Covariance(root, root)

    def profiles(self, target: float, wanted: Indices) -> Floats:
        """Three rows for the ``wanted`` parameters: their two limits, and their statistics.

        A limit is where the profile has risen by ``target``. A statistic is twice its rise at 0.
        """
        values, objective = self.values[wanted], self.coordinates.objective
        found = np.full((3, len(wanted)), np.nan)
        found[:, np.isnan(values)] = [[-np.inf], [np.inf], [0]]  # such a profile is level
        found[0, values == -np.inf], found[1, values == np.inf] = -np.inf, np.inf
        if np.isfinite(values).any():
            require_moderate_scores(objective)
        count = max(min(STACKED_ENTRIES // objective.origin.theta.size, STACKED_PARAMETERS), 1)
        places = np.flatnonzero(~np.isnan(values))
        for done, k in enumerate(tracked(places, len(places))):
            if objective.is_convex and not done % count:
                batch = places[done : done + count]
                if len(batch := batch[np.isfinite(values[batch])]):
                    found[:, batch] = self._together(target, wanted[batch])
            if np.isnan(found[:, k]).any():
                self._complete(target, int(wanted[k]), found[:, k])
        return found

    def _together(self, target: float, places: Indices) -> Floats:
        held, units = self._held(self.coordinates, places)
        anchors, objective = self.finite_values[places], self.coordinates.objective
        held = held.reshape(len(places), -1)
        lower, upper, rises = limits_and_rises(objective, held, -anchors / units, target)
        return floats([anchors + units * lower, anchors + units * upper, 2 * rises])

    def _complete(self, target: float, j: int, found: Floats) -> None:
        """Fill in what one parameter lacks, by the careful search."""
        coordinates = self.coordinates
        if j in self.infinite:
            coordinates = self.infinite[j][1]()
            require_moderate_scores(coordinates.objective)
        (held,), (unit,) = self._held(coordinates, np.array([j]))
        profile, anchor = Profile(coordinates.objective, held), self.finite_values[j]
        if np.isnan(found[2]):
            found[2] = 2 * profile.rise_at(-anchor / unit)
        for side in np.flatnonzero(np.isnan(found[:2])):
            found[side] = anchor + unit * profile.limit(2.0 * side - 1, target)

    def _held(self, coordinates: Coordinates, places: Indices) -> tuple[Floats, Floats]:
        """For each parameter, the table whose product with θ is its displacement, and its unit."""
        scores, terms = np.divmod(places, len(coordinates.units))
        of_terms = dense(coordinates.to_terms[terms])
        return self.contrasts[scores, :, None] * of_terms[:, None], coordinates.units[terms]


def by_likelihood(optimum: Optimum, contrasts: Floats) -> Estimates:
    """The maximum-likelihood estimates."""
    if not isinstance(optimum, OptimumAtInfinity):
        return Estimates(optimum, contrasts, coordinates_for(optimum.objective))
    pairs = optimum.pairs

    @lru_cache(KEPT_OBJECTIVES)
    def coordinates_with(tied: bytes) -> Coordinates:
        return pairs.with_tied(np.frombuffer(tied, np.intp))

    def own_coordinates(tied: Indices) -> Coordinates:
        return coordinates_with(tied.tobytes())

    infinite: dict[int, tuple[float, Callable[[], Coordinates]]] = {
        j: (sign * np.inf, partial(own_coordinates, tied))
        for j, sign, tied in optimum.infinite_parameters(contrasts)
    }
    coordinates = pairs.without(pairs.separated)
    return Estimates(optimum, contrasts, coordinates, infinite, ScoreLimits(pairs.cone))


def by_firth(problem: Problem) -> Iterator[Estimates]:
    """Firth's estimates. Better ones follow only if their profiles pass a higher maximum."""
    coordinates = coordinates_at_zero(problem, problem.observations)
    for theta, firth in maxima(coordinates.objective):
        optimum = Optimum(coordinates.to_user(theta), firth)
        yield Estimates(optimum, np.ones((1, 1)), replace(coordinates, objective=firth))


def contrasts_with(baseline: int, problem: Problem) -> Floats:
    """Each other class's score less the baseline's. The one score of two classes is that."""
    each = np.eye(len(problem.classes))
    return np.delete(each - each[baseline], baseline, 0) if problem.multinomial else np.ones((1, 1))
