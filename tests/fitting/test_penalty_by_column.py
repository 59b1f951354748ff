"""``penalty_factor`` and ``standardize``, through every verb that takes a penalty."""

import json
from fractions import Fraction
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import reflr
from reflr import InputError, Problem, RankDeficientError, SeparationError, checker, fit
from tests.support import class_margins, class_sample

FACTORS = np.array([1, 4, 1 / 16])
PENALTIES = [{"l2": 2}, {"l1": 1.5}, {"l2": 2, "l1": 1.5}]
KINDS = {
    "binary": (2, {}),
    "multinomial": (3, {"multinomial": True}),
    "ordinal": (3, {"ordinal": True}),
    "conditional": (2, {"matched": np.arange(80) // 5}),
}
every_kind = pytest.mark.parametrize("kind", KINDS)
every_penalty = pytest.mark.parametrize("penalty", PENALTIES, ids=str)


def sample(kind, seed=0):
    classes, options = KINDS[kind]
    return *class_sample(seed, 80, 3, classes), options


def wide(rows, columns, classes):
    return np.random.default_rng(0).standard_normal((rows, columns)), np.arange(rows) % classes


@every_kind
@pytest.mark.parametrize(("name", "power"), [("l2", 2), ("l1", 1)])
def test_a_factor_is_a_change_of_its_columns_units(kind, name, power):
    X, y, options = sample(kind)
    model = fit(Problem(X, y, penalty_factor=FACTORS**power, **{name: 1.5}, **options))
    same = fit(Problem(X / FACTORS, y, **{name: 1.5}, **options))
    assert model.coef == pytest.approx(same.coef / FACTORS, rel=1e-11, abs=0)


@every_kind
@every_penalty
def test_standardize_is_the_fit_of_standardised_columns_in_their_own_units(kind, penalty):
    X, y, options = sample(kind)
    X = X * [1e-3, 1, 1e5] + [0, 2000, 0]
    weights = 1 + np.arange(80) // 5 % 3
    deviations = np.repeat(X, weights, axis=0).std(axis=0)
    options = options | penalty | {"frequency_weight": weights}
    model = fit(Problem(X, y, standardize=True, **options))
    same = fit(Problem(X / deviations, y, **options))
    assert model.coef == pytest.approx(same.coef / deviations, rel=1e-9, abs=0)


@every_kind
@pytest.mark.parametrize("penalty", [{"l2": 1e30}, {"l1": 1e3}], ids=str)
def test_a_column_with_no_penalty_stays_when_the_others_are_driven_out(kind, penalty):
    X, y, options = sample(kind)
    model = fit(Problem(X, y, penalty_factor={"x0": 0}, **penalty, **options))
    alone = fit(Problem(X[:, :1], y, **options))
    assert model.coef[..., 0] == pytest.approx(alone.coef[..., 0], rel=1e-11)


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from([2, 3]), st.sampled_from(PENALTIES), st.booleans())
def test_the_fit_meets_sympys_conditions_beside_repeated_columns(seed, classes, penalty, scaled):
    X, y = class_sample(seed, 60, 3, classes)
    X = np.c_[X, X[:, 0], 2 * X[:, 1], X[:, 2] > 0, X[:, 2] <= 0]
    factors = np.r_[0, np.random.default_rng(seed).choice([0.5, 1, 2], 6)]
    options = {"penalty_factor": factors, "standardize": scaled, "multinomial": classes > 2}
    problem = Problem(X, y, **penalty, **options)
    model = fit(problem)
    assert max(map(abs, reflr.oracles.gradient(problem, model.parameters(problem)))) < 1e-10
    assert not model.coef[..., 3].round(11).any()  # the free copy takes all of the weight
    assert model.unique or "l2" not in penalty


def test_standardised_columns_that_differ_only_in_units_are_tied():
    X, y = class_sample(0, 80, 2, 2)
    flag = X[:, 0] > 0.5
    for twins in (np.c_[flag, ~flag], np.c_[X[:, 0].round(), 3 * X[:, 0].round()]):
        assert not fit(Problem(twins, y, l1=0.1, standardize=True)).unique
        assert fit(Problem(twins, y, l1=0.1, standardize=True, penalty_factor=[1, 1.01])).unique


@pytest.mark.parametrize("held", [np.asarray, sparse.csr_array, lambda X: da.from_array(X, 7000)])
def test_the_deviations_keep_their_digits_in_every_container(held):
    rng = np.random.default_rng(0)
    rare = rng.random(20_000) < 1e-3
    X = np.c_[rare, ~rare, 1e9 + rng.integers(0, 9, 20_000), np.full(20_000, 0.1), 1e150 * rare]
    y = np.arange(20_000) % 2
    y = da.from_array(y, 7000) if isinstance(held(X), da.Array) else y
    right = np.array([X[:, 0].std(), X[:, 0].std(), (X[:, 2] - 1e9).std(), 1, X[:, 4].std()])
    found = Problem(held(X), y, l1=1, standardize=True).column_strengths[1]
    assert found == pytest.approx(right, rel=1e-13 if isinstance(y, np.ndarray) else 1e-9)


@every_penalty
@pytest.mark.parametrize("classes", [2, 3])
def test_free_columns_that_separate_or_repeat_are_named(classes, penalty, tmp_path):
    X, y = class_sample(0, 60, 3, classes)
    options = penalty | {"multinomial": classes > 2}
    leak = Problem(np.c_[X, y == 1], y, penalty_factor={"x0": 0, "x3": 0}, **options)
    with pytest.raises(SeparationError, match=r"column 'x3'.*penalty_factor above 0") as raised:
        fit(leak)
    direction = np.reshape(raised.value.direction, (-1, 5))
    assert not direction[:, 1:3].any()
    if classes > 2:
        assert min(class_margins(leak.X, y, direction.ravel())) >= 0
    assert "no optimum" in reflr.write_proof(leak, tmp_path / "proof.json")
    assert fit(Problem(leak.X, y, penalty_factor={"x0": 0, "x3": 0.1}, **options)).unique

    twice = Problem(np.c_[X, 2 * X[:, 1]], y, penalty_factor=[1, 0, 1, 0], **options)
    with pytest.raises(RankDeficientError, match=r"'x1' and 'x3'") as raised:
        reflr.certify(twice)
    [relation] = raised.value.relations
    assert [x / relation[3] for x in relation] == [0, Fraction(-2), 0, 1, 0]
    assert "dependent" in reflr.write_proof(twice, tmp_path / "proof.json")
    once = fit(Problem(X, y, penalty_factor=[1, 0, 1], **options))
    shared = np.concatenate([once.coef * [1, 0.5, 1], once.coef[..., [1]] / 4], axis=-1)
    assert reflr.audit.coefficients(twice, shared, once.intercept).ok


@every_kind
@every_penalty
def test_it_is_certified_and_proved_and_a_proof_of_other_strengths_is_refused(
    kind, penalty, tmp_path
):
    X, y, options = sample(kind)
    problem = Problem(X, y, penalty_factor=[0, 1, 3], standardize=True, **penalty, **options)
    assert reflr.certify(problem).model.coef == pytest.approx(fit(problem).coef, rel=1e-12)
    path = tmp_path / "proof.json"
    assert problem.data_hash in reflr.write_proof(problem, path)
    proof = json.loads(path.read_text())
    assert proof["version"] == 3
    proof["problem"][next(iter(penalty))][0] = "0x1p-20"
    with pytest.raises(checker.Refusal):
        checker.check(json.dumps(proof))


def test_a_stored_proof_with_strengths_by_column_is_accepted_and_true():
    text = (Path(__file__).parents[1] / "samples" / "proof-3.json").read_text()
    assert "l2 = 0, 0.5 and l1 = 0, 0.25." in checker.check(text)
    X, y = [[1, 0], [2, 1], [3, 0], [4, 1], [5, 1], [6, 0]], [0, 1, 1, 0, 1, 0]
    problem = Problem(X, y, l2=0.5, l1=0.25, penalty_factor=[0, 1])
    point = [low for low, _ in json.loads(text)["claim"]["intervals"]]
    assert max(map(abs, reflr.oracles.gradient(problem, point))) < 1e-8


@pytest.mark.parametrize("classes", [2, 3])
def test_a_wide_ridge_with_unequal_strengths_is_proved(classes, tmp_path):
    X, y = wide(30, 110, classes)
    X *= np.geomspace(1e-3, 1e3, 110)
    problem = Problem(X, y, l2=1, standardize=True, multinomial=classes > 2)
    assert reflr.certify(problem).model.coef == pytest.approx(fit(problem).coef, rel=1e-9)
    assert reflr.write_proof(problem, tmp_path / "proof.json").startswith("Proved")


@every_penalty
def test_more_columns_than_rows_with_a_few_that_must_stay(penalty):
    X, y = wide(60, 6000, 2)
    problem = Problem(X, y, penalty_factor={"x0": 0, "x7": 0}, **penalty)
    model = fit(problem)
    slopes = (model.predict_proba(X)[:, 1] - y) @ X + problem.column_strengths[0] * model.coef
    slopes += problem.column_strengths[1] * np.sign(model.coef)
    assert np.abs(slopes[model.coef != 0]).max() < 1e-11
    assert np.abs(slopes).max() <= penalty.get("l1", 1e-11)


@every_kind
def test_a_path_starts_from_the_free_columns_alone(kind):
    X, y, options = sample(kind)
    problem = Problem(X, y, penalty_factor={"x1": 0}, standardize=True, **options)
    path = reflr.penalty_path(problem)
    assert not path.coefs[0][..., [0, 2]].any()
    assert path.coefs[1][..., [0, 2]].any()
    assert path.coefs[9] == pytest.approx(fit(problem.with_penalty(l1=path.strengths[9])).coef)


@every_penalty
def test_on_dask_a_free_flag_that_the_sample_would_separate_has_its_fit(penalty, monkeypatch):
    monkeypatch.setattr("reflr.inputs.dask.SAMPLED_ENTRIES", 200)
    X, y = class_sample(0, 2000, 3, 2)
    X[:, 0] = 0
    X[[0, *np.flatnonzero(y != y[0])[5:6]], 0] = 1
    options = penalty | {"penalty_factor": [0, 1, 2], "standardize": True}
    chunked = Problem(da.from_array(X, (500, 3)), da.from_array(y, 500), **options)
    assert fit(chunked).coef == pytest.approx(fit(Problem(X, y, **options)).coef, rel=1e-11)


@every_penalty
@pytest.mark.parametrize(
    ("mistake", "cause", "words"),
    [
        ({}, None, ""),
        ({"penalty_factor": None}, "penalty factors ignored", "of 1 on every column"),
        ({"standardize": False}, "standardised columns", "raw columns"),
        ({"penalty_factor": [0, 0.5, 2.5]}, "penalty scale", "as glmnet does"),
    ],
)
def test_the_audit_names_what_a_tool_did_with_the_factors(penalty, mistake, cause, words):
    X, y = class_sample(0, 200, 3, 2)
    X = X * [1, 10, 0.2]
    options = penalty | {"penalty_factor": [0, 1.5, 7.5], "standardize": True}
    theirs = fit(Problem(X, y, **(options | mistake)))
    report = reflr.audit.coefficients(Problem(X, y, **options), theirs.coef, theirs.intercept)
    assert report.cause == cause
    assert words in report.detail


def test_a_formula_takes_factors_by_term_by_variable_or_by_column():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"y": rng.integers(0, 2, 90), "age": rng.random(90), "arm": [*"abc"] * 30})
    factors = {"arm[T.c]": 3, "arm": 2, "ns(age,df = 2)": 0}
    for given_ in (factors, pd.Series(factors), [0, 0, 2, 3], {"age": 0, "arm": 2, "arm[T.c]": 3}):
        problem = Problem.from_formula("y ~ ns(age, df=2) + arm", frame, penalty_factor=given_)
        assert problem.with_penalty(l1=2).column_strengths.tolist() == [[0] * 4, [0, 0, 4, 6]]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"penalty_factor": [1, 1]}, "each of the 3 columns"),
        ({"penalty_factor": [1, -1, 1]}, "of 'x1' must not be negative"),
        ({"penalty_factor": {"x2": np.inf}}, "of 'x2' must be a finite"),
        ({"penalty_factor": {"X1": 0}}, "Did you mean 'x1'"),
        ({"penalty_factor": [0, 0, 0]}, "0 for every column"),
        ({"penalty_factor": [1, 1e300, 1], "l2": 1e10}, "cannot hold the l2 of 'x1'"),
        ({"standardize": "yes"}, "True or False"),
    ],
)
def test_bad_factors_are_refused_by_name(options, words):
    with pytest.raises(InputError, match=words):
        Problem(*class_sample(0, 30, 3, 2), **options)
