"""Documents of a few words, where rare words repeat each other and many directions are flat."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit

from reflr import Problem, fit
from reflr.fitting.api import objective_for
from reflr.fitting.lasso import smooth
from reflr.fitting.lasso.active_set import ActiveSet


def texts(seed, rows=2500, words=5000):
    rng, shares = np.random.default_rng(seed), 1 / np.arange(1, words + 1)
    entries = np.arange(10 * rows) // 10, rng.choice(words, 10 * rows, p=shares / shares.sum())
    X = sparse.csr_array((np.ones(10 * rows), entries), (rows, words))
    return X, rng.random(rows) < expit(X @ (rng.standard_normal(words) * (rng.random(words) < 0.2)))


@pytest.mark.parametrize("seed", range(3))
def test_the_fit_meets_the_kkt_conditions_and_knows_that_it_ties(seed):
    X, y = texts(seed)
    model = fit(Problem(X, y, l1=0.1))
    r = expit(X @ model.coef + model.intercept) - y
    slopes, active = r @ X, model.coef != 0
    assert active.sum() > 1000
    assert np.abs([r.sum(), *(slopes + 0.1 * np.sign(model.coef))[active]]).max() < 1e-10
    assert np.abs(slopes).max() < 0.1 + 1e-10
    assert not model.unique


def test_nearly_flat_directions_get_their_digits_with_no_factor_of_all_the_columns(monkeypatch):
    """Here float64's own gradients leave 8 digits. The factor's answer is the one to match."""
    problem = Problem(*texts(8, 5000, 10_000), l1=0.1)
    with monkeypatch.context() as patch:
        patch.setattr("reflr.fitting.solve.ByFactor", None)
        by_products = fit(problem).coef
    monkeypatch.setattr("reflr.fitting.accuracy.by_refinement._by_last_bound", lambda *_: None)
    np.testing.assert_allclose(by_products, fit(problem).coef, rtol=1e-12, atol=1e-12)


@np.errstate(all="ignore")
def test_many_wrong_signs_go_in_few_steps(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2000, 120))
    problem = Problem(X, rng.random(2000) < expit(X[:, :5].sum(axis=1)), l1=60.0)
    best = fit(problem).coef
    theta = np.append(np.where(best, best, 0.01), 0)[None]
    signs = np.sign(theta) * (np.arange(121) < 120)
    solved, solve = [], smooth.first_solution
    monkeypatch.setattr(smooth, "first_solution", lambda *x: solved.append(1) or solve(*x))
    found = smooth.solve_with_signs(
        ActiveSet(objective_for(problem.data), theta, signs), smooth.Evidence.ROUGH
    )
    assert np.count_nonzero(signs) - np.count_nonzero(found.active.signs) > 100
    assert len(solved) < 8
