"""What stands between a caller's arguments and a formula, so that its body is only the formula."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

from reflr.errors import InputError
from reflr.numerics.arrays import Floats, dense, floats, is_sparse, matrix, spans

Result = TypeVar("Result")

CACHED_ENTRIES = 2**15  # 256 kB
NARROW = 16  # entries of a row: a plain sum of so few is as accurate as one by pairs

_FLOAT64 = np.dtype(np.float64)


def on_floats(formula: Callable[..., Result]) -> Callable[..., Result]:
    """Hand the formula float64 arrays. Underflow to 0 and log(0) are right answers, not faults."""
    quiet = np.errstate(under="ignore", divide="ignore")(formula)

    @wraps(formula)
    def converted(*values: Any, **named: Any) -> Result:
        if named:
            named = {name: floats(value) for name, value in named.items()}
        for value in values:  # a fit's are arrays already, and to look costs less than to convert
            if type(value) is not np.ndarray or value.dtype is not _FLOAT64:
                return quiet(*map(floats, values), **named)
        return quiet(*values, **named)

    return converted


def in_blocks(formula: Callable[[Floats], Floats]) -> Callable[[Floats], Floats]:
    """Give a large array to the formula a few rows at a time, so its temporaries stay in cache.

    The formula must keep the shape, and treat each row along the last axis on its own.
    """

    @wraps(formula)
    def by_block(z: Floats) -> Floats:
        if z.size <= 4 * CACHED_ENTRIES or z.ndim < 2:
            return formula(z)
        values = np.empty_like(z)
        is_narrow = z.shape[-1] <= NARROW  # NumPy is slow along a short, contiguous axis
        for span in spans(len(z), 1 + CACHED_ENTRIES * len(z) // z.size):
            values[span] = formula(np.asfortranarray(z[span]) if is_narrow else z[span])
        return values

    return by_block


def entry_by_entry(formula: Callable[[Floats], Floats]) -> Callable[[Floats], Floats]:
    """The same for a formula of single numbers."""
    by_block = in_blocks(formula)

    @wraps(formula)
    def by_entry(z: Floats) -> Floats:
        if z.size <= 4 * CACHED_ENTRIES or not z.flags.c_contiguous:
            return formula(z)
        return by_block(z.reshape(-1, 1)).reshape(z.shape)

    return by_entry


def on_rows(formula: Callable[..., Result]) -> Callable[..., Result]:
    """The same for a formula of ``X``, ``coef`` and values for each row, whose shapes must agree.

    NumPy would cross a column of values with every row in silence.
    """
    positional = inspect.getfullargspec(formula).args

    @wraps(formula)
    def converted(*values: Any, **named: Any) -> Result:
        arguments = dict(zip(positional, values, strict=False), **named)
        if len(arguments) < len(values) + len(named) or not arguments.keys() >= {"X", "coef"}:
            return formula(*values, **named)  # for Python to say what is wrong with the call
        X = arguments["X"] = matrix(arguments["X"])
        coef = arguments["coef"] = floats(arguments["coef"])
        if coef.ndim != 1 or X.shape[-1:] != coef.shape:
            raise InputError(f"X has shape {X.shape}, which coef of {coef.shape} does not fit.")
        for name in ("offset", "sample_weight", "y"):
            if name in arguments:
                found = arguments[name] = floats(arguments[name])
                if found.shape not in ((), X.shape[:-1]):
                    raise InputError(
                        f"{name} must have shape {X.shape[:-1]}, but has shape {found.shape}."
                    )
        result = formula(**arguments)
        return cast(Result, dense(result)) if is_sparse(X) and is_sparse(result) else result

    return converted
