"""A witness is judged on every row, in exact arithmetic, with no more slack than the data's."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from reflr import Problem
from reflr.fitting.existence.tally import tally_of
from reflr.fitting.existence.witnesses import (
    Relation,
    Separation,
    exact_margins,
    failures,
    margin_signs,
)
from tests import support

ULP = 2.0**-52


def observations(X, y, **slack):
    return replace(Problem(X, y).observations, **slack)


def vector(*entries):
    return np.array([*map(Fraction, entries)])


@pytest.mark.parametrize("seed", range(3))
def test_margins_are_those_of_fractions_across_all_exponents(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((12, 3)) * 10.0 ** rng.integers(-300, 300, (12, 3))
    y = np.arange(12) % 2
    v = vector("1/3", 0, "-22/7", "5/11")
    margins, unit = exact_margins(observations(X, y), v)
    assert list(margins * unit) == support.exact_margins(X, y, v)


@pytest.mark.parametrize("share", ["1", "-1/3", "7000"])
def test_a_relation_fails_exactly_where_it_misses_by_more_than_the_slack_of_its_entries(share):
    # Two entries of about 1 have 16 ulps between them. The intercept has none.
    X = np.c_[np.ones(6), 1 + ULP * np.array([0, 1, 16, 17, -15, -17]), np.full(6, 1e9 + 0.1)]
    data = observations(X, [0, 1] * 3)
    v = vector(1, -1, 0, 0) * Fraction(share)
    assert failures(data, Relation.of(0, v, exact=True)).tolist() == [1, 2, 3, 4, 5]
    assert failures(data, Relation.of(0, v, exact=False)).tolist() == [3, 5]


def test_a_margin_equal_to_its_slack_is_zero_and_the_next_float_is_not():
    x = [0.25, np.nextafter(0.25, 1), -0.25, np.nextafter(-0.25, -1)]
    data = observations(x, [1, 1, 0, 1], least_slack=np.array([0.25]))
    assert margin_signs(data, vector("1/3", 0), exact=False).tolist() == [0, 1, 0, -1]
    assert margin_signs(data, vector("1/3", 0), exact=True).tolist() == [1, 1, 1, -1]


def separated_by(data, direction, exact=True):
    """The rows that a direction separates, or ``None`` if it is no witness."""
    tally = tally_of(data, margin_signs(data, direction, exact), first_row=0)
    return tally.rows.tolist() if tally.is_witness else None


def test_a_separation_has_a_row_on_its_side_and_none_against_it():
    data = observations([1, 2, 2, 3], [0, 0, 1, 1])
    assert separated_by(data, vector(1, -2)) == [0, 3]
    assert separated_by(data, vector(-1, 2)) is None
    assert separated_by(data, vector(1, Fraction(1, 10**40) - 2)) is None
    assert separated_by(observations([2, 2], [0, 1]), vector(1, -2)) is None
    assert separated_by(observations([2, 3], [0, 1]), vector(1, -2)) == [1]
    assert separated_by(observations([1, 3], [0, 1]), vector(1, -2)) == [0, 1]


def test_a_row_an_ulp_on_the_wrong_side_leaves_only_a_separation_up_to_rounding():
    data = observations([0.5, 1 + ULP, 1, 3], [0, 0, 1, 1])
    assert separated_by(data, vector(1, -1), exact=True) is None
    assert separated_by(data, vector(1, -1), exact=False) == [0, 3]


@pytest.mark.parametrize("wrong", [[], [1], [4], [1, 4]])
def test_the_tallies_of_two_chunks_add_up_to_that_of_all_their_rows(wrong):
    data = Problem(np.ones(6), [0, 1, 3, 2, 3, 0], multinomial=True).observations
    signs = np.array([[0, 1, 0, 1, 0, 0], [0, 1, 0, 1, 0, 0], [0, 1, 0, 0, 0, 1]])
    signs[0, wrong] = -1

    def tally(rows):
        chunk = replace(data.take(np.arange(6)[rows]), source=None)
        return tally_of(chunk, signs[:, rows].ravel(), rows.start)

    whole, added = tally(slice(0, 6)), tally(slice(0, 3)) + tally(slice(3, 6))
    assert (added.rows.tolist(), added.count, added.total) == ([1, 3, 5], 3, 6)
    assert (added.wrong, added.is_witness) == (len(wrong), not wrong)
    assert added.ruled_out.tolist() == whole.ruled_out.tolist() == [True] * 4
    assert added.overlapping.tolist() == whole.overlapping.tolist()


def test_a_tally_says_which_classes_are_ruled_out_and_which_stay_on_the_boundary():
    data = Problem([1, 2, 3], [0, 1, 2], multinomial=True).observations
    first = tally_of(data, np.array([1, 0, 0, 1, 0, 0]), 0)  # only the first row leads its rivals
    assert first.ruled_out.tolist() == [False, True, True]
    others = tally_of(data, np.array([1, 1, 1, 1, 1, 0]), 0)  # class 2 ties with class 1
    assert others.overlapping.tolist() == [False, True, True]
    assert (first + others).overlapping.all()
    assert (first + others).ruled_out.all()


def test_one_separation_covers_another_if_it_has_all_its_rows():
    both, first = (Separation(vector(1), np.array([True, k, False]), True) for k in (True, False))
    assert both.covers(first)
    assert not first.covers(both)
