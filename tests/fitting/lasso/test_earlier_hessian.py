"""The proposal's last Hessian serves the check too, so a path forms one at each strength."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from reflr import Problem, certify, penalty_path
from reflr.fitting import objective as objectives
from reflr.fitting.curvature.by_factor import ByFactor
from reflr.fitting.curvature.hessian import Method
from reflr.fitting.lasso.active_set import ActiveSet
from reflr.fitting.lasso.proximal_newton import proposal
from reflr.fitting.objective import Scores
from tests.fitting.engine import objective_of
from tests.support import sample

X, Y = sample(0, 300, 12)
LEVELS = np.digitize(X[:, :3].sum(axis=1) + np.random.default_rng(0).logistic(size=300), [-1, 1])
PROBLEMS = {
    "binary": Problem(X + 5, Y, l1=12.0),
    "elastic net": Problem(X, Y, l1=12.0, l2=3.0, penalty_factor=[0] + [1] * 11),
    "classes": Problem(X, LEVELS, l1=8.0, l2=1.0, multinomial=True),
    "ordinal": Problem(X, LEVELS, l1=20.0, ordinal=True),
    "matched": Problem(X, Y, l1=12.0, matched=np.arange(300) // 5),
    "working sets": Problem(np.c_[X, np.random.default_rng(1).normal(size=(300, 400))], Y, l1=12.0),
}


@np.errstate(all="ignore")
def proposed(problem):
    objective = objective_of(problem)
    theta, earlier = proposal(objective, None)
    return ActiveSet(objective, theta, np.sign(theta) * ~objective.predictor.no_l1), earlier


@pytest.mark.parametrize("problem", PROBLEMS.values(), ids=PROBLEMS)
def test_the_part_that_is_kept_is_the_hessian_of_the_active_set(problem):
    active, earlier = proposed(problem)
    smooth = active.smooth
    kept = earlier.keep(active.places, smooth.predictor.free).hessian
    anew = smooth.hessian(Scores(active.scores.theta, earlier.z), kept.method)
    assert len(kept.matrix) < active.objective.predictor.parameters
    for name in ("matrix", "squares", "curved_squares", "curvature"):
        assert_allclose(getattr(kept, name), getattr(anew, name), rtol=1e-11, atol=1e-11)


def test_it_is_not_kept_for_a_column_that_it_lacks():
    active, earlier = proposed(PROBLEMS["working sets"])
    larger = active.with_sign(np.flatnonzero(~earlier.free)[0], 1.0)
    assert earlier.keep(larger.places, larger.smooth.predictor.free) is None


@np.errstate(all="ignore")
@pytest.mark.parametrize("move", [0.1, 1.0])
def test_its_drift_is_counted_from_where_it_was_made(move):
    active, earlier = proposed(PROBLEMS["binary"])
    smooth, theta = active.smooth, active.scores.theta.copy()
    theta[0, -1] += move
    curvature, point = ByFactor(smooth, Method.CHOLESKY_64), smooth.at(theta)
    curvature.reuse(earlier.keep(active.places, smooth.predictor.free), point)
    assert curvature.drift >= np.abs(point.z - earlier.z).max()
    assert curvature.is_trusted == (move < 0.25)


def test_a_tall_path_forms_about_one_hessian_at_each_strength(monkeypatch):
    problem, made, form = Problem(*sample(2, 4000, 40, 0.2)), [], objectives.hessian_of
    monkeypatch.setattr(objectives, "hessian_of", lambda *x, **y: made.append(1) or form(*x, **y))
    strengths = np.geomspace(150, 15, 30)
    path = penalty_path(problem, l1=strengths)
    assert len(made) < 1.5 * len(strengths)
    for l1, model in [*zip(strengths, path.models, strict=True)][::7]:
        assert_allclose(model.coef, certify(problem.with_penalty(l1=l1)).model.coef, atol=1e-12)
