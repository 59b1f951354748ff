"""For some terms, the two models that their type II test compares, as sets of columns.

Dropping a term's columns drops the term only if the other terms would be coded alike without it.
In ``y ~ 0 + a + b``, the columns of ``a`` also hold the constant, which ``y ~ 0 + b`` keeps. A term
is coded by what comes before it, so such a model is coded again, with the tested term after the
terms that stay. So is a model that left out columns: without the tested term, they may be needed.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from reflr.data.data import Data
from reflr.data.sparse import rows_of
from reflr.inputs.formulas import Source, Term
from reflr.inputs.formulas.aliasing import without_aliased
from reflr.inputs.formulas.new_rows import recoded
from reflr.numerics.arrays import Indices, Matrix
from reflr.problem import Problem, altered, formula_terms


@dataclass(frozen=True)
class Hypothesis:
    """That the ``tested`` columns add nothing, once those of the ``containing`` terms are gone."""

    data: Data[Problem]
    tested: Indices
    containing: Indices

    @property
    def larger(self) -> Indices:
        """The places of the larger model's columns, and of any intercept."""
        return np.setdiff1d(np.arange(self.data.sample.observations.width), self.containing)

    @property
    def smaller(self) -> Indices:
        """The same for the smaller model."""
        return np.setdiff1d(self.larger, self.tested)


def terms_of(problem: Problem) -> list[str]:
    """Their names. Without a formula, each column is one."""
    if problem.source is None:
        return problem.term_names[: problem.X.shape[1]]
    return [term.name for term in problem.source.design.terms]


def hypothesis_on(data: Data[Problem], places: Sequence[int]) -> Hypothesis:
    """That of the terms at these positions, in ascending order."""
    problem = data.sample  # a formula's rows are all in memory
    if (source := problem.source) is None:
        return Hypothesis(data, np.array(places), np.zeros(0, np.intp))
    tested = [source.design.terms[k] for k in places]
    containing = containing_terms(problem, places)
    staying = [each for each in source.design.terms if each not in (*tested, *containing)]
    terms = [*staying, *tested, *containing]
    frame = source.frame.iloc[rows := problem.observations.sources()]
    design, _ = recoded(source.design, terms, frame.iloc[:1])
    is_alike = [len(each.columns) for each in design.terms] == [len(each.columns) for each in terms]
    if source.design.left_out or not is_alike:
        # In this order the column that the earlier ones determine may be a numeric one.
        design, X = recoded(source.design, [replace(t, has_levels=True) for t in terms], frame)
        sets = None if problem.matched is None else problem.matched[rows]
        design, kept = without_aliased(design, X, sets)
        data = Data(_with_columns(problem, X[:, kept], replace(source, design=design)))
        rest = list(design.terms[len(staying) :])
        tested, containing = rest[: len(tested)], rest[len(tested) :]
    return Hypothesis(data, _places(tested), _places(containing))


def containing_terms(problem: Problem, places: Sequence[int]) -> list[Term]:
    """The other terms that contain any of these, as an interaction contains its factors."""
    terms = formula_terms(problem)
    return [
        term
        for k, term in enumerate(terms)
        if k not in places and any({*term.factors} > {*terms[j].factors} for j in places)
    ]


def _places(terms: Sequence[Term]) -> Indices:
    return np.array([j for term in terms for j in term.columns], np.intp)


def _with_columns(problem: Problem, X: Matrix, source: Source) -> Problem:
    """The problem with other columns of the same span, given for each of its observations."""
    data = problem.observations
    observation_of_row = np.zeros(len(problem.y), np.intp)  # any will do for a row with none
    observation_of_row[data.sources()] = np.arange(len(data))
    rows = data.rows.with_features(rows_of(X, problem.intercept))
    resolution = np.full(X.shape[1], data.resolution.max())
    return altered(
        problem,
        X=X[observation_of_row],
        feature_names=source.design.names,
        observations=replace(data, rows=rows, resolution=resolution),
        remainders=None,
        source=source,
    )
