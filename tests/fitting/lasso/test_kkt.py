"""What decides a lasso's zeros: the KKT conditions in float64 and in balls, and the search."""

from dataclasses import replace
from fractions import Fraction
from functools import cache

import numpy as np
import pytest

import reflr
from reflr import ConvergenceError, InputError, Problem
from reflr.fitting.lasso import doubt, search
from reflr.fitting.lasso.active_set import ActiveSet
from reflr.fitting.lasso.in_balls import Proof
from reflr.fitting.lasso.kkt import Conditions, conditions_at, signs_in_doubt
from tests.fitting.engine import EPSILON, Dense, active_set, attempt_on, objective_of, true_optimum
from tests.support import class_sample, sample

X, Y = sample(5, rows=30, columns=4)
LASSO = Problem(X, Y, l1=1.5)
ELASTIC = Problem(X * [1, 2.0**40, 1, 1] + [0, 0, 2020, 0], Y, l1=1.5, l2=0.5)
truth = cache(lambda name: true_optimum({"lasso": LASSO, "elastic": ELASTIC}[name])[0])

# With both coefficients at zero every probability is 1/4, and the slopes are -2 and -1/4.
KNOT = np.array([[0.0, 1], [1, 1], [0, 0], [3, 1]]), [0, 0, 0, 1]
BELOW, ABOVE = np.nextafter(2, 0), np.nextafter(2, 3)


def true_signs(name="lasso"):
    return np.append(np.sign(truth(name)[:-1]).astype(float), 0)


def with_copy(copy, **options):
    """The lasso with one more column, made from its first active one, and the signs without it."""
    j = np.flatnonzero(true_signs())[0]
    problem = Problem(np.c_[X, copy(X[:, j])], Y, l1=1.5, **options)
    return problem, np.append(true_signs(), 0), j


@pytest.fixture
def optimum(monkeypatch):
    """The search from a proposal of the test's choosing."""

    def from_signs(problem, signs, digits=None):
        monkeypatch.setattr(search, "proposal", lambda *_: np.array([signs], dtype=float) / 8)
        return search.optimum(objective_of(problem), digits=digits)

    return from_signs


@np.errstate(all="ignore")  # as in the search
def outcome(problem, signs, is_hasty=False, tied=False, digits=15):
    active, attempt = active_set(problem, signs)
    tied = np.broadcast_to(tied, active.signs.shape)
    return Proof(active, attempt, is_hasty, tied).outcome(digits)


def test_a_slope_is_violated_or_safe_only_beyond_its_error():
    kkt = Conditions(np.array([2, 1, 0, -1, -2, np.nan, -np.inf]), np.ones(7), np.ones(7))
    assert kkt.violated.tolist() == [1, 0, 0, 0, 0, 0, 0]
    assert kkt.in_doubt.tolist() == [0, 1, 1, 1, 0, 1, 0]


@pytest.mark.parametrize("move", [0, 1e-6])
def test_the_error_of_a_slope_covers_a_spoiled_point_and_is_not_far_above_it(move):
    active, attempt = active_set(LASSO, true_signs())
    best = Dense(active.objective, truth("lasso").astype(float)[None])
    at_zero = np.append(true_signs()[:-1] == 0, False)
    assert 0 < at_zero.sum() < 4
    step = attempt.step + move
    decrement = Dense(active.smooth, attempt.point.theta).norm(step - attempt.step)
    spoiled = replace(
        attempt, step=step, assessment=replace(attempt.assessment, decrement=decrement)
    )
    kkt = conditions_at(active, spoiled)
    excess = np.abs(best.g) - 1.5
    assert (np.abs(kkt.excess - excess) <= kkt.error)[0, at_zero].all()
    assert (kkt.signs[0] == -np.sign(best.g))[at_zero].all()
    assert not (kkt.violated | kkt.in_doubt).any()
    # By Cauchy–Schwarz: the effect of the decrement, and of two ulps in each residual.
    norms = np.sqrt(np.abs(best.r.T) @ best.A**2)
    first_order = norms * (decrement + 2 * EPSILON * np.sqrt(np.abs(best.r).sum())) * at_zero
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


