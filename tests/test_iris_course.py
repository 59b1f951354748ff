"""The classic course: setosa against versicolor, by sepal length and width."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from reflr import Problem, SeparationError, datasets, fit, train, train_test_split
from reflr.normalizers import z_score
from reflr.optimizers import gradient_descent, sgd
from tests.support import parameters

X, y = datasets.iris().X[:100, :2], datasets.iris().y[:100]
TEST = np.arange(40, 60)
TRAIN = np.delete(np.arange(100), TEST)


def descended(columns):
    problem = Problem(columns[TRAIN], y[TRAIN], intercept=False)
    return train(problem, gradient_descent, steps=10_000, rate=0.01)


def test_gradient_descent_misses_only_row_42():
    run = descended(X)
    np.testing.assert_allclose(run.model.coef, [3.03168806, -5.28038156], rtol=0, atol=5e-9)
    assert run.losses[0] == pytest.approx(0.6931, abs=5e-5)
    assert run.losses[-1] == pytest.approx(0.0885049, abs=5e-8)
    assert (TEST[run.model.predict(X[TEST]) != y[TEST]] + 1).tolist() == [42]


def test_after_normalising_it_misses_none():
    normalised = z_score(X[TRAIN]).apply(X)
    assert descended(normalised).model.score(normalised[TEST], y[TEST]) == 1


def test_sgd_in_row_order():
    run = train(Problem(X[TRAIN], y[TRAIN]), sgd, steps=200, rate=0.01, shuffle=False)
    expected = [3.66066912, -5.96630310, -0.73789171]
    np.testing.assert_allclose(parameters(run.model), expected, rtol=0, atol=5e-9)


def test_sgd_is_perfect_on_about_three_random_splits_in_four():
    scores = []
    for seed in range(24):
        X_train, X_test, y_train, y_test = train_test_split(X, y, seed=seed)
        run = train(Problem(X_train, y_train), sgd, steps=200, rate=0.01, shuffle=False)
        scores.append(run.model.score(X_test, y_test))
    assert min(scores) >= 0.9
    assert 14 <= scores.count(1.0) <= 22  # two standard deviations either side of 18


def test_a_ridge_of_one_is_scikit_learns_default():
    X_train, _, y_train, _ = train_test_split(X, y, seed=0)
    peer = LogisticRegression(C=1, solver="newton-cholesky", tol=1e-12).fit(X_train, y_train)
    got = parameters(fit(Problem(X_train, y_train, l2=1)))
    np.testing.assert_allclose(got, np.append(peer.coef_, peer.intercept_), rtol=1e-9)


def test_the_spread_of_ridge_fits_over_splits():
    splits = (train_test_split(X, y, seed=seed) for seed in range(1000))
    fits = np.array([parameters(fit(Problem(rows, labels, l2=1))) for rows, _, labels, _ in splits])
    inside = (fits >= [2.67, -2.98, -8.25]) & (fits <= [3.00, -2.58, -5.24])
    np.testing.assert_allclose(inside.mean(axis=0), 0.95, atol=0.02)


def test_with_an_intercept_the_rows_are_separable():
    millimetres = np.round(10 * X)
    assert ((millimetres @ [12, -10] - 329 > 0) == y).all()
    with pytest.raises(SeparationError, match="Complete"):
        fit(Problem(X, y))


def test_without_one_the_optimum_is_finite():
    np.testing.assert_allclose(
        fit(Problem(X, y, intercept=False)).coef, [7.0731, -12.3934], atol=5e-5
    )
