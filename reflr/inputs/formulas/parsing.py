"""The text of a formula, as its response and its terms."""

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import formulaic
from formulaic.errors import FormulaicError
from formulaic.parser.algos import tokenize
from formulaic.parser.algos.sanitize_tokens import sanitize_tokens

from reflr.errors import InputError
from reflr.inputs.formulas.design import Design, Factor, Term
from reflr.inputs.formulas.expressions import Expression, name_of, names_in, text_of
from reflr.inputs.formulas.hints import for_unquoted_names
from reflr.inputs.formulas.names import alias_of, name_behind, with_aliases, with_names
from reflr.inputs.formulas.operations import CONSTANTS, TYPES
from reflr.inputs.formulas.r_syntax import in_python
from reflr.inputs.frames import Frame, column_named
from reflr.inputs.numbers import flag
from reflr.limits import MOST_FACTORS_IN_A_TERM

EXAMPLE = 'such as "low ~ age + C(race)"'


def parsed(
    formula: object,
    frame: Frame,
    context: Mapping[str, Any],
    titles: dict[str, str],
    options: dict[str, Any],
) -> tuple[list[Factor], Design]:
    """The response, or the successes and the failures, and a design that has learned nothing."""
    if not isinstance(formula, str):
        raise InputError(f"The formula comes first, as text {EXAMPLE}.")
    try:
        return _parsed(formula, frame, context, titles, options)
    except InputError as error:
        raise InputError(f"{error}{for_unquoted_names(formula, frame.names)}") from None


@lru_cache(64)
def _sides(code: str, in_dot: tuple[str, ...]) -> Any:
    """Parsing takes as long as a small fit, and a bootstrap asks for the same again and again."""
    return formulaic.Formula(code, _context={"__formulaic_variables_available__": [*in_dot]})


def _parsed(
    formula: str,
    frame: Frame,
    context: Mapping[str, Any],
    titles: dict[str, str],
    options: dict[str, Any],
) -> tuple[list[Factor], Design]:
    code = with_aliases(formula, frame.names)
    not_in_dot = {*titles.values()}
    try:
        code = _with_whole_chains(_in_python(code), frame.names)
        for token in tokenize(code):  # as typed, since formulaic goes on to drop needless brackets
            if token.kind and token.kind.value == "python":
                Expression(with_names(token.token)).refuse_ambiguity()
                not_in_dot.update(_set_columns(with_names(token.token)))
        in_dot = tuple(alias_of(name) for name in frame.names if name not in not_in_dot)
        tokens = list(sanitize_tokens(tokenize(code)))
        _refuse_idle_operators(tokens)
        sides = _sides(code, in_dot)
    except (FormulaicError, SyntaxError) as error:
        cause = re.sub(r"\x1b\[[\d;]*m", "", str(error))  # it is coloured for a terminal
        raise InputError(f"The formula cannot be read. {with_names(cause)}") from None
    left, right = getattr(sides, "lhs", None), getattr(sides, "rhs", None)
    if not (
        isinstance(left, formulaic.SimpleFormula) and isinstance(right, formulaic.SimpleFormula)
    ):
        raise InputError(f"The formula needs a response, one ~ and its terms, {EXAMPLE}.")
    if len(left) != 1 or len(left[0].factors) != 1:
        raise InputError("The response must be one column, or cbind(successes, failures).")
    for token in tokens:  # a term that is taken away, as in ". - id", may be misspelt too
        if token.kind.value in ("name", "python"):
            for name in _factor(token.to_factor(), frame, context).variables:
                column_named(frame, name)
    response = _factor(left[0].factors[0], frame, context)
    responses = _in_cbind(response, options) or [response]
    terms, sets = [], []
    offset = [Factor(name, True, (name,)) for name in [titles.get("offset")] if name is not None]
    for term in (term for term in right if term != "1"):
        factors = tuple(_factor(each, frame, context) for each in term.factors)
        if len(factors) > MOST_FACTORS_IN_A_TERM:
            raise InputError(f"An interaction may have at most {MOST_FACTORS_IN_A_TERM} factors.")
        of_sets = [
            name for each in factors if not each.is_column for name in _set_columns(each.name)
        ]
        if of_sets and len(factors) > 1:
            raise InputError(
                f"strata cannot be part of an interaction, as in {Term(factors, ()).name}: a set "
                "has no coefficients. Write + strata(set), and let a column that describes the "
                "sets interact, as in x + x:sex."
            )
        if len(factors) == 1 and factors[0].name.startswith("offset("):
            offset.append(replace(factors[0], name=factors[0].name.replace("offset", "I", 1)))
        elif set(responses[0].variables) & {name for each in factors for name in each.variables}:
            name = Term(factors, ()).name
            raise InputError(f"The response {response.name!r} is among its own predictors: {name}.")
        elif of_sets:
            sets += of_sets
        else:
            terms.append(Term(factors, ()))
    matched = _matched(sets, titles, options)
    intercept = _has_intercept("1" in list(right), bool(terms), matched is not None, options)
    design = Design(tuple(terms), (), intercept, {}, tuple(offset), {}, dict(context))
    return responses, replace(design, matched=matched)


