"""Time reflr against its peers, in one process. Run it as ``python -m tests.benchmark``.

reflr is timed from raw arrays to a model. Each peer is timed at the loosest of its tolerances that
gives 8 digits. The contestants take turns, so that a busy machine slows them alike.
"""

import argparse
import tempfile
import time
import tracemalloc
import warnings
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.special import expit

import reflr
from reflr import checker

WORKLOADS = [  # rows, columns, kind, l2
    (1_000, 10, "raw", 0.0),
    (100_000, 50, "standard", 1.0),
    (100_000, 50, "raw", 0.0),
    (300_000, 60, "rare", 1.0),
    (1_000_000, 50, "standard", 1.0),
    (1_000_000, 50, "raw", 1.0),
    (50_000, 500, "raw", 1.0),
    (50_000, 50, "10 classes", 1.0),
    (100_000, 100, "lasso", 0.0),
    (20_000, 100_000, "sparse", 1.0),
]
SCIKIT_LEARN = {  # the solvers worth timing, where `newton-cholesky` is not the only one
    "standard": ["newton-cholesky", "lbfgs", "newton-cg"],
    "10 classes": ["newton-cg", "lbfgs", "newton-cholesky"],
    "lasso": ["liblinear", "saga"],
    "sparse": ["newton-cg", "lbfgs", "liblinear", "sag", "saga"],
}
TOLERANCES = (1e-5, 1e-7, 1e-8, 1e-9, 1e-10, 1e-11)


