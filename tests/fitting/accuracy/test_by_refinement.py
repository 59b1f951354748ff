"""Iterative refinement mends a point to within what it says, and claims nothing if it cannot."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from reflr.fitting.accuracy.by_refinement import refined
from reflr.fitting.accuracy.tolerance import ErrorBound
from reflr.fitting.curvature.by_factor import ByFactor
from reflr.fitting.curvature.hessian import Method
from reflr.fitting.curvature.newton_cg import ByProducts
from reflr.fitting.curvature.preconditioners import Jacobi, Woodbury
from reflr.fitting.solution import Solution
from tests.fitting.cases import cases
from tests.fitting.engine import Case, Dense, objective_of
from tests.support import changed

CASES = cases(l2=0.5)
CASES["scaled"] = Case(
    changed(CASES["plain"].problem, X=CASES["plain"].problem.X * 2.0**40, l2=1e24)
)
WAYS = {"factor": None, "products": Jacobi, "preconditioner": Woodbury}


class Inexact(Woodbury):
    """It solves as well as ever, but does not vouch for that."""

    def __init__(self, objective, z):
        super().__init__(objective, z)
        root = self.root
        self.root = SimpleNamespace(left=root.left, right=root.right, rounding=0.3)


def spoiled(case, move, kind=None):
    """A solution that is so far off, with a factor or else this kind of preconditioner."""
    objective = objective_of(case.problem)
    theta = case.spoiled(objective, move).theta
    curvature = ByProducts(objective, kind) if kind else ByFactor(objective, Method.QR)
    curvature.step(point := curvature.point_at(theta), np.inf)
    known = {"objective": objective, "is_warm": True, "curvature": curvature}
    return Solution(theta=theta, point=point, step=0 * theta, **known)


def with_factor_times(solution, share):
    factor = solution.curvature.factor
    solution.curvature.factor = replace(factor, root=factor.root * share**0.5)
    return solution


def assert_is_within_its_bound(case, solution):
    objective, point = solution.objective, solution.point
    dense, miss = Dense(objective, point.theta), case.miss(objective, point, solution.step)
    errors = solution.bound.errors.ravel()
    assert solution.bound.accurate
    assert (solution.theta == point.theta + solution.step).all()
    assert (np.abs(dense.reported(miss)) <= errors).all()
    assert (errors <= 1e-12 * np.maximum(1, np.abs(dense.reported(solution.theta)))).all()


@pytest.mark.parametrize("name", ["plain", "collinear", "shifted", "shifted classes"])
@pytest.mark.parametrize("kind", WAYS.values(), ids=WAYS)
@pytest.mark.parametrize("move", [1e-9, 1e-3])
def test_refinement_mends_a_point_to_within_what_it_says(name, kind, move):
    assert_is_within_its_bound(CASES[name], refined(spoiled(CASES[name], move, kind)))


@pytest.mark.parametrize("name", ["plain", "weighted", "scaled", "classes"])
@pytest.mark.parametrize("by_products", [False, True])
@pytest.mark.parametrize("share", [0.98, 1.02])
def test_a_solver_with_two_digits_is_enough_and_its_error_may_lie_in_any_parameter(
    name, by_products, share
):
    last = spoiled(CASES[name], 1e-7, Jacobi if by_products else None)
    if by_products:
        solve = last.curvature.hessian.solve
        last.curvature.hessian.solve = lambda g, left_over: share * solve(g, left_over)
    solution = refined(last if by_products else with_factor_times(last, share))
    assert_is_within_its_bound(CASES[name], solution)
    deviations = Dense(last.objective, last.theta).deviations
    assert (solution.bound.errors.ravel() > 0.95 * solution.bound.decrement * deviations).all()


@pytest.mark.parametrize("name", ["plain", "classes"])
def test_a_direction_that_conjugate_gradients_miss_is_not_taken_to_be_right(name):
    last = spoiled(CASES[name], 1e-9, Jacobi)
    hessian = last.curvature.hessian
    seen = np.broadcast_to([False, True, True], last.theta.shape)
    hessian.solve = lambda g, share: hessian.solve_among(seen, g, share, most=50)
    assert refined(last) is None


@pytest.mark.parametrize("share", [1e-9, 0.5, 0.9])
def test_short_steps_from_a_poor_solver_are_not_taken_for_small_errors(share):
    assert refined(with_factor_times(spoiled(CASES["plain"], 1e-9), share)) is None


@pytest.mark.parametrize(("move", "is_claimed"), [(0.08, True), (0.12, False), (-0.12, False)])
def test_nothing_is_claimed_of_a_long_step(move, is_claimed):
    near = spoiled(CASES["plain"], 1e-9)
    step = np.array([[0, 0, move]])
    last = replace(near, point=near.objective.at(near.theta - step), step=step)
    assert (refined(last) is not None) == is_claimed


def test_nothing_is_claimed_without_a_factor_from_near_by():
    drifted = spoiled(CASES["plain"], 1e-9)
    drifted.curvature.drift = 0.3
    assert refined(drifted) is None
    assert refined(replace(drifted, curvature=None)) is None


def test_products_are_trusted_only_with_a_ridge_or_an_exact_preconditioner():
    case = cases()["classes"]
    assert refined(spoiled(case, 1e-9, Jacobi)) is None
    assert_is_within_its_bound(case, refined(spoiled(case, 1e-9, Woodbury)))
    assert refined(spoiled(case, 1e-9, Inexact)) is None


def checked(case, kind):
    """A solution by products, with the bound that its check gave."""
    bound = ErrorBound(exists=True, errors=np.array(1e-8))
    return replace(spoiled(case, 1e-9, kind), bound=bound)


@pytest.mark.parametrize("kind", [Jacobi, Inexact])
def test_the_last_checks_bound_shrinks_with_the_gradient(kind):
    case = cases()["classes"]
    assert_is_within_its_bound(case, refined(checked(case, kind)))


def test_that_bound_stays_if_conjugate_gradients_miss_a_direction():
    last = checked(cases()["classes"], Jacobi)
    hessian, seen = last.curvature.hessian, np.ones(last.theta.shape, bool)
    seen[:, 0] = False
    hessian.solve = lambda g, share: hessian.solve_among(seen, g, share, most=50)
    assert refined(last) is None
