"""Every cause has the same report on Dask as in memory, though the sample lacks most rows."""

import re

import cloudpickle
import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.callbacks import Callback
from numpy.testing import assert_allclose
from scipy.special import expit

from reflr import Problem, audit, fit
from tests.audit.test_relatives import ON_DASK, SLIPS

ROWS = 1500
LENGTHS = (500, 0, 1, 699, 200, 100)
rng = np.random.default_rng(0)
Z = rng.standard_normal((ROWS, 3))
y = 1 * (rng.random(ROWS) < expit(Z @ [1, -0.7, 0.4] - 1))
X = Z * [1, 3, 0.4] + [0.5, -2, 1]
MANY = y + (rng.random(ROWS) < expit(Z[:, 2]))
WEIGHTS = rng.integers(0, 4, ROWS) * (np.arange(ROWS) < ROWS - 100)  # the last chunk has none
TRIALS = rng.integers(0, 5, ROWS)
BALANCED = (ROWS / (2 * np.bincount(y)))[y]
RARE = 1.0 * np.isin(np.arange(ROWS), [5, 6, 7, 8, 9, 10, 11])
FAR = np.c_[Z[:, 0] + 1e7, Z[:, 1:]]


@pytest.fixture(autouse=True)
def with_a_small_sample(monkeypatch):
    monkeypatch.setattr("reflr.inputs.dask.SAMPLED_ENTRIES", 600)
    with dask.config.set(scheduler="synchronous"):
        yield


def problem_of(options, on_dask=False):
    def held(value):
        is_lazy = on_dask and isinstance(value, np.ndarray)
        return da.from_array(value, chunks=(LENGTHS, *value.shape[1:])) if is_lazy else value

    return Problem(**{name: held(value) for name, value in ({"X": X, "y": y} | options).items()})


def optimum(**options):
    model = fit(problem_of(options))
    return np.column_stack([np.atleast_2d(model.coef), model.intercept])


def without(first, last, weights=1):
    return weights * ((np.arange(ROWS) < first) | (np.arange(ROWS) > last))


RIDGE = {"l2": 30.0}
CLASSES = {"y": MANY, "multinomial": True}
GROUPS = {"y": rng.binomial(TRIALS, 0.2 + 0.4 * y), "trials": TRIALS}
STANDARD = (X - X.mean(axis=0)) / X.std(axis=0)

# The cause, the options of the problem that was meant, and the numbers.
CASES = [
    (None, RIDGE, lambda: optimum(**RIDGE)),
    (None, {"X": X[:, [0, 1, 0]]}, lambda: optimum(X=X[:, :2])[:, [0, 1, 0, 2]] / [2, 1, 2, 1]),
    ("penalty scale", RIDGE, lambda: optimum(l2=60.0)),
    ("penalty scale", {"l2": 0.01}, lambda: optimum(l2=0.01 * ROWS)),
    ("penalty scale", RIDGE, lambda: optimum(l2=47.0)),
    ("penalty scale", RIDGE, lambda: optimum(l1=30.0)),
    ("penalty scale", {"l1": 20.0}, lambda: optimum(l1=5.0, l2=15.0)),
    ("penalty scale", {"X": np.c_[X, RARE]}, lambda: optimum(X=np.c_[X, RARE], l2=1.0)),
    ("penalty factors ignored", RIDGE | {"penalty_factor": [0, 1, 5]}, lambda: optimum(**RIDGE)),
    (
        "intercept penalised",
        RIDGE,
        lambda: optimum(X=np.c_[X, np.ones(ROWS)], intercept=False, **RIDGE)[:, :-1],
    ),
    ("standardised columns", {}, lambda: optimum(X=STANDARD)),
    ("standardised columns", {}, lambda: optimum(X=STANDARD, l2=1.0)),
    (
        "standardised columns",
        RIDGE | {"sample_weight": WEIGHTS},
        lambda: optimum(X=X / X.std(axis=0), sample_weight=WEIGHTS, **RIDGE) / [*X.std(axis=0), 1],
    ),
    ("weights ignored", {"frequency_weight": WEIGHTS}, optimum),
    ("weights ignored", {"sample_weight": BALANCED}, optimum),
    ("weights ignored", CLASSES | {"sample_weight": WEIGHTS}, lambda: optimum(**CLASSES)),
    ("class weights", {}, lambda: optimum(sample_weight=BALANCED)),
    ("offset ignored", {"offset": Z[:, 0] ** 2 / 4}, optimum),
    ("row left out", RIDGE, lambda: optimum(sample_weight=without(777, 777), **RIDGE)),
    ("row left out", {}, lambda: optimum(sample_weight=without(0, 599))),
    (
        "row left out",
        {"sample_weight": WEIGHTS},
        lambda: optimum(sample_weight=without(1100, ROWS, WEIGHTS)),
    ),
    ("labels flipped", {}, lambda: -optimum()),
    ("labels flipped", GROUPS, lambda: -optimum(**GROUPS)),
    ("no intercept", {}, lambda: optimum(intercept=False)),
    ("intercept lost", {}, lambda: optimum() * [1, 1, 1, 0]),
    ("intercept first", {}, lambda: np.roll(optimum(), 1)),
    (
        "one against the rest",
        CLASSES,
        lambda: np.vstack([optimum(y=1 * (k == MANY)) for k in range(3)]),
    ),
    (
        "classes shifted",
        CLASSES | RIDGE,
        lambda: optimum(**CLASSES, **RIDGE) - optimum(**CLASSES, **RIDGE)[0],
    ),
    ("rounded", {}, lambda: optimum().round(3)),
    ("cancellation", {"X": FAR}, lambda: optimum(X=FAR) * [1 + 1e-9, 1, 1, 1]),
    ("no optimum", {"X": np.c_[X, y]}, lambda: np.ones((1, 5))),
    ("not converged", {}, lambda: optimum() * np.nan),
    ("unexplained", RIDGE, lambda: optimum(**RIDGE) + 1e-3 * np.eye(4)[0]),
    ("unexplained", RIDGE, lambda: optimum(**RIDGE) + 0.3 * np.eye(4)[0]),
]