@pytest.mark.parametrize(("errors", "in_doubt"), [(0.1, False), (0.5, True)])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_sign_is_in_doubt_within_a_few_errors_of_zero(errors, in_doubt, sign):
    _, attempt = active_set(Problem(*KNOT, l1=0.1), [1, 1, 0])
    attempt = replace(
        attempt,
        point=replace(attempt.point, theta=np.array([[3.0 * sign, 9, 0]])),
        step=np.array([[-2.0 * sign, 0, 0]]),
        assessment=replace(attempt.assessment, errors=np.full((1, 3), errors)),
    )
    assert signs_in_doubt(attempt) == in_doubt


COPIES = {
    "equal": (lambda x: x, True),
    "negated": (lambda x: -x, True),
    "rounded": (lambda x: x * 3 / 7 * 7 / 3, False),
    "shifted": (lambda x: x + 2020, False),
    "far from 0": (lambda x: x - 2e6, False),
    "one ulp off": (lambda x: np.append(np.nextafter(x[0], 9), x[1:]), False),
    "centred": (lambda x: x + 1e5 - 1e5, False),
    "float32": (lambda x: x.astype(np.float32), False),
    "shifted in float32": (lambda x: (x + 2020).astype(np.float32), False),
}


@pytest.mark.parametrize(("copy", "exact"), COPIES.values(), ids=COPIES)
def test_a_copy_of_an_active_column_is_a_move_to_other_optima(copy, exact, optimum):
    problem, signs, j = with_copy(copy)
    kkt = conditions_at(*active_set(problem, signs))
    assert not (kkt.violated | kkt.in_doubt).any()
    assert [move.exact for move in kkt.free_moves] == [exact]
    found = optimum(problem, signs, digits=15)
    assert np.flatnonzero(found.movable[0, :-1]).tolist() == [j, 4]
    assert (found.up_to_rounding, found.intervals) == (not exact, None)


def test_an_exact_multiple_within_the_slack_of_a_copy_ties_only_up_to_rounding():
    x = KNOT[0][:, 0] * (1 + 2.0**-10) / 64  # float32 numbers, whose products below are exact
    problem = Problem(np.c_[x, (1 - 2.0**-36) * x], KNOT[1], l1=1 / 64)
    assert [move.exact for move in conditions_at(*active_set(problem, [1, 0, 0])).free_moves] == [0]


def test_with_a_ridge_a_copy_is_no_tie(optimum):
    problem, signs, j = with_copy(lambda x: x, l2=1e-20)
    assert not conditions_at(*active_set(problem, signs)).free_moves
    found = optimum(problem, signs)
    assert not found.movable.any()
    assert found.values[0, j] == found.values[0, 4] != 0


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("factor", "enters"), [(2**50 + 1, True), (2**50 - 1, False)])
def test_an_exact_multiple_of_an_active_column_enters_only_if_it_is_longer(sign, factor, enters):
    x = KNOT[0][:, 0]  # whole numbers have no slack
    problem = Problem(np.c_[2**50 * x, sign * factor * x], KNOT[1], l1=2**50)
    kkt = conditions_at(*active_set(problem, [1, 0, 0]))
    assert kkt.excess[0, 1] == (np.inf if enters else -np.inf)
    assert (kkt.signs[0, 1], kkt.free_moves) == (sign, ())


@pytest.mark.parametrize("name", ["lasso", "elastic"])
def test_balls_confirm_the_true_signs_and_hold_the_optimum(name):
    found = outcome({"lasso": LASSO, "elastic": ELASTIC}[name], true_signs(name), digits=20)
    assert found.better is None
    assert not found.ties.any()
    for (lower, upper), value in zip(found.intervals, truth(name), strict=True):
        assert abs(lower - value) + abs(upper - value) <= abs(value) / 10**20


@pytest.mark.parametrize("is_hasty", [False, True])
@pytest.mark.parametrize("sign", [1, -1])
def test_balls_decide_a_slope_and_a_sign_that_are_one_ulp_from_a_tie(is_hasty, sign):
    def better(l1, signs):
        found = outcome(Problem(sign * KNOT[0], KNOT[1], l1=l1), signs, is_hasty).better
        return found and found.signs[0].tolist()

    assert better(BELOW, [0, 0, 0]) == [sign, 0, 0]
    assert better(BELOW, [sign, 0, 0]) is None
    assert better(ABOVE, [sign, 0, 0]) == [0, 0, 0]
    assert better(ABOVE, [0, 0, 0]) is None


