"""The audit of multinomial and L1 fits."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from glum import GeneralizedLinearRegressor
from sklearn.linear_model import LogisticRegression

from reflr import InputError, Problem, audit, fit, oracles
from reflr.audit.neighbours import changed, with_penalised_intercept
from tests.support import class_sample, sample

X, y = sample(0, rows=200, columns=6, signal=0.4)
CLASSES = class_sample(0, rows=200, columns=3)
MANY = Problem(CLASSES[0] * [1, 5, 0.2] + 1, CLASSES[1], l2=4, multinomial=True)
LASSO = Problem(X * [1, 5, 0.2, 1, 1, 1] + 1, y, l1=4)
TIGHT = {"tol": 1e-12, "max_iter": 20_000, "random_state": 0}


def report_on(problem, other):
    model = fit(other)
    return audit.coefficients(problem, model.coef, model.intercept)


@pytest.mark.parametrize("problem", [MANY, LASSO], ids=["multinomial", "lasso"])
def test_the_measures_are_the_oracles(problem):
    model = fit(problem)
    assert audit.coefficients(problem, model.coef, model.intercept, digits=12).ok
    other = fit(problem.with_penalty(l2=9, l1=problem.l1 / 9))
    report = audit.coefficients(problem, other.coef, other.intercept)
    losses = [oracles.loss(problem, each.parameters(problem)) for each in (other, model)]
    gaps = other.predict_proba(problem.X) - model.predict_proba(problem.X)
    assert not report.ok
    assert report.excess_loss == pytest.approx(float(losses[0] - losses[1]))
    assert report.probability_error == pytest.approx(np.abs(gaps).max())


@pytest.mark.parametrize("problem", [MANY, LASSO], ids=["multinomial", "lasso"])
def test_the_usual_causes_are_named(problem):
    doubled = report_on(problem, problem.with_penalty(l2=2 * problem.l2, l1=2 * problem.l1))
    assert (doubled.cause, doubled.implied_l2 or doubled.implied_l1) == ("penalty scale", 8)
    assert report_on(problem, changed(problem, intercept=False)).cause == "no intercept"
    scaled = changed(problem, X=problem.X / problem.X.std(axis=0))
    assert report_on(problem, scaled).cause == "standardised columns"
    coef = fit(with_penalised_intercept(problem)).coef
    assert audit.coefficients(problem, coef[..., :-1], coef[..., -1]).cause == "intercept penalised"


def test_a_ridge_in_place_of_the_lasso_is_named():
    report = report_on(LASSO, LASSO.with_penalty(l2=4, l1=0))
    assert (report.cause, report.implied_l2, report.implied_l1) == ("penalty scale", 4, 0)


def test_one_against_the_rest_is_named():
    each = [LogisticRegression(C=0.25).fit(MANY.X, MANY.y == k) for k in range(3)]
    coef, intercept = [m.coef_[0] for m in each], [m.intercept_[0] for m in each]
    assert audit.coefficients(MANY, coef, intercept).cause == "one against the rest"


def test_contrasts_need_their_row_of_zeros():
    contrasts = fit(MANY).contrasts()
    with pytest.raises(InputError, match="Add a row of zeros"):
        audit.coefficients(MANY, contrasts.coef, contrasts.intercept)
    audit.assert_optimal(MANY, np.vstack([[0] * 3, contrasts.coef]), [0, *contrasts.intercept])


@pytest.mark.parametrize(("share", "ok"), [(0, True), (0.3, True), (1, True), (1.2, False)])
def test_any_of_a_lassos_many_optima_is_right(share, ok):
    single = fit(Problem(X, y, l1=2))
    j = np.abs(single.coef).argmax()
    coef = np.append(single.coef, share * single.coef[j])
    coef[j] *= 1 - share
    report = audit.coefficients(
        Problem(np.c_[X, X[:, j]], y, l1=2), coef, single.intercept, digits=11
    )
    assert report.ok == ok
    assert "one of many" in report.detail


@pytest.mark.parametrize(
    ("estimator", "data"),
    [
        (LogisticRegression(solver="newton-cg", class_weight="balanced", **TIGHT), CLASSES),
        (LogisticRegression(solver="saga", C=0.2, l1_ratio=0.7, **TIGHT), (X, y)),
        (
            LogisticRegression(solver="liblinear", C=0.5, l1_ratio=1, tol=1e-9, random_state=0),
            (X, y),
        ),
        (
            GeneralizedLinearRegressor(
                family="binomial", alpha=0.02, l1_ratio=0.8, gradient_tol=1e-11
            ),
            (X, y),
        ),
    ],
    ids=["multinomial", "saga", "liblinear", "glum"],
)
def test_fitted_objects_are_read(estimator, data):
    assert audit.estimator(estimator.fit(*data), *data).ok
    estimator.coef_ = estimator.coef_ * 1.001
    assert not audit.estimator(estimator, *data).ok


def test_statsmodels_results_are_read():
    labels = pd.Series(pd.Categorical.from_codes(CLASSES[1], ["z", "a", "m"]))
    many = sm.MNLogit(labels, sm.add_constant(CLASSES[0])).fit(disp=0)
    assert audit.estimator(many, CLASSES[0], labels).ok
    alpha = [0, *[3.0] * 6]
    lasso = sm.Logit(y, sm.add_constant(X)).fit_regularized(alpha=alpha, disp=0, acc=1e-14)
    assert audit.estimator(lasso, X, y, alpha=alpha, digits=5).ok
    assert audit.estimator(lasso, X, y, alpha=np.multiply(alpha, 2)).implied_l1 == 3
