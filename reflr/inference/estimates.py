"""``infer`` itself."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import erfinv

from reflr.arrays import Floats, Indices, read_only
from reflr.display import with_progress
from reflr.errors import InputError
from reflr.inference.coordinates import accurate_factor, coordinates_for
from reflr.inference.deviance import deviance, null_deviance, saturated_log_likelihood
from reflr.inference.firth import maximum
from reflr.inference.limits import Limit, limit_of, require_unpenalised, runaways
from reflr.inference.profile import Profile
from reflr.inference.surface import Likelihood
from reflr.inference.table import Inference
from reflr.inputs.labels import position_of
from reflr.inputs.numbers import flag, positive
from reflr.problem import Problem


def infer(
    problem: Problem,
    *,
    level: float = 0.95,
    intervals: Literal["profile", "wald"] = "profile",
    firth: bool = False,
    baseline: object = None,
    progress: bool = False,
) -> Inference:
    """Estimates with their standard errors, intervals and tests.

    Weights count as frequencies: a weight of k is k independent observations. A separated binary
    problem gets a table too, in which an estimate may be infinite or undetermined.

    Args:
        problem: With no penalty, and at most 5,000 parameters.
        level: The confidence of the intervals.
        intervals: ``"profile"`` for profile-likelihood intervals and likelihood-ratio tests, or
            ``"wald"`` for both from the standard errors. Either way, an interval leaves out 0
            exactly when its p-value is below ``1 - level``.
        firth: Whether to maximise Firth's penalised likelihood, whose estimates are always finite.
            It is for two classes. Those estimates are tested, not proved.
        baseline: The class against which a multinomial problem's others are set. By default it is
            the first.
        progress: Whether to count the profiles on a progress bar.

    Raises:
        RankDeficientError: If columns are linearly dependent.
        SeparationError: If a multinomial problem is separated.
        InputError: If there is a penalty.

    >>> table = infer(Problem([0, 1], [3, 5], trials=[10, 5]))
    >>> print(table.estimates.round(3), table.lower.round(3))
    [   inf -0.847] [ 1.15  -2.383]
    """
    require_unpenalised(problem)
    if positive(level, "level") >= 1:
        raise InputError(f"level must be between 0 and 1, such as 0.95, but is {level!r}.")
    if not isinstance(intervals, str) or intervals not in ("profile", "wald"):
        raise InputError(f'intervals must be "profile" or "wald", but is {intervals!r}.')
    if flag(firth, "firth") and problem.multinomial:
        raise InputError("firth=True is for two classes, so it does not go with multinomial=True.")
    names, mixing, baseline = _contrasts(problem, baseline)
    limit = limit_of(problem)
    with np.errstate(all="ignore"):
        found = _by_firth(problem) if firth else _by_likelihood(problem, limit, mixing)
        table, target = _Columns(len(names), found), float(erfinv(level)) ** 2
        terms = [*found.terms, *([] if firth else _infinite(problem, limit))]
        for term in with_progress(terms, "infer", shown=progress, total=len(terms)):
            table.fill(term, target, by_profile=intervals == "profile")
        null = null_deviance(problem)
    rows = np.ones(len(problem.y)) if problem.sample_weight is None else problem.sample_weight
    return Inference(
        tuple(names),
        *(read_only(each) for each in table.columns()),
        deviance=found.deviance,
        null_deviance=null,
        log_likelihood=saturated_log_likelihood(problem) - found.deviance / 2,
        residual_df=float(np.sum(rows, where=problem.trials != 0)) - len(names),
        level=float(level),
        intervals=intervals,
        firth=bool(firth),
        baseline=baseline,
        separation=limit.separation,
        _subject=_subject(problem, baseline),
        _maxima=max((len(term.surface.hollows) for term in found.terms), default=1),
        _weighted=problem.sample_weight is not None,
        _intercepts=tuple(
            np.resize(np.arange(len(problem.term_names)) >= problem.X.shape[1], len(names))
        ),
    )


@dataclass(frozen=True)
class _Term:
    """A reported parameter, which is ``anchored + unit * (reader @ d)`` on its surface."""

    place: int
    estimate: float
    anchored: float
    unit: float
    reader: Floats
    surface: Likelihood


@dataclass(frozen=True)
class _Found:
    """The finite terms, a root of their covariance, and the deviance."""

    terms: list[_Term]
    root: Floats
    deviance: float


class _Columns:
    """The table's numbers. A term that is never filled in is undetermined."""

    def __init__(self, size: int, found: _Found) -> None:
        self.estimates, self.statistics = np.full(size, np.nan), np.zeros(size)
        self.errors, self.lower, self.upper = np.outer([1, -1, 1], np.full(size, np.inf))
        self.covariance, places = (
            np.full((size, size), np.nan),
            [term.place for term in found.terms],
        )
        np.fill_diagonal(self.covariance, np.inf)
        self.covariance[np.ix_(places, places)] = found.root @ found.root.T
        self.errors[places] = np.hypot.reduce(found.root, axis=1, initial=0)

    def fill(self, term: _Term, target: float, by_profile: bool) -> None:
        """The limits lie where the profile, or its parabola, has risen by ``target``."""
        j = term.place
        self.estimates[j] = term.estimate
        if by_profile:
            profile = Profile(term.surface, term.reader)
            for way, limits in ((-1.0, self.lower), (1.0, self.upper)):
                if way * term.estimate < np.inf:
                    limits[j] = term.anchored + term.unit * profile.limit(way, target)
            self.statistics[j] = 2 * profile.rise_at(-term.anchored / term.unit)
        elif np.isfinite(term.estimate):
            reach = np.sqrt(2 * target) * self.errors[j]
            self.lower[j], self.upper[j] = term.estimate - reach, term.estimate + reach
            self.statistics[j] = (term.estimate / self.errors[j]) ** 2

    def columns(self) -> tuple[Floats, ...]:
        return self.estimates, self.errors, self.lower, self.upper, self.statistics, self.covariance


