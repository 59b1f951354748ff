"""Cross-validation, the bootstrap's correction for optimism, and DeLong's interval."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn import linear_model, metrics
from sklearn.model_selection import GroupKFold
from sklearn.utils.estimator_checks import parametrize_with_checks

import reflr
from reflr import InputError, Problem, SeparationError, cross_validate, fit, validate
from reflr.estimator import LogisticRegressionCV
from tests.support import class_sample

STRENGTHS = [30, 9, 3, 1, 0.3]
KINDS = {
    "binary": (2, {}),
    "multinomial": (3, {"multinomial": True}),
    "ordinal": (3, {"ordinal": True}),
    "conditional": (2, {"matched": np.arange(120) // 4}),
}


@pytest.mark.parametrize(("classes", "family"), [(2, "binomial"), (3, "multinomial")])
@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_the_figures_are_those_of_cv_glmnet(r, classes, family, penalty):
    X, y = class_sample(0, 200, 6, classes)
    X, weights, folds = X * [1, 9, 1, 0.1, 1, 1], 1.0 + np.arange(200) % 4, np.arange(200) % 7 % 5
    factors = [0, 1, 2, 1, 1, 0.5]
    options = {"penalty_factor": factors, "standardize": True, "multinomial": classes > 2}
    problem = Problem(X, y, sample_weight=weights, **options)
    found = cross_validate(problem, folds=folds, **{penalty: STRENGTHS})
    given = {"X": X, "y": y, "weights": weights, "folds": folds}
    given = {name: values.tolist() for name, values in given.items()}
    settings = {"strengths": STRENGTHS, "factors": factors, "alpha": int(penalty == "l1")}
    right = r("crossed", **given, **settings, family=family)
    assert_allclose([found.losses, found.standard_errors], [right["losses"], right["errors"]], 1e-5)
    assert [found.best, found.within_one_error] == right["chosen"]
    assert_allclose(
        found.model.coef, fit(problem.with_penalty(**{penalty: found.best})).coef, 1e-11
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_loss_is_that_of_fitting_the_other_folds_by_hand(kind):
    classes, options = KINDS[kind]
    X, y = class_sample(0, 120, 3, classes)
    found = cross_validate(Problem(X, y, l2=2, **options), l1=[1, 3], folds=3)
    sets, total = options.get("matched", np.arange(120)), 0.0
    units = len(np.unique(sets[found.folds >= 0]))
    for k in range(3):
        train, test = (found.folds >= 0) & (found.folds != k), found.folds == k
        share = len(np.unique(sets[train])) / units
        by_row = {"matched": sets[train]} if kind == "conditional" else {}
        model = fit(Problem(X[train], y[train], l2=2 * share, l1=share, **(options | by_row)))
        if kind == "conditional":
            z = np.asarray(model.decision_function(X))
            each = [sets == s for s in np.unique(sets[test])]
            total += sum(reflr.conditional.set_loss(z[rows], y[rows]) for rows in each)
        else:
            total -= model.predict_log_proba(X[test])[np.arange(test.sum()), y[test]].sum()
    assert found.losses[0] == pytest.approx(total / units)


@pytest.mark.parametrize("penalty", ["l1", "l2"])
@pytest.mark.parametrize("columns", [8, 30, 90])
def test_the_losses_keep_their_digits_where_folds_are_all_but_separated(penalty, columns):
    rng = np.random.default_rng(columns)
    X = rng.standard_normal((60, columns)) + 2 * rng.standard_normal((60, 1))
    y, folds = 1 * (X[:, 0] + rng.logistic(size=60) > 0), np.arange(60) % 3
    X[:, -1] = np.isin(np.arange(60), [np.argmax(y), np.argmin(y), 7])  # a rare flag
    strengths = np.geomspace(10, 1e-5, 13)
    found = cross_validate(Problem(X, y), folds=folds, **{penalty: strengths})
    total = np.zeros(13)
    for k in range(3):
        train = Problem(X[folds != k], y[folds != k])
        for j, model in enumerate(reflr.penalty_path(train, **{penalty: strengths * 2 / 3}).models):
            total[j] -= model.predict_log_proba(X)[np.arange(60), y][folds == k].sum()
    assert_allclose(found.losses, total / 60, 1e-5)
    assert found.not_zero[3] == np.count_nonzero(fit(Problem(X, y, **{penalty: strengths[3]})).coef)


def test_folds_are_seeded_keep_each_classs_share_and_keep_clusters_whole():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((403, 2)), rng.choice(3, 403, p=[0.03, 0.17, 0.8])
    clusters = rng.integers(0, 90, 403)

    def folds(seed, **options):
        problem = Problem(X, y, multinomial=True, **options)
        return cross_validate(problem, l2=[1], folds=5, seed=seed).folds

    assert (folds(0) == folds(0)).all()
    assert np.ptp(pd.crosstab(folds(0), y), axis=0).max() <= 1
    assert (folds(0, clusters=clusters) != folds(1, clusters=clusters)).any()
    grouped = folds(0, clusters=clusters)
    assert (pd.Series(grouped).groupby(clusters).nunique() == 1).all()
    assert np.ptp(pd.crosstab(grouped, y), axis=0)[0] <= 2


def test_counts_are_drawn_one_by_one_as_the_rows_that_they_stand_for():
    dose, cases = np.arange(4.0), np.array([20, 70, 130, 180])
    y = np.concatenate([np.arange(200) < k for k in cases])
    cells = np.tile(dose, 2), np.repeat([1, 0], 4)
    problems = [
        Problem(dose.repeat(200), y),
        Problem(dose, cases, trials=200),
        Problem(*cells, frequency_weight=np.r_[cases, 200 - cases]),
    ]
    losses = [cross_validate(each, l2=[300, 1]).losses for each in problems]
    assert_allclose(losses[1:], [losses[0]] * 2, atol=3e-3)
    found = [validate(each, resamples=60) for each in problems]
    for each in found[1:]:
        assert each.apparent == pytest.approx(found[0].apparent)
        assert each.auc_interval.lower == pytest.approx(found[0].auc_interval.lower)
        assert each.corrected == pytest.approx(found[0].corrected, abs=0.04)


def test_rows_that_repeat_within_a_cluster_do_not_flatter_a_model():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((60, 12)).repeat(6, axis=0), rng.integers(0, 2, 60).repeat(6)
    leaky, whole = (Problem(X, y, l2=1, clusters=x) for x in (None, np.arange(360) // 6))
    assert cross_validate(leaky, l2=[1e4, 1]).best == 1
    assert cross_validate(whole, l2=[1e4, 1]).best == 1e4
    found = [validate(each, resamples=40) for each in (leaky, whole)]
    assert found[1].optimism["auc"] > 3 * found[0].optimism["auc"]
    assert found[1].auc_interval.standard_error > 2 * found[0].auc_interval.standard_error


def test_a_formula_with_gaps_takes_the_folds_of_its_frame_and_sparse_columns_agree(frame):
    gaps = frame.assign(x=frame.x.mask(frame.site == 0))
    problem = Problem.from_formula("y ~ x + a", gaps, missing="drop", standardize=True)
    found = cross_validate(problem, folds=gaps.c)
    plain = Problem(sparse.csr_array(problem.X), problem.y, standardize=True)
    assert_allclose(found.losses, cross_validate(plain, folds=gaps.dropna().c).losses)
    assert found.model.predict_proba(frame).shape == (300, 2)
    assert "within one error" in str(found) or found.best == found.within_one_error
    assert found.to_frame().shape == (50, 3)


@pytest.mark.parametrize(
    ("options", "folds", "words"),
    [
        ({}, 1, "2 or more"),
        ({"clusters": np.arange(30) % 3}, 4, "4 folds of 3 clusters"),
        ({"clusters": np.arange(30) // 5}, np.arange(30) % 2, "splits the cluster of row"),
        ({}, [0] * 30, "at least two labels"),
        ({}, np.arange(30) % 2, "Every row of 0 is in fold 0"),
        ({}, [0, 1], "lengths differ"),
    ],
)
def test_folds_that_cannot_work_are_refused(options, folds, words):
    with pytest.raises(InputError, match=words):
        cross_validate(Problem(np.arange(30), np.arange(30) % 2, **options), folds=folds)


def test_a_fold_without_which_a_free_column_separates_is_named():
    X, y = class_sample(0, 60, 2, 2)
    flag = np.isin(np.arange(60), [0, 1])
    problem = Problem(np.c_[X, flag], y, penalty_factor=[1, 1, 0])
    with pytest.raises(SeparationError, match=r"Without fold 0.*'x2'"):
        cross_validate(problem, l1=[1], folds=np.arange(60) % 5)


def test_the_corrected_measures_are_those_of_rms(r):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((250, 8))
    y = 1 * (rng.random(250) < expit(X[:, 0]))
    found = validate(Problem(X, y), resamples=300)
    apparent, corrected = np.reshape(
        r("validated", X=X.tolist(), y=y.tolist(), resamples=300), (3, 2)
    ).T
    assert_allclose([*found.apparent.values()], apparent, atol=3e-4)  # rms bins its predictions
    assert (np.abs([*found.corrected.values()] - corrected) < [0.008, 0.003, 0.035]).all()
    assert found.optimism["auc"] > 0.02
    assert found.corrected["calibration slope"] < 0.88


@pytest.mark.parametrize("kind", KINDS)
def test_every_family_is_measured_as_its_peer_does_and_is_flattered(r, kind):
    classes, options = KINDS[kind]
    X, y = class_sample(0, 120, 6, classes)
    found = validate(Problem(X, y, l2=1e-9, **options), resamples=30)
    sets = options.get("matched")
    if kind in ("ordinal", "conditional"):
        scores = np.asarray(found.model.decision_function(X)).tolist()
        strata = [0] * 120 if sets is None else sets.tolist()
        [auc] = r("concordance_in_sets", y=y.tolist(), scores=scores, sets=strata)
    else:
        p = found.model.predict_proba(X)
        auc = metrics.roc_auc_score(y, p if classes > 2 else p[:, 1], multi_class="ovr")
    assert found.apparent["auc"] == pytest.approx(auc)
    if sets is None:
        brier = metrics.brier_score_loss(y, np.array(found.model.predict_proba(X)))
        assert found.apparent["brier"] == pytest.approx(brier)
    assert found.apparent["calibration slope"] == pytest.approx(1)  # by a fit, as it is penalised
    assert found.optimism["auc"] > 0 > found.optimism["brier"]
    assert found.corrected["calibration slope"] < 1


def test_resamples_with_no_optimum_are_counted_and_a_spline_never_fails(frame):
    found = validate(Problem.from_formula("y ~ bs(u, df=5) + x", frame), resamples=40)
    assert found.without_optimum == 0
    X, y = class_sample(0, 60, 1, 2)
    rare = validate(Problem(np.c_[X, np.arange(60) < 2], y), resamples=100)
    assert 45 < rare.without_optimum < 75  # 1 - (1 - 1/e)² of them lack one of the two rows
    assert f"{rare.without_optimum} of them had no optimum" in str(rare)
    assert (
        validate(Problem(X, y), resamples=5, seed=3).corrected
        == validate(Problem(X, y), resamples=5, seed=3).corrected
    )
    empty = validate(Problem(X, y, l1=1e3), resamples=5)
    assert empty.corrected["auc"] == 0.5
    assert np.isnan(empty.corrected["calibration slope"])


def test_delongs_interval_is_that_of_proc(r):
    rng = np.random.default_rng(0)
    y, copies = rng.integers(0, 2, 80), rng.integers(0, 4, 80)
    scores = (y + rng.standard_normal(80)).round(1)
    found = reflr.metrics.auc_interval(y, scores=scores, frequency_weight=copies, level=0.9)
    right = r(
        "delong", y=y.repeat(copies).tolist(), scores=scores.repeat(copies).tolist(), level=0.9
    )
    assert_allclose([found.lower, found.estimate, found.upper, found.standard_error], right, 1e-12)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"class_weight": "balanced", "refit": False},
        {"fit_intercept": False, "scoring": "roc_auc_ovr"},
    ],
)
def test_the_estimator_chooses_as_scikit_learn_does(classes, options):
    X, y = class_sample(0, 90, 4, classes)
    splits = [*GroupKFold(3).split(X, y, np.arange(90) // 3)]
    shared = {"Cs": [0.01, 0.3, 10], "cv": splits, "scoring": "neg_log_loss"} | options
    exact = {"solver": "newton-cg", "tol": 1e-12, "l1_ratios": [0], "use_legacy_attributes": False}
    weights = 1.0 + np.arange(90) % 2
    ours = LogisticRegressionCV(**shared).fit(X, y, weights)
    theirs = linear_model.LogisticRegressionCV(**shared, **exact).fit(X, y, weights)
    for name in ("C_", "scores_", "coefs_paths_", "coef_", "intercept_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-6, err_msg=name)


@parametrize_with_checks([LogisticRegressionCV(Cs=[0.1, 10], l1_ratios=[0, 0.5], cv=2)])
def test_the_estimator_passes_scikit_learns_checks(estimator, check):
    check(estimator)
