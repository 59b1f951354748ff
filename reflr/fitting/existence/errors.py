"""The verdicts as errors that name the columns, count the rows and give the remedy."""

from collections.abc import Sequence
from fractions import Fraction
from functools import partial

import numpy as np

from reflr.data.observations import Observations
from reflr.display import counted, listing
from reflr.errors import ConvergenceError, RankDeficientError, SeparationError
from reflr.fitting.existence.tally import Tally
from reflr.fitting.existence.witnesses import Relation, Separation
from reflr.fitting.lasso.ties import Move
from reflr.inputs.formulas.cells import pure_cells, widest_factor
from reflr.numerics.arrays import Indices, Mask, dense, widened
from reflr.numerics.rationals import null_space
from reflr.problem import Problem

_HANGS_ON_ROUNDING = "Any optimum would hang on the last bits of the input."
_OR_INFER = "For estimates with intervals, reflr.infer(problem) says which are infinite"
_OR_FIRTH = ", and reflr.infer(problem, firth=True) gives Firth's finite ones"
_IN_MEMORY = " For that, make the problem from the .compute() of the Dask collections."


def too_few_rows(problem: Problem) -> RankDeficientError:
    """The error for more parameters than rows, which needs no search."""
    rows, parameters = problem.observations.distinct_rows, problem.observations.width
    return RankDeficientError(
        f"The columns are linearly dependent: {counted(rows, 'row')} cannot determine "
        f"{parameters:,} parameters ({_names(problem, list(range(parameters)))}). "
        f"Use fewer columns, or {_penalise(problem)} for a unique penalised fit."
        + widest_factor(problem.source),
        columns=problem.term_names,
        relations=partial(_among_first_columns, problem.observations),
    )


def _among_first_columns(data: Observations) -> list[list[Fraction]]:
    """One more column than there are rows is enough for a relation."""
    count = data.distinct_rows + 1
    rows = data.keep(np.arange(count if count <= data.columns else data.width)).rows
    found = null_space(dense(rows.whole())).values()
    return [[*v, *[Fraction(0)] * (data.width - len(v))] for v in found]


def not_unique(problem: Problem, moves: Sequence[Move]) -> RankDeficientError:
    """The error for a lasso with many optima, none of which can be proved to be the one."""
    movable = np.zeros(problem.observations.predictor.free.shape, dtype=bool)
    movable.flat[[j for move in moves for j in move.changes]] = True
    rounded = not all(move.exact for move in moves)
    columns = np.flatnonzero(movable.any(axis=0)).tolist()
    names = _names(problem, columns)
    if len(movable) > 1 and movable[:, columns].all():
        cause = f"the classes tie on {names}, so a number can be added to all their coefficients"
        advice = "Add a small l2"
    else:
        cause = f"{names} are linearly dependent and tie, so weight moves among them"
        advice = "Drop columns until the rest are independent, or add a small l2,"
    return RankDeficientError(
        f"The optimum is not unique{_qualifier(rounded)}: {cause} at no cost. fit returns one "
        f"optimum. {advice} for a unique one.",
        columns=_terms(problem, columns),
        up_to_rounding=rounded,
    )


def tied(problem: Problem, ties: Mask, remedy: dict[str, float]) -> ConvergenceError:
    """The error for a lasso whose zeros cannot be proved, but can be with these other strengths."""
    name = _names(problem, [int(ties.any(axis=0).argmax())])
    settings = " and ".join(f"{term}={value!r}" for term, value in remedy.items())
    if remedy.keys() == {"l1"}:
        cause = (
            f"at l1={problem.l1!r}, the coefficient of {name} is on the very point of leaving zero"
        )
        advice = f" To prove one, change l1 slightly, as to {settings}."
    else:
        cause = (
            f"the objective is level as the coefficient of {name} leaves zero. That happens where "
            "columns differ only in rows whose class is sure, or in ways that cancel. It holds"
        )
        advice = f" A ridge settles it: the optimum can be proved with {settings}." * bool(remedy)
    return ConvergenceError(
        f"A tie prevents the proof: {cause} to hundreds of digits, and no enclosure can tell 0 "
        f"from a tiny coefficient. fit returns an optimum up to rounding.{advice}"
    )


def rank_deficient(problem: Problem, found: list[Relation]) -> RankDeficientError:
    """The error for these relations."""
    groups = [relation.places.tolist() for relation in found]
    rounded = not all(relation.exact for relation in found)
    data = problem.observations
    words = data.family.words

    def described(group: list[int]) -> str:
        if len(group) == 1:
            return f"{_names(problem, group)} {words.null_column}"
        if group[1:] == [*range(data.columns, data.width)]:
            return f"{_names(problem, group[:1])} {words.constant}"
        return f"a combination of {_names(problem, group)} {words.null_combination}"

    clauses = [described(group) for group in groups[:5]]
    if len(groups) > 5:
        clauses.append(f"and {counted(len(groups) - 5, 'more relation')}")
    return RankDeficientError(
        f"The columns are linearly dependent{_qualifier(rounded)}: {'; '.join(clauses)}. "
        f"{_HANGS_ON_ROUNDING if rounded else 'So the coefficients are not determined.'} "
        f"Drop one column from each relation, or {_penalise(problem)} for a unique penalised fit.",
        columns=_terms(problem, sorted(set().union(*groups))),
        relations=partial(_as_lists, found),
        up_to_rounding=rounded,
    )