def test_the_cases_have_every_cause():
    listed = audit.FitReport.__doc__.partition("cause : ")[2].partition("detail : ")[0]
    of_relatives = {SLIPS[name][2] for name in ON_DASK}
    assert {cause for cause, *_ in CASES} | of_relatives == {
        None,
        *re.findall(r'``"([^"]+)"``', listed),
    }


@pytest.mark.parametrize(("cause", "meant", "numbers"), CASES, ids=[str(c[0]) for c in CASES])
def test_the_report_is_the_same(cause, meant, numbers):
    table, on_dask = numbers(), problem_of(meant, on_dask=True)
    assert len(on_dask.in_memory.y) < ROWS / 5
    got, same = (
        audit.coefficients(problem, table[:, :-1], table[:, -1])
        for problem in (on_dask, problem_of(meant))
    )
    assert got.cause == same.cause == cause
    assert (got.verdict, got.changed_classes) == (same.verdict, same.changed_classes)
    if cause != "no optimum":  # whose advice depends on the container
        assert got.detail == same.detail
        assert_allclose(got.optimum, same.optimum, rtol=1e-10)
    for name in ("digits", "excess_loss", "probability_error", "implied_l2", "implied_l1"):
        both = np.array([getattr(got, name), getattr(same, name)], float)  # None becomes NaN
        assert_allclose(*both, rtol=1e-5, atol=1e-12, err_msg=name)


def test_a_row_that_was_left_out_is_counted_across_the_partitions_of_a_frame():
    frame = dd.from_pandas(pd.DataFrame(X, columns=[*"abc"]).assign(y=np.where(y, "p", "n")), 4)
    table = optimum(sample_weight=without(1234, 1234))
    report = audit.coefficients(Problem(frame[[*"abc"]], frame.y), table[:, :-1], table[:, -1])
    assert "without row 1234," in report.detail


@pytest.mark.parametrize(("l2", "most"), [(30.0, 12), (60.0, 30), (30.001, 40)])
def test_most_mistaken_problems_are_ruled_out_with_no_fit_of_all_the_rows(l2, most):
    problem, table, passes = problem_of(RIDGE, on_dask=True), optimum(l2=l2), []
    with Callback(start=passes.append):
        audit.coefficients(problem, table[:, :-1], table[:, -1])
    assert 0 < len(passes) <= most


def test_no_pass_sends_rows_to_the_workers(monkeypatch):
    monkeypatch.setattr("reflr.inputs.dask.SAMPLED_ENTRIES", 10**6)
    problem, sizes = problem_of({"sample_weight": WEIGHTS}, on_dask=True), []
    table = optimum(sample_weight=without(1100, ROWS, WEIGHTS))

    def measure(graph):
        tasks = (task for key, task in graph.items() if "reflr-pass" in str(key))
        sizes.extend(len(cloudpickle.dumps(task)) for task in tasks)

    with Callback(start=measure):
        assert audit.coefficients(problem, table[:, :-1], table[:, -1]).cause == "row left out"
    assert 0 < max(sizes) < X.nbytes / 2
