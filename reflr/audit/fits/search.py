"""Which mistaken problem, if any, explains parameters that are not the optimum.

A real fit is only roughly the optimum of anything. So a problem explains it if it removes nearly
all of the excess loss. Of those that do, the one that leaves the least is named.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from reflr.audit.fits import mistaken_penalties as penalties
from reflr.audit.fits.comparison import Comparison
from reflr.audit.fits.implied_penalties import Stationarity, Tried
from reflr.audit.fits.intended import Intended
from reflr.audit.fits.measures import excess_loss, loss_of, penalty_of
from reflr.audit.fits.mistaken_penalties import HANDICAP
from reflr.audit.fits.mistaken_problems import (
    LOOSE_SHARE,
    SLIPS,
    MistakenProblem,
    mistaken_problems,
)
from reflr.audit.fits.shared_passes import Request, derivatives_at, rises_at
from reflr.errors import ReflrError
from reflr.models import Softmax
from reflr.numerics.arrays import Floats
from reflr.problem import Problem
from reflr.training.target import optima_of

CONVERGED = 5e-6  # solvers at their default tolerances leave less mean excess loss than this
CONVERGED_SHARE = 1e-3  # of the objective, which on all but separated data is as small as that
EXACT = 1e-9  # a smaller share of the excess loss than this is rounding
EXACT_LOSS = 1e-12  # and a mean excess loss of this size leaves the scores some six digits
PENALTY_SHARE = 1e-3  # as a slip's share: an unfinished fit looks shrunk, much as by a penalty
BEYOND_A_STOP = 0.1  # of what the best multiple leaves: in early stops, a ridge left 0.3 or more
MOST_LEFT = 0.1  # of the null model's loss: of a vast excess, any change of units removes most
# In rounds. The steps tried before, and then Newton's whole step, rule most problems out. Far from
# an optimum that step is too long.
STEP_LENGTHS = (), (1.0,), (1 / 4, 1 / 32)

Trial = tuple[MistakenProblem, float]  # with the mean excess loss that it leaves
Candidate = tuple[MistakenProblem, Stationarity]


@dataclass(frozen=True)
class Explanation:
    """A cause, a sentence on it, and any other penalties that the parameters imply.

    ``may_be_unfinished`` says that an early stop often leaves the same signs as this other problem.
    ``may_be_loose`` says that neither another problem nor a mishandling of the numbers is in view.
    """

    cause: str
    detail: str
    implied_l2: float | None = None
    implied_l1: float | None = None
    may_be_unfinished: bool = False
    may_be_loose: bool = False


@dataclass(frozen=True)
class Search:
    """For the problem that ``given`` solves. Every loss here is a mean over the total weight."""

    found: Comparison
    given: Floats

    @property
    def intended(self) -> Intended:
        return self.found.intended

    @property
    def optimum(self) -> Floats:
        return self.found.optimum

    @np.errstate(all="ignore")
    def explanation(self) -> Explanation | None:
        """Another penalty; else another slip; else, if none leaves next to nothing, two slips."""
        intended, given = self.intended, self.given
        if not intended.is_a_model(given):  # it has no derivatives, but may be read another way
            forms = [*mistaken_problems(intended, given, self.optimum)]
            found = self._best(self._with_derivatives(forms), None) if forms else None
            return found and self._in_words(*found)
        # Near the optimum only a close match counts, and any rough Hessian finds that one.
        ((_, at),) = self._with_derivatives([MistakenProblem("", given)], is_sampled=self._is_near)
        mixes = [(each, at) for each in penalties.usual_mixes(intended, given)]
        others = [*penalties.other_strengths(intended, at), *penalties.fitted_mixes(intended, at)]
        best = self._best([*mixes, *((each, at) for each in others)], None)
        if best and best[0].is_usual and best[1] <= EXACT * self._excess:  # none can do better
            return self._in_words(*best)
        slips = self._with_derivatives([*mistaken_problems(intended, given, self.optimum)])
        best = self._best(slips, best)
        if best is None or best[1] > CONVERGED / HANDICAP:
            firsts = mixes + [each for each in slips if SLIPS[each[0].cause].stacks]
            best = self._best([*self._with_a_second_slip(firsts)], best)
        return best and self._in_words(*best)

    @cached_property
    def _excess(self) -> float:
        """Thresholds that are out of order would make it infinite, so they count as sorted."""
        given = self.intended.table(self.given).copy()
        given[:, self.intended.columns :].sort()
        return self.found.excess_loss_of(given.ravel()) / self.intended.moments.weight

    @cached_property
    def _is_near(self) -> bool:
        """Whether a solver at its default tolerance might stop here."""
        return self._excess <= self._converged and self.intended.is_a_model(self.given)

    @cached_property
    def _beyond_a_stop(self) -> float:
        """The excess that an early stop does not account for.

        A solver sets out from 0, so it may stop at nearly a multiple of the optimum. Where the
        columns are alike and unrelated, that is also nearly the optimum of some stronger ridge.
        """
        units = np.resize(self.intended.floors, len(self.given))
        theirs, ours = self.given / units, self.optimum / units
        rest = self.found.excess_loss_of(self.given * (theirs @ ours / (theirs @ theirs)))
        return float(np.fmin(rest / self.intended.moments.weight, self._excess))

    @cached_property
    def _converged(self) -> float:
        loss = self.intended.data.reduce(partial(loss_of, self.optimum))
        objective = loss + penalty_of(self.optimum, self.intended.problem)[0]
        return float(min(CONVERGED, CONVERGED_SHARE * objective / self.intended.moments.weight))

    def _rank(self, mistaken: MistakenProblem, left: float) -> float:
        """Less is better, and ∞ if it is no explanation. Within rounding, the simpler one wins."""
        share = SLIPS[mistaken.cause].share if mistaken.cause in SLIPS else PENALTY_SHARE
        share = max(share, LOOSE_SHARE) if left <= self._converged else share
        null_loss = self.intended.null_loss / self.intended.moments.weight
        most = min(share * self._excess / mistaken.handicap, MOST_LEFT * null_loss)
        if self._is_near and not mistaken.is_usual:
            most = min(most, BEYOND_A_STOP * self._beyond_a_stop)
        rank = max(left, EXACT * self._excess) * mistaken.handicap
        return float(f"{rank:.6g}") if left <= most else np.inf  # so that rounding breaks no tie

    def _best(self, candidates: list[Candidate], best: Trial | None) -> Trial | None:
        """Branch and bound: a problem is fitted only if it might beat the ``best`` so far.

        Of two that do equally well, the earlier wins.
        """
        to_beat = (self._rank(*best) if best else np.inf, -1)
        bounds = [(0.0, k) for k in range(len(candidates))]
        for lengths in STEP_LENGTHS:
            found = self._bounds([candidates[k] for _, k in bounds], lengths)
            bounds = [(self._rank(*x), k) for x, (_, k) in zip(found, bounds, strict=True)]
            bounds = [bound for bound in bounds if bound < to_beat]
        for least, k in sorted(bounds):
            if (least, k) < to_beat:
                trial = candidates[k][0], self._left(candidates[k][0])
                if (self._rank(*trial), k) < to_beat:
                    best, to_beat = trial, (self._rank(*trial), k)
        return best

    def _left(self, mistaken: MistakenProblem) -> float:
        """The excess loss in that problem, or ∞ if it has no optimum or has lost a class."""
        with suppress(ReflrError):
            data, given = mistaken.of_data(self.intended.data), mistaken.given
            if _classes_in(data.sample) == len(self.intended.problem.classes):
                optimum = mistaken.optimum
                if optimum is None:  # from a diverged start, a fit would take very long
                    is_sane = data.reduce(partial(loss_of, given)) <= self.intended.null_loss
                    optimum = optima_of(data, near=given if is_sane else None).one
                excess, weight = excess_loss(data, given, optimum)
                return excess / weight
        return np.inf

    def _bounds(self, candidates: list[Candidate], lengths: tuple[float, ...]) -> Iterator[Trial]:
        """A lower bound on each excess loss: F(given) − F(v), for the best point v tried so far.

        One pass first tries Newton's step at these ``lengths``.
        """
        kkt = [at.of(mistaken.given, mistaken.penalty) for mistaken, at in candidates]
        problems = [mistaken for mistaken, _ in candidates]
        if lengths and candidates:
            steps = [tuple(at.downhill(lengths)) for at in kkt]
            totals = self._totals(rises_at, problems, steps)
            for at, own, (weight, *rises) in zip(kkt, steps, totals, strict=True):
                at.tried.extend(Tried(*each, weight) for each in zip(own, rises, strict=True))
        for mistaken, at in zip(problems, kkt, strict=True):
            is_its_own = mistaken.optimum is None or mistaken.optimum is self.optimum
            yield mistaken, at.least_excess() if is_its_own else 0.0

    def _with_a_second_slip(self, firsts: list[Candidate]) -> Iterator[Candidate]:
        """Each with one of the usual slips in the penalty's strength on top."""
        for first, at in firsts:
            # With no ridge to begin with, a penalised intercept needs liblinear's default to show.
            is_one_slip = first.cause == "intercept penalised" and not any(self.intended.penalties)
            for both in penalties.at_usual_strength(self.intended, first, at):
                yield both if is_one_slip else replace(both, handicap=HANDICAP), at

    def _with_derivatives(
        self, problems: list[MistakenProblem], is_sampled: bool = True
    ) -> list[Candidate]:
        intended, candidates = self.intended, []
        measure = partial(derivatives_at, is_sampled=is_sampled)
        totals = self._totals(measure, problems, [()] * len(problems))
        for mistaken, sums in zip(problems, totals, strict=True):
            factors = mistaken.factors or intended.problem.factors
            scores = len(intended.table(self.given))
            others = len(mistaken.given) // scores - intended.columns
            unit = factors.penalty(intended.columns, others, 1.0, 1.0)
            units = np.array([unit.l2, unit.l1])
            units[:, intended.columns :] = not mistaken.keeps_intercept
            at = Stationarity(mistaken.given, sums, np.tile(units, scores), *intended.penalties)
            candidates.append((mistaken, at))
        return candidates

    def _totals(
        self,
        measure: Callable[[list[Request]], list[Floats]],
        problems: list[MistakenProblem],
        steps: list[tuple[Floats, ...]],
    ) -> list[Floats]:
        """One pass for all: a measure of each problem, at its parameters and with these steps."""

        def of_chunk(chunk: Problem) -> list[Any]:
            pairs = zip(problems, steps, strict=True)
            requests = [Request(x.change(chunk).observations, x.given, own) for x, own in pairs]
            found = iter(measure([each for each in requests if len(each.data)]))
            return [next(found) if len(each.data) else 0 for each in requests]

        data = self.intended.data
        return list(data.reduce(of_chunk, lambda a, b: [*map(np.add, a, b)], weightless=True))

    def _in_words(self, found: MistakenProblem, left: float) -> Explanation:
        detail = f"They are the optimum {found.difference}."
        if left > min(EXACT * self._excess, EXACT_LOSS):
            percent = min(math.floor(1000 * (1 - left / self._excess)), 999) / 10
            detail = (
                f"They are nearer to the optimum {found.difference}. "
                f"That accounts for {percent}% of the excess loss."
            )
        meant = self.intended.penalties
        l2, l1 = (None if a == b else a for a, b in zip(found.penalty or meant, meant, strict=True))
        slip = SLIPS.get(found.cause)
        looks_unfinished = slip.looks_unfinished if slip else not found.is_usual
        return Explanation(found.cause, detail, l2, l1, looks_unfinished)


def _classes_in(chunk: Problem) -> int:
    data = chunk.observations
    y = data.y if isinstance(data.family, Softmax) else chunk.y[data.sources()]
    return int(np.count_nonzero(np.bincount(y.astype(np.intp))))
