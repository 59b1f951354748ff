"""The factor that eliminates levels, and the check that reads it, against the whole Hessian's."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from reflr import Problem
from reflr.data.levels import levels_in
from reflr.fitting.accuracy.by_factor import FactorCheck, NewtonStep
from reflr.fitting.api import objective_for
from reflr.fitting.curvature.factor import factor_by, inverted
from reflr.fitting.curvature.hessian import Method
from reflr.fitting.objective import Objective
from reflr.fitting.solve import first_solution

rng = np.random.default_rng(0)
UNIT = rng.permutation(2000) % 80
X = np.c_[rng.normal(3, 1, 2000), np.eye(80)[UNIT][:, 1:], rng.normal(2000, 1, 2000)]
Y, WEIGHTS = rng.random(2000) < 0.4, rng.uniform(0.5, 2, 2000)


def solved(l2):
    problem = Problem(sparse.csr_array(X), Y, sample_weight=WEIGHTS, l2=l2)
    objective = replace(objective_for(problem.data), has_optimum=True)
    return objective, objective.at(first_solution(objective).theta)


def test_the_longest_run_of_dummies_that_share_no_row_is_found():
    levels = levels_in(sparse.csr_array(np.c_[np.eye(70)[UNIT % 70][:, :5], X]), intercept=True)
    assert levels.places == slice(6, 85)
    assert (levels.codes == (UNIT - 1) % 80).all()
    assert_allclose(levels.rest[:, -3:], np.c_[X[:, [0, -1]], np.ones(2000)])
    assert levels_in(sparse.csr_array(2 * X), intercept=True) is None


@pytest.mark.parametrize("damping", [0, 0.1])
@pytest.mark.parametrize("l2", [0, 3])
@pytest.mark.parametrize("method", [Method.CHOLESKY_64, Method.QR])
def test_it_is_the_inverse_of_the_whole_hessian(method, l2, damping):
    objective, at = solved(l2)
    factor = factor_by(method, objective, at, damping)
    whole = inverted(objective, objective.hessian(at, Method.QR, damping))
    g = rng.standard_normal(at.theta.shape)
    assert len(factor.root) == 3
    assert_allclose(factor.solve(g), whole.solve(g), rtol=1e-10)
    assert_allclose(factor.decrement(g), whole.decrement(g), rtol=1e-12)
    assert_allclose(factor.deviations(), whole.deviations(), rtol=1e-12)
    assert_allclose(*(each.row_lengths(objective.sample) for each in (factor, whole)), rtol=1e-12)
    for name in ("squares", "curvature", "score_squares", "odds_against", "weight", "least_weight"):
        assert_allclose(getattr(factor.hessian, name), getattr(whole.hessian, name), rtol=1e-12)


@pytest.mark.parametrize("way", ["quick", "by_rows"])
@pytest.mark.parametrize("l2", [0, 3])
def test_the_bound_on_the_errors_is_no_smaller(monkeypatch, way, l2):
    objective, at = solved(l2)

    def errors():
        factor = factor_by(Method.QR, objective, at)
        step = NewtonStep.by(factor, at, 0.0)
        return getattr(FactorCheck(objective, factor, at, 0.0), way)(step).errors

    found = errors()
    monkeypatch.setattr(Objective, "levels", None)
    ratios = found / errors()
    assert 0.99 < ratios.min() <= ratios.max() < 100
    assert ratios[0, [0, -2, -1]].max() < 1.01
