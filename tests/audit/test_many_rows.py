"""On many rows the search reads a sample's Hessians, and a solver's error is very regular."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from reflr import Problem, audit, fit
from reflr.audit.fits import search

ROWS = 12_000


def round_data(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((4 * ROWS, 10))
    return X, rng.random(len(X)) < expit(X @ rng.standard_normal(10) / 2)


def raw_data():
    """A timestamp, an income, and levels of which the rarest are in no sample of the rows."""
    rng = np.random.default_rng(0)
    levels = np.minimum(rng.geometric(0.5, ROWS), 12)[:, None] == np.arange(2, 13)
    X = np.c_[rng.normal(1.7e9, 3e3, ROWS), rng.lognormal(9, 1, ROWS), levels]
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    return X, Z, rng.random(ROWS) < expit(Z @ rng.standard_normal(13) / 4 - 1)


X, Z, Y = raw_data()
SLIPS = [
    ("standardised columns", Problem(Z, Y, l2=3)),
    ("standardised columns", Problem(Z, Y, l2=3 * ROWS)),
    ("standardised columns", Problem(X / X.std(axis=0), Y, l2=3)),
    ("standardised columns", Problem(X, Y, l2=3, standardize=True)),
    ("labels flipped", Problem(X, ~Y, l2=3)),
    ("penalty scale", Problem(X, Y, l2=3.001)),
    ("penalty scale", Problem(X, Y, l2=41)),
    ("row left out", Problem(X[1:], Y[1:], l2=3)),
    ("row left out", Problem(X[:9000], Y[:9000], l2=3)),
]


@pytest.mark.parametrize(("cause", "solved"), SLIPS)
def test_a_slip_is_named_on_raw_columns_with_rare_levels(cause, solved):
    model = fit(solved)
    assert audit.coefficients(Problem(X, Y, l2=3), model.coef, model.intercept).cause == cause


@pytest.mark.parametrize("seed", range(4))
def test_an_early_stop_on_round_data_is_no_other_ridge(seed, monkeypatch):
    """There Newton's iterates are all but multiples of the optimum, and so are a ridge's optima."""
    X, y = round_data(seed)
    model = LogisticRegression(solver="newton-cholesky", tol=2e-3).fit(X, y)
    monkeypatch.setattr(search, "optima_of", None)  # the bounds must rule out every other problem
    report = audit.coefficients(Problem(X, y, l2=1), model.coef_[0], model.intercept_[0])
    assert (report.verdict, report.cause) == ("loose", "unexplained")


def test_the_exact_optimum_of_such_a_ridge_is_still_named():
    X, y = round_data(0)
    model = fit(Problem(X, y, l2=5.3))
    report = audit.coefficients(Problem(X, y, l2=1), model.coef, model.intercept)
    assert (report.verdict, report.cause) == ("wrong", "penalty scale")
    assert report.implied_l2 == pytest.approx(5.3)


@pytest.mark.parametrize("seed", range(4))
def test_so_is_that_optimum_as_a_table_prints_it(seed):
    X, y = (each[:ROWS] for each in round_data(seed))
    X = X * np.geomspace(0.7, 1.4, 10)  # a ridge then shrinks some coefficients more than others
    model = fit(Problem(X, y, l2=3.7))
    report = audit.coefficients(Problem(X, y, l2=1), model.coef.round(5), round(model.intercept, 5))
    assert (report.verdict, report.cause) == ("wrong", "penalty scale")


@pytest.mark.parametrize("size", [1e50, 1e160])
@pytest.mark.parametrize("options", [{"l1": 2}, {"matched": np.arange(4000) // 8}])
def test_a_diverged_fit_gets_no_cause_and_starts_no_search_in_balls(size, options, monkeypatch):
    X, y = (each[:4000] for each in round_data(0))
    model = fit(problem := Problem(X, y, **options))
    monkeypatch.setattr("reflr.fitting.to_proof.proved", None)
    report = audit.coefficients(problem, size * model.coef, 0 if problem.intercept else None)
    assert report.cause in ("unexplained", "not converged")
