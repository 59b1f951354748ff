"""SymPy's expressions summed over a problem's rows, in mpmath."""

from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cache
from typing import Any

import sympy as sp
from mpmath import MPContext, mpf, mpmathify
from sympy.codegen.cfunctions import log1p

from reflr.errors import InputError
from reflr.inputs.numbers import whole_number
from reflr.numerics.arrays import dense
from reflr.numerics.multiprecision import working_digits
from reflr.oracles import symbolic
from reflr.oracles.symbolic import class_terms, l2, penalty_terms, row_terms, w_j, x_j, x_k, z
from reflr.problem import Problem, require_problem, require_softmax

GUARD_DIGITS = 20  # beyond those asked for, to absorb the rounding of a sum over many rows

Numbers = list[mpf]


def loss(problem: Problem, parameters: Iterable[Any], digits: int = 50) -> mpf:
    """The objective F at ``parameters``.

    Parameters
    ----------
    problem : Problem
        The data and the penalty.
    parameters : iterable
        In the order of ``problem.parameter_names``. Each may be a float, a fraction, a
        decimal string or an mpmath number.
    digits : int, default 50
        The working precision, so a sum that cancels is that accurate relative to its terms.

    Returns
    -------
    mpmath.mpf

    Raises
    ------
    InputError
        If the number of parameters is wrong, or ``digits`` is not a positive whole number.

    Examples
    --------
    >>> import reflr
    >>> import mpmath
    >>> problem = reflr.Problem([1, 2], [0, 1])
    >>> print(mpmath.nstr(reflr.oracles.loss(problem, [0, 0]), 25))
    1.386294361119890618834464
    """
    with working_digits(_guarded(digits)) as mp:
        at = _Evaluation(mp, problem, parameters)
        lasso = mp.fdot(at.l1, [abs(entry) for entry in at.w])
        return mpmathify(mp.fsum([*at.of_rows("value"), *at.of_ridge("value"), lasso]))


def gradient(problem: Problem, parameters: Iterable[Any], digits: int = 50) -> Numbers:
    """The gradient of F.

    Where ``l1`` gives F a kink, it is the slope nearest to 0. So it is 0 exactly at an optimum.

    Parameters
    ----------
    problem : Problem
        The data and the penalty.
    parameters : iterable
        In the order of ``problem.parameter_names``. Each may be a float, a fraction, a
        decimal string or an mpmath number.
    digits : int, default 50
        The working precision, so a sum that cancels is that accurate relative to its terms.

    Returns
    -------
    list of mpmath.mpf

    Raises
    ------
    InputError
        If the number of parameters is wrong, or ``digits`` is not a positive whole number.

    Examples
    --------
    >>> import reflr
    >>> problem = reflr.Problem([1, 2], [0, 1])
    >>> reflr.oracles.gradient(problem, [0, 0])
    [mpf('-0.5'), mpf('0.0')]
    """
    with working_digits(_guarded(digits)) as mp:
        at = _Evaluation(mp, problem, parameters)
        by_score = [at.of_rows("first", k) for k in range(at.scores_a_row)]
        of_rows = [mp.fdot(x, r) for r in by_score for x in at.columns]
        smooth = [a + b for a, b in zip(of_rows, at.of_ridge("first"), strict=True)]
        return [
            mpmathify(g + l1 * mp.sign(w) if w else mp.sign(g) * max(abs(g) - l1, 0))
            for g, w, l1 in zip(smooth, at.w, at.l1, strict=True)
        ]


def hessian(problem: Problem, parameters: Iterable[Any], digits: int = 50) -> list[Numbers]:
    """The Hessian of F as a list of rows.

    Parameters
    ----------
    problem : Problem
        The data and the penalty.
    parameters : iterable
        In the order of ``problem.parameter_names``. Each may be a float, a fraction, a
        decimal string or an mpmath number.
    digits : int, default 50
        The working precision, so a sum that cancels is that accurate relative to its terms.

    Returns
    -------
    list of list of mpmath.mpf

    Raises
    ------
    InputError
        If the number of parameters is wrong, or ``digits`` is not a positive whole number.

    Examples
    --------
    >>> import reflr
    >>> problem = reflr.Problem([1, 2], [0, 1])
    >>> reflr.oracles.hessian(problem, [0, 0])
    [[mpf('1.25'), mpf('0.75')], [mpf('0.75'), mpf('0.5')]]
    """
    with working_digits(_guarded(digits)) as mp:
        at = _Evaluation(mp, problem, parameters)
        matrix = []
        for k in range(at.scores_a_row):
            by_score = [at.of_rows("second", k, other) for other in range(at.scores_a_row)]
            for x in at.columns:
                weighted = [[a * b for a, b in zip(x, c, strict=True)] for c in by_score]
                matrix.append([mp.fdot(left, right) for left in weighted for right in at.columns])
        for j, ridge in enumerate(at.of_ridge("second")):
            matrix[j][j] += ridge
        return [list(map(mpmathify, row)) for row in matrix]


