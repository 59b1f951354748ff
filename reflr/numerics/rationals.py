"""Exact linear algebra on floats, each of which is an integer times a power of two."""

import math
import sys
from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from reflr.numerics.arrays import AnyArray, Floats, Indices, evenly_spaced, nonzeros_of

SPARE_ROWS = 4  # rows added at a time: solving a few more is cheaper than checking all again


def fractions(values: AnyArray) -> AnyArray:
    """The same numbers as an array of fractions."""
    return np.asarray(np.frompyfunc(Fraction, 1, 1)(values), dtype=object)


def rounded(values: AnyArray) -> Floats:
    """Fractions as finite floats that keep their signs, however large or small they are."""
    sizes = abs(values).clip(math.ulp(0), sys.float_info.max)
    return np.asarray(sizes.astype(float) * np.sign(values).astype(float))


def exact_products(
    columns: Iterable[tuple[Indices, Floats]], v: AnyArray, rows: int
) -> tuple[AnyArray, Fraction]:
    """The columns times ``v`` without rounding: Python integers, and the unit that they count.

    Each column comes as the rows in which it is not 0, and its entries there.
    """
    totals = np.zeros(rows, dtype=object)
    denominator = 1
    common = math.lcm(*(entry.denominator for entry in v))
    for (nonzero, entries), entry in zip(columns, v, strict=True):
        integers, unit = _integers(entries)
        if unit.denominator > denominator:
            totals *= unit.denominator // denominator
            denominator = unit.denominator
        totals[nonzero] += integers * int(entry * common * unit * denominator)
    return totals, Fraction(1, common * denominator)


def null_space(A: Floats) -> dict[int, AnyArray]:
    """For each column that earlier ones make up exactly, a v with ``A @ v == 0`` that is 1 there.

    It solves a few rows, and adds rows that the solution fails on until there are none.
    """
    rows = np.union1d(evenly_spaced(len(A), A.shape[1] + SPARE_ROWS), np.argmax(A != 0, axis=0))
    while True:
        basis = _null_space_of_few(A[rows])
        products = (
            exact_products(map(nonzeros_of, A.T[v != 0]), v[v != 0], len(A))[0]
            for v in basis.values()
        )
        failed = [
            each[evenly_spaced(len(each), SPARE_ROWS)] for each in map(np.flatnonzero, products)
        ]
        if not any(map(len, failed)):
            return basis
        rows = np.union1d(rows, np.concatenate(failed))


def _null_space_of_few(A: Floats) -> dict[int, AnyArray]:
    from flint import fmpz_mat

    integers, units = zip(*map(_integers, A.T), strict=True)
    echelon, denominator, rank = fmpz_mat([each.tolist() for each in integers]).transpose().rref()
    columns = range(A.shape[1])
    pivots = [next(j for j in columns[row:] if echelon[row, j]) for row in range(rank)]
    basis = {}
    for free in sorted(set(columns) - set(pivots)):
        basis[free] = v = np.array([Fraction(j == free) for j in columns])
        for row, j in enumerate(pivots):
            v[j] = -Fraction(int(echelon[row, free]), int(denominator)) * units[free] / units[j]
    return basis


def _integers(column: Floats) -> tuple[AnyArray, Fraction]:
    """The entries as Python integers that count a unit: the largest power of two that serves."""
    fraction, exponent = np.frexp(column)
    whole = np.ldexp(fraction, 53).astype(np.int64)
    trailing_zeros = np.maximum(np.frexp(whole & -whole)[1] - 1, 0)
    odd = whole >> trailing_zeros
    power = exponent + trailing_zeros - 53
    least = int(power[whole != 0].min()) if whole.any() else 0
    return odd.astype(object) << np.maximum(power - least, 0).astype(object), Fraction(2) ** least
