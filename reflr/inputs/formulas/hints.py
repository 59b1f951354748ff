"""Advice for a formula that cannot be read, given only where there is evidence for it."""

import re
from collections.abc import Iterable

import numpy as np

from reflr.display import nearest
from reflr.inputs.formulas.operations import FUNCTIONS

_SUMMARY = " A term may not depend on the other rows. Use center or scale, or write the number."
_FOR_R_USERS = {
    "rcs": " Write ns(x, df=4) for a natural spline, whose knots are those of R's ns.",
    "cbind": " cbind(successes, failures) must be the whole response.",
    "offset": " An offset must be a term of its own.",
    "strata": " strata(set) must be a term of its own.",
    "cluster": " Pass clusters= with the name of that column.",
    "logit": " Write log(p / (1 - p)).",
    **dict.fromkeys(["mean", "median", "quantile", "sd", "std", "var"], _SUMMARY),
}


def for_unknown_function(name: str) -> str:
    """What to write in place of a function that a formula does not have."""
    if name in _FOR_R_USERS:
        return _FOR_R_USERS[name]
    if isinstance(vars(np).get(name), np.ufunc):
        return f" Write np.{name} for NumPy's."
    return nearest(name, FUNCTIONS) + " Pass your own functions in context."


def for_unquoted_names(formula: str, columns: Iterable[str]) -> str:
    """Backticks, if the formula spells out a column such as ``hours-per-week`` without them."""
    bare = re.sub(r"`[^`]*`|\"[^\"]*\"|'[^']*'", " ", formula)
    for name in sorted(columns, key=len, reverse=True):
        needs_them = name.strip() and not name.replace(".", "_").isidentifier()
        if needs_them and name in bare and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", bare):
            return f" Put a name with spaces or signs in backticks: `{name}`."
    return ""
