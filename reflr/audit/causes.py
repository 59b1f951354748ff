"""Why parameters are not the optimum: they may be the optimum of a neighbouring problem.

A real fit is only roughly the optimum of anything. So a neighbour explains it if it removes nearly
all of the excess loss, and the neighbour that leaves the least is named.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from reflr.arrays import Floats
from reflr.audit.measures import excess_loss, spreads, weights_of
from reflr.errors import ReflrError
from reflr.fitting import fit
from reflr.objective import BinaryObjective
from reflr.optimizers.subroutines import solve
from reflr.problem import Problem

# An unfinished fit looks shrunk too, and by chance can lie near a neighbour's optimum. So a loose
# match counts only if what is left is as small as solvers leave at their default tolerances.
LOOSE_SHARE, CLOSE_SHARE = 0.04, 1e-3
CONVERGED_MEAN_EXCESS = 5e-6
FITTED_STRENGTH_SHARE = 1e-4  # a strength that is fitted to the numbers has to explain more


@dataclass(frozen=True)
class Explanation:
    """A cause, a sentence on it, and the ridge that the parameters imply if that is the cause."""

    cause: str
    detail: str
    implied_l2: float | None = None


NOT_CONVERGED = Explanation(
    "not converged",
    "No neighbouring problem that was tried explains these numbers. Most likely the solver "
    "stopped early, but it may have minimised something else.",
)

Neighbour = tuple[Explanation, Problem, Floats]  # and the given parameters, in its terms


@np.errstate(all="ignore")
def explain(problem: Problem, given: Floats, excess: float) -> Explanation:
    """The likeliest reason why ``given`` has this excess loss."""
    if not np.isfinite(given).all():
        return Explanation("not converged", "Some of the numbers are not finite.")
    per_weight = excess / weights_of(problem).sum()
    candidates = [(_left(each) / per_weight, each[0]) for each in _neighbours(problem, given)]
    if scale := _penalty_scale(problem, given, per_weight):
        candidates.append(scale)
    left, best = min(candidates, key=lambda candidate: candidate[0])
    converged = left * per_weight <= CONVERGED_MEAN_EXCESS
    return best if left <= (LOOSE_SHARE if converged else CLOSE_SHARE) else NOT_CONVERGED


def changed(problem: Problem, **changes: Any) -> Problem:
    """The problem with some of its parts replaced."""
    names = ("X", "y", "sample_weight", "trials", "offset", "l2", "intercept")
    return Problem(**{name: getattr(problem, name) for name in names} | changes)


def with_penalised_intercept(problem: Problem, value: float = 1.0) -> Problem:
    """The intercept as one more column, which holds ``value`` and is penalised like the rest."""
    return changed(problem, X=np.c_[problem.X, np.full(len(problem.X), value)], intercept=False)


def _left(neighbour: Neighbour) -> float:
    """The mean excess loss of the parameters in a neighbour. Infinite if that has no optimum."""
    _, problem, given = neighbour
    with suppress(ReflrError):
        excess = excess_loss(problem, given, fit(problem).parameters(problem))
        return float(np.nan_to_num(excess / weights_of(problem).sum(), nan=np.inf))
    return np.inf


def _neighbours(problem: Problem, given: Floats) -> Iterator[Neighbour]:
    outcomes = 1 if problem.trials is None else problem.trials
    said = "They are the optimum with the other class as the positive one."
    yield Explanation("labels flipped", said), changed(problem, y=outcomes - problem.y), given
    if problem.intercept and given[-1] == 0:
        said = "They are the optimum of the model without an intercept."
        yield Explanation("no intercept", said), changed(problem, intercept=False), given[:-1]
    if problem.intercept:
        said = "They are the optimum if the intercept is penalised like a coefficient"
        said += "." if problem.l2 else ", under an unasked default of l2=1 (as in liblinear)."
        penalised = with_penalised_intercept(changed(problem, l2=problem.l2 or 1.0))
        yield Explanation("intercept penalised", said), penalised, given
    if problem.sample_weight is not None:
        said = "They are the optimum if every row has a weight of 1."
        yield Explanation("weights ignored", said), changed(problem, sample_weight=None), given
    with suppress(ReflrError):  # a row of weight 0 may hold a value that overflows
        yield from _standardised(problem, given)


def _standardised(problem: Problem, given: Floats) -> Iterator[Neighbour]:
    """Tools differ in whether the deviation is weighted, and in its divisor."""
    unweighted = changed(problem, sample_weight=None)
    for basis in [problem] if problem.sample_weight is None else [problem, unweighted]:
        rows, weights = basis.observations.features(), weights_of(basis)
        mean = np.average(rows, axis=0, weights=weights)
        deviation, count = spreads(changed(basis, intercept=True)), len(problem.X)
        for correction in (1.0, np.sqrt(count / (count - 1))):
            scale = np.where(deviation > 0, deviation * correction, 1)
            centred = changed(problem, X=(problem.X - mean) / scale)
            said = "They are the optimum on standardised columns, and are still in those units."
            yield Explanation("standardised columns", said), centred, given
            if problem.l2:
                said = (
                    "They are the optimum if the ridge acts on standardised columns, as in glmnet."
                )
                rescaled = given * np.append(scale, [1.0] * problem.intercept)
                scaled = changed(problem, X=problem.X / scale)
                yield Explanation("standardised columns", said), scaled, rescaled


def _penalty_scale(
    problem: Problem, given: Floats, per_weight: float
) -> tuple[float, Explanation] | None:
    """The share of the excess loss that another ridge leaves, and which ridge that is."""

    def left_at(l2: float) -> float:
        return _left((NOT_CONVERGED, changed(problem, l2=l2), given)) / per_weight

    def explanation(l2: float, reason: str) -> Explanation:
        said = f"They are the optimum at l2={l2:.4g}, not {problem.l2:.4g}{reason}."
        return Explanation("penalty scale", said, l2)

    implied = _implied_strength(problem, given)
    if not np.isfinite(implied):
        return None
    free = left_at(implied)
    known = _known_strengths(problem)
    l2 = min(known, key=lambda strength: abs(strength - implied))
    named = left_at(l2)
    if named <= LOOSE_SHARE and (named <= 30 * free or abs(implied - l2) <= l2 / 50):
        return named, explanation(l2, f": {known[l2]}")
    # One coefficient alone, if it is too small, is the optimum of some ridge.
    if free <= FITTED_STRENGTH_SHARE and len(given) > 1:
        return 10 * free, explanation(implied, "")
    return None


def _implied_strength(problem: Problem, given: Floats) -> float:
    """The l2 that best cancels the gradient of the loss, measured through the inverse Hessian."""
    unpenalised = BinaryObjective(changed(problem, l2=0.0))
    g, H = unpenalised.gradient(given), unpenalised.hessian(given)
    penalised = np.append(np.ones(problem.X.shape[1]), [0.0] * problem.intercept)
    total, pull = weights_of(problem).sum(), penalised * given
    strength = problem.l2 / total
    for _ in range(3):
        solved = solve(H + np.diag(strength * penalised), pull)
        strength = max(-(solved @ g) / (solved @ pull), 0.0)
    return float(strength * total)


def _known_strengths(problem: Problem) -> dict[float, str]:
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
