"""How a problem's rows were drawn, which decides its errors and their degrees of freedom."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from reflr.display import counted
from reflr.errors import InputError
from reflr.numerics.arrays import AnyArray, Floats, Indices, floats, read_only
from reflr.problem import Problem, altered

Errors = Literal["model", "robust", "cluster", "survey"]


@dataclass(frozen=True)
class Sampling:
    """The independent draws behind a sandwich: the clusters or, without any, the rows.

    Attributes:
        cluster: That of each of the problem's rows. It means nothing for a row with no copies.
        copies: How many draws each cluster stands for. Only a row's frequency weight is not 1.
        stratum: That of each cluster, or ``None`` if the draws are not centred within strata.
        clusters, strata: How many hold any weight.
    """

    cluster: Indices
    copies: Floats
    stratum: Indices | None
    clusters: int
    strata: int

    @property
    def design_df(self) -> float:
        """The clusters less the strata. Robust errors alone use the normal distribution."""
        return np.inf if self.stratum is None else float(self.clusters - self.strata)


def drawn_by(problem: Problem) -> list[str]:
    """Those of the problem's options that say its rows are not a simple random sample."""
    options = "sampling_weight", "clusters", "strata"
    return [name for name in options if getattr(problem, name) is not None]


def kind_of_errors(problem: Problem, errors: str | None) -> Errors:
    """The errors that were asked for or, by default, the valid ones."""
    if errors == "model":
        return "model"
    if drawn := drawn_by(problem):
        return "cluster" if drawn == ["clusters"] else "survey"
    return "robust" if errors else "model"


def with_mean_weight_one(problem: Problem) -> Problem:
    """The problem with its sampling weights, if any, on a scale that does not depend on theirs."""
    if problem.sampling_weight is None:
        return problem
    shares = problem.sampling_weight / problem.sampling_weight.max()
    weights = read_only(shares / shares[shares > 0].mean())
    data = problem.observations
    data = replace(data, weight_factors=(weights[data.sources()], *data.weight_factors[1:]))
    return altered(problem, sample_weight=weights, sampling_weight=weights, observations=data)


def sampling_of(problem: Problem) -> Sampling:
    """Raise ``InputError`` if there are too few draws for a sandwich.

    A row with a sampling weight of 0 was drawn, but lies outside the domain under study. As in R's
    survey package, it counts in the variance, and not in the degrees of freedom. A row with a
    frequency weight of 0 does not exist.
    """
    rows = np.arange(len(problem.y))
    weights = np.ones(len(rows)) if problem.sample_weight is None else problem.sample_weight
    counts = weights if problem.sampling_weight is None else np.ones(len(rows))
    stratum = np.zeros_like(rows) if problem.strata is None else _codes(problem.strata)
    keys = rows if problem.clusters is None else stratum * len(rows) + _codes(problem.clusters)
    exists = np.flatnonzero(counts)
    cluster = np.zeros_like(rows)
    _, first, cluster[exists] = np.unique(keys[exists], return_index=True, return_inverse=True)
    first = exists[first]  # a row of each cluster
    copies = floats(counts[first]) if problem.clusters is None else np.ones(len(first))
    held = np.bincount(cluster, weights) > 0
    sampling = Sampling(
        cluster=cluster,
        copies=copies,
        stratum=_codes(stratum[first]) if drawn_by(problem) else None,
        clusters=round(copies[held].sum()),
        strata=len(np.unique(stratum[first[held]])),
    )
    _require_two_in_each_stratum(problem, sampling, first)
    require_enough(problem, sampling)
    return sampling


def _codes(labels: AnyArray) -> Indices:
    return np.unique(labels, return_inverse=True)[1]


def _unit(problem: Problem) -> str:
    return "row" if problem.clusters is None else "cluster"


def _require_two_in_each_stratum(problem: Problem, sampling: Sampling, first: Indices) -> None:
    if problem.strata is None or sampling.stratum is None:
        return
    sizes = np.round(np.bincount(sampling.stratum, sampling.copies))
    if not len(alone := first[sizes[sampling.stratum] < 2]):
        return
    row = alone.min()
    given = row if problem.source is None else problem.source.rows[row]
    raise alone_in_stratum(problem, problem.strata.item(row), given, len(alone))


def alone_in_stratum(problem: Problem, stratum: object, row: int, count: int) -> InputError:
    """The error for the first of ``count`` strata that have one draw each."""
    others = f" So it is with {count - 1:,} more." if count > 1 else ""
    return InputError(
        f"The stratum {stratum!r} (see row {row}) has only one "
        f"{_unit(problem)}, so its variance cannot be estimated.{others} Merge it with a similar "
        "stratum. To study part of a survey, keep the other rows, with a sampling_weight of 0."
    )


def require_enough(problem: Problem, sampling: Sampling) -> None:
    """Raise ``InputError`` unless the draws leave a degree of freedom."""
    terms = len(problem.term_names)
    if sampling.clusters - sampling.strata >= terms:
        return
    within = f" in {sampling.strata:,} strata" if sampling.strata > 1 else ""
    raise InputError(
        f"Too few {_unit(problem)}s for sandwich errors: {counted(terms, 'term')}{within} need at "
        f"least {terms + sampling.strata:,}, but the problem has {sampling.clusters:,}. Use fewer "
        "terms."
    )