def _in_python(code: str) -> str:
    """Only within a call is ``^`` a power. Between terms it crosses them."""
    for token in reversed([*tokenize(code)]):
        if token.kind and token.kind.value == "python":
            start = code.index(token.token, token.source_start)
            code = code[:start] + code[start:].replace(token.token, in_python(token.token), 1)
    return code


def _in_cbind(response: Factor, options: dict[str, Any]) -> list[Factor]:
    """The successes and the failures, if the response is ``cbind`` of those."""
    match None if response.is_column else Expression(response.name).root:
        case ast.Call(ast.Name("cbind"), arguments, keywords):
            counts = [*arguments, *(each.value for each in keywords)]
            if len(counts) != 2 or options.get("trials") is not None:
                raise InputError("cbind takes the successes and the failures, in place of trials=.")
            read = [[n for n in names_in(x) if n in response.variables] for x in counts]
            return [
                Factor(f"I({text_of(x)})", False, (*n,)) for x, n in zip(counts, read, strict=True)
            ]
    return []


def _set_columns(text: str) -> list[str]:
    """The columns in ``strata(a, b)``. Any other expression has none."""
    match Expression(text).root:
        case ast.Call(ast.Name("strata"), arguments, keywords):
            names = [name for each in arguments if (name := name_of(each)) is not None]
            if keywords or not 0 < len(names) == len(arguments):
                raise InputError(
                    f"In {text}, strata takes only the names of columns, as in strata(pair) or "
                    "strata(town, sex). Make any other value a column of the frame."
                )
            return names
    return []


def _matched(
    in_strata: list[str], titles: dict[str, str], options: dict[str, Any]
) -> tuple[str, ...] | None:
    """What a design holds as its ``matched``."""
    if options.get("matched") is None:
        return tuple(dict.fromkeys(in_strata)) or None
    if in_strata:
        raise InputError("The sets are given twice, by strata() and by matched=. Pass one.")
    return (titles["matched"],) if "matched" in titles else ()


def _has_intercept(has_one: bool, has_terms: bool, has_sets: bool, options: dict[str, Any]) -> bool:
    """Whether factors are coded as with one. Each matched set has its own, even after ``0 +``."""
    is_wanted = flag(options.get("intercept", True), "intercept")
    if not has_one and flag(options.get("ordinal", False), "ordinal"):
        raise InputError(
            "0 + and - 1 do not go with ordinal=True. The thresholds are its intercepts, and it "
            "needs them, so take that out of the formula."
        )
    if has_sets and not has_terms:
        raise InputError("The formula has no terms, and the matched sets absorb the intercept.")
    if not (has_terms or (has_one and is_wanted)):
        raise InputError("The formula has no terms and no intercept.")
    return has_sets or (has_one and is_wanted)


def _with_whole_chains(code: str, columns: Sequence[str]) -> str:
    """With braces around ``seen.dt.year`` and ``log(x).fillna(0)``, so that each is one factor."""
    chains: list[list[Any]] = [[]]
    for token in tokenize(code):
        if not (token.kind and token.kind.value in ("name", "python")):
            chains.append([])
        elif chains[-1] and re.match(r"\.\w", token.token):
            chains[-1].append(token)
        else:
            chains.append([token])
    for first, *rest in reversed([*filter(None, chains)]):
        head, dot, _ = first.token.partition(".")
        if rest or (first.kind.value == "name" and dot and name_behind(head) in columns):
            start, end = first.source_start, [first, *rest][-1].source_end + 1
            code = f"{code[:start]}{{{code[start:end]}}}{code[end:]}"
    return code


def _refuse_idle_operators(tokens: list[Any]) -> None:
    """Arithmetic outside ``I()`` that the language of formulas would pass over in silence."""
    for left, operator, right in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if operator.kind.value != "operator":
            continue
        sign = operator.token
        if sign == "|":
            raise InputError("A formula has no | or random effects. For groups, pass clusters=.")
        if sign.endswith("-") and right.token.startswith("offset("):
            raise InputError("An offset cannot be taken away. Write + offset(-x).")
        is_square = sign in ("*", ":") and left.token == right.token
        if left.kind.value in ("name", "python") and (sign in ("**", "^") or is_square):
            name = with_names(left.token)
            raise InputError(
                f"In a formula, {name}{sign}{with_names(right.token)} is only {name}. For a power, "
                f"write I({name}**{2 if is_square else right.token})."
            )


def _factor(operand: Any, frame: Frame, context: Mapping[str, Any]) -> Factor:
    if operand.eval_method.value == "literal":
        raise InputError(
            f"The formula has the bare constant {operand.expr}. Put arithmetic in I()."
        )
    if operand.eval_method.value == "lookup":
        name = name_behind(operand.expr)
        return Factor(name, True, (name,))
    text = with_names(operand.expr)
    Expression(text).refuse_other_arguments()
    names = Expression(text).names()
    columns = [n for n in names if n in frame.names or n not in {*CONSTANTS, *TYPES, *context}]
    return Factor(text, False, tuple(columns))