def _contrasts(problem: Problem, baseline: object) -> tuple[list[str], Floats, object]:
    """The reported parameters' names, how each row of them mixes the classes, and the baseline."""
    if not problem.multinomial:
        if baseline is not None:
            raise InputError(
                "baseline is for a multinomial problem. For two classes, see positive."
            )
        return problem.parameter_names, np.ones((1, 1)), None
    k = 0 if baseline is None else position_of(baseline, problem.classes, "baseline")
    labels, each = problem.classes.tolist(), np.eye(len(problem.classes))
    names = [f"{c}:{term}" for c in labels[:k] + labels[k + 1 :] for term in problem.term_names]
    return names, np.delete(each - each[k], k, axis=0), labels[k]


def _by_likelihood(problem: Problem, limit: Limit, mixing: Floats) -> _Found:
    peak, total = limit.peak, deviance(problem, limit.peak.z, limit.tied)
    if not limit.determined.any():
        return _Found([], np.zeros((0, 0)), total)
    coordinates = coordinates_for(peak.data, peak.z)
    design = coordinates.design
    readers = np.kron(mixing @ design.link.centring, coordinates.to_terms)
    values = (mixing @ peak.values.reshape(mixing.shape[1], -1)).ravel()
    units, surface = np.resize(coordinates.units, len(values)), Likelihood(design, peak.z)
    places = (len(limit.determined) * np.arange(len(mixing))[:, None] + peak.places).ravel()
    finite = np.resize(limit.determined[peak.places], len(values))
    return _finite(places[finite], values[finite], units[finite], readers[finite], surface, total)


def _by_firth(problem: Problem) -> _Found:
    data = problem.observations
    if (total := data.weights().sum()) < data.width:
        raise InputError(
            f"Weights count as frequencies, and these add up to {total:.3g}: less than one "
            "observation a parameter, so Firth's penalty would swamp the data. Pass counts."
        )
    coordinates = coordinates_for(data, np.zeros(len(data)))
    (theta, surface), readers = maximum(coordinates.design), coordinates.to_terms
    values, total = coordinates.units * (readers @ theta), deviance(problem, surface.z)
    return _finite(np.arange(data.width), values, coordinates.units, readers, surface, total)


def _finite(
    places: Indices,
    values: Floats,
    units: Floats,
    readers: Floats,
    surface: Likelihood,
    total: float,
) -> _Found:
    root = readers @ accurate_factor(surface.design, surface.z).root / np.sqrt(surface.unit)
    each = zip(places.tolist(), values, values, units, readers, strict=True)
    return _Found([_Term(*term, surface) for term in each], units[:, None] * root, total)


def _infinite(problem: Problem, limit: Limit) -> Iterator[_Term]:
    for j, sign, peak in runaways(problem.observations, limit):
        coordinates = coordinates_for(peak.data, peak.z * ~peak.separated)
        k, surface = (
            peak.places.tolist().index(j),
            Likelihood(coordinates.design, peak.z, peak.separated),
        )
        unit, reader = coordinates.units[k], coordinates.to_terms[k]
        yield _Term(j, sign * np.inf, peak.values[k], unit, reader, surface)


def _subject(problem: Problem, baseline: object) -> str:
    if problem.multinomial:
        return f"each class against {baseline!r}"
    negative, positive = problem.classes.tolist()
    return "success" if problem.trials is not None else f"{positive!r} against {negative!r}"
