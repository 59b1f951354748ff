"""The verdicts as errors that name the columns, count the rows and give the remedy."""

from fractions import Fraction
from functools import partial

import numpy as np

from reflr.data.formulas.cells import empty_cells, pure_cells
from reflr.data.observations import Observations
from reflr.data.rounding import with_spread_slack
from reflr.display import counted, listing
from reflr.errors import ConvergenceError, RankDeficientError, SeparationError
from reflr.fitting.attempts import Attempt
from reflr.fitting.existence.dependence import relations
from reflr.fitting.existence.pairs import classes_of_pairs
from reflr.fitting.existence.separation import find_separation
from reflr.fitting.existence.witnesses import Relation, Separation
from reflr.numerics.arrays import Indices, Mask, dense, with_ones
from reflr.numerics.rationals import null_space
from reflr.problem import Problem

_HANGS_ON_ROUNDING = "Any optimum would hang on the last bits of the input."
_OR_INFER = "For estimates with intervals, reflr.infer(problem) says which are infinite"
_OR_FIRTH = ", and reflr.infer(problem, firth=True) gives Firth's finite ones"


def too_few_rows(problem: Problem) -> RankDeficientError:
    """The error for more parameters than rows, which needs no search."""
    rows, parameters = problem.observations.distinct_rows, problem.observations.width
    return RankDeficientError(
        f"The columns are linearly dependent: {counted(rows, 'row')} cannot determine "
        f"{parameters:,} parameters ({_names(problem, list(range(parameters)))}). "
        "Use fewer columns, or set l2 > 0 for a unique penalised fit.",
        columns=problem.term_names,
        relations=partial(_among_first_columns, problem.observations),
    )


def _among_first_columns(data: Observations) -> list[list[Fraction]]:
    """One more column than there are rows is enough for a relation."""
    places = np.arange(data.distinct_rows + 1)
    rows = data.keep(places).rows
    found = null_space(dense(with_ones(rows.matrix(), rows.intercept))).values()
    return [[*v, *[Fraction(0)] * (data.width - len(v))] for v in found]


def require_optimum(problem: Problem, attempt: Attempt) -> None:
    """Raise if an unpenalised problem has no unique optimum, given the first attempt at one."""
    data = problem.observations
    overlaps = attempt.assessment.overlaps
    is_independent = overlaps and attempt.assessment.independent
    if not is_independent and (found := relations(with_spread_slack(data))):
        raise _rank_deficient(problem, found)
    if not overlaps and (separation := find_separation(data, attempt)):
        raise _separated(problem, separation)


def not_unique(problem: Problem, movable: Mask, rounded: bool) -> RankDeficientError:
    """The error for a lasso with many optima, none of which can be proved to be the one."""
    columns = np.flatnonzero(movable.any(axis=0)).tolist()
    names = _names(problem, columns)
    if len(movable) > 1 and movable[:, columns].all():
        cause = f"the classes tie on {names}, so a number can be added to all their coefficients"
        advice = "Add a small l2"
    else:
        cause = f"{names} are linearly dependent and tie, so weight moves among them"
        advice = "Drop one of these columns, or add a small l2,"
    return RankDeficientError(
        f"The optimum is not unique{_qualifier(rounded)}: {cause} at no cost. fit returns one "
        f"optimum. {advice} for a unique one.",
        columns=[problem.term_names[j] for j in columns],
        up_to_rounding=rounded,
    )


def tied(problem: Problem, ties: Mask) -> ConvergenceError:
    """The error for a lasso whose zeros cannot be proved."""
    return ConvergenceError(
        f"A tie prevents the proof: at l1={problem.l1!r}, the coefficient of "
        f"{_names(problem, [int(ties.any(axis=0).argmax())])} is on the very point of leaving zero"
        ", to hundreds of digits. No enclosure can tell that from a tiny "
        "coefficient. fit returns the optimum; to prove one, change l1 slightly."
    )


