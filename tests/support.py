"""Generated problems, and measures of error that do not rely on reflr's solver."""

from fractions import Fraction

import mpmath as mp
import numpy as np
from hypothesis import strategies as st
from scipy.special import expit

from reflr import Problem, oracles

seeds = st.integers(0, 2**32 - 1)


def sample(seed, rows=40, columns=3, signal=1.0):
    """Normal columns and logistic labels. Equal rows with both labels rule out separation."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns))
    y = (rng.random(rows) < expit(signal * X @ rng.standard_normal(columns))).astype(int)
    pairs = columns + 1
    X[:pairs], y[:pairs], y[-pairs:] = X[-pairs:], 0, 1
    return X, y


@st.composite
def problems(draw, hostile=False, l2=(0.0, 0.01, 3.0)):
    """Small problems that have an optimum, with every option in play."""
    seed, rows, columns = draw(seeds), draw(st.integers(12, 40)), draw(st.integers(1, 3))
    X, y = sample(seed, rows, columns)
    rng = np.random.default_rng(seed + 1)
    options = {"l2": draw(st.sampled_from(l2)), "intercept": draw(st.booleans())}
    if draw(st.booleans()):
        options["sample_weight"] = rng.uniform(0.2, 3, rows)
    if draw(st.booleans()):
        options["offset"] = rng.standard_normal(rows)
    if draw(st.booleans()):
        options["trials"] = rng.integers(1, 9, rows)
        y = np.where(y, rng.integers(1, options["trials"] + 1), 0)
    if hostile:
        shifts = st.lists(st.sampled_from([0, 30, 2020, 1.7e9]), min_size=columns, max_size=columns)
        powers = st.lists(st.integers(-150, 150), min_size=columns, max_size=columns)
        X = (X + draw(shifts)) * 10.0 ** np.array(draw(powers))
        scale = 10.0 ** draw(st.integers(-12, 12))
        options["sample_weight"] = scale * options.get("sample_weight", np.ones(rows))
    return Problem(X, y, **options)


def parameters(model, intercept=True):
    return np.append(model.coef, model.intercept) if intercept else np.array(model.coef)


def exact(number):
    """An mpmath number as a fraction."""
    sign, mantissa, exponent, _ = number._mpf_
    return (-1) ** sign * int(mantissa) * Fraction(2) ** int(exponent)


def mpmath_optimum(problem, start, digits=120):
    """Newton's method on SymPy's derivatives. It forgets its start, or fails."""
    with mp.workdps(digits + 60):
        w = mp.matrix([float(value) for value in start])
        for _ in range(40):
            H = mp.matrix(oracles.hessian(problem, w, digits + 40))
            g = mp.matrix(oracles.gradient(problem, w, digits + 40))
            units = mp.diag([1 / mp.sqrt(H[j, j]) for j in range(len(w))])
            step = units * mp.lu_solve(units * H * units, units * g)
            w -= step
            if all(abs(step[j]) <= abs(w[j]) * mp.mpf(10) ** -digits for j in range(len(w))):
                return [exact(value) for value in w]
    raise AssertionError("The oracle's Newton iteration did not settle.")


def relative_error(got, truth):
    pairs = zip(got, map(Fraction, truth), strict=True)
    return float(max(abs(Fraction(float(a)) - b) / (abs(b) or 1) for a, b in pairs))


def promised_error(problem, got, truth):
    """The error in the measure of ``fit``'s promise, for problems with no weights."""
    X = problem.X
    spread = X.std(axis=0) if problem.intercept else np.sqrt(np.mean(X**2, axis=0))
    floor = np.append(1 / np.where(spread > 0, spread, 1), [1.0] * problem.intercept)
    return np.max(np.abs(got - truth) / np.maximum(np.abs(truth), floor))


def exact_margins(X, y, direction):
    return [
        (2 * int(label) - 1)
        * sum(Fraction(x) * v for x, v in zip([*row, 1], direction, strict=False))
        for row, label in zip(np.asarray(X, dtype=float).tolist(), y, strict=True)
    ]
