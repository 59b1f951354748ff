"""The problems that people solve by mistake, in place of the one that they meant."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from reflr.arrays import Floats, floats, with_ones
from reflr.audit.measures import spreads
from reflr.errors import ReflrError
from reflr.problem import Problem, renamed


@dataclass(frozen=True)
class Neighbour:
    """A cause, how its problem differs, and the given parameters in that problem's terms."""

    cause: str
    difference: str
    problem: Problem
    given: Floats


def changed(problem: Problem, **changes: Any) -> Problem:
    """The problem with some of its parts replaced."""
    names = ("X", "y", "sample_weight", "trials", "offset", "l2", "l1", "intercept", "multinomial")
    return Problem(**{name: getattr(problem, name) for name in names} | changes)


def with_penalised_intercept(problem: Problem, value: float = 1.0) -> Problem:
    """The intercept as one more column, which holds ``value`` and is penalised like the rest."""
    X = with_ones(problem.X) * np.append(np.ones(problem.X.shape[1]), value)
    last = "intercept" if value == 1 else f"intercept / {value:g}"
    return renamed(changed(problem, X=X, intercept=False), [*problem.term_names[:-1], last])


def neighbours(problem: Problem, given: Floats) -> Iterator[Neighbour]:
    """Each differs from ``problem`` in one way, other than the strength of its penalty."""
    table = given.reshape(-1, len(problem.term_names))
    if not problem.multinomial:
        flipped = changed(problem, y=(1 if problem.trials is None else problem.trials) - problem.y)
        yield Neighbour(
            "labels flipped", "with the other class as the positive one", flipped, given
        )
    if problem.l1:
        ridged = problem.with_penalty(l2=strength_of(problem), l1=0.0)
        yield Neighbour("penalty scale", "with a ridge in place of the L1 term", ridged, given)
    if problem.intercept and not table[:, -1].any():
        through_origin = changed(problem, intercept=False)
        yield Neighbour(
            "no intercept", "without an intercept", through_origin, table[:, :-1].ravel()
        )
    if problem.intercept:
        said = "with the intercept penalised like a coefficient"
        yield Neighbour("intercept penalised", said, with_penalised_intercept(problem), given)
    if problem.sample_weight is not None:
        unweighted = changed(problem, sample_weight=None)
        yield Neighbour("weights ignored", "with a weight of 1 on every row", unweighted, given)
    with suppress(ReflrError):  # a row of weight 0 may hold a value that overflows
        yield from _standardised(problem, given)


def strength_of(problem: Problem) -> float:
    """The two penalties together, as most tools state them."""
    return problem.l2 + problem.l1


def known_strengths(problem: Problem) -> dict[float, str]:
    """What the usual slips make of ``l2 + l1``. Where two coincide, the likelier is named."""
    meant, rows, total = (
        strength_of(problem),
        len(problem.y),
        float(problem.observations.weights().sum()),
    )
    slips = [
        (meant * rows, f"a factor of n = {rows:,}, as when the penalty is added to the mean loss"),
        (meant / rows, f"a factor of 1/n, with n = {rows:,}"),
        (meant * total, f"a factor of the total weight, {total:.6g}, as with a weighted mean loss"),
        (meant / total, f"a factor of one over the total weight, {total:.6g}"),
        (meant * 2, "a factor of 2, as when the penalty lacks its 1/2"),
        (meant / 2, "a factor of 1/2"),
        (1.0, "an unasked default, such as scikit-learn's C=1"),
        (0.0, "the penalty was left out"),
        (1 / meant if meant else meant, "its inverse, as when it is passed as scikit-learn's C"),
    ]
    return {value: reason for value, reason in reversed(slips) if value != meant and value < np.inf}


def _standardised(problem: Problem, given: Floats) -> Iterator[Neighbour]:
    """Tools differ in whether they centre, whether the deviation is weighted, and its divisor."""
    cause, unweighted = "standardised columns", changed(problem, sample_weight=None)
    for basis in [problem] if problem.sample_weight is None else [problem, unweighted]:
        weights = basis.observations.weights()
        mean = floats(weights / weights.sum() @ basis.observations.stored())
        deviation, count = spreads(changed(basis, intercept=True)), len(problem.y)
        for correction in (1.0, np.sqrt(count / (count - 1))):
            scale = np.where(deviation > 0, deviation * correction, 1)
            scaled = changed(problem, X=problem.X / scale)
            if not problem.observations.is_sparse:
                centred = changed(problem, X=(problem.X - mean) / scale)
                yield Neighbour(
                    cause, "on standardised columns, and in those units", centred, given
                )
            yield Neighbour(cause, "on scaled columns, and in those units", scaled, given)
            rescaled = given * np.resize(np.append(scale, [1.0] * problem.intercept), len(given))
            said = "with the penalty acting on standardised columns, as in glmnet"
            yield Neighbour(cause, said, scaled, rescaled)
