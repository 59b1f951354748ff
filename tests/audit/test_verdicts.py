"""Loose is for the right objective, stopped early but near the optimum, and for nothing else."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from reflr import Problem, audit, fit
from tests.support import class_sample, sample

X, y = sample(0, rows=300)
WEIGHTS = np.random.default_rng(0).integers(1, 6, 300)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize(
    ("settings", "verdict"),
    [
        ({"solver": "newton-cholesky", "tol": 1e-12}, "right"),
        ({}, "loose"),
        ({"max_iter": 1}, "wrong"),
    ],
)
def test_each_verdict_heads_its_report(settings, verdict):
    fitted = LogisticRegression(**settings).fit(X, y)
    for report in (
        audit.estimator(fitted, X, y),
        audit.coefficients(Problem(X, y, l2=1), fitted.coef_, fitted.intercept_),
    ):
        assert (report.verdict, report.ok) == (verdict, verdict == "right")
        assert report.cause == (None if report.ok else "not converged")
        assert str(report).startswith(verdict.capitalize())


@pytest.mark.parametrize(("X", "y"), [(X, y), class_sample(0, classes=4)], ids=["two", "many"])
def test_the_effect_on_predictions_is_what_scikit_learn_shows(X, y):
    early = LogisticRegression(max_iter=1).fit(X, y)
    tight = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, y)
    report = audit.estimator(early, X, y)
    assert report.changed_classes == (early.predict(X) != tight.predict(X)).sum() > 0
    error = np.abs(early.predict_proba(X) - tight.predict_proba(X)).max()
    assert report.probability_error == pytest.approx(error)
    assert f"classes that change: {report.changed_classes}." in str(report)


def test_a_group_is_one_row_and_a_tie_is_no_change():
    groups = Problem([1, 2, 3], [1, 2, 3], trials=4)  # the middle row is a tie
    model = fit(groups)
    assert audit.coefficients(groups, -model.coef, -model.intercept).changed_classes == 2


@pytest.mark.parametrize(
    "meant", [{"l2": 1.2}, {"l2": 0.5}, {"l2": 1, "sample_weight": 1 + WEIGHTS / 50}]
)
def test_another_objective_is_wrong_however_alike_it_predicts(meant):
    fitted = LogisticRegression().fit(X, y)
    report = audit.coefficients(Problem(X, y, **meant), fitted.coef_, fitted.intercept_)
    assert report.probability_error < 0.01
    assert report.verdict == "wrong"


def test_with_no_optimum_nothing_is_loose():
    labels = X[:, 0] > 0
    report = audit.estimator(LogisticRegression(C=np.inf).fit(X, labels), X, labels)
    assert (report.verdict, report.cause, report.changed_classes) == ("wrong", "no optimum", None)


def test_a_rare_event_at_twice_its_probability_is_not_loose():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((5000, 1))
    y = rng.random(5000) < expit(X[:, 0] / 4 - 6.5)
    report = audit.estimator(LogisticRegression(tol=5e-3).fit(X, y), X, y)
    assert report.probability_error < 0.01
    assert (report.verdict, report.cause) == ("wrong", "not converged")


@pytest.mark.parametrize(
    "settings",
    [
        {"solver": "newton-cg", "tol": 1e-3},
        {"solver": "liblinear", "tol": 1e-2},
        {"solver": "liblinear", "tol": 1e-2, "l1_ratio": 1},
        {"solver": "sag"},
        {"solver": "saga", "l1_ratio": 1},
    ],
    ids=str,
)
def test_each_solver_is_held_to_its_own_rule_for_stopping(settings):
    fitted = LogisticRegression(random_state=0, **settings).fit(X, y)
    assert audit.estimator(fitted, X, y).verdict == "loose"
    report = audit.estimator(fitted.set_params(tol=1e-10), X, y)
    assert (report.verdict, report.cause) == ("wrong", "unexplained")


def test_a_lasso_with_one_coefficient_is_not_blamed_on_another_strength():
    settings = {"solver": "saga", "l1_ratio": 1, "C": 0.1, "fit_intercept": False}
    columns = X * [1, 1e-3, 1e-3]
    fitted = LogisticRegression(**settings, random_state=0).fit(columns, y)
    assert np.count_nonzero(fitted.coef_) == 1
    assert audit.estimator(fitted, columns, y, digits=9).verdict == "loose"


def test_a_stop_that_looks_like_another_problem_names_both_and_is_not_loose():
    fitted = LogisticRegression(solver="liblinear", tol=1e-10).fit(X, y)
    report = audit.estimator(fitted.set_params(solver="lbfgs", tol=0.1), X, y)
    assert report.probability_error < 0.01
    assert (report.verdict, report.cause) == ("wrong", "not converged")
    assert "intercept penalised" in report.detail
    assert audit.estimator(fitted.set_params(tol=1e-10), X, y).cause == "intercept penalised"


def test_classes_that_drift_within_the_tolerance_are_loose():
    X, y = class_sample(0, classes=3)
    fitted = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, y)
    fitted.coef_ += 1e-5
    assert audit.estimator(fitted, X, y).cause == "classes shifted"
    assert audit.estimator(fitted.set_params(max_iter=1), X, y).verdict == "loose"


def test_rows_sorted_by_class_may_lose_a_class_in_the_search_for_a_cause():
    X, y = class_sample(0, classes=3)
    order = np.argsort(y, kind="stable")
    problem = Problem(X[order], y[order], l2=1, multinomial=True)
    for seed in range(10):
        coef = np.random.default_rng(seed).standard_normal((3, X.shape[1]))
        assert audit.coefficients(problem, coef).verdict == "wrong"


@pytest.mark.parametrize("slip", ["penalty", "rows", "weights"])
def test_a_slip_far_smaller_than_the_solvers_error_is_not_loose(slip):
    X, y = sample(1, rows=20_000)
    weights = np.ones(len(y))
    weights[[50, 7000]] = {"penalty": 1, "rows": 0, "weights": 1.5}[slip]
    honest = LogisticRegression(tol=3e-3).fit(X, y)
    slipped = LogisticRegression(tol=3e-3, C=0.9 if slip == "penalty" else 1).fit(X, y, weights)
    for fitted, verdict in ((honest, "loose"), (slipped.set_params(C=1), "wrong")):
        numbers = audit.coefficients(Problem(X, y, l2=1), fitted.coef_, fitted.intercept_)
        assert audit.estimator(fitted, X, y).verdict == numbers.verdict == verdict


def test_single_precision_and_a_warm_start_are_not_taken_for_slips():
    single = X.astype(np.float32)
    fitted = LogisticRegression().fit(single, y)
    assert audit.estimator(fitted, single, y).verdict == "loose"
    problem = Problem(single, y, l2=1)
    assert audit.coefficients(problem, fitted.coef_, fitted.intercept_).verdict == "loose"
    warm = LogisticRegression(warm_start=True).fit(X[:50], y[:50]).fit(X, y)
    assert audit.estimator(warm, X, y).verdict == "loose"
