"""Why parameters are not the optimum: they may be the optimum of a neighbouring problem.

A real fit is only roughly the optimum of anything. So a neighbour explains it if it removes nearly
all of the excess loss. Of those that do, the one that leaves the least is named.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from reflr.arrays import Floats
from reflr.audit.measures import excess_loss
from reflr.audit.neighbours import Neighbour, changed, known_strengths, neighbours, strength_of
from reflr.errors import ReflrError
from reflr.fitting import fit
from reflr.limits import MOST_CERTIFIED_PARAMETERS
from reflr.objective import objective_of
from reflr.optimizers.subroutines import solve
from reflr.problem import Problem

CONVERGED = 5e-6  # solvers at their default tolerances leave less mean excess loss than this
LOOSE_SHARE = 0.04
# The share that may be left by a fit that has not converged on the neighbour either. An unfinished
# fit looks shrunk, which is easily taken for a penalty. An intercept of exactly 0 is no accident.
SHARE_IF_UNFINISHED = {"penalty scale": 1e-3, "intercept penalised": 5e-3, "no intercept": 0.5}
# A second slip, or a strength that is fitted to the numbers, has to do this many times better.
HANDICAP = 30


@dataclass(frozen=True)
class Explanation:
    """A cause, a sentence on it, and any other penalties that the parameters imply."""

    cause: str
    detail: str
    implied_l2: float | None = None
    implied_l1: float | None = None


NOT_CONVERGED = Explanation(
    "not converged",
    "No neighbouring problem that was tried explains these numbers. Most likely the solver "
    "stopped early, but it may have minimised something else.",
)


@dataclass(frozen=True)
class _Trial:
    """A neighbour, the mean excess loss that it leaves, and how little that is to be believed."""

    neighbour: Neighbour
    left: float
    handicap: float = 1.0

    def explains(self, excess: float) -> bool:
        share = SHARE_IF_UNFINISHED.get(self.neighbour.cause, LOOSE_SHARE)
        share = max(share, LOOSE_SHARE) if self.left <= CONVERGED else share
        return self.left * self.handicap <= share * excess


@np.errstate(all="ignore")
def explain(problem: Problem, given: Floats, excess: float) -> Explanation:
    """The likeliest reason why ``given`` has this excess loss."""
    if not (np.isfinite(given).all() and np.isfinite(excess)):
        return Explanation("not converged", "The numbers, or their loss, are not finite.")
    excess /= problem.observations.weights().sum()
    trials = [_tried(neighbour) for neighbour in neighbours(problem, given)]
    two_slips = (
        each
        for near in (trial.neighbour for trial in trials)
        for each in _at_known_strength(near, _implied_strength(near.problem, near.given), problem)
    )
    single = [*trials, *_other_strengths(problem, given), *_one_against_the_rest(problem, given)]
    best = _best(single, excess)
    if best is None or best.left > CONVERGED / HANDICAP:
        # With no ridge to begin with, a penalised intercept needs liblinear's default to show.
        handicapped = (
            each
            if each.neighbour.cause == "intercept penalised" and not strength_of(problem)
            else replace(each, handicap=HANDICAP)
            for each in two_slips
        )
        best = _best([*single, *handicapped], excess)
    if best is None:
        return NOT_CONVERGED
    found = best.neighbour
    if best.left <= CONVERGED:
        detail = f"They are the optimum {found.difference}."
    else:
        detail = f"They are near the optimum {found.difference}. They fall short of that one too."
    pairs = (found.problem.l2, problem.l2), (found.problem.l1, problem.l1)
    return Explanation(found.cause, detail, *(None if a == b else a for a, b in pairs))


def _best(trials: list[_Trial], excess: float) -> _Trial | None:
    explaining = (trial for trial in trials if trial.explains(excess))
    # Below this, what is left is rounding, and the simpler explanation should win.
    return min(explaining, key=lambda t: max(t.left, 1e-9 * excess) * t.handicap, default=None)


def _tried(neighbour: Neighbour) -> _Trial:
    problem = neighbour.problem
    with suppress(ReflrError):
        excess = excess_loss(problem, neighbour.given, fit(problem).parameters(problem))
        return _Trial(neighbour, float(excess / problem.observations.weights().sum()))
    return _Trial(neighbour, np.inf)


def _one_against_the_rest(problem: Problem, given: Floats) -> Iterator[_Trial]:
    if problem.multinomial:
        labels = range(len(problem.classes))
        binary = [changed(problem, y=problem.y == k, multinomial=False) for k in labels]
        with suppress(ReflrError):
            theirs = np.concatenate([fit(each).parameters(each) for each in binary])
            left = excess_loss(problem, given, objective_of(problem).centred(theirs))
            said = "of one binary problem for each class, against all the others"
            neighbour = Neighbour("one against the rest", said, problem, given)
            yield _Trial(neighbour, float(left / problem.observations.weights().sum()))


def _other_strengths(problem: Problem, given: Floats) -> Iterator[_Trial]:
    """The problem itself at the nearest strength that has a name, and at the best of all."""
    itself = Neighbour("penalty scale", "", problem, given)
    implied = _implied_strength(problem, given)
    yield from _at_known_strength(itself, implied, problem)
    # One coefficient alone, if it is too small, is the optimum of some ridge.
    named = [strength_of(problem), *known_strengths(problem)]
    if (
        len(given) > 1
        and all(abs(implied - each) > each / 30 for each in named)
        and implied < np.inf
    ):
        handicap = HANDICAP if len(given) > 2 else HANDICAP**2
        yield replace(_tried(_at_strength(itself, implied, "")), handicap=handicap)


def _at_known_strength(neighbour: Neighbour, implied: float, meant: Problem) -> Iterator[_Trial]:
    known = known_strengths(meant)
    if np.isfinite(implied):
        nearest = min(known, key=lambda strength: abs(strength - implied))
        yield _tried(_at_strength(neighbour, nearest, f": {known[nearest]}"))


def _at_strength(neighbour: Neighbour, strength: float, reason: str) -> Neighbour:
    before, share = neighbour.problem, _l1_share(neighbour.problem)
    name = {0.0: "l2", 1.0: "l1"}.get(share, "l2 + l1")
    said = f"at {name}={strength:.4g}, not {strength_of(before):.4g}{reason}"
    difference = f"{neighbour.difference}, and {said}" if neighbour.difference else said
    after = before.with_penalty(l2=strength * (1 - share), l1=strength * share)
    return replace(neighbour, difference=difference, problem=after)


def _l1_share(problem: Problem) -> float:
    return problem.l1 and problem.l1 / strength_of(problem)


def _implied_strength(problem: Problem, given: Floats) -> float:
    """The strength that best cancels the gradient of the loss, through H⁻¹ if that is small."""
    unpenalised, share = objective_of(problem.with_penalty(l2=0.0, l1=0.0)), _l1_share(problem)
    penalised = np.resize(np.arange(len(problem.term_names)) < problem.X.shape[1], len(given))
    moving = (given != 0) | ~penalised | (not share)  # at a kink, any small slope is cancelled
    g, total = unpenalised.gradient(given)[moving], problem.observations.weights().sum()
    pull = (penalised * ((1 - share) * given + share * np.sign(given)))[moving]
    if len(given) > MOST_CERTIFIED_PARAMETERS:
        return float(max(-(pull @ g) / (pull @ pull), 0.0) * total)
    H, strength = unpenalised.hessian(given)[moving][:, moving], strength_of(problem) / total
    for _ in range(3 * bool(len(g))):
        solved = solve(H + np.diag(strength * (1 - share) * penalised[moving]), pull)
        strength = max(-(solved @ g) / (solved @ pull), 0.0)
    return float(strength * total)
