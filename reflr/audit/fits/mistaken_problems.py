"""The problems that people solve by mistake, in place of the one that they meant.

Each slip is described here once, for the audit of a fit and for that of a solver. Its function
gives each form that it takes: the words for it, and the change that it makes to a chunk of rows.
"""

import operator
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from reflr.audit.fits.approximations import (
    Approximation,
    breslow,
    efron,
    optimum_near,
    with_dummies,
)
from reflr.audit.fits.intended import Intended
from reflr.audit.fits.missing_rows import likeliest_missing_rows
from reflr.data.data import Data
from reflr.data.sparse import rows_of
from reflr.display import listing
from reflr.errors import ReflrError
from reflr.inputs.moments import Moments, moments_of
from reflr.models import Binomial, PenaltyFactors
from reflr.numerics.arrays import Floats, Indices, floats, matrix, with_ones
from reflr.problem import Problem, altered, penalised, read_again, renamed, with_terms
from reflr.training.target import optima_of

LOOSE_SHARE = 0.04  # of the excess loss: a fifth of the distance to the optimum may be left
ANY_ROW = 1e7  # of many rows, some row nearly explains anything, so the match must be all but exact


@dataclass(frozen=True)
class MistakenProblem:
    """A problem of which the given parameters may be the optimum. It holds no rows.

    Attributes:
        difference: How it differs from the intended one, in words that follow "the optimum".
        given: The parameters in its terms.
        change: What it makes of a chunk of the intended problem.
        restated: A further change that leaves the loss as it is, and that only a fit needs.
        penalty: Its ``l2`` and ``l1``, if those differ.
        factors: Its penalty factors and standard deviations, if those differ.
        optimum: Its optimum, if that is known without a fit.
        reweights: Whether the change is to ``sample_weight``, and may take rows out or in.
        keeps_intercept: Whether any unpenalised intercept is still one.
        handicap: By what factor it must beat a plainer explanation.
        cause: The name of its slip.
    """

    difference: str
    given: Floats
    change: Callable[[Problem], Problem] = lambda chunk: chunk
    restated: Callable[[Problem], Problem] = lambda chunk: chunk
    penalty: tuple[float, float] | None = None
    factors: PenaltyFactors | None = None
    optimum: Floats | None = None
    reweights: bool = False
    keeps_intercept: bool = True
    handicap: float = 1.0
    cause: str = "penalty scale"

    @property
    def is_usual(self) -> bool:
        """Whether it is one common slip, with no number that was fitted to the parameters."""
        return self.handicap == 1

    def of_data(self, data: Data[Problem]) -> Data[Problem]:
        changed = data.reweighted(self.change) if self.reweights else data.map(self.change)
        return changed.map(self.restated).map(self._penalised)

    def _penalised(self, chunk: Problem) -> Problem:
        if self.factors:
            chunk = penalised(chunk, factors=self.factors)
        if self.penalty is None:
            return chunk
        same_columns = altered(chunk, source=None)  # a formula would bring back what it left out
        return same_columns.with_penalty(l2=self.penalty[0], l1=self.penalty[1])


Forms = Iterator[MistakenProblem]


@dataclass(frozen=True)
class UsualSlip:
    """One kind of mistake.

    Attributes:
        forms: Its problems, from the intended one, the given parameters and the right ones.
        touches: Whether it could change a problem.
        share: How much of the excess loss may be left, if the fit has not converged on it either.
        stacks: Whether it is also tried with a slip in the penalty's strength on top.
        looks_unfinished: Whether an early stop often leaves the same signs.
    """

    forms: Callable[[Intended, Floats, Floats], Forms]
    touches: Callable[[Problem], bool] = lambda problem: True
    share: float = LOOSE_SHARE
    stacks: bool = True
    looks_unfinished: bool = False


