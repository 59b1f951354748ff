"""What a penalty implies, for strengths that may differ from column to column."""

import numpy as np
import pytest

from reflr.models import Penalty


@pytest.mark.parametrize("intercept", [False, True])
def test_a_uniform_penalty_spares_only_the_intercept(intercept):
    penalty = Penalty.on_columns(2, intercept, l2=3, l1=5)
    assert penalty.l2.tolist() == [3, 3] + [0] * intercept
    assert penalty.l1.tolist() == [5, 5] + [0] * intercept


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(
    ("l2", "l1", "is_coercive", "is_strictly_convex"),
    [
        ([0, 0], [0, 0], False, False),
        ([1, 2], [0, 0], True, True),
        ([0, 0], [1, 2], True, False),
        ([1, 1], [1, 1], True, True),
        ([1, 0], [0, 1], True, False),
        ([1, 0], [1, 0], False, False),
        ([1], [0], True, True),
        ([], [], False, False),
    ],
)
def test_an_optimum_is_assured_only_if_every_column_is_penalised(
    intercept, l2, l1, is_coercive, is_strictly_convex
):
    penalty = Penalty(*(np.array(each + [0] * intercept, float) for each in (l2, l1)), intercept)
    assert (penalty.is_coercive, penalty.is_strictly_convex) == (is_coercive, is_strictly_convex)
    assert (penalty.has_ridge, penalty.has_lasso) == (any(l2), any(l1))


def test_fixed_signs_make_the_l1_term_linear_and_follow_their_columns():
    l2, l1 = np.array([1.0, 2, 3, 0]), np.array([4.0, 5, 6, 0])
    assert not Penalty(l2, l1, True).linear.any()
    signed = Penalty(l2, l1, True, signs=np.array([[1.0, 0, -1, 0], [-1, 1, 0, 0]]))
    assert signed.linear.tolist() == [[4, 0, -6, 0], [-4, 5, 0, 0]]
    kept = signed.keep(np.array([0, 2]), intercepts=0)
    assert (kept.l2.tolist(), kept.linear.tolist()) == ([1, 3], [[4, -6], [-4, 0]])
    assert kept.is_strictly_convex
