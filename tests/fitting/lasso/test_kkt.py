"""What decides a lasso's zeros: the KKT conditions in float64 and in balls."""

from dataclasses import replace

import numpy as np
import pytest

import reflr
from reflr import Problem
from reflr.fitting.accuracy.tolerance import ErrorBound
from reflr.fitting.lasso.active_set import ActiveSet
from reflr.fitting.lasso.kkt import Conditions, conditions_at
from reflr.fitting.lasso.proof import proof_of
from reflr.fitting.lasso.solve import Optimum
from tests.fitting.engine import EPSILON, Dense, active_set, objective_of, solution_of
from tests.fitting.lasso.cases import (
    ABOVE,
    BELOW,
    COPIES,
    ELASTIC,
    KNOT,
    LASSO,
    true_signs,
    truth,
    with_copy,
)
from tests.support import class_sample


@np.errstate(all="ignore")  # as in the search
def proof_from(problem, signs, digits=15):
    """The proof, begun from a set that may be wrong."""
    active, solution = active_set(problem, signs)
    return proof_of(Optimum(active, solution, None, (), False), digits)


def proved_signs(proof):
    return [int(lower > 0) - int(upper < 0) for lower, upper in proof.intervals]


def test_a_slope_is_violated_or_safe_only_beyond_its_error():
    kkt = Conditions(np.array([2, 1, 0, -1, -2, np.nan, -np.inf]), np.ones(7), np.ones(7))
    assert kkt.violated.tolist() == [1, 0, 0, 0, 0, 0, 0]
    assert kkt.in_doubt.tolist() == [0, 1, 1, 1, 0, 1, 0]


@pytest.mark.parametrize("move", [0, 1e-6])
def test_the_error_of_a_slope_covers_a_spoiled_point_and_is_not_far_above_it(move):
    active, solution = active_set(LASSO, true_signs())
    best = Dense(active.objective, truth("lasso").astype(float)[None])
    at_zero = np.append(true_signs()[:-1] == 0, False)
    assert 0 < at_zero.sum() < 4
    step = solution.step + move
    decrement = Dense(active.smooth, solution.point.theta).norm(step - solution.step)
    spoiled = replace(solution, step=step, bound=replace(solution.bound, decrement=decrement))
    kkt = conditions_at(active.at(solution.theta), spoiled)
    excess = np.abs(best.g) - 1.5
    assert (np.abs(kkt.excess - excess) <= kkt.error)[0, at_zero].all()
    assert (kkt.signs[0] == -np.sign(best.g))[at_zero].all()
    assert not (kkt.violated | kkt.in_doubt).any()
    # By Cauchy–Schwarz: the effect of the decrement, of two ulps in each residual, and of θ's.
    norms = np.sqrt(np.abs(best.r.T) @ best.A**2)
    rounding = 2 * np.sqrt(np.abs(best.r).sum()) + np.linalg.norm(norms * best.theta)
    first_order = norms * (decrement + EPSILON * rounding) * at_zero
    assert kkt.error == pytest.approx(4 * first_order, rel=1e-3, abs=0)


@pytest.mark.parametrize("l2", [0, 1])
@pytest.mark.parametrize(
    ("l1", "violated", "in_doubt"),
    [
        (2 - 1e-12, True, False),
        (BELOW, False, True),
        (ABOVE, False, True),
        (2 + 1e-12, False, False),
    ],
)
def test_float64_decides_a_slope_unless_it_is_within_rounding(l1, l2, violated, in_doubt):
    kkt = conditions_at(*active_set(Problem(*KNOT, l1=l1, l2=l2), [0, 0, 0]))
    assert kkt.violated.tolist() == [[violated, False, False]]
    assert kkt.in_doubt.tolist() == [[in_doubt, False, False]]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("value", "stays"), [(0.2, True), (0.05, False), (-0.2, False)])
def test_an_accurate_coefficient_stays_only_if_its_error_leaves_its_sign(value, stays, sign):
    active, _ = active_set(Problem(*KNOT, l1=0.1), [sign, 1, 0])
    bound = ErrorBound.met(0.0, np.full((1, 3), 0.1))
    smaller = active.left_for(np.array([[sign * value, 9, 1]]), bound)
    assert (smaller is None) if stays else (smaller.signs.tolist() == [[0, 1, 0]])


def test_the_way_to_wrong_signs_ends_at_the_first_zero():
    active, _ = active_set(Problem(*KNOT, l1=0.1), [1, 1, 0])  # both coefficients are 1/8
    smaller = active.left_for(np.array([[-1 / 8, -3 / 8, 4]]), ErrorBound())
    assert (smaller.theta.tolist(), smaller.signs.tolist()) == ([[1 / 16, 0, 1]], [[1, 0, 0]])


def test_rough_values_cannot_remove_a_coefficient_that_has_just_entered():
    active = active_set(Problem(*KNOT, l1=0.1), [1, 0, 0])[0].with_sign(1, 1)
    assert active.left_for(np.array([[1.0, -1, 0]]), ErrorBound()) is None


