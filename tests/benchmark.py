"""Time reflr against its peers, in one process. Run it as ``python -m tests.benchmark``.

reflr is timed from raw arrays to a model. Each peer is timed at the loosest of its tolerances that
gives 8 digits. The contestants take turns, so that a busy machine slows them alike.
"""

import argparse
import time
import tracemalloc
import warnings
from contextlib import suppress
from functools import partial
from importlib.metadata import version

import numpy as np
from scipy.special import expit

import reflr

WORKLOADS = [  # rows, columns, kind, l2
    (1_000, 10, "raw", 0.0),
    (100_000, 50, "standard", 1.0),
    (100_000, 50, "raw", 0.0),
    (300_000, 60, "rare", 1.0),
    (1_000_000, 50, "standard", 1.0),
    (1_000_000, 50, "raw", 1.0),
    (50_000, 500, "raw", 1.0),
]


def make_data(rows, columns, kind):
    """standard: independent normals. raw: correlated, off centre, in units from 0.01 to 100.
    rare: half are flags, down to 1 row in 5,000, with about 2% positives, sorted by label.
    """
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns))
    if kind == "raw":
        X = X @ np.linalg.cholesky(0.9 ** np.abs(np.subtract.outer(*[np.arange(columns)] * 2))).T
    if kind == "rare":
        X[:, ::2] = rng.random((rows, columns // 2)) < np.geomspace(2e-4, 0.3, columns // 2)
    signal = X @ rng.standard_normal(columns)
    signal = 1.5 * (signal - signal.mean()) / signal.std()
    y = 1.0 * (rng.random(rows) < expit(signal - (5 if kind == "rare" else 0.5)))
    if kind == "raw":
        X = (X + rng.uniform(-3, 3, columns)) * 10 ** rng.uniform(-2, 2, columns)
    return (X[np.argsort(y)], np.sort(y)) if kind == "rare" else (X, y)


def ours(X, y, l2=0.0):
    with suppress(reflr.SeparationError, reflr.RankDeficientError):
        model = reflr.fit(reflr.Problem(X, y, l2=l2))
        return np.append(model.coef, model.intercept)


def peers(X, y, l2, kind):
    from glum import GeneralizedLinearRegressor
    from sklearn.linear_model import LogisticRegression
    from statsmodels.api import Logit

    def fitted(estimator):
        estimator.fit(X, y)
        return np.append(estimator.coef_, estimator.intercept_)

    def scikit_learn(solver, tol):
        return fitted(LogisticRegression(C=1 / l2 if l2 else np.inf, solver=solver, tol=tol))

    def glum(tol):
        options = {"family": "binomial", "alpha": l2 / len(y), "gradient_tol": tol}
        return fitted(GeneralizedLinearRegressor(**options))

    solvers = ["newton-cholesky", *(["lbfgs", "newton-cg"] if kind == "standard" else [])]
    found = {f"scikit-learn `{name}`": partial(scikit_learn, name) for name in solvers}
    found["glum"] = glum
    if not l2:
        with_ones = np.c_[X, np.ones(len(y))]
        found["statsmodels"] = lambda tol: Logit(y, with_ones).fit(disp=0, tol=1e3 * tol).params
    return found


def best_times(calls, rounds):
    def seconds(call):
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    def turn(call):  # the first call waits for the last contestant's threads to fall idle
        return min(seconds(call), seconds(call))

    return np.min([[turn(call) for call in calls] for _ in range(rounds)], axis=0)


def race(rows, columns, kind, l2):
    X, y = make_data(rows, columns, kind)
    tracemalloc.start()
    answer = ours(X, y, l2)
    memory = tracemalloc.get_traced_memory()[1] / X.nbytes
    tracemalloc.stop()
    scale = np.maximum(np.abs(answer), np.append(1 / X.std(axis=0), 1))
    entrants = {}
    for name, solve in peers(X, y, l2, kind).items():
        for tol in (1e-5, 1e-7, 1e-9, 1e-11):
            if (np.abs(solve(tol) - answer) <= 1e-8 * scale).all():
                entrants[name] = partial(solve, tol)
                break
    calls = [partial(ours, X, y, l2), *entrants.values()]
    mine, *theirs = best_times(calls, rounds=50 if rows < 10_000 else 2)
    best, name = min(zip(theirs, entrants, strict=True))
    cells = [f"{rows:,} × {columns}", kind, f"{l2:g}", f"{mine:.2g}", name, f"{best / mine:.1f}"]
    print("|", " | ".join(cells), f"| {memory:.2f} |", flush=True)


def own_costs():
    """What refusing, proving and more rows cost, against an ordinary fit."""
    X, y = make_data(200_000, 30, "raw")
    flag = np.isin(np.arange(len(y)), np.flatnonzero(y)[[10, 5_000, 50_000]])
    variants = [X, np.c_[X[:, 1:], flag], np.c_[X[:, 1:], X[:, 5]]]
    plain, flagged, twice = best_times([partial(ours, each, y) for each in variants], 2)
    print(f"200,000 × 30: a separating flag costs {flagged / plain:.0f} fits,", end=" ")
    print(f"a duplicated column {twice / plain:.0f}")
    X, y = make_data(1_000_000, 50, "raw")
    few, many = best_times([partial(ours, X[:rows], y[:rows]) for rows in (100_000, len(y))], 2)
    print(f"1,000,000 rows cost {many / few:.1f} times as much as 100,000")
    (proving,) = best_times([partial(reflr.certify, reflr.Problem(X[:100_000], y[:100_000]))], 1)
    print(f"certify on 100,000 × 50: {proving:.1f} s, or {proving / few:.0f} fits")


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    warnings.simplefilter("ignore")
    packages = ["numpy", "scikit-learn", "statsmodels", "glum"]
    print(", ".join(f"{name} {version(name)}" for name in packages))
    print("| Size | Data | `l2` | reflr (s) | Fastest peer | Speed-up | Extra memory |")
    print("|---|---|--:|--:|---|--:|--:|")
    for workload in WORKLOADS:
        race(*workload)
    own_costs()
