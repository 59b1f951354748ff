"""SymPy's expressions summed over a problem's rows, in mpmath."""

from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cache
from typing import Any

import mpmath as mp
import sympy as sp
from sympy.codegen.cfunctions import log1p

from reflr.errors import InputError
from reflr.inputs.numbers import whole_number
from reflr.oracles.symbolic import l2, penalty_terms, row_terms, w_j, x_j, x_k, z
from reflr.problem import Problem, require_problem

GUARD_DIGITS = 20


def loss(problem: Problem, parameters: Iterable[Any], digits: int = 50) -> mp.mpf:
    """The objective F at ``parameters``: the coefficients, then the intercept if there is one.

    A parameter may be a float, a fraction, a decimal string or an mpmath number. ``digits`` is the
    working precision, so a sum that cancels is that accurate relative to its terms.

    >>> print(mp.nstr(loss(Problem([1, 2], [0, 1]), [0, 0]), 25))
    1.386294361119890618834464
    """
    with mp.workdps(_working_digits(digits)):
        _, of_rows, of_penalty = _evaluated(problem, parameters, "value")
        return mp.fsum(of_rows + of_penalty)


def gradient(problem: Problem, parameters: Iterable[Any], digits: int = 50) -> list[mp.mpf]:
    """The gradient of F, with the arguments of :func:`loss`."""
    with mp.workdps(_working_digits(digits)):
        columns, of_rows, of_penalty = _evaluated(problem, parameters, "first")
        return [mp.fdot(x, of_rows) + ridge for x, ridge in zip(columns, of_penalty, strict=True)]


def hessian(problem: Problem, parameters: Iterable[Any], digits: int = 50) -> list[list[mp.mpf]]:
    """The Hessian of F as a list of rows, with the arguments of :func:`loss`."""
    with mp.workdps(_working_digits(digits)):
        columns, of_rows, of_penalty = _evaluated(problem, parameters, "second")
        weighted = [[a * b for a, b in zip(x, of_rows, strict=True)] for x in columns]
        matrix = [[mp.fdot(left, right) for right in columns] for left in weighted]
        for j, ridge in enumerate(of_penalty):
            matrix[j][j] += ridge
        return matrix


def _working_digits(digits: int) -> int:
    return whole_number(digits, "digits", least=1) + GUARD_DIGITS


def _evaluated(
    problem: Problem, parameters: Iterable[Any], term: str
) -> tuple[list[list[mp.mpf]], list[mp.mpf], list[mp.mpf]]:
    """The columns, each row's term without its factors xⱼ and xₖ, and each parameter's penalty."""
    require_problem(problem)
    w = [_number(value) for value in parameters]
    if len(w) != len(problem.parameter_names):
        raise InputError(
            f"The problem has {len(problem.parameter_names)} parameters, not {len(w)}."
        )
    rows = [[mp.mpf(x) for x in row + [1] * problem.intercept] for row in problem.X.tolist()]
    of_rows = []
    for i, row in enumerate(rows):
        offset = 0 if problem.offset is None else problem.offset[i]
        score = mp.fdot([*row, offset], [*w, 1])
        successes = mp.mpf(problem.y[i])
        failures = (1 if problem.trials is None else mp.mpf(problem.trials[i])) - successes
        total = successes * row_function(term, 1)(score) + failures * row_function(term, 0)(score)
        of_rows.append(total * (1 if problem.sample_weight is None else problem.sample_weight[i]))
    strengths = [mp.mpf(problem.l2)] * problem.X.shape[1] + [mp.mpf(0)] * problem.intercept
    of_penalty = list(map(_penalty_function(term), w, strengths))
    return [list(column) for column in zip(*rows, strict=True)], of_rows, of_penalty


@cache
def row_function(term: str, label: int) -> Callable[..., mp.mpf]:
    """A row's ``value``, ``first`` or ``second`` term as a function of its score alone."""
    features = {"value": 1, "first": x_j, "second": x_j * x_k}[term]
    of_score = getattr(row_terms(label), term) / features
    of_score = of_score.replace(sp.log, lambda inside: log1p(inside - 1))  # keeps the tail's digits
    return sp.lambdify(z, of_score, [{"log1p": mp.log1p}, "mpmath"])  # type: ignore[no-any-return]


@cache
def _penalty_function(term: str) -> Callable[..., mp.mpf]:
    return sp.lambdify([w_j, l2], getattr(penalty_terms(), term), "mpmath")  # type: ignore[no-any-return]


def _number(value: Any) -> mp.mpf:
    if isinstance(value, Fraction):
        return mp.mpf(value.numerator) / value.denominator
    return mp.mpmathify(value)