def _rank_deficient(problem: Problem, found: list[Relation]) -> RankDeficientError:
    groups = [np.flatnonzero(relation.vector).tolist() for relation in found]
    rounded = not all(relation.exact for relation in found)
    columns = problem.X.shape[1]

    def described(group: list[int]) -> str:
        if len(group) == 1:
            return f"{_names(problem, group)} is all zeros"
        if group[1:] == [columns]:
            return f"{_names(problem, group[:1])} is constant, as the intercept is"
        return f"a combination of {_names(problem, group)} is zero in every row"

    clauses = [described(group) for group in groups[:5]]
    if len(groups) > 5:
        clauses.append(f"and {counted(len(groups) - 5, 'more relation')}")
    return RankDeficientError(
        f"The columns are linearly dependent{_qualifier(rounded)}: {'; '.join(clauses)}. "
        f"{empty_cells(problem.source, problem.observations) if problem.source else ''}"
        f"{_HANGS_ON_ROUNDING if rounded else 'So the coefficients are not determined.'} "
        "Drop one column from each relation, or set l2 > 0 for a unique penalised fit.",
        columns=[problem.term_names[j] for j in sorted(set().union(*groups))],
        relations=[[*map(Fraction, relation.vector)] for relation in found].copy,
        up_to_rounding=rounded,
    )


def _separated(problem: Problem, separation: Separation) -> SeparationError:
    data = problem.observations
    separated = separation.separated.reshape(-1, len(data))
    rows = np.unique(data.sources()[separated.any(axis=0)])
    total = data.distinct_rows
    direction = data.family.centred(data.table(separation.direction) + Fraction(0))
    sizes = np.abs(direction).max(axis=0)
    involved = [j for j in range(data.columns) if sizes[j]]
    subject = _names(problem, involved)
    subject = f"a combination of {subject}" if len(involved) > 1 else f"column {subject}"
    complete = bool(separated.all())
    rounded = not separation.exact
    count = f"all {total:,} rows" if complete else f"{len(rows):,} of the {total:,} rows"
    classes: list[object] = []
    if problem.multinomial:
        classes, effect = _effect_on_classes(problem, separated, count)
    else:
        rest = "" if complete else ", and the rest lie on its boundary"
        effect = f"predicts the class of {count} perfectly{rest}"
    largest = max(sizes[j] for j in involved)
    return SeparationError(
        f"{'Complete' if complete else 'Quasi-complete'} separation{_qualifier(rounded)}: "
        f"{subject} {effect}. {_pure_cells(problem, rows)}"
        f"{_HANGS_ON_ROUNDING if rounded else 'So the coefficients grow without end.'} "
        "Check whether a column leaks the label. Else set l2 > 0 for a finite penalised fit, "
        f"merge rare levels, or drop the column. {_OR_INFER}{_OR_FIRTH * (data.scores == 1)}.",
        kind="complete" if complete else "quasi-complete",
        direction=list(direction.ravel() / largest),
        columns=[problem.term_names[j] for j in involved],
        rows=rows.tolist(),
        up_to_rounding=rounded,
        classes=classes,
    )


def _pure_cells(problem: Problem, separated: Indices) -> str:
    labels = [*map(repr, problem.classes.tolist())]
    if not problem.multinomial:
        named = "negative ({})", "positive ({})"
        labels = [each.format(label) for each, label in zip(named, labels, strict=True)]
    return (
        pure_cells(problem.source, problem.observations, labels, separated)
        if problem.source
        else ""
    )


def _effect_on_classes(problem: Problem, separated: Mask, count: str) -> tuple[list[object], str]:
    """The classes that stand apart from all others or, if none does, those that are ruled out."""
    data = problem.observations
    labels = problem.classes.tolist()
    own, rivals = (each.reshape(separated.shape) for each in classes_of_pairs(data))
    overlapping = np.union1d(rivals[~separated], own[~separated])
    if apart := [label for k, label in enumerate(labels) if k not in overlapping]:
        each = "each of the classes" if len(apart) > 1 else "the class"
        return apart, f"separates {each} {listing([*map(repr, apart)])} from all the others"
    ruled_out = [labels[k] for k in np.unique(rivals[separated])]
    each = "one or more of the classes" if len(ruled_out) > 1 else "the class"
    return ruled_out, f"rules out {each} {listing([*map(repr, ruled_out)])} in {count}"


def _qualifier(rounded: bool) -> str:
    return " up to rounding" if rounded else ""


def _names(problem: Problem, parameters: list[int]) -> str:
    names, columns = problem.term_names, problem.X.shape[1]
    return listing([repr(names[j]) if j < columns else "the intercept" for j in parameters])
