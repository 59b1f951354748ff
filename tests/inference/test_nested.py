"""Nested models under Firth's penalty, and the pairs of problems that cannot be compared."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from reflr import InputError, Problem, infer, likelihood_ratio_test
from tests.inference.firth_study import local_minima, separated_set
from tests.support import class_sample, sample


def statistic(few, many, y, **options):
    problems = (Problem(X, y, **options) for X in (few, many))
    return likelihood_ratio_test(*problems, firth=True).statistic


@pytest.mark.parametrize("seed", [s for s in range(10) if separated_set(s)[0].shape[1] > 2])
def test_firths_test_is_that_of_a_brute_force_search(seed):
    X, y = separated_set(seed)
    A = np.c_[X, np.ones(len(y))]
    held = np.r_[-1, 1 : X.shape[1], -1]  # all but the first column and the intercept
    right = local_minima(A, y, held)[1].min() - local_minima(A, y)[1].min()
    assert statistic(X[:, 0], X, y) == pytest.approx(right, abs=1e-6)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_one_column_has_the_tables_test_however_the_columns_are_written(container):
    X, y = sample(3)
    X = X.round(2) * 100
    options = {"trials": 1 + np.arange(40) % 2, "frequency_weight": 2, "offset": np.cos(X[:, 0])}
    right = infer(Problem(X, y, **options), firth=True).statistics[2]
    mixed = container(np.c_[X[:, 0] + X[:, 2], X[:, 1] + 1.7e9, X[:, 2]])
    assert statistic(X[:, :2], mixed, y, **options) == pytest.approx(right, rel=1e-7)


def test_an_offset_tests_a_limit_of_firths_interval():
    X, y = sample(1)
    upper = infer(Problem(X, y), firth=True).upper[0]
    smaller = Problem(X[:, 1:], y, offset=upper * X[:, 0])
    test = likelihood_ratio_test(smaller, Problem(X, y), firth=True)
    assert test.p_value == pytest.approx(0.05)
    assert "Firth" in str(test)


def test_firths_test_is_for_two_classes():
    X, y = class_sample(0)
    with pytest.raises(InputError, match="firth=True is for two classes"):
        statistic(X[:, 0], X, y, multinomial=True)


@pytest.mark.parametrize("name", ["clusters", "strata", "sampling_weight"])
def test_rows_that_are_not_independent_are_sent_to_a_wald_test(name):
    X, y = sample(0)
    with pytest.raises(InputError, match=f"not valid with {name}.*Wald test"):
        statistic(X[:, 0], X, y, **{name: 1 + np.arange(40) % 5})


def test_formulas_that_drop_different_rows_name_the_variable():
    def problem(formula, frame):
        return Problem.from_formula(formula, frame, missing="drop")

    X, y = sample(0)
    frame = pd.DataFrame({"y": y, "a": X[:, 0], "b": X[:, 1], "c": X[:, 0]})
    frame.loc[7, "b"] = frame.loc[9, "c"] = np.nan
    larger = problem("y ~ a + b", frame)
    for formula in ("y ~ a", "y ~ c"):
        with pytest.raises(InputError, match="only the larger one dropped row 7, where 'b' is"):
            likelihood_ratio_test(problem(formula, frame), larger)
    assert likelihood_ratio_test(problem("y ~ a", frame.drop(7)), larger).df == 1
