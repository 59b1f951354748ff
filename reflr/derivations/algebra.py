"""Confirm that an expression is 0, or has a sign, by rewrites that hold for all values."""

from functools import lru_cache

import sympy as sp

from reflr.derivations.balls import NEGATIVE, POSITIVE, SIGNS, ZERO, Signs
from reflr.derivations.factoring import CACHED, factored
from reflr.derivations.signs import Condition, Facts, signs, within
from reflr.derivations.sums import (
    ProductOver,
    Repeated,
    SumOver,
    gathered,
    standard_product,
    standard_sum,
)

MOST_CASES = 4  # absolute values to split into cases, each of which doubles the work
LARGEST_PRIME = 1000  # that is taken out of the log of a number


def confirms(expression: sp.Expr, allowed: Signs, facts: Facts) -> bool:
    """Whether the expression is shown to have an allowed sign wherever it is defined."""
    if allowed != ZERO and signs(expression, facts) <= allowed:
        return True
    if _term_by_term(expression, allowed, facts):
        return True
    simple = standard(expression, facts)
    return (
        signs(factored(simple), facts) <= allowed
        or signs(simple, facts) <= allowed
        or _term_by_term(simple, allowed, facts)
        or _by_cases(simple, allowed, facts)
        or _without_logs(simple, allowed, facts)
    )


@lru_cache(CACHED)
def standard(expression: sp.Expr, facts: Facts) -> sp.Expr:
    """An equal expression, with logs and sums taken apart so that equal parts look alike."""
    if isinstance(expression, Repeated):
        return _repeated(expression.fresh(), facts)
    if not expression.args or not isinstance(expression, sp.Add | sp.Mul | sp.Pow | sp.Function):
        return expression
    parts = [standard(part, facts) for part in expression.args]
    match expression:
        case sp.log():
            return _log_of_size(parts[0], facts)
        case sp.Abs():
            return _size(parts[0], facts)
        case sp.sign() if len(known := signs(parts[0], facts)) == 1:
            return sp.Integer(*known)
        case sp.sign() if 0 not in signs(parts[0], facts):
            return _size(parts[0], facts) / parts[0]
        case sp.exp():
            return sp.expand_power_exp(sp.exp(sp.expand(parts[0])))
        case sp.Pow() if not parts[1].is_Rational and signs(parts[0], facts) == POSITIVE:
            return sp.expand(sp.exp(parts[1] * _log_of_size(parts[0], facts)))
        case sp.Pow() if not parts[1].is_integer:
            return factored(parts[0]) ** parts[1]
    return expression.func(*parts)


def _repeated(whole: Repeated, facts: Facts) -> sp.Expr:
    outer, *inner = whole.ranges
    inside = within([outer], facts)
    body = standard(type(whole)(whole.body, *inner) if inner else whole.body, inside)
    if isinstance(whole, ProductOver):
        return standard_product(body, outer)
    return standard_sum(body, outer, lambda gap: signs(gap, facts) <= SIGNS[">="])


def _size(expression: sp.Expr, facts: Facts) -> sp.Expr:
    known = signs(expression, facts)
    if known <= SIGNS[">="]:
        return expression
    return -expression if known <= SIGNS["<="] else sp.Abs(expression)


def _log_of_size(expression: sp.Expr, facts: Facts) -> sp.Expr:
    """log |expression|. Unlike the log itself, it splits over factors of either sign."""
    terms = []
    for factor in sp.Mul.make_args(factored(expression)):
        if factor.is_Rational and factor != 0:
            primes = sp.factorrat(abs(factor), limit=LARGEST_PRIME)
            terms += [power * sp.log(prime) for prime, power in primes.items()]
        elif isinstance(factor, sp.exp):
            terms.append(factor.exp)
        elif factor.is_Pow and factor.exp.is_Rational:
            terms.append(factor.exp * _log_of_size(factor.base, facts))
        elif isinstance(factor, ProductOver):
            terms.append(standard(SumOver(sp.log(sp.Abs(factor.body)), *factor.ranges), facts))
        else:
            terms.append(sp.log(_size(factor, facts)))
    return sp.Add(*terms)


def _term_by_term(expression: sp.Expr, allowed: Signs, facts: Facts) -> bool:
    """Whether it is made of sums whose general terms all have an allowed sign."""
    sums, rest = gathered(expression)
    if not sums or allowed == SIGNS["!="]:
        return False
    first, *others = sums
    weak = allowed | ZERO
    if not all(confirms(each.body, weak, within(each.ranges, facts)) for each in others):
        return False
    inside = within(first.ranges, facts)
    if confirms(rest, allowed, facts) and confirms(first.body, weak, inside):
        return True
    length = sp.Mul(*(each.length for each in first.ranges))
    # The rest is shared among the terms. One that holds a sum would bring that sum back for ever.
    can_share = signs(length, facts) == POSITIVE and not rest.has(SumOver)
    return can_share and confirms(first.body + rest / length, allowed, inside)


def _by_cases(expression: sp.Expr, allowed: Signs, facts: Facts) -> bool:
    """Whether it holds on both sides of the kink of an absolute value."""
    sizes = expression.atoms(sp.Abs)
    outside = [size for size in sizes if size.free_symbols <= expression.free_symbols]
    if not outside or len(sizes) > MOST_CASES:
        return False
    size = min(outside, key=sp.default_sort_key)
    inner = size.args[0]
    cases = [(inner, SIGNS[">="]), (-inner, NEGATIVE)]
    for value, case in cases:
        rewritten = expression.xreplace({size: value})
        known = (*facts, Condition(inner, case))
        if standard(rewritten, known).has(size) or not confirms(rewritten, allowed, known):
            return False
    return True


def _without_logs(expression: sp.Expr, allowed: Signs, facts: Facts) -> bool:
    """Whether exp(expression) - 1, which has the same sign, shows it."""
    if not expression.has(sp.log):
        return False
    raised = sp.Mul(*map(sp.exp, sp.Add.make_args(sp.expand(expression))))
    if raised.has(sp.log):
        return False
    return signs(raised - 1, facts) <= allowed or signs(factored(raised - 1), facts) <= allowed
