"""Finding a column, a term or a variable by the name that a user types."""

import re
from collections.abc import Iterable, Sequence

from reflr.display import listing, nearest
from reflr.errors import InputError
from reflr.inputs.formulas import Term
from reflr.inputs.formulas.r_syntax import in_python


def several(wanted: object) -> list[object]:
    """A name or some names, as a list."""
    return [*wanted] if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]


def chosen(
    names: Sequence[str], wanted: object, noun: str, terms: Sequence[Term] = ()
) -> list[int]:
    """The positions of the ``wanted`` name or names, or of all if that is ``None``."""
    if not names:
        raise InputError(f"The model has no {noun}s, only an intercept.")
    if wanted is None:
        return list(range(len(names)))
    if not (positions := [position_named(names, name, noun, terms) for name in several(wanted)]):
        raise InputError(f"{noun}s is empty. Name at least one.")
    return positions


def columns_named(names: Sequence[str], terms: Sequence[Term], name: object) -> Sequence[int]:
    """The position of the column that has this name, or those of a formula's term."""
    others = [*(term.name for term in terms), *names]
    k = position_named(others, name, "term or column" if terms else "column", terms)
    return terms[k].columns if k < len(terms) else [k - len(terms)]


def position_named(
    names: Sequence[str], name: object, noun: str, terms: Sequence[Term] = ()
) -> int:
    """Raise ``InputError`` with the nearest name, if there is none that is equal.

    If the first names are those of a formula's ``terms``, they are found however they are spaced,
    and by their variables alone where that is clear: ``race:smoke`` finds ``smoke:C(race)``.
    """
    if isinstance(name, str) and name in names:
        return names.index(name)
    by_variables = [":".join(",".join(f.variables) for f in term.factors) for term in terms]
    for spellings in ([term.name for term in terms], by_variables):
        alike = [k for k, each in enumerate(spellings) if _factors(each) == _factors(str(name))]
        if len(alike) == 1:
            return alike[0]
    hint = nearest(str(name), names) or f" It has {listing([*map(repr, dict.fromkeys(names))])}."
    raise InputError(f"The model has no {noun} named {name!r}.{hint}")


def _factors(term: str) -> list[str]:
    return sorted(re.sub(r"[\s`]", "", in_python(term)).replace('"', "'").split(":"))