def _labels_flipped(intended: Intended, given: Floats, optimum: Floats) -> Forms:
    if intended.problem.ordinal:
        levels = np.arange(len(intended.problem.classes))[::-1]
        said = "with the levels in reverse order"
        yield MistakenProblem(said, given, partial(_with_levels, levels))
    else:
        yield MistakenProblem("with the other class as the positive one", given, _flipped)


def _levels_sorted(intended: Intended, given: Floats, optimum: Floats) -> Forms:
    order = np.argsort([*map(str, intended.problem.classes.tolist())])
    if (np.diff(order) < 0).any():
        levels = listing([*map(repr, intended.problem.classes[order].tolist())])
        said = f"with the levels sorted as text: {levels}"
        yield MistakenProblem(said, given, partial(_with_levels, np.argsort(order)))


def _sign_convention(intended: Intended, given: Floats, optimum: Floats) -> Forms:
    """A tool that adds the score to the threshold adds any offset too, unless that is negated."""
    w, t = np.split(given, [intended.columns])
    of_slopes = (
        "once the coefficients are negated. They are written for P(y <= k) = sigmoid(threshold + "
        "score), as by SAS and VGAM"
    )
    of_thresholds = (
        "once the thresholds are negated{}. They are written as intercepts, for P(y > k) = "
        "sigmoid(intercept + score), as by {}"
    )
    ways = [
        (of_slopes, -w, t),
        (of_thresholds.format("", "rms and VGAM with reverse=TRUE"), w, -t),
        (of_thresholds.format(" and reversed", "SAS with DESCENDING"), w, -t[::-1]),
    ]
    for said, *parts in ways:
        yield MistakenProblem(said, np.concatenate(parts), optimum=optimum)
    if intended.problem.offset is not None:
        yield MistakenProblem(f"{of_slopes}, with the offset added", np.r_[-w, t], _offset_negated)


def _threshold_increments(intended: Intended, given: Floats, optimum: Floats) -> Forms:
    w, first, rest = np.split(given, [intended.columns, intended.columns + 1])
    said = (
        "if each threshold but the first is read as the logarithm of its step from the one before, "
        "as in the params of statsmodels' OrderedModel"
    )
    yield MistakenProblem(said, np.r_[w, np.r_[first, np.exp(rest)].cumsum()], optimum=optimum)


def _sets_ignored(intended: Intended, given: Floats, optimum: Floats) -> Forms:
    with suppress(ReflrError):
        pooled = intended.data.map(partial(read_again, intercept=True, matched=None))
        theirs = optima_of(pooled).one[: intended.columns]
        said = "of an ordinary logistic regression, with one intercept for all the sets"
        yield MistakenProblem(said, given, optimum=theirs)


def _approximated(
    ways: dict[str, Approximation], intended: Intended, given: Floats, optimum: Floats
) -> Forms:
    for said, approximation in ways.items():
        if (theirs := optimum_near(approximation, intended, given, optimum)) is not None:
            yield MistakenProblem(said, given, optimum=theirs)


def _no_intercept(intended: Intended, given: Floats, optimum: Floats) -> Forms:
    if not intended.table(given)[:, -1].any():
        change = partial(with_terms, np.arange(intended.columns))
        coef = intended.coefficients(given).ravel()
        yield MistakenProblem("without an intercept", coef, change, keeps_intercept=False)


def _intercept_lost(intended: Intended, given: Floats, optimum: Floats) -> Forms:
    """The intercepts that are put back give the optimum's scores at the mean row."""
    if not intended.table(given)[:, -1].any():
        gap = intended.coefficients(optimum - given) @ intended.moments.means
        table = np.c_[intended.coefficients(given), intended.table(optimum)[:, -1] + gap]
        said = "once an intercept is put in place of their 0, as when it is fitted and then not "
        yield MistakenProblem(said + "passed on", table.ravel(), optimum=optimum)