def _guarded(digits: int) -> int:
    return whole_number(digits, "digits", least=1) + GUARD_DIGITS


class _Evaluation:
    """A problem's columns and scores at one point, and SymPy's terms there."""

    def __init__(self, mp: MPContext, problem: Problem, parameters: Iterable[Any]) -> None:
        require_problem(problem)
        require_softmax(problem, "An oracle")
        self.mp = mp
        self.problem = problem
        self.w = [_number(mp, value) for value in parameters]
        if len(self.w) != (count := len(problem.parameter_names)):
            raise InputError(f"The problem has {count} parameters, not {len(self.w)}.")
        entries = (dense(problem.X[i : i + 1])[0].tolist() for i in range(len(problem.y)))
        rows = [[mp.mpf(x) for x in row + [1] * problem.intercept] for row in entries]
        self.columns = [list(column) for column in zip(*rows, strict=True)]
        width = len(self.columns)
        table = [self.w[start : start + width] for start in range(0, count, width)]
        offsets = [0] * len(rows) if problem.offset is None else problem.offset.tolist()
        pairs = zip(rows, offsets, strict=True)
        self.z = [[mp.fdot([*row, offset], [*w, 1]) for w in table] for row, offset in pairs]
        self.scores_a_row = len(table)
        self.l2, self.l1 = (
            [mp.mpf(x) for x in of_columns + [0] * problem.intercept] * len(table)
            for of_columns in problem.column_strengths.tolist()
        )

    def of_ridge(self, term: str) -> Numbers:
        return list(map(_penalty_function(term), self.w, self.l2))

    def of_rows(self, term: str, k: int = 0, other: int = 0) -> Numbers:
        """Each row's weighted term in scores ``k`` and ``other``, without its factors xⱼ and xₖ."""
        mp, problem = self.mp, self.problem
        terms = []
        for i, (scores, y) in enumerate(zip(self.z, problem.y.tolist(), strict=True)):
            if problem.multinomial:
                total = _class_term(mp, term, scores, int(y), k, other)
            else:
                failures = (1 if problem.trials is None else mp.mpf(problem.trials[i])) - y
                total = y * row_function(term, 1)(*scores)
                total += failures * row_function(term, 0)(*scores)
            terms.append(total * (1 if problem.sample_weight is None else problem.sample_weight[i]))
        return terms


def _class_term(mp: MPContext, term: str, scores: Numbers, y: int, k: int, other: int) -> mpf:
    if term == "second" and k == other:  # a shift of all the scores changes nothing
        rest = (each for each in range(len(scores)) if each != k)
        return -mp.fsum(_class_term(mp, term, scores, y, k, each) for each in rest)
    k = y if term == "value" else k
    other = other if term == "second" else int(k == 0)
    rest_total = mp.fsum(mp.exp(s) for each, s in enumerate(scores) if each not in (k, other))
    return _class_function(term, k == y)(scores[k], scores[other], rest_total, scores[y])


@cache
def _class_function(term: str, own: bool) -> Callable[..., mpf]:
    arguments = [symbolic.z_k, symbolic.z_l, symbolic.others, z]
    return _in_mpmath(arguments, getattr(class_terms(own), term))


@cache
def row_function(term: str, label: int) -> Callable[..., mpf]:
    """A row's ``value``, ``first`` or ``second`` term as a function of its score alone."""
    features = {"value": 1, "first": x_j, "second": x_j * x_k}[term]
    return _in_mpmath([z], getattr(row_terms(label), term) / features)


@cache
def _penalty_function(term: str) -> Callable[..., mpf]:
    return _in_mpmath([w_j, l2], getattr(penalty_terms(), term))


def _in_mpmath(arguments: list[sp.Symbol], expression: sp.Expr) -> Callable[..., mpf]:
    """The expression as a function, which works at the precision of its arguments' context."""
    with_tails = expression.replace(sp.log, lambda inside: log1p(inside - 1))
    functions = {"exp": lambda x: x.context.exp(x), "log1p": lambda x: x.context.log1p(x)}
    return sp.lambdify(arguments, with_tails, [functions])  # type: ignore[no-any-return]


def _number(mp: MPContext, value: Any) -> mpf:
    if isinstance(value, Fraction):
        return mp.mpf(value.numerator) / value.denominator
    return mp.convert(value)
