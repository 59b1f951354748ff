"""Factors, and the two solvers that need none: conjugate gradients and the L-BFGS recursion."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from reflr.numerics import factors
from reflr.numerics.conjugate_gradient import conjugate_gradient
from reflr.numerics.quasi_newton import two_loop


def system(size):
    rng = np.random.default_rng(size)
    B = rng.standard_normal((3 * size, size))
    return B, B.T @ B, rng.standard_normal(size)


@pytest.mark.parametrize("size", [1, 5, factors.SMALL, 2 * factors.SMALL + 3])
def test_each_factor_gives_back_its_matrix(size):
    B, H, _ = system(size)
    stacked = factors.stacked_qr(factors.stacked_qr(B[:0], B[:size]), B[size:])
    for R in (factors.cholesky(H), stacked):
        assert not np.tril(R, -1).any()
        assert_allclose(R.T @ R, H, atol=1e-10)
        assert_allclose(factors.triangular_inverse(R) @ R, np.eye(size), atol=1e-12)


@pytest.mark.parametrize("size", [3, factors.SMALL + 1])
def test_a_singular_matrix_has_no_factor_and_no_inverse(size):
    singular = np.diag([*np.ones(size - 1), 0])
    for function in (factors.cholesky, factors.triangular_inverse):
        with pytest.raises(np.linalg.LinAlgError):
            function(singular)
    assert factors.positive_solve(singular, np.ones(size)) is None


def test_qr_keeps_what_the_gram_matrix_would_lose():
    R = factors.stacked_qr(np.array([[1.0, 1.0]]), np.array([[0, 1e-12]]))
    assert abs(R[1, 1]) == pytest.approx(1e-12, rel=1e-3, abs=0)


@pytest.mark.parametrize("gap", [1, 1e-6, 1e-12])
def test_rows_are_orthonormalised_however_alike_and_a_row_of_zeros_stays(gap):
    rng = np.random.default_rng(0)
    B = rng.standard_normal((3, 1, 50)) + gap * rng.standard_normal((3, 5, 50))
    B[1, 2] = 0
    Q, T = factors.orthonormalised(B)
    assert_allclose(Q @ Q.mT, np.eye(5) * B.any(axis=2)[..., None], atol=1e-13)
    assert_allclose(T @ B, Q, atol=1e-14 / gap)
    assert not np.triu(T, 1).any()


def test_a_solution_does_not_depend_on_units():
    _, H, b = system(3)
    units = np.array([1e-150, 1, 1e150])
    got = factors.solver_of(H * units * units[:, None])(b * units)
    assert_allclose(H @ (got * units), b)
    indefinite = np.array([[1.0, 2, 0], [2, 1, 0], [0, 0, 1]])
    assert_allclose(indefinite @ factors.solver_of(indefinite)(b), b)
    assert_allclose(H @ factors.positive_solve(H, b), b)


@pytest.mark.parametrize("tolerance", [1e-2, 1e-12])
def test_conjugate_gradients_reach_their_tolerance_and_leave_the_input_alone(tolerance):
    _, H, b = system(40)
    b.flags.writeable = False
    left_over = np.linalg.norm(H @ conjugate_gradient(H.dot, b, tolerance) - b)
    assert tolerance / 100 < left_over <= tolerance


def test_conjugate_gradients_need_one_round_for_each_distinct_eigenvalue():
    diagonal = np.repeat([1.0, 5, 40], 10)
    for most, is_solved in [(2, False), (3, True)]:
        d = conjugate_gradient(lambda v: diagonal * v, np.ones(30), 0, most)
        assert np.allclose(d * diagonal, 1) == is_solved


def test_with_no_curvature_conjugate_gradients_still_point_downhill():
    assert conjugate_gradient(lambda v: 0 * v, np.ones(2), 1e-9).tolist() == [1, 1]


def test_conjugate_secants_teach_the_recursion_the_whole_inverse():
    _, H, g = system(4)
    secants = [(s, H @ s) for s in np.linalg.inv(np.linalg.cholesky(H))]
    assert_allclose(H @ two_loop(g, secants, lambda v: 3 * v), g)


def test_the_recursion_meets_its_newest_secant():
    _, H, _ = system(4)
    secants = [(s, H @ s) for s in np.eye(4)[:3] + 1]
    assert_allclose(two_loop(secants[-1][1], secants, lambda v: 3 * v), secants[-1][0])