def _intercept_penalised(intended: Intended, given: Floats, optimum: Floats) -> Forms:
    problem, table = intended.problem, intended.table(given).copy()
    if problem.multinomial and problem.l1:  # they were centred as they were read
        table[:, -1] = _cheapest_shift(table[:, -1], problem.l2, problem.l1)
    said = "with the intercept penalised like a coefficient"
    yield MistakenProblem(
        said, table.ravel(), restated=with_penalised_intercept, keeps_intercept=False
    )


def _intercept_first(intended: Intended, given: Floats, optimum: Floats) -> Forms:
    """Some tools put the intercept before the coefficients, and others after them."""
    ways = {
        -1: "if the first coefficient is read as the intercept, and the rest move up one place",
        1: "if the intercept is read as the first coefficient, and the rest move down one place",
    }
    if intended.problem.ordinal:
        ways = {-intended.intercepts: "if the thresholds are read first, as R's clm lists them"}
    for places, said in [*ways.items()][: intended.columns]:
        moved = np.roll(intended.table(given), places, axis=1).ravel()
        yield MistakenProblem(said, moved, optimum=optimum)


def _offset_ignored(intended: Intended, given: Floats, optimum: Floats) -> Forms:
    yield MistakenProblem("with no offset", given, partial(_with, offset=None))


def _weights_ignored(intended: Intended, given: Floats, optimum: Floats) -> Forms:
    said = _UNBALANCED if _only_balances(intended) else "with a weight of 1 on every row"
    yield MistakenProblem(said, given, _unweighted, reweights=True)


def _class_weights(intended: Intended, given: Floats, optimum: Floats) -> Forms:
    """Tools balance the classes by their total weights, or by their numbers of rows."""
    applied = "with balanced class weights, which the problem does not have"
    by_rows = balancing(intended.moments.class_counts)
    ways = [(applied, balancing(intended.moments.class_weights))]
    if intended.problem.sample_weight is not None and not _only_balances(intended):
        ways += [(applied, by_rows), (_UNBALANCED, 1 / by_rows)]
    for said, factors in ways:
        if np.isfinite(factors).all() and factors.all():  # extreme weights may overflow
            yield MistakenProblem(said, given, partial(_weighted_by_class, factors))


def _standardised_columns(intended: Intended, given: Floats, optimum: Floats) -> Forms:
    """Tools differ in whether they centre, whether the deviation is weighted, and its divisor.

    Each is restated in the columns' own units, where the deviations are factors of the penalty.
    """
    problem, bases = intended.problem, [intended.moments]
    if not intended.moments.deviations.any():  # centred, constants are 0, and any numbers fit them
        return
    raw, rows = replace(problem.factors, deviations=None), intended.data.sample.observations.rows
    if problem.standardize:
        yield MistakenProblem("with the penalty acting on raw columns", given, factors=raw)
    if problem.sample_weight is not None:
        bases.append(intended.data.reduce(_unweighted_moments, weightless=True))
    for moments in bases:
        for correction in (1.0, np.sqrt(intended.rows / (intended.rows - 1))):
            scale = np.where(moments.deviations > 0, moments.deviations * correction, 1)
            form = partial(MistakenProblem, factors=replace(raw, deviations=scale))
            table = intended.table(given) / np.append(scale, [1.0] * intended.intercepts)
            said = "on standardised columns, and in those units"
            if not rows.is_sparse and rows.intercepts:
                lost = table[:, : rows.columns] @ moments.means
                moved = np.outer(lost, np.r_[np.zeros(rows.columns), rows.constant])
                yield form(said, (table - moved).ravel())
            elif not rows.is_sparse:
                yield form(said, table.ravel(), partial(_less, moments.means))
            yield form("on scaled columns, and in those units", table.ravel())
            said = "with the penalty acting on standardised columns, as in glmnet"
            if problem.standardize:
                said = "with standard deviations that have other weights, or another divisor"
            yield form(said, given)


