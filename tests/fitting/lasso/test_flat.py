"""Ties on data that are not tiny, and directions that move only rows whose class is sure."""

import mpmath as mp
import numpy as np
import pytest

from reflr import Problem, certify, fit
from reflr.fitting.lasso import doubt, in_balls, search, ties
from reflr.fitting.lasso.active_set import ActiveSet
from reflr.fitting.lasso.flat import has_flat_direction, with_flat_directions_held
from reflr.proof.objective import BallObjective
from tests.fitting.engine import objective_of
from tests.support import promised_error

# With both coefficients at zero every probability is 1/4, and the slopes are -256 and -32.
KNOT = np.tile([[0.0, 1], [1, 1], [0, 0], [3, 1]], (128, 1)), np.tile([0, 0, 0, 1], 128)


@pytest.fixture
def no_hessian_in_balls(monkeypatch):
    monkeypatch.delattr(BallObjective, "hessian")


@pytest.fixture
def impatient(monkeypatch):
    """As on data that are too large for balls to follow a flat direction."""
    monkeypatch.setattr("reflr.fitting.tuning.FLAT_WORK", 0)


def two_groups(seed, size=3e3, rows=240):
    """Two classes with small entries and two with large ones, which nothing can confuse."""
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % 4
    X = rng.standard_normal((rows, 2)) + np.outer(y % 2, [1, 0.5])
    X = np.where(y[:, None] < 2, X, size * (1 + X / 100))
    return Problem(X, y, l1=0.01, multinomial=True)


def twins(far, rows=((1, 2), (3, 1))):
    """Two columns that differ only in two more rows, which are ``far`` times these."""
    x = np.linspace(-1, 1.1, 600)
    y = np.sin(37 * x) < 2 * x
    return Problem(np.r_[np.c_[x, x], far * np.array(rows)], np.r_[y, 1, 1], l1=1)


def kkt_violation(problem, model):
    """The largest, by mpmath, as a share of the total size of its slope's terms."""
    with mp.workdps(40):
        as_mp = np.frompyfunc(mp.mpf, 1, 1)
        A = as_mp(np.c_[problem.X, np.ones(len(problem.y))])
        table = np.c_[np.atleast_2d(model.coef), model.intercept]
        z = A @ as_mp(table).T
        e = np.frompyfunc(mp.exp, 1, 1)(z if problem.multinomial else np.c_[0 * z, z])
        r = e / e.sum(axis=1, keepdims=True) - np.eye(e.shape[1], dtype=int)[problem.y.astype(int)]
        r = r[:, -len(table) :]
        g, sizes = (r.T @ A).astype(float), (abs(r).T @ abs(A)).astype(float)
    strengths = np.append(np.full(problem.X.shape[1], problem.l1), 0)
    excess = np.where(table, np.abs(g + strengths * np.sign(table)), np.abs(g) - strengths)
    return (excess / sizes).max()


@pytest.mark.parametrize("l1", [np.nextafter(256, 0), 256, np.nextafter(256, 300)])
@pytest.mark.parametrize("first", [-1, 0, 1])
def test_refinement_decides_one_ulp_from_a_tie(l1, first, monkeypatch, no_hessian_in_balls):
    monkeypatch.setattr(search, "proposal", lambda *_: np.array([[first, 0, 0]]) / 8)
    found = search.optimum(objective_of(Problem(*KNOT, l1=l1)))
    assert np.sign(found.values[0, :2]).tolist() == [l1 < 256, 0]
    assert found.ties.tolist() == [[l1 == 256, False, False]]
    assert not found.movable.any()
    assert found.values[0, 2] == pytest.approx(-np.log(3), rel=1e-14)


@pytest.mark.parametrize(
    ("work", "gap", "enters"), [(0, 1e-17, True), (0, 1e-99, False), (5e5, 1e-99, True)]
)
def test_refinement_sees_as_many_digits_as_it_can_afford(work, gap, enters, monkeypatch):
    monkeypatch.setattr("reflr.fitting.lasso.in_balls.TIE_WORK", int(work))
    x, y = np.tile([-gap, 0, 0, 3, 0, 0], 128), np.tile([0, 0, 0, 1, 0, 1], 128)
    model = fit(Problem(x, y, l1=256))
    assert (model.coef[0] > 0, model.unique) == (enters, True)
    assert model.coef[0] < 1e-15


def test_a_direction_is_flat_if_it_moves_only_far_rows_but_a_dependence_is_not():
    def is_flat(problem):
        theta = np.array([[2.0, 2, 0]])
        return has_flat_direction(ActiveSet(objective_of(problem), theta, np.sign(theta)))

    assert is_flat(twins(20))
    assert not is_flat(twins(0.2))
    assert not is_flat(twins(0))


def test_one_coefficient_of_a_flat_direction_is_held():
    objective = objective_of(twins(20))
    signs = np.array([[1.0, 1, 0]])
    held = with_flat_directions_held(ActiveSet(objective, np.array([[2.0, 2, 0.1]]), signs))
    assert (held.held.sum(), held.smooth.data.parameters) == (1, 2)
    assert with_flat_directions_held(held) is None
    near = ActiveSet(objective_of(twins(0.2)), np.array([[2.0, 2, 0.1]]), signs)
    assert with_flat_directions_held(near) is None


@pytest.mark.parametrize("far", [2, 4, 8, 16])
def test_small_data_get_the_optimum_that_only_far_rows_decide(far):
    problem = twins(far)
    model = fit(problem)
    assert model.unique
    right = certify(problem).model.parameters(problem)
    assert promised_error(problem, model.parameters(problem), right) < 1e-12


