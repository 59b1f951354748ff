"""Sums and products with about twice the digits of float64, from float64 operations alone."""

import numpy as np

from reflr.arrays import Floats

_UPPER_HALF = np.int64(-(2**27))  # keeps the sign, the exponent and 26 significant bits
_HALF_OF_THE_REST = np.int64(2**26)


def split_sum(terms: Floats, axis: int = 0) -> tuple[Floats, Floats]:
    """A sum as an exact part and a small remainder.

    Adding a large power of two and taking it away rounds each term to a grid. Sums on that grid
    do not round, and what the grid cut off is too small for its own rounding to matter.
    """
    total = np.abs(terms).sum(axis=axis, keepdims=axis > 0)
    large = np.ldexp(2.0, np.frexp(total)[1])
    on_grid = (terms + large) - large
    return on_grid.sum(axis=axis), (terms - on_grid).sum(axis=axis)


def split_dot(a: Floats, b: Floats, axis: int) -> tuple[Floats, Floats]:
    """The sum of ``a * b`` along ``axis`` as an exact part and a small remainder.

    The halves of two floats multiply without rounding, which recovers each product's error.
    """
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    products = a * b
    errors = ((a_high * b_high - products) + a_high * b_low + a_low * b_high) + a_low * b_low
    exact, remainder = split_sum(products, axis)
    return exact, remainder + errors.sum(axis=axis)


def accurate_sum(terms: Floats) -> Floats:
    """The sum over the first axis, rounded once."""
    exact, remainder = split_sum(terms)
    return exact + remainder


def _halves(values: Floats) -> tuple[Floats, Floats]:
    high = ((values.view(np.int64) + _HALF_OF_THE_REST) & _UPPER_HALF).view(np.float64)
    return high, values - high