def _factors_ignored(intended: Intended, given: Floats, optimum: Floats) -> Forms:
    factors = replace(intended.problem.factors, given=None)
    yield MistakenProblem("with a penalty_factor of 1 on every column", given, factors=factors)


def _one_against_the_rest(intended: Intended, given: Floats, optimum: Floats) -> Forms:
    labels = range(len(intended.problem.classes))
    with suppress(ReflrError):
        theirs = [optima_of(intended.data.map(partial(_against_the_rest, k))).one for k in labels]
        said = "of one binary problem for each class, against all the others"
        yield MistakenProblem(said, given, optimum=intended.centred(np.concatenate(theirs)))


def _row_left_out(intended: Intended, given: Floats, optimum: Floats) -> Forms:
    first, last = likeliest_missing_rows(intended, given)
    which = f"row {first}" if first == last else f"rows {first} to {last}"
    change = partial(_without_rows, first, last)
    said = f"without {which}, counted from 0"
    yield MistakenProblem(said, given, change, reweights=True, handicap=ANY_ROW)


_UNBALANCED = "with the balanced class weights left out"
_DUMMIES: dict[str, Approximation] = {
    "of an ordinary logistic regression with a dummy for each set, which is biased away from 0 in "
    "small sets": with_dummies
}
_TIES: dict[str, Approximation] = {
    "of Breslow's approximation for sets with several cases": breslow,
    "of Efron's approximation for sets with several cases, the default of R's coxph": efron,
}
_is_ordinal = operator.attrgetter("ordinal")


def _is_matched(problem: Problem) -> bool:
    return problem.matched is not None


def _has_intercept(problem: Problem) -> bool:
    return problem.intercept and not problem.ordinal


def _is_softmax(problem: Problem) -> bool:
    return not (_is_matched(problem) or problem.ordinal)


# A solver starts from 0, and on columns that are not centred its intercept is the last to leave.
# Any weights on the classes look like balanced ones. An intercept of exactly 0 is no accident.
SLIPS = {
    "labels flipped": UsualSlip(_labels_flipped, lambda problem: not problem.multinomial),
    "no intercept": UsualSlip(_no_intercept, _has_intercept, share=0.5),
    "intercept penalised": UsualSlip(
        _intercept_penalised, _has_intercept, 5e-3, looks_unfinished=True
    ),
    "intercept first": UsualSlip(_intercept_first, lambda problem: problem.intercept),
    "offset ignored": UsualSlip(_offset_ignored, lambda problem: problem.offset is not None, 5e-3),
    "weights ignored": UsualSlip(
        _weights_ignored, lambda problem: problem.sample_weight is not None
    ),
    "class weights": UsualSlip(_class_weights, _is_softmax, 1e-3, looks_unfinished=True),
    "standardised columns": UsualSlip(_standardised_columns),
    "penalty factors ignored": UsualSlip(_factors_ignored, lambda p: p.penalty_factor is not None),
    "one against the rest": UsualSlip(_one_against_the_rest, lambda p: p.multinomial, stacks=False),
    "intercept lost": UsualSlip(_intercept_lost, _has_intercept, share=0.5, stacks=False),
    "row left out": UsualSlip(_row_left_out, stacks=False),
    "sign convention": UsualSlip(_sign_convention, _is_ordinal, 5e-3),
    "threshold increments": UsualSlip(_threshold_increments, _is_ordinal, 1e-3),
    "levels sorted": UsualSlip(_levels_sorted, _is_ordinal, 5e-3),
    "sets ignored": UsualSlip(_sets_ignored, _is_matched, 1e-4, stacks=False),
    "dummy for each set": UsualSlip(partial(_approximated, _DUMMIES), _is_matched, 1e-4, False),
    "ties approximated": UsualSlip(partial(_approximated, _TIES), _is_matched, 1e-4, False),
}
"""Each cause that changes the rows or the terms. :mod:`.mistaken_penalties` has the others."""


