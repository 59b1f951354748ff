"""The numbers that the lesson on the sandwich works out by hand."""

import numpy as np
import pytest

from reflr import Problem, infer


def four_schools(passed):
    school = [1, 1, 2, 2, 3, 3, 4, 4]
    return infer(Problem(np.ones(8), passed, intercept=False, clusters=school))


def test_the_example_by_hand():
    table = four_schools([1, 1, 1, 1, 1, 1, 0, 0])
    assert table.estimates == pytest.approx([np.log(3)])
    assert table.standard_errors == pytest.approx([4 / 3])
    chance = table.predict([1])
    assert chance.standard_errors == pytest.approx([1 / 4])
    assert chance.lower.round(2) == [0.04]
    assert chance.upper.round(3) == [0.995]


def test_pupils_who_disagree_make_the_error_smaller():
    table = four_schools([1, 1, 1, 1, 1, 0, 1, 0])
    assert table.covariance[0, 0] == pytest.approx(16 / 27)
