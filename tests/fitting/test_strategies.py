"""Which strategy serves which shape of problem. Whichever it is, the promise holds."""

import numpy as np

from reflr import Problem, certify, fit, penalty_path
from reflr.fitting import solve
from reflr.fitting.curvature.preconditioners import BlockJacobi
from reflr.fitting.solve import first_solution, solutions
from tests.fitting.engine import objective_of
from tests.support import promised_error


def overlapping_classes(rows=400, columns=20, classes=12):
    """Correlated columns, far from 0, in units from 0.01 to 10,000."""
    rng = np.random.default_rng(0)
    Z = rng.standard_normal((rows, columns)) + 3 * rng.standard_normal((rows, 1))
    z = Z @ rng.standard_normal((columns, classes)) / 10 + rng.gumbel(size=(rows, classes))
    return (Z + 5) * np.geomspace(0.01, 1e4, columns), z.argmax(axis=1)


def countries(count=45, years=6):
    """Populations tell most of them apart. The two giants overlap only with each other."""
    rng = np.random.default_rng(0)
    y, year = np.divmod(np.arange(count * years), years)
    people = np.append(rng.lognormal(15, 1.6, count - 2), [1e10, 1.1e10])[y] * 1.1**year
    return np.c_[1950 + 5 * year, rng.normal(60, 9, len(y)), people, rng.lognormal(8, 1, len(y))], y


def error_of(problem, model):
    right = certify(problem, 15).model.parameters(problem)
    return promised_error(problem, model.parameters(problem), right)


def test_many_classes_that_overlap_need_only_each_classs_own_block(monkeypatch):
    problem = Problem(*overlapping_classes(), l2=1, multinomial=True)
    monkeypatch.setattr(solve, "interior_start", None)
    near = next(x for x in solutions(first_solution(objective_of(problem))) if x.bound.exists)
    assert near.curvature.kind is BlockJacobi
    assert error_of(problem, fit(problem)) < 1e-12


def test_many_classes_that_hardly_overlap_need_no_qr_even_along_a_path(monkeypatch):
    problem = Problem(*countries(), multinomial=True)
    with monkeypatch.context() as patch:
        patch.setattr("reflr.fitting.curvature.hessian.stacked_qr", None)
        path = penalty_path(problem, l2=[3, 1])
    assert error_of(problem.with_penalty(l2=1), path.models[1]) < 1e-12


def test_rows_of_all_sizes_reach_the_balls_from_near_the_optimum(monkeypatch):
    """From where Newton's own steps stop, ball arithmetic would need hundreds more."""
    rng = np.random.default_rng(1)
    size = 10 ** rng.normal(-5, 13, 150)
    X = np.c_[size * rng.choice([1, 1, 1, -1], 150), size * 10 ** rng.uniform(-11, -5, 150)]
    X = np.c_[X, rng.integers(1, 3, 150)]
    problem = Problem(X, rng.integers(0, 8, 150), l2=1, multinomial=True)
    monkeypatch.setattr("reflr.proof.refinement.MOST_STEPS", 60)
    assert error_of(problem, fit(problem)) < 1e-12