@pytest.mark.parametrize("far", [2, 4, 8, 16, 1e3, 1e9])
def test_in_haste_a_fit_is_the_optimum_or_says_that_it_is_one_of_many(far, impatient):
    problem = twins(far)
    model = fit(problem)
    assert kkt_violation(problem, model) < 1e-13
    if model.unique:
        right = certify(problem).model.parameters(problem)
        assert promised_error(problem, model.parameters(problem), right) < 1e-12


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("size", [3e3, 1e7])
def test_groups_of_classes_far_apart_get_an_answer(seed, size, impatient, no_hessian_in_balls):
    problem = two_groups(seed, size)
    model = fit(problem)
    assert kkt_violation(problem, model) < 1e-9  # rounding a coefficient moves the large rows


@pytest.mark.parametrize("far", [30, 1e4, 1e9])
def test_a_valley_between_far_rows_is_held_if_balls_cannot_follow_it(far, monkeypatch):
    problem = twins(far, rows=((2, -1), (-1, 3)))  # neither coefficient can go to 0
    if far < 1e3:
        assert fit(problem).unique
        monkeypatch.setattr("reflr.fitting.tuning.FLAT_WORK", 0)
    model = fit(problem)
    assert model.coef.all()
    assert not model.unique
    assert kkt_violation(problem, model) < 1e-13


def test_on_large_data_a_flat_doubt_is_a_tie_at_once_but_a_plain_one_is_decided(monkeypatch):
    monkeypatch.setattr("reflr.fitting.tuning.TIE_WORK", 0)
    model = fit(Problem(*KNOT, l1=np.nextafter(256, 0)))
    assert model.unique
    assert model.coef[0] > 0
    monkeypatch.delattr(BallObjective, "scores")
    problem = twins(30)
    model = fit(problem)
    assert not model.unique
    assert kkt_violation(problem, model) < 1e-13


@pytest.mark.parametrize("seed", range(4, 10))
@pytest.mark.parametrize("weight", [1e-30, 1e-100])
def test_twins_that_differ_only_in_rows_of_almost_no_weight_are_told_apart(seed, weight):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal(600)
    y = rng.random(600) < 1 / (1 + np.exp(-2 * x))
    X = np.c_[x, x]
    X[:3, 1] += rng.standard_normal(3)
    problem = Problem(X, y, l1=4, sample_weight=np.r_[[weight] * 3, np.ones(597)])
    model = fit(problem)
    assert model.unique
    assert model.coef == pytest.approx(certify(problem).model.coef, rel=1e-12, abs=0)


def test_certify_and_a_tiny_fit_rest_on_no_estimate(impatient, monkeypatch):
    monkeypatch.setattr(in_balls, "Estimate", None)
    assert fit(Problem(KNOT[0][:4], KNOT[1][:4], l1=np.nextafter(2, 0))).coef[0] > 0
    monkeypatch.setattr(doubt, "with_flat_directions_held", None)
    assert certify(twins(30, rows=((2, -1), (-1, 3)))).model.coef.all()
    assert certify(twins(12)).model.coef.all()


def test_any_ridge_settles_a_flat_direction(impatient, monkeypatch):
    monkeypatch.setattr("reflr.fitting.tuning.TIE_WORK", 0)
    problem = twins(100).with_penalty(l1=1, l2=1e-40)
    model = fit(problem)
    assert model.unique
    assert model.coef[0] == pytest.approx(model.coef[1], rel=1e-12)


def test_a_held_coefficient_is_released_if_its_slope_is_no_tie():
    objective = objective_of(twins(2))
    signs = np.array([[1.0, 1, 0]])
    active = ActiveSet(objective, np.array([[2.0, 2, 0]]), signs, np.array([[True, False, False]]))
    assert not search._Trial(active, 1, None).doubt.better().held.any()


def test_a_flat_direction_that_leads_in_a_circle_is_a_tie(monkeypatch):
    def back_again(active):
        return active.with_sign(1, 0) if active.signs[0, :2].all() else None

    problem = twins(12)
    both = certify(problem).model.coef.sum()
    monkeypatch.setattr(search, "proposal", lambda *_: np.array([[4.0, 0, 0]]))
    monkeypatch.setattr(search._Trial, "_independent", lambda trial: back_again(trial.active))
    monkeypatch.setattr("reflr.fitting.tuning.MOST_ACTIVE_SETS", 6)
    found = search.optimum(objective_of(problem))
    assert found.movable.tolist() == [[False, True, False]]
    assert found.up_to_rounding
    assert found.values[0, 0] == pytest.approx(both, rel=1e-12)


def test_a_relation_among_columns_is_sought_once_for_all_classes(monkeypatch):
    rng = np.random.default_rng(0)
    X = np.c_[np.eye(2)[rng.integers(0, 2, 200)], rng.standard_normal(200)]
    objective = objective_of(Problem(X, np.arange(200) % 7, l1=1, multinomial=True))
    signs = np.tile([1.0, -1, 1, 0], (7, 1)) * (np.arange(7) != 3)[:, None]
    searches = []
    relations = ties.relations
    monkeypatch.setattr(ties, "relations", lambda data: searches.append(1) or relations(data))
    moves = ties.moves_among(ActiveSet(objective, signs, signs))
    tables = np.zeros((len(moves), 28))
    for table, move in zip(tables, moves, strict=True):
        table[list(move.changes)] = list(move.changes.values())
    z = tables.reshape(-1, 7, 4) @ np.c_[X, np.ones(200)].T
    assert np.linalg.matrix_rank(tables) == 6 > len(searches)
    assert not np.ptp(z, axis=1).any()
