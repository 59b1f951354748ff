"""The problems that people solve by mistake, in place of the one that they meant."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from reflr.arrays import Floats
from reflr.audit.measures import spreads, weights_of
from reflr.errors import ReflrError
from reflr.problem import Problem


@dataclass(frozen=True)
class Neighbour:
    """A cause, how its problem differs, and the given parameters in that problem's terms."""

    cause: str
    difference: str
    problem: Problem
    given: Floats


def changed(problem: Problem, **changes: Any) -> Problem:
    """The problem with some of its parts replaced."""
    names = ("X", "y", "sample_weight", "trials", "offset", "l2", "intercept")
    return Problem(**{name: getattr(problem, name) for name in names} | changes)


def with_penalised_intercept(problem: Problem, value: float = 1.0) -> Problem:
    """The intercept as one more column, which holds ``value`` and is penalised like the rest."""
    penalised = changed(
        problem, X=np.c_[problem.X, np.full(len(problem.X), value)], intercept=False
    )
    last = "intercept" if value == 1 else f"intercept / {value:g}"
    vars(penalised)["feature_names"] = (*problem.parameter_names[:-1], last)
    return penalised


def neighbours(problem: Problem, given: Floats) -> Iterator[Neighbour]:
    """Each differs from ``problem`` in one way, other than the strength of its ridge."""
    flipped = changed(problem, y=(1 if problem.trials is None else problem.trials) - problem.y)
    yield Neighbour("labels flipped", "with the other class as the positive one", flipped, given)
    if problem.intercept and given[-1] == 0:
        through_origin = changed(problem, intercept=False)
        yield Neighbour("no intercept", "without an intercept", through_origin, given[:-1])
    if problem.intercept:
        said = "with the intercept penalised like a coefficient"
        yield Neighbour("intercept penalised", said, with_penalised_intercept(problem), given)
    if problem.sample_weight is not None:
        unweighted = changed(problem, sample_weight=None)
        yield Neighbour("weights ignored", "with a weight of 1 on every row", unweighted, given)
    with suppress(ReflrError):  # a row of weight 0 may hold a value that overflows
        yield from _standardised(problem, given)


def known_strengths(problem: Problem) -> dict[float, str]:
    """What the usual slips make of ``l2``. Where two coincide, the likelier is named."""
    l2, rows, total = problem.l2, len(problem.X), float(weights_of(problem).sum())
    slips = [
        (l2 * rows, f"a factor of n = {rows:,}, as when the penalty is added to the mean loss"),
        (l2 / rows, f"a factor of 1/n, with n = {rows:,}"),
        (l2 * total, f"a factor of the total weight, {total:.6g}, as with a weighted mean loss"),
        (l2 / total, f"a factor of one over the total weight, {total:.6g}"),
        (l2 * 2, "a factor of 2, as when the penalty lacks its 1/2"),
        (l2 / 2, "a factor of 1/2"),
        (1.0, "an unasked default, such as scikit-learn's C=1"),
        (0.0, "the penalty was left out"),
        (1 / l2 if l2 else l2, "its inverse, as when l2 is passed as scikit-learn's C"),
    ]
    return {value: reason for value, reason in reversed(slips) if value != l2 and value < np.inf}


def _standardised(problem: Problem, given: Floats) -> Iterator[Neighbour]:
    """Tools differ in whether they centre, whether the deviation is weighted, and its divisor."""
    cause, unweighted = "standardised columns", changed(problem, sample_weight=None)
    for basis in [problem] if problem.sample_weight is None else [problem, unweighted]:
        mean = np.average(basis.observations.features(), axis=0, weights=weights_of(basis))
        deviation, count = spreads(changed(basis, intercept=True)), len(problem.X)
        for correction in (1.0, np.sqrt(count / (count - 1))):
            scale = np.where(deviation > 0, deviation * correction, 1)
            scaled = changed(problem, X=problem.X / scale)
            centred = changed(problem, X=(problem.X - mean) / scale)
            yield Neighbour(cause, "on standardised columns, and in those units", centred, given)
            yield Neighbour(cause, "on scaled columns, and in those units", scaled, given)
            rescaled = given * np.append(scale, [1.0] * problem.intercept)
            said = "with the ridge acting on standardised columns, as in glmnet"
            yield Neighbour(cause, said, scaled, rescaled)