@pytest.mark.parametrize(("copy", "exact"), COPIES.values(), ids=COPIES)
def test_a_copy_of_an_active_column_is_a_move_to_other_optima(copy, exact):
    problem, signs, _ = with_copy(copy)
    kkt = conditions_at(*active_set(problem, signs))
    assert not (kkt.violated | kkt.in_doubt).any()
    assert [move.exact for move in kkt.free_moves] == [exact]


def test_an_exact_multiple_within_the_slack_of_a_copy_ties_only_up_to_rounding():
    x = KNOT[0][:, 0] * (1 + 2.0**-16) / 64  # float32 numbers, whose products below are exact
    problem = Problem(np.c_[x, (1 - 2.0**-30) * x], KNOT[1], l1=1 / 64)
    assert [move.exact for move in conditions_at(*active_set(problem, [1, 0, 0])).free_moves] == [0]


def test_with_a_ridge_a_copy_is_no_move():
    problem, signs, _ = with_copy(lambda x: x, l2=1e-20)
    assert not conditions_at(*active_set(problem, signs)).free_moves


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("factor", "enters"), [(2**50 + 1, True), (2**50 - 1, False)])
def test_an_exact_multiple_of_an_active_column_enters_only_if_it_is_longer(sign, factor, enters):
    x = KNOT[0][:, 0]  # whole numbers have no slack
    problem = Problem(np.c_[2**50 * x, sign * factor * x], KNOT[1], l1=2**50)
    kkt = conditions_at(*active_set(problem, [1, 0, 0]))
    assert kkt.excess[0, 1] == (np.inf if enters else -np.inf)
    assert (kkt.signs[0, 1], kkt.free_moves) == (sign, ())


@pytest.mark.parametrize("name", ["lasso", "elastic"])
@pytest.mark.parametrize("begun", [1, 0, -1])
def test_balls_find_the_true_signs_and_hold_the_optimum(name, begun):
    problem = {"lasso": LASSO, "elastic": ELASTIC}[name]
    found = proof_from(problem, begun * true_signs(name), digits=20)
    assert not found.ties.any()
    for (lower, upper), value in zip(found.intervals, truth(name), strict=True):
        assert abs(lower - value) + abs(upper - value) <= abs(value) / 10**20


@pytest.mark.parametrize("begun", [0, 1])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("l1", "enters"), [(BELOW, 1), (ABOVE, 0)])
def test_balls_decide_a_slope_and_a_sign_that_are_one_ulp_from_a_tie(l1, enters, sign, begun):
    found = proof_from(Problem(sign * KNOT[0], KNOT[1], l1=l1), [begun * sign, 0, 0])
    assert proved_signs(found) == [enters * sign, 0, -1]
    assert not found.ties.any()


@pytest.mark.parametrize("signs", [[0, 0, 0], [1, 0, 0]])
def test_balls_call_an_exact_tie_a_tie(signs):
    found = proof_from(Problem(*KNOT, l1=2), signs)
    assert (found.ties.tolist(), found.moves) == ([[True, False, False]], [])


@pytest.mark.parametrize(("gap", "enters"), [(1e-300, True), (-1e-300, False)])
def test_balls_see_a_gap_in_the_three_hundredth_digit(gap, enters):
    # The intercept is irrational, but no slope depends on it: the residuals sum to 0.
    found = proof_from(Problem([-gap, 0, 0, 3, 0, 0], [0, 0, 0, 1, 0, 1], l1=2), [0, 0])
    assert proved_signs(found)[0] == enters
    assert not found.ties.any()


def test_balls_leave_a_set_that_has_no_optimum():
    assert proof_from(Problem(*KNOT, l1=3), [-1, 0, 0]).intervals[:2] == [(0, 0)] * 2


def test_with_no_intercept_the_empty_set_is_proved_too():
    assert proof_from(Problem(*KNOT, l1=3, intercept=False), [0, 0]).intervals == [(0, 0)] * 2


def test_a_zero_is_checked_in_a_column_that_other_classes_use():
    problem = Problem(*class_sample(0, columns=4), l1=2.0, multinomial=True)
    model = reflr.fit(problem)
    signs = np.c_[np.sign(model.coef), np.zeros(3)]
    active = ActiveSet(objective_of(problem), signs / 8, signs)
    residuals = model.predict_proba(problem.X) - np.eye(3)[problem.y.astype(int)]
    expected = np.abs(residuals.T @ problem.X) / problem.l1 - 1
    excess = conditions_at(active, solution_of(active.smooth)).excess[:, :-1]
    at_zero = model.coef == 0
    assert (at_zero.any(axis=0) & ~at_zero.all(axis=0)).sum() > 2
    assert (excess / active.objective.penalty.l1[:-1])[at_zero] == pytest.approx(expected[at_zero])
