"""The option ``penalty_factor``, as a number for each column."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from reflr.errors import InputError
from reflr.inputs.containers import as_array
from reflr.inputs.formulas import Term
from reflr.inputs.names import columns_named
from reflr.inputs.numbers import non_negative
from reflr.numerics.arrays import Floats, read_only


def read_penalty_factor(given: Any, names: Sequence[str], terms: Sequence[Term]) -> Floats:
    """From a number for each of the columns, or for some columns and ``terms`` by name."""
    is_numbered = getattr(getattr(given, "index", None), "inferred_type", "") == "integer"
    if hasattr(given, "items") and not is_numbered:  # a pandas series may be either
        entries = [(name, columns_named(names, terms, name), x) for name, x in given.items()]
    elif (values := as_array(given, "penalty_factor")).shape == (len(names),):
        entries = [(names[j], [j], x) for j, x in enumerate(values.tolist())]
    else:
        raise InputError(
            f"penalty_factor must have a number for each of the {len(names):,} columns, but has "
            f"shape {values.shape}. For only some of them, pass a dict such as {{{names[0]!r}: 0}}."
        )
    factors = np.ones(len(names))
    for name, columns, value in sorted(entries, key=lambda entry: -len(entry[1])):
        # A term comes before any one of its columns, which so has the last word.
        factors[[*columns]] = non_negative(value, f"The penalty_factor of {name!r}")
    if not factors.any():
        raise InputError("penalty_factor is 0 for every column. For no penalty, leave it out.")
    return read_only(factors)
