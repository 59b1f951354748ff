"""A table's predictions and effects, against the definitions differentiated by a complex step."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit, logit

import reflr
from reflr import Problem, infer
from tests.relatives.oracle import matched_sample, ordinal_sample
from tests.relatives.test_dask import frames

STEP = 1e-30


def of_levels(w, X, offset=0):
    """A row for each level."""
    coef, thresholds = np.split(w, [X.shape[1]])
    at_most = 1 / (1 + np.exp(X @ coef + offset - thresholds[:, None]))
    return np.diff(at_most, axis=0, prepend=0, append=1)


def in_sets(w, X, unit, cases, offset=0):
    z, p = X @ w + offset, np.zeros(len(X), w.dtype)
    for label in {*unit}:
        rows = np.flatnonzero(unit == label)
        subsets = [list(each) for each in combinations(rows, cases[rows[0]])]
        odds = np.exp([z[each].sum() - z[subsets[0]].sum() for each in subsets])
        for each, share in zip(subsets, odds / odds.sum(), strict=True):
            p[each] += share
    return p


def assert_is_the_delta_method(found, table, function, rtol=1e-9):
    w = table.estimates
    G = np.array([function(w + STEP * 1j * e).imag.ravel() / STEP for e in np.eye(len(w))]).T
    assert_allclose(found.estimates, function(w).ravel(), rtol)
    errors = np.sqrt(np.einsum("ij,jk,ik->i", G, table.covariance, G))
    assert_allclose(found.standard_errors, errors, rtol, atol=1e-14)


def graded_frame(levels, rows=150):
    rng = np.random.default_rng(levels)
    X, y = ordinal_sample(rng, rows, levels)
    more = {"g": rng.choice([*"abc"], rows), "k": rng.integers(0, 4, rows) + (y == 0)}
    return pd.DataFrame({"x": X[:, 0], "o": X[:, 1], "y": y, "town": np.arange(rows) % 30} | more)


@pytest.mark.parametrize(
    ("levels", "options"),
    [
        (2, {}),
        (4, {"frequency_weight": "k"}),
        (3, {"sampling_weight": "k", "clusters": "town"}),
        (20, {}),
    ],
)
def test_each_level_has_its_probability_and_its_effects(levels, options):
    frame = graded_frame(levels)
    problem = Problem.from_formula("y ~ x * g + offset(o)", frame, ordinal=True, **options)
    table = infer(problem, intervals="wald")

    def p(w, x=frame.x, g=frame.g):
        dummies = np.column_stack([np.broadcast_to(g == each, len(x)) for each in "bc"])
        x = np.asarray(x)[:, None]
        return of_levels(w, np.c_[x, dummies, x * dummies], frame.o.to_numpy())

    def effects(w):
        slopes = (p(w, frame.x + 1e-4) - p(w, frame.x - 1e-4)) / 2e-4
        changes = [slopes, p(w, g="b") - p(w, g="a"), p(w, g="c") - p(w, g="a")]
        return np.average(changes, axis=2, weights=frame.k if options else None).T

    found = table.predict(frame)
    assert_is_the_delta_method(found, table, p)
    assert_allclose(logit(found.lower) + logit(found.upper), 2 * logit(found.estimates), atol=1e-9)
    assert_is_the_delta_method(table.effects(), table, effects, rtol=1e-5)
    assert table.effects().names[:2] == ("0:x", "0:g: b vs a")


def test_levels_keep_their_digits_in_the_tails_and_far_from_zero():
    X, y = ordinal_sample(np.random.default_rng(0), 80, 4, 1)
    X, new = np.round(X * 64) / 64, np.array([-300, 0.5, 300])
    near, far = (infer(Problem(X + s, y, ordinal=True), intervals="wald") for s in (0, 2**27))
    found = near.predict(new)
    assert_allclose(found.estimates, near.model.predict_proba(new).T.ravel(), 1e-12)
    assert (found.standard_errors > 0).all()
    assert_allclose(far.predict(new + 2**27).standard_errors, found.standard_errors, 1e-5)
    assert_allclose(far.effects().standard_errors, near.effects().standard_errors, 1e-5)


def test_two_separated_levels_are_the_binary_model():
    frame = graded_frame(2).assign(y=lambda f: f.y | (f.g == "c"))
    graded, binary = (
        infer(Problem.from_formula("y ~ x + g", frame, ordinal=each), intervals="wald")
        for each in (True, False)
    )
    for ask in (lambda table: table.predict(frame), lambda table: table.effects()):
        ours, theirs = (ask(table).to_frame().to_numpy() for table in (graded, binary))
        assert_allclose(ours[len(theirs) :], theirs, 1e-9)


def test_a_separated_threshold_leaves_two_models():
    """Group a has only the levels 0 and 1, and group b only 2 and 3."""
    rng = np.random.default_rng(0)
    x, b = rng.standard_normal(80), np.arange(80) % 2
    upper = x > rng.logistic(size=80)
    table = infer(Problem({"x": x, "b": b}, 2 * b + upper, ordinal=True), intervals="wald")
    binary = infer(Problem({"x": x, "b": b}, upper), intervals="wald")
    new = {"x": [0.3, 0.3, 0.3], "b": [0, 1, 0.5]}
    found, right = table.predict(new), binary.predict(new)
    p, errors = found.estimates.reshape(4, 3), found.standard_errors.reshape(4, 3)
    assert_allclose([p[1, 0], p[3, 1]], right.estimates[:2], 1e-9)
    assert_allclose([errors[1, 0], errors[3, 1]], right.standard_errors[:2], 1e-9)
    assert p[2:, 0].tolist() == p[:2, 1].tolist() == [0, 0] == p[[0, 3], 2].tolist()
    assert np.isnan(p[1:3, 2]).all()
    slopes = table.effects("x")
    assert_allclose(slopes.estimates[[1, 3]].sum(), binary.effects("x").estimates[0], 1e-9)
    assert np.isfinite(slopes.standard_errors).all()
    assert np.isnan(table.effects("b").standard_errors).all()


def test_ordinal_effects_on_dask_are_those_in_memory():
    *each_frame, problem = frames("ordinal")
    ours, theirs = (infer(problem(f), intervals="wald").effects().to_frame() for f in each_frame)
    assert_allclose(theirs, ours, 1e-8)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_row_has_its_probability_within_its_set(container):
    rng = np.random.default_rng(0)
    X, y, unit = matched_sample(rng, 40, 8)
    offset, cases = rng.standard_normal(len(y)), np.bincount(unit, y).astype(int)[unit]
    table = infer(Problem(X, y, matched=unit, offset=offset), errors="robust")
    found = table.predict(container(X), offset=offset, matched=unit, cases=cases)
    assert_is_the_delta_method(found, table, lambda w: in_sets(w, X, unit, cases, offset))
    assert "within its set" in str(found)


def test_a_pair_has_the_interval_of_its_difference_in_the_tails_too():
    X, y, unit = matched_sample(np.random.default_rng(1), 40, columns=1)
    table = infer(Problem(X, y, matched=unit), intervals="wald")
    found = table.predict(1e6 + np.array([1, 0, -200, 0, 2000, 0]), matched=[*"aabbcc"])
    assert_allclose(found.lower[::2], expit([table.lower[0], -200 * table.upper[0], np.inf]), 1e-7)


def test_a_missing_value_spoils_its_set_alone():
    X, y, unit = matched_sample(np.random.default_rng(1), 40, columns=1)
    frame = {"x": X[:, 0], "y": y, "set": unit}
    table = infer(Problem.from_formula("y ~ x", frame, matched="set", missing="drop"))
    found = table.predict({"x": [1, None, 2, 3], "set": [0, 0, 1, 1]}, matched="set")
    assert np.isnan(found.upper).tolist() == [True, True, False, False]


def test_separated_sets_share_the_cases_that_are_left():
    rng = np.random.default_rng(2)
    X, y, unit = matched_sample(rng, 60, 6, columns=1)
    a, b = (y * (rng.random(len(y)) < 0.2) for _ in range(2))
    table = infer(Problem(np.c_[X, a * (1 - b), b], y, matched=unit), intervals="wald")
    rows = [[0, 1, 0], [1, 0, 0], [0, 0, 0]] * 2 + [[0, 1, 0], [0, 0, 1], [0, 0, 0]]
    found = table.predict(rows, matched=np.repeat([0, 1, 2], 3), cases=np.repeat([2, 1, 1], 3))
    p = expit(table.estimates[0])
    assert_allclose(found.estimates, [1, p, 1 - p, 1, 0, 0, np.nan, np.nan, 0])
    assert_allclose(found.upper[1], expit(table.upper[0]))
    assert np.isfinite(found.upper).sum() == 2


def test_what_a_table_cannot_answer_is_refused_by_name():
    X, y, unit = matched_sample(np.random.default_rng(0), 30)
    table = infer(Problem(X, y, matched=unit), intervals="wald")
    for call, message in (
        (table.effects, "conditional model has no marginal effects.*odds ratio"),
        (lambda: table.predict(X), "Pass matched="),
        (lambda: table.predict(X[:2], matched=unit), "lengths differ"),
        (lambda: infer(Problem(X, y)).predict(X, matched=unit), "fitted to matched sets"),
    ):
        with pytest.raises(reflr.InputError, match=message):
            call()