def mistaken_problems(intended: Intended, given: Floats, optimum: Floats) -> Forms:
    """Every form of every slip that could touch this problem."""
    for cause, slip in SLIPS.items():
        if slip.touches(intended.problem):
            forms = slip.forms(intended, given, optimum)
            yield from (replace(x, cause=cause) for x in forms if intended.is_a_model(x.given))


def with_penalised_intercept(problem: Problem, value: float = 1.0) -> Problem:
    """The intercept as one more column, which holds ``value`` and is penalised like the rest."""
    X = with_ones(problem.X) * np.append(np.ones(problem.X.shape[1]), value)
    last = problem.term_names[-1] + ("" if value == 1 else f" / {value:g}")
    return renamed(read_again(problem, False, X=X), [*problem.term_names[:-1], last])


def balancing(totals: Floats) -> Floats:
    """The factor for each class that makes these totals equal."""
    return floats(totals.sum() / (len(totals) * totals))


def _with(chunk: Problem, **changes: Any) -> Problem:
    """The chunk with other ``observations``, which are all that a fit or a measure reads."""
    return altered(chunk, observations=replace(chunk.observations, **changes), remainders=None)


def _flipped(chunk: Problem) -> Problem:
    """The last bit of a label is the outcome, also in a matched set."""
    return _with(chunk, y=floats(chunk.observations.y.astype(np.intp) ^ 1))


def _with_levels(places: Indices, chunk: Problem) -> Problem:
    return read_again(chunk, True, y=places[chunk.y.astype(np.intp)])


def _offset_negated(chunk: Problem) -> Problem:
    offset = chunk.observations.offset
    return _with(chunk, offset=None if offset is None else -offset)


def _unweighted(chunk: Problem) -> Problem:
    return read_again(chunk, sample_weight=None)


def _unweighted_moments(chunk: Problem) -> Moments | None:
    unweighted = _unweighted(chunk)
    return moments_of(unweighted) if len(unweighted.observations) else None


def _without_rows(first: int, last: int, chunk: Problem) -> Problem:
    rows = chunk.first_row + np.arange(len(chunk.y))
    weights = 1.0 if chunk.sample_weight is None else chunk.sample_weight
    kept = weights * ((rows < first) | (rows > last))
    return read_again(chunk, sample_weight=kept)


def _weighted_by_class(factors: Floats, chunk: Problem) -> Problem:
    data = chunk.observations
    return _with(chunk, weight_factors=(*data.weight_factors, factors[data.y.astype(np.intp)]))


def _only_balances(intended: Intended) -> bool:
    """Whether the problem's weights are balanced class weights, and nothing else."""
    factors = balancing(intended.moments.class_counts)

    def agrees(chunk: Problem) -> bool:
        data = chunk.observations
        return np.allclose(data.weights(), factors[data.y.astype(np.intp)])

    may_balance = _is_softmax(intended.problem) and not np.allclose(factors, 1)
    return may_balance and bool(intended.data.reduce(agrees, operator.and_))


def _less(means: Floats, chunk: Problem) -> Problem:
    rows = chunk.observations.rows
    X = matrix(np.nan_to_num(rows.matrix() - means))
    return _with(chunk, rows=rows.with_features(rows_of(X, chunk.intercept)))


def _against_the_rest(k: int, chunk: Problem) -> Problem:
    binary = _with(chunk, y=floats(chunk.observations.y == k), family=Binomial())
    return altered(binary, multinomial=False, classes=np.arange(2))


def _cheapest_shift(b: Floats, l2: float, l1: float) -> Floats:
    """The classes' intercepts, all moved alike to where their penalty is least."""
    shifts = b  # that is at one of its kinks, or where it is level between two
    if l2:
        shifts = np.append(b, b.mean() + l1 / l2 * np.linspace(-1, 1, len(b) + 1))
    moved = b - shifts[:, None]
    return floats(moved[(l2 / 2 * moved**2 + l1 * np.abs(moved)).sum(axis=1).argmin()])
