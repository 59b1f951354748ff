"""Compensated sums and rational algebra, against Python's fractions."""

import math
import sys
from fractions import Fraction

import numpy as np
import pytest

from reflr.numerics.arrays import nonzeros_of
from reflr.numerics.compensated import accurate_sum, product_errors, split_dot, split_sum
from reflr.numerics.rationals import exact_products, null_space, rounded

exactly = np.frompyfunc(Fraction, 1, 1)


def scattered(seed, shape, digits):
    rng = np.random.default_rng(seed)
    return rng.standard_normal(shape) * 10.0 ** rng.integers(-digits, digits + 1, shape)


def test_a_product_and_its_error_add_up_to_the_exact_product():
    a, b = scattered(0, (2, 500), 100)
    assert (exactly(a * b) + exactly(product_errors(a, b)) == exactly(a) * exactly(b)).all()


@pytest.mark.parametrize("axis", [0, 1])
def test_split_sums_have_twice_the_digits(axis):
    a, b = scattered(1, (2, 30, 20), 6)
    for parts, terms in [
        (split_sum(a, axis), exactly(a)),
        (split_dot(a, b, axis), exactly(a) * exactly(b)),
    ]:
        errors = sum(map(exactly, parts)) - terms.sum(axis=axis)
        assert (abs(errors) <= abs(terms).sum(axis=axis) / 10**29).all()


def test_an_accurate_sum_survives_cancellation():
    terms = scattered(2, 50, 3)
    terms = np.r_[terms * 1e6, 0.1, -terms * 1e6]
    assert accurate_sum(terms) == 0.1 != terms.sum()


def test_exact_products_span_the_whole_range_of_float64():
    columns = np.r_[scattered(3, (2, 4), 300), [[5e-324, 0, sys.float_info.max, -1]], [[0] * 4]]
    v = exactly(np.array(["1/3", "-7/10", "12", "5"], dtype=object))
    totals, unit = exact_products(map(nonzeros_of, columns), v, 4)
    assert (totals * unit == v @ exactly(columns)).all()


def test_rounded_fractions_stay_finite_and_keep_their_signs():
    values = np.array([Fraction(10) ** 400, -(Fraction(10) ** -400), Fraction(0), Fraction(-1, 3)])
    assert rounded(values).tolist() == [sys.float_info.max, -math.ulp(0), 0, -1 / 3]


@pytest.mark.parametrize("row", [1, 137, 498])
def test_the_null_space_is_exact_and_one_ulp_in_any_row_removes_it(row):
    A = np.random.default_rng(0).integers(1, 99, (500, 4)) * [2.0**-70, 1, 1, 1]
    A[:, 2] = 2.0**70 * A[:, 0] + 0.75 * A[:, 1]
    ((column, v),) = null_space(A).items()
    assert (column, list(v)) == (2, [-(2**70), Fraction(-3, 4), 1, 0])
    A[row, 2] = np.nextafter(A[row, 2], 0)
    assert not null_space(A)
