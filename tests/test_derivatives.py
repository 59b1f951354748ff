"""The sums over a data set: convex, and equal to what SymPy derives."""

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

from reflr import InputError, Problem, oracles
from reflr.gradient import gradient
from reflr.hessian import hessian
from reflr.likelihood import log_likelihood, scores
from reflr.penalty import ridge, ridge_gradient, ridge_hessian
from tests.support import sample, seeds


@st.composite
def settings_(draw):
    """Data in wild units, with two points whose scores range from tiny to huge."""
    seed = draw(seeds)
    X, y = sample(seed, rows=12)
    rng = np.random.default_rng(seed)
    units = np.append(10.0 ** rng.integers(-1, 2, 3) ** draw(st.sampled_from([0, 1])), 1)
    units[0] *= 10.0 ** draw(st.integers(-100, 100))
    u, v = rng.standard_normal((2, 4)) / units * 10.0 ** draw(st.integers(-8, 3))
    options = {"sample_weight": rng.uniform(0.1, 5, 12), "offset": rng.standard_normal(12)}
    return X * units[:3], y, options, u, v, units


def loss(X, y, options, point):
    return -log_likelihood(X, y, point[:-1], point[-1], **options)


@given(settings_(), st.floats(0, 1))
def test_jensens_inequality(setting, t):
    X, y, options, u, v, _ = setting
    chord = t * loss(X, y, options, u) + (1 - t) * loss(X, y, options, v)
    assert loss(X, y, options, t * u + (1 - t) * v) <= chord * (1 + 1e-13)


@given(settings_())
def test_tangents_lie_below_the_loss(setting):
    X, y, options, u, v, _ = setting
    here, there = loss(X, y, options, u), loss(X, y, options, v)
    tangent = here + gradient(X, y, u[:-1], u[-1], **options) @ (v - u)
    assert tangent <= there + 1e-13 * (here + there)


@given(settings_())
def test_the_hessian_is_positive_semidefinite(setting):
    X, _, options, u, _, units = setting
    eigenvalues = np.linalg.eigvalsh(hessian(X, u[:-1], u[-1], **options) / np.outer(units, units))
    assert eigenvalues[0] >= -1e-14 * eigenvalues[-1]


@given(settings_(), st.sampled_from([0.0, 2.5]), st.booleans())
def test_loss_gradient_and_hessian_equal_sympys(setting, l2, intercept):
    X, y, options, u, _, units = setting
    problem = Problem(X, y, l2=l2, intercept=intercept, **options)
    w, b, size = u[:-1], u[-1] if intercept else None, 3 + intercept
    point, units = u[:size], units[:size]
    g, H = gradient(X, y, w, b, **options), hessian(X, w, b, **options)
    g[:3] += ridge_gradient(w, l2)
    H[:3, :3] += ridge_hessian(w, l2)
    value = ridge(w, l2) - log_likelihood(X, y, w, b, **options)
    assert value == pytest.approx(float(oracles.loss(problem, point)), rel=1e-11)
    expected = np.array(oracles.gradient(problem, point), dtype=float)
    np.testing.assert_allclose(g / units, expected / units, rtol=1e-11, atol=1e-11)
    expected, units = np.array(oracles.hessian(problem, point), dtype=float), np.outer(units, units)
    np.testing.assert_allclose(H / units, expected / units, rtol=1e-11, atol=1e-11)


def test_the_oracle_equals_sympy_on_a_whole_likelihood_written_out():
    w, b = sp.symbols("w b")
    rows = [(1, 2, 3), (-2, 0, 1), (4, 5, 5)]  # x, successes, trials
    chances = [1 / (1 + sp.exp(-w * x - b)) for x, _, _ in rows]
    likelihood = sp.prod(
        p**k * (1 - p) ** (m - k) for p, (_, k, m) in zip(chances, rows, strict=True)
    )
    objective, at = 2 * w**2 / 2 - sp.log(likelihood), {w: sp.Rational(1, 4), b: -1}
    x, k, m = zip(*rows, strict=True)
    problem = Problem(x, k, trials=m, l2=2)
    pairs = [
        (oracles.loss(problem, ["0.25", -1], 80), objective),
        (oracles.gradient(problem, ["0.25", -1], 80)[0], objective.diff(w)),
        (oracles.hessian(problem, ["0.25", -1], 80)[0][1], objective.diff(w, b)),
    ]
    with mp.workdps(100):
        assert all(abs(got - mp.mpf(truth.subs(at).evalf(100))) < 1e-80 for got, truth in pairs)


def test_the_oracle_keeps_its_digits_far_in_the_tail_and_leaves_mpmath_alone():
    problem, before = Problem([-1, 1], [0, 1], intercept=False), mp.mp.dps
    assert mp.almosteq(oracles.loss(problem, [5000]), 2 * mp.exp(-5000), 1e-14, 0)
    assert mp.almosteq(oracles.gradient(problem, [5000])[0], -2 * mp.exp(-5000), 1e-14, 0)
    assert mp.mp.dps == before


def test_the_oracle_counts_the_parameters():
    with pytest.raises(InputError, match="2 parameters, not 1"):
        oracles.loss(Problem([1, 2], [0, 1]), [0])


@pytest.mark.parametrize("name", ["y", "sample_weight", "offset"])
def test_a_column_is_not_crossed_with_every_row(name):
    arguments = {"X": [[1.0], [2.0]], "coef": [1.0], name: [[0], [1]]}
    for function in (
        (log_likelihood, gradient) if name == "y" else (log_likelihood, gradient, hessian)
    ):
        labels = {} if function is hessian else {"y": [0, 1]}
        with pytest.raises(InputError, match=rf"^{name} must have shape \(2,\).*\(2, 1\)\.$"):
            function(**labels | arguments)


def test_by_default_rows_weigh_one_and_have_no_offset():
    X, y = sample(0, rows=12)
    problem, w = Problem(X, y, intercept=False), [0.5, -1.0, 2.0]
    assert -log_likelihood(X, y, w) == pytest.approx(float(oracles.loss(problem, w)))
    np.testing.assert_allclose(gradient(X, y, w), np.array(oracles.gradient(problem, w), float))
    np.testing.assert_allclose(hessian(X, w), np.array(oracles.hessian(problem, w), float))
    np.testing.assert_array_equal(scores(X, w), X @ w)
    assert scores(X[0], w) == X[0] @ w


@pytest.mark.parametrize("coef", [[1.0, 2.0], [[1.0]], 1.0])
def test_coefficients_must_fit_the_columns(coef):
    with pytest.raises(InputError, match=r"^X has .* does not fit\.$"):
        scores([[1.0], [2.0]], coef)