def _as_lists(found: list[Relation]) -> list[list[Fraction]]:
    return [[*map(Fraction, relation.vector)] for relation in found]


def separated(
    problem: Problem, separation: Separation, tally: Tally, on_dask: bool = False
) -> SeparationError:
    """The error for this direction."""
    data = problem.observations
    rows = tally.rows
    total = tally.total
    direction = data.predictor.centred(data.predictor.table(separation.direction) + Fraction(0))
    sizes = np.abs(direction).max(axis=0)
    involved = [j for j in range(data.columns) if sizes[j]]
    subject = _names(problem, involved)
    subject = f"a combination of {subject}" if len(involved) > 1 else f"column {subject}"
    complete = not tally.overlapping.any()
    rounded = not separation.exact
    count = f"all {total:,} rows" if complete else f"{tally.count:,} of the {total:,} rows"
    classes: list[object] = []
    if problem.multinomial:
        classes, effect = _effect_on_classes(problem, tally, count)
    else:
        rest = "" if complete else ", and the rest lie on its boundary"
        effect = data.family.words.predicts.format(count) + rest
    or_infer = f" {_OR_INFER}{_OR_FIRTH * data.family.words.has_firth}.{_IN_MEMORY * on_dask}"
    or_infer *= not (problem.l2 or problem.l1)
    largest = max(sizes[j] for j in involved)
    return SeparationError(
        f"{'Complete' if complete else 'Quasi-complete'} separation{_qualifier(rounded)}: "
        f"{subject} {effect}. {_pure_cells(problem, rows)}"
        f"{_HANGS_ON_ROUNDING if rounded else 'So the coefficients grow without end.'} "
        f"Check whether a column leaks the label. Else {_penalise(problem)} for a finite "
        f"penalised fit, merge rare levels, or drop the column.{or_infer}",
        kind="complete" if complete else "quasi-complete",
        direction=list(direction.ravel() / largest),
        columns=_terms(problem, involved),
        rows=rows.tolist(),
        up_to_rounding=rounded,
        classes=classes,
    )


def among_all_terms(
    error: RankDeficientError | SeparationError, places: Indices, width: int
) -> RankDeficientError | SeparationError:
    """The same verdict on some of the terms, with a 0 for each other term in its vectors."""

    def whole(v: Sequence[Fraction]) -> list[Fraction]:
        table = np.array(v).reshape(-1, len(places))
        return [*map(Fraction, widened(table, places, width).flat)]

    if isinstance(error, SeparationError):
        error.direction = whole(error.direction)
    else:
        error.relations = [*map(whole, error.relations)]
    return error


def _penalise(problem: Problem) -> str:
    """If it has a strength, these are the columns that a ``penalty_factor`` of 0 spares."""
    return "set their penalty_factor above 0" if problem.l2 or problem.l1 else "set l2 > 0"


def _pure_cells(problem: Problem, rows: Indices) -> str:
    labels = [*map(repr, problem.classes.tolist())]
    if len(labels) == 2 and not problem.multinomial:
        named = "negative ({})", "positive ({})"
        labels = [each.format(label) for each, label in zip(named, labels, strict=True)]
    sources = problem.observations.sources()
    y = problem.y[sources] if problem.trials is None else problem.observations.y
    return pure_cells(problem.source, y, sources, labels, rows) if problem.source else ""


def _effect_on_classes(problem: Problem, tally: Tally, count: str) -> tuple[list[object], str]:
    """The classes that stand apart from all others or, if none does, those that are ruled out."""
    if apart := problem.classes[~tally.overlapping].tolist():
        each = "each of the classes" if len(apart) > 1 else "the class"
        return apart, f"separates {each} {listing([*map(repr, apart)])} from all the others"
    ruled_out = problem.classes[tally.ruled_out].tolist()
    each = "one or more of the classes" if len(ruled_out) > 1 else "the class"
    return ruled_out, f"rules out {each} {listing([*map(repr, ruled_out)])} in {count}"


def _qualifier(rounded: bool) -> str:
    return " up to rounding" if rounded else ""


def _terms(problem: Problem, places: list[int]) -> list[str]:
    return [*map(problem.term_names.__getitem__, places)]


def _names(problem: Problem, parameters: list[int]) -> str:
    names, columns = problem.term_names, problem.X.shape[1]
    intercept = problem.observations.family.words.intercept
    return listing(
        [*dict.fromkeys(repr(names[j]) if j < columns else intercept for j in parameters)]
    )