@pytest.mark.parametrize("signs", [[0, 0, 0], [1, 0, 0]])
def test_balls_call_an_exact_tie_a_tie(signs):
    found = outcome(Problem(*KNOT, l1=2), signs)
    assert found.better is None
    assert (found.ties.tolist(), found.signs[0, 0]) == ([[True, False, False]], 1)


@pytest.mark.parametrize(("gap", "enters"), [(1e-300, True), (-1e-300, False)])
def test_balls_see_a_gap_in_the_three_hundredth_digit(gap, enters):
    # The intercept is irrational, but no slope depends on it: the residuals sum to 0.
    x = [-gap, 0, 0, 3]
    found = outcome(Problem([*x, 0, 0], [0, 0, 0, 1, 0, 1], l1=2), [0, 0])
    assert (found.better is not None) == enters
    assert not found.ties.any()


def test_balls_leave_a_known_tie_alone():
    found = outcome(Problem(*KNOT, l1=1), [0, 0, 0], tied=[True, False, False])
    assert found.better is None
    assert not found.ties.any()


def test_haste_leaves_a_set_that_has_no_optimum():
    assert not outcome(Problem(*KNOT, l1=3), [-1, 0, 0], is_hasty=True).better.signs.any()


def test_with_no_intercept_the_empty_set_is_proved_too():
    found = outcome(Problem(*KNOT, l1=3, intercept=False), [0, 0])
    assert found.intervals == [(0, 0)] * 2


@pytest.mark.parametrize("name", ["lasso", "elastic"])
@pytest.mark.parametrize("signs", [[0, 0, 0, 0, 1], [1, 1, 1, 1, 1], [-1, -1, -1, -1, -1]])
def test_from_wrong_signs_the_search_finds_the_zeros_without_balls(name, signs, optimum):
    found = optimum({"lasso": LASSO, "elastic": ELASTIC}[name], signs)
    assert found.values[0] == pytest.approx(truth(name).astype(float), rel=1e-12, abs=0)
    assert found.intervals is None
    assert not (found.ties | found.movable | found.up_to_rounding).any()


@pytest.mark.parametrize("first", [-1, 0, 1])
@pytest.mark.parametrize("l1", [BELOW, 2, ABOVE])
def test_the_search_asks_the_balls_when_float64_is_in_doubt(l1, first, optimum):
    found = optimum(Problem(*KNOT, l1=l1), [first, 0, 0])
    assert np.sign(found.values[0, :2]).tolist() == [l1 < 2, 0]
    assert found.ties.tolist() == [[l1 == 2, False, False]]
    assert not found.movable.any()


def test_the_search_proves_the_digits_that_it_is_asked_for(optimum):
    lower, upper = optimum(LASSO, true_signs(), digits=90).intervals[-1]
    assert 0 < upper - lower < abs(lower) * Fraction(1, 10**90)


@pytest.mark.parametrize("few_columns", [200, 1])
def test_the_search_drops_the_dearer_of_two_dependent_columns(few_columns, optimum, monkeypatch):
    monkeypatch.setattr("reflr.fitting.tuning.FEW_COLUMNS", few_columns)
    problem, signs, j = with_copy(lambda x: x / 2)
    signs[4] = signs[j]
    expected = np.insert(truth("lasso").astype(float), 4, 0)
    assert optimum(problem, signs).values[0] == pytest.approx(expected, rel=1e-12, abs=0)


def test_a_full_set_of_levels_leaves_many_optima(optimum):
    levels = np.repeat(np.eye(2), 4, axis=0)
    found = optimum(Problem(levels, [0, 0, 0, 1, 0, 1, 1, 1], l1=0.5), [0, 0, 0])
    assert found.movable[0, :2].all()
    assert not found.up_to_rounding


def test_with_too_many_parameters_for_balls_doubt_is_reported(optimum, monkeypatch):
    monkeypatch.setattr(doubt, "MOST_CERTIFIED_PARAMETERS", 0)
    found = optimum(Problem(*KNOT, l1=2), [0, 0, 0])
    assert (found.movable.tolist(), found.intervals) == ([[True, False, False]], None)
    assert optimum(Problem(*KNOT, l1=2, l2=1), [0, 0, 0]).ties.any()
    with pytest.raises(InputError, match="certify takes at most"):
        optimum(Problem(*KNOT, l1=3), [0, 0, 0], digits=15)
    monkeypatch.setattr(doubt, "MOST_CERTIFIED_PARAMETERS", 1)
    assert optimum(Problem(*KNOT, l1=3), [0, 0, 0], digits=15).intervals


