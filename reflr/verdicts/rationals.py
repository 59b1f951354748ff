"""Exact linear algebra on floats, each of which is an integer times a power of two."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from flint import fmpz_mat

from reflr.arrays import AnyArray, Floats, Indices, evenly_spaced

Vector = list[Fraction]


def exact_products(A: Floats, v: Sequence[Fraction]) -> tuple[AnyArray, Fraction]:
    """``A @ v`` without rounding: Python integers, and the positive unit that they count."""
    terms = []
    for j in (j for j, entry in enumerate(v) if entry):
        rows = np.flatnonzero(A[:, j])
        terms.append((j, rows, v[j] * _unit(A[rows, j])))
    denominator = math.lcm(*(multiple.denominator for _, _, multiple in terms))
    totals = np.zeros(len(A), dtype=object)
    for j, rows, multiple in terms:
        totals[rows] += _integers(A[rows, j]) * int(multiple * denominator)
    return totals, Fraction(1, denominator)


def null_space(A: Floats) -> dict[int, Vector]:
    """For each column that earlier ones make up exactly, a v with ``A @ v == 0`` that is 1 there.

    It solves a few rows, and adds rows that the solution fails on until there are none.
    """
    rows = np.union1d(evenly_spaced(len(A), A.shape[1] + 4), np.argmax(A != 0, axis=0))
    while True:
        basis = _null_space_of_few(A[rows])
        failures = (np.flatnonzero(exact_products(A, v)[0]) for v in basis.values())
        failed = [found[evenly_spaced(len(found), 4)] for found in failures if len(found)]
        if not failed:
            return basis
        rows = np.union1d(rows, np.concatenate(failed))


def widened(values: Vector, places: Indices, length: int) -> Vector:
    """A vector that holds ``values`` at ``places`` and 0 elsewhere."""
    vector = [Fraction(0)] * length
    for place, value in zip(places.tolist(), values, strict=True):
        vector[place] = value
    return vector


def _null_space_of_few(A: Floats) -> dict[int, Vector]:
    units = [_unit(column) for column in A.T]
    integers = fmpz_mat([_integers(column).tolist() for column in A.T]).transpose()
    echelon, denominator, rank = integers.rref()
    columns = range(A.shape[1])
    pivots = [next(j for j in columns[row:] if echelon[row, j]) for row in range(rank)]
    basis = {}
    for free in sorted(set(columns) - set(pivots)):
        v = [Fraction(j == free) for j in columns]
        for row, j in enumerate(pivots):
            v[j] = -Fraction(int(echelon[row, free]), int(denominator)) * units[free] / units[j]
        basis[free] = v
    return basis


def _odd_parts(column: Floats) -> tuple[AnyArray, AnyArray, int]:
    """Each entry as an odd integer times 2 to a power, and the least power of a nonzero entry."""
    fraction, exponent = np.frexp(column)
    whole = np.ldexp(fraction, 53).astype(np.int64)
    zeros = np.maximum(np.frexp(whole & -whole)[1] - 1, 0)
    power = exponent + zeros - 53
    return whole >> zeros, power, int(power[whole != 0].min()) if whole.any() else 0


def _unit(column: Floats) -> Fraction:
    """The largest power of two of which every entry is a whole multiple."""
    return Fraction(2) ** _odd_parts(column)[2]


def _integers(column: Floats) -> AnyArray:
    """The entries as Python integers that count :func:`_unit`."""
    odd, power, least = _odd_parts(column)
    shifted: AnyArray = odd.astype(object) << np.maximum(power - least, 0).astype(object)
    return shifted
