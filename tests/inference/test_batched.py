"""Profiles that are solved together must be those of the careful search, and ``terms``."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from reflr import InputError, Problem, infer
from reflr.inference.likelihood.batched_profiles import limits_and_rises
from reflr.inference.likelihood.optimum import optimum_of
from reflr.inference.likelihood.profile import Profile


def problem_of(kind, rows):
    rng = np.random.default_rng(rows)
    X = np.c_[rng.standard_t(3, (rows, 2)), 2000 + rng.integers(0, 20, rows), np.arange(rows) < 9]
    z = X[:, 0] + rng.logistic(size=rows)
    z[:9] = np.linspace(-2, 2, 9)  # the rare flag has every class
    y, levels = 1 * (z > 0), np.digitize(z, [-1, 1])
    return {
        "binary": lambda: Problem(X, y),
        "sparse": lambda: Problem(sparse.csr_array(X), y, offset=X[:, 1] / 2),
        "counts": lambda: Problem(X, levels, trials=2, frequency_weight=rng.integers(1, 99, rows)),
        "classes": lambda: Problem(X, levels, multinomial=True),
        "ordinal": lambda: Problem(X, levels, ordinal=True),
        "matched": lambda: Problem(X, y, matched=np.arange(rows) % (rows // 4)),
    }[kind]()


@pytest.mark.parametrize("rows", [60, 14_000])
@pytest.mark.parametrize("kind", ["binary", "sparse", "counts", "classes", "ordinal", "matched"])
def test_they_agree_to_ten_digits(monkeypatch, kind, rows):
    problem, searched = problem_of(kind, rows), []
    search = Profile.limit
    monkeypatch.setattr(Profile, "limit", lambda *x: searched.append(1) or search(*x))
    together = infer(problem)
    assert len(searched) < len(together.names)  # most have settled
    monkeypatch.setattr("reflr.inference.likelihood.batched_profiles.MOST_STEPS", 0)
    alone = infer(problem)
    sizes = np.where(np.isfinite(alone.estimates), alone.standard_errors, 1)
    for ends in ("lower", "upper"):
        assert_allclose(getattr(together, ends) / sizes, getattr(alone, ends) / sizes, 0, 1e-9)
    assert_allclose(together.statistics, alone.statistics, rtol=1e-9)


@np.errstate(all="ignore")
def test_a_step_that_crosses_two_thresholds_is_left_to_the_careful_search():
    objective = optimum_of(problem_of("ordinal", 60).data).objective
    last_threshold = np.eye(6)[[-1]]
    assert np.isnan(limits_and_rises(objective, last_threshold, np.array([-30.0]), 2.0)[2]).all()


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    columns = {"x": rng.standard_normal(90), "g": rng.choice([*"abc"], 90), "u": rng.random(90)}
    return pd.DataFrame(columns).assign(y=rng.integers(0, 2, 90), k=rng.integers(0, 3, 90))


@pytest.mark.parametrize(
    ("response", "reading", "asking"),
    [("y", {}, {}), ("y", {}, {"firth": True}), ("k", {"multinomial": True}, {})],
)
def test_the_named_terms_get_profiles_and_the_rest_walds(frame, response, reading, asking):
    problem = Problem.from_formula(f"{response} ~ x + g + u", frame, **reading)
    some = infer(problem, terms=["g", "u"], **asking)
    profile, wald = (infer(problem, intervals=x, **asking) for x in ("profile", "wald"))
    is_named = np.array([name.split(":")[-1][0] in "gu" for name in some.names])
    for field in ("lower", "upper", "statistics"):
        expected = np.where(is_named, getattr(profile, field), getattr(wald, field))
        assert_allclose(getattr(some, field), expected, rtol=1e-9)
    assert "and Wald's for the rest" in " ".join(str(some).split())
    assert_allclose(some.term_tests().statistics, profile.term_tests().statistics, rtol=1e-7)


def test_terms_asks_for_profiles_on_dask(frame):
    X, y = frame[["x", "u"]].to_numpy(), frame.y.to_numpy()
    table = infer(Problem(da.from_array(X, 40), da.from_array(y, 40)), terms="x1")
    assert_allclose(table.lower[1], infer(Problem(X, y)).lower[1], rtol=1e-9)


def test_no_terms_is_walds_table(frame):
    problem = Problem.from_formula("y ~ x", frame)
    assert_array_equal(infer(problem, terms=[]).lower, infer(problem, intervals="wald").lower)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"terms": "z"}, "'z'"),
        ({"terms": "x", "intervals": "wald"}, "Leave one of them out"),
        ({"terms": "x", "errors": "robust"}, "Leave terms out"),
    ],
)
def test_bad_terms_are_refused(frame, options, words):
    with pytest.raises(InputError, match=words):
        infer(Problem.from_formula("y ~ x", frame), **options)