@pytest.mark.parametrize("l2", [0, 1])
def test_balls_end_a_circle_into_which_rounding_has_led(l2, optimum, monkeypatch):
    def misled(active, attempt):
        kkt = conditions_at(active, attempt)
        return replace(kkt, excess=np.where([[1, 0, 0]] - active.signs, 1.0, -np.inf))

    monkeypatch.setattr(search, "conditions_at", misled)
    found = optimum(Problem(*KNOT, l1=2.1, l2=l2), [0, 0, 0])
    assert found.intervals[:2] == [(0, 0)] * 2


@pytest.mark.parametrize("share", [-1, 2])
def test_signs_are_judged_by_the_point_plus_its_last_step(share, optimum, monkeypatch):
    def split(first):
        theta = first.point.theta + first.step
        return replace(first, point=first.objective.at(share * theta), step=(1 - share) * theta)

    signs = true_signs()
    monkeypatch.setattr(search, "best_attempt", split)
    monkeypatch.setattr("reflr.fitting.tuning.MOST_ACTIVE_SETS", 1)
    assert optimum(LASSO, signs).intervals is None


def test_the_steepest_slope_enters_first(optimum, monkeypatch):
    monkeypatch.setattr("reflr.fitting.tuning.MOST_ACTIVE_SETS", np.count_nonzero(true_signs()) + 1)
    assert (np.sign(optimum(LASSO, [0] * 5).values[0, :-1]) == true_signs()[:-1]).all()


def test_of_two_active_columns_that_are_equal_up_to_rounding_one_is_dropped(optimum):
    problem, signs, j = with_copy(COPIES["float32"][0])
    signs[4] = signs[j]
    found = optimum(problem, signs)
    assert np.count_nonzero(found.values[0, [j, 4]]) == 1
    assert found.up_to_rounding


@pytest.mark.parametrize("most_certified", [0, 1000])
def test_balls_decide_after_an_attempt_that_is_not_accurate(most_certified, optimum, monkeypatch):
    def inaccurate(first):
        return replace(first, assessment=replace(first.assessment, accurate=False))

    monkeypatch.setattr(search, "best_attempt", inaccurate)
    monkeypatch.setattr(doubt, "MOST_CERTIFIED_PARAMETERS", most_certified)
    problem, signs, j = with_copy(lambda x: x)
    found = optimum(problem, signs)
    assert found.intervals
    assert np.flatnonzero(found.movable).tolist() == [j, 4]


@pytest.mark.parametrize("sign", [1, -1])
def test_balls_decide_a_sign_in_doubt_and_keep_a_known_tie(sign, optimum, monkeypatch):
    monkeypatch.setattr(doubt, "signs_in_doubt", lambda _: True)
    problem, signs, _ = with_copy(lambda x: x * (1 + sign * EPSILON))
    found = optimum(problem, signs)
    assert found.intervals[4] == (0, 0)
    assert found.up_to_rounding


def test_a_search_that_does_not_settle_says_so(optimum, monkeypatch):
    monkeypatch.setattr("reflr.fitting.tuning.MOST_ACTIVE_SETS", 1)
    with pytest.raises(ConvergenceError, match="had not settled"):
        optimum(LASSO, [0, 0, 0, 0, 0])


@pytest.mark.parametrize("shift", [2e7, 2e8, -2e9, 1.7e9])
def test_a_copy_that_was_shifted_and_rounded_ties(shift):
    problem, _, _ = with_copy(lambda x: x + shift)
    assert not reflr.fit(problem).unique


def test_a_zero_is_checked_in_a_column_that_other_classes_use():
    problem = Problem(*class_sample(0, columns=4), l1=2.0, multinomial=True)
    model = reflr.fit(problem)
    signs = np.c_[np.sign(model.coef), np.zeros(3)]
    active = ActiveSet(objective_of(problem), signs / 8, signs)
    residuals = model.predict_proba(problem.X) - np.eye(3)[problem.y.astype(int)]
    expected = np.abs(residuals.T @ problem.X) / problem.l1 - 1
    excess = conditions_at(active, attempt_on(active.smooth)).excess[:, :-1]
    at_zero = model.coef == 0
    assert (at_zero.any(axis=0) & ~at_zero.all(axis=0)).sum() > 2
    assert (excess / active.objective.lasso[:-1])[at_zero] == pytest.approx(expected[at_zero])