def make_data(rows, columns, kind):
    """standard: independent normals. raw: correlated, off centre, in units from 0.01 to 100.
    rare: half are flags, down to 1 row in 5,000, with about 2% positives, sorted by label.
    10 classes, lasso: independent normals, of which the lasso's labels depend on one in five.
    sparse: 50 normals a row, in random columns.
    """
    rng = np.random.default_rng(0)
    if kind == "sparse":
        places = np.repeat(np.arange(rows), 50), rng.integers(columns, size=50 * rows)
        X = sparse.csr_array((rng.standard_normal(50 * rows), np.int32(places)), (rows, columns))
    else:
        X = rng.standard_normal((rows, columns))
    if kind == "10 classes":
        signal = 1.5 * X @ rng.standard_normal((columns, 10)) / np.sqrt(columns)
        return X, np.argmax(signal + rng.gumbel(size=signal.shape), axis=1)
    if kind == "raw":
        X = X @ np.linalg.cholesky(0.9 ** np.abs(np.subtract.outer(*[np.arange(columns)] * 2))).T
    if kind == "rare":
        X[:, ::2] = rng.random((rows, columns // 2)) < np.geomspace(2e-4, 0.3, columns // 2)
    matters = np.arange(columns) % 5 == 0 if kind == "lasso" else 1
    signal = X @ (rng.standard_normal(columns) * matters)
    signal = 1.5 * (signal - signal.mean()) / signal.std()
    y = 1.0 * (rng.random(rows) < expit(signal - (5 if kind == "rare" else 0.5)))
    if kind == "raw":
        X = (X + rng.uniform(-3, 3, columns)) * 10 ** rng.uniform(-2, 2, columns)
    return (X[np.argsort(y)], np.sort(y)) if kind == "rare" else (X, y)


def terms(coef, intercept):
    return np.column_stack([np.atleast_2d(coef), np.atleast_1d(intercept)])


def ours(X, y, **options):
    with suppress(reflr.SeparationError, reflr.RankDeficientError):
        model = reflr.fit(reflr.Problem(X, y, **options))
        return terms(model.coef, model.intercept)


def peers(X, y, kind, l2, l1):
    from glum import GeneralizedLinearRegressor
    from skglm import SparseLogisticRegression
    from sklearn.linear_model import LogisticRegression
    from statsmodels.api import Logit

    def fitted(estimator):
        estimator.fit(X, y)
        return terms(estimator.coef_, estimator.intercept_)

    def scikit_learn(solver, tol):
        options = reflr.conventions.from_reflr("scikit-learn", l2=l2, l1=l1)
        # liblinear penalises the intercept, unless its column is large enough to hide that.
        options["intercept_scaling"] = 1e7 if l1 else 1e3
        return fitted(LogisticRegression(**options, solver=solver, tol=tol, max_iter=300))

    def glum(tol):
        options = reflr.conventions.from_reflr("glum", l2=l2, l1=l1, rows=len(y))
        return fitted(GeneralizedLinearRegressor(family="binomial", **options, gradient_tol=tol))

    solvers = SCIKIT_LEARN.get(kind, ["newton-cholesky"])
    found = {} if kind in ("10 classes", "sparse") else {"glum": glum}
    found |= {f"scikit-learn `{name}`": partial(scikit_learn, name) for name in solvers}
    if l1:
        SparseLogisticRegression(alpha=1e-3).fit(X[:999], y[:999])  # it compiles on first use
        found["skglm"] = lambda tol: fitted(SparseLogisticRegression(alpha=l1 / len(y), tol=tol))
    elif not l2:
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


def qualified(solvers, answer, scale):
    """Each peer at its loosest tolerance that gives 8 digits, unless it is far behind by then."""
    entrants, notes, best = {}, [], np.inf
    for name, solve in solvers.items():
        for tol in TOLERANCES:
            start = time.perf_counter()
            digits = -np.log10(np.max(np.abs(solve(tol) - answer) / scale) + 1e-17)
            seconds = time.perf_counter() - start
            if digits >= 8 or seconds > 4 * best + 0.1:
                break
        if digits >= 8:
            entrants[name], best = partial(solve, tol), min(best, seconds)
        notes.append(f"{name} {digits:.1f} digits in {seconds:.2g} s")
    return entrants, notes


def race(rows, columns, kind, l2):
    X, y = make_data(rows, columns, kind)
    l1 = np.abs((y - y.mean()) @ X).max() / 50 if kind == "lasso" else 0.0
    mine = partial(ours, X, y, l2=l2, l1=l1, multinomial=kind == "10 classes")
    tracemalloc.start()
    answer, peak = mine(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    spread = np.sqrt(np.maximum((X**2).mean(axis=0) - X.mean(axis=0) ** 2, 1e-300))
    scale = np.maximum(np.abs(answer), np.append(1 / spread, 1))
    entrants, notes = qualified(peers(X, y, kind, l2, l1), answer, scale)
    seconds, *theirs = best_times([mine, *entrants.values()], rounds=50 if rows < 10_000 else 2)
    best, name = min(zip(theirs, entrants, strict=True))
    cells = [f"{rows:,} × {columns:,}", kind, f"{l2:g}", f"{seconds:.2g}", name]
    cells += [f"{best / seconds:.1f}", f"{peak / 1e6:.2g}" if peak < 1e8 else f"{peak / 1e6:.0f}"]
    print("|", " | ".join(cells), "|", flush=True)
    return f"{rows:,} × {columns:,} {kind}: {'; '.join(notes)}"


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


def slow_jobs():
    """Profiles, and the wide problems on which reflr is slowest."""
    from sklearn.datasets import load_breast_cancer
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import PolynomialFeatures

    def seconds(call, *arguments, **options):
        start = time.perf_counter()
        call(*arguments, **options)
        return f"{time.perf_counter() - start:.2g} s"

    problem = reflr.Problem(*make_data(10_000, 20, "raw"))
    plain, firth = seconds(reflr.infer, problem), seconds(reflr.infer, problem, firth=True)
    print(f"infer with profiles on 10,000 × 20: {plain}, and with firth=True {firth}")
    rng, chances = np.random.default_rng(0), 1 / np.arange(1, 10_001)
    words = np.repeat(np.arange(5_000), 40), rng.choice(10_000, 200_000, p=chances / chances.sum())
    X = sparse.csr_array((np.ones(200_000), np.int32(words)), (5_000, 10_000))
    signal = X @ (rng.standard_normal(10_000) * (rng.random(10_000) < 0.2))
    y = signal - signal.mean() > rng.logistic(size=5_000)
    for l1 in (1.0, 0.1):
        peer = LogisticRegression(C=1 / l1, l1_ratio=1, solver="liblinear", random_state=0)
        print(f"word counts, l1={l1}: {seconds(ours, X, y, l1=l1)};", end=" ")
        print(f"liblinear at its default tolerance {seconds(peer.fit, X, y)}")
    X, y = load_breast_cancer(return_X_y=True)
    print(
        f"raw cubic terms, l2=1: {seconds(ours, PolynomialFeatures(3).fit_transform(X), y, l2=1)}"
    )


def formula():
    """From a raw frame to a model: 20 terms, of which three are factors held as text."""
    import pandas as pd
    import statsmodels.formula.api as smf

    rng, rows = np.random.default_rng(0), 1_000_000
    frame = pd.DataFrame({f"x{j}": rng.standard_normal(rows) for j in range(14)})
    for name in "abc":
        frame[name] = rng.choice(["north", "south", "east", "west"], rows)
    text = f"y ~ {' + '.join(frame)} + np.log(income) + x0:x1 + I(x2**2)"
    frame = frame.assign(
        income=rng.lognormal(size=rows), y=1 * (frame.x0 > rng.logistic(size=rows))
    )
    calls = [
        lambda: reflr.fit(reflr.Problem.from_formula(text, frame)),
        lambda: smf.logit(text, frame).fit(disp=0),
    ]
    seconds, theirs = best_times(calls, 1)
    print(f"A formula on 1,000,000 rows: {seconds:.2g} s, {theirs / seconds:.1f}x statsmodels")


def proof_files():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "proof.json")
        for shape in ((10_000, 20), (1_000, 100)):
            write = partial(reflr.write_proof, reflr.Problem(*make_data(*shape, "raw")), path)
            writing, checking = best_times([write, lambda: checker.check(path.read_bytes())], 1)
            print(f"A proof file of {shape}: {writing:.2g} s to write, {checking:.2g} s to check")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", help="only these, such as lasso or formula")
    kinds = parser.parse_args().kinds
    warnings.simplefilter("ignore")
    packages = ["numpy", "scikit-learn", "statsmodels", "glum", "skglm"]
    print(", ".join(f"{name} {version(name)}" for name in packages))
    print("| Size | Data | `l2` | reflr (s) | Fastest peer | Speed-up | Extra memory (MB) |")
    print("|---|---|--:|--:|---|--:|--:|")
    chosen = [workload for workload in WORKLOADS if not kinds or workload[2] in kinds]
    print(*[race(*workload) for workload in chosen], sep="\n")
    for job in (own_costs, slow_jobs, formula, proof_files):
        if not kinds or job.__name__ in kinds:
            job()
