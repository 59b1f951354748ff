"""The verdicts as errors that name the columns, count the rows and give the remedy."""

import numpy as np

from reflr.display import counted, listing
from reflr.errors import RankDeficientError, SeparationError
from reflr.problem import Problem
from reflr.solver.attempts import Attempt
from reflr.verdicts.dependence import Relation, relations, without_slack_for_whole_numbers
from reflr.verdicts.rationals import support_of
from reflr.verdicts.separation import Separation, find_separation

_HANGS_ON_ROUNDING = "Any optimum would hang on the last bits of the input."


def too_few_rows(problem: Problem) -> RankDeficientError:
    """The error for more parameters than rows, which needs no search."""
    rows, parameters = problem.observations.distinct_rows, problem.observations.parameters
    return RankDeficientError(
        f"The columns are linearly dependent: {counted(rows, 'row')} cannot determine "
        f"{parameters:,} parameters ({_names(problem, list(range(parameters)))}). "
        "Use fewer columns, or set l2 > 0 for a unique penalised fit.",
        columns=problem.parameter_names,
    )


def require_optimum(problem: Problem, attempt: Attempt) -> None:
    """Raise if an unpenalised problem has no unique optimum, given the first attempt at one."""
    data = without_slack_for_whole_numbers(problem.observations)
    if found := relations(data):
        raise _rank_deficient(problem, found)
    if separation := find_separation(data, attempt):
        raise _separated(problem, separation)


def _rank_deficient(problem: Problem, found: list[Relation]) -> RankDeficientError:
    groups = [support_of(relation.vector).tolist() for relation in found]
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
        f"{_HANGS_ON_ROUNDING if rounded else 'So the coefficients are not determined.'} "
        "Drop one column from each relation, or set l2 > 0 for a unique penalised fit.",
        columns=[problem.parameter_names[j] for j in sorted(set().union(*groups))],
        up_to_rounding=rounded,
    )


def _separated(problem: Problem, separation: Separation) -> SeparationError:
    data = problem.observations
    source = np.arange(len(data)) if data.source is None else data.source
    rows, total = np.unique(source[separation.separated]), data.distinct_rows
    involved = [j for j in range(data.columns) if separation.direction[j]]
    subject = _names(problem, involved)
    subject = f"a combination of {subject}" if len(involved) > 1 else f"column {subject}"
    complete, rounded = bool(separation.separated.all()), not separation.exact
    count = f"all {total:,} rows" if complete else f"{len(rows):,} of the {total:,} rows"
    largest = max(abs(separation.direction[j]) for j in involved)
    return SeparationError(
        f"{'Complete' if complete else 'Quasi-complete'} separation{_qualifier(rounded)}: "
        f"{subject} predicts the class of {count} perfectly"
        f"{'' if complete else ', and the rest lie on its boundary'}. "
        f"{_HANGS_ON_ROUNDING if rounded else 'So the coefficients grow without end.'} "
        "Check whether a column leaks the label. Else set l2 > 0 for a finite penalised fit, "
        "merge rare levels, or drop the column.",
        kind="complete" if complete else "quasi-complete",
        direction=[entry / largest for entry in separation.direction],
        columns=[problem.parameter_names[j] for j in involved],
        rows=rows.tolist(),
        up_to_rounding=rounded,
    )


def _qualifier(rounded: bool) -> str:
    return " up to rounding" if rounded else ""


def _names(problem: Problem, parameters: list[int]) -> str:
    names, columns = problem.parameter_names, problem.X.shape[1]
    return listing([repr(names[j]) if j < columns else "the intercept" for j in parameters])
