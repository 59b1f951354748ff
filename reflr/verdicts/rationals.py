"""Exact linear algebra on floats, each of which is an integer times a power of two."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np
from flint import fmpz_mat

from reflr.arrays import AnyArray, Floats, Indices, Matrix, evenly_spaced

Vector = list[Fraction]


def exact_products(A: Matrix, v: Sequence[Fraction]) -> tuple[AnyArray, Fraction]:
    """``A @ v`` without rounding: Python integers, and the positive unit that they count."""
    totals, denominator = np.zeros(A.shape[0], dtype=object), 1
    common = math.lcm(*(entry.denominator for entry in v))
    for j, rows, values in _nonzero_entries(A, [j for j, entry in enumerate(v) if entry]):
        integers, unit = _integers(values)
        if unit.denominator > denominator:
            totals *= unit.denominator // denominator
            denominator = unit.denominator
        totals[rows] += integers * int(v[j] * common * unit * denominator)
    return totals, Fraction(1, common * denominator)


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


def support_of(v: Vector) -> Indices:
    """The places at which a vector is not 0."""
    return np.flatnonzero([entry != 0 for entry in v])


def widened(values: Vector, places: Indices, length: int) -> Vector:
    """A vector that holds ``values`` at ``places`` and 0 elsewhere."""
    vector = [Fraction(0)] * length
    for place, value in zip(places.tolist(), values, strict=True):
        vector[place] = value
    return vector


def _nonzero_entries(A: Matrix, columns: list[int]) -> Iterator[tuple[int, AnyArray, Floats]]:
    stored = None if isinstance(A, np.ndarray) else A.tocsc()
    for j in columns:
        if stored is None:
            yield j, (rows := np.flatnonzero(A[:, j])), A[rows, j]
        else:
            span = slice(*stored.indptr[j : j + 2])
            yield j, stored.indices[span], stored.data[span]


def _null_space_of_few(A: Floats) -> dict[int, Vector]:
    integers, units = zip(*map(_integers, A.T), strict=True)
    echelon, denominator, rank = fmpz_mat([each.tolist() for each in integers]).transpose().rref()
    columns = range(A.shape[1])
    pivots = [next(j for j in columns[row:] if echelon[row, j]) for row in range(rank)]
    basis = {}
    for free in sorted(set(columns) - set(pivots)):
        v = [Fraction(j == free) for j in columns]
        for row, j in enumerate(pivots):
            v[j] = -Fraction(int(echelon[row, free]), int(denominator)) * units[free] / units[j]
        basis[free] = v
    return basis


def _integers(column: Floats) -> tuple[AnyArray, Fraction]:
    """The entries as Python integers that count a unit: the largest power of two that serves."""
    fraction, exponent = np.frexp(column)
    whole = np.ldexp(fraction, 53).astype(np.int64)
    trailing_zeros = np.maximum(np.frexp(whole & -whole)[1] - 1, 0)
    odd, power = whole >> trailing_zeros, exponent + trailing_zeros - 53
    least = int(power[whole != 0].min()) if whole.any() else 0
    return odd.astype(object) << np.maximum(power - least, 0).astype(object), Fraction(2) ** least
