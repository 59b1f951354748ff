"""Time single calls against what a user would call instead: ``python -m tests.benchmark_calls``.

Each call is timed at two sizes, ten times apart, and each side at its defaults. The best of a few
runs counts. A peer in R needs its package, and its time leaves out R's start and its reading.
"""

import argparse
import subprocess
import tempfile
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import sparse, special
from sklearn import linear_model, metrics, preprocessing

import reflr
from reflr import estimator

SECONDS_OF_RUNS = 1
FORMULA = "died ~ age * treated + weight + ward"


def timed(call):
    """A function that makes the call and returns its seconds."""

    def seconds():
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    return seconds


def timed_in_r(frame, setup, call):
    """The same for R code, to which the frame is ``d``."""

    def seconds():
        with tempfile.NamedTemporaryFile(suffix=".csv") as file:
            frame.to_csv(file.name, index=False)
            code = f"""
                d <- read.csv("{file.name}"); suppressMessages({{{setup}}})
                for (run in 1:20) {{
                  start <- Sys.time(); {call}
                  took <- c(if (run > 1) took, as.numeric(Sys.time() - start, units = "secs"))
                  if (sum(took) > {SECONDS_OF_RUNS}) break
                }}
                cat("", min(took))"""
            return float(subprocess.check_output(["Rscript", "-e", code], text=True).split()[-1])

    return seconds


def best_of(seconds):
    start, times = time.perf_counter(), [seconds()]
    while time.perf_counter() - start < SECONDS_OF_RUNS:
        times.append(seconds())
    return min(times)


def framed(X, **columns):
    return pd.DataFrame(X).add_prefix("x").assign(**columns)


def latent(rng, rows, columns):
    """Normal columns, and their score with logistic noise."""
    X = rng.standard_normal((rows, columns))
    return X, X.sum(axis=1) / np.sqrt(columns) + rng.logistic(size=rows)


def cohort(rng, rows):
    frame = pd.DataFrame({"age": rng.integers(18, 95, rows), "weight": rng.normal(75, 12, rows)})
    frame["treated"], frame["ward"] = rng.integers(0, 2, rows), rng.choice([*"ABCDEFG"], rows)
    frame["hospital"], frame["patient"] = rng.integers(0, 300, rows), np.arange(rows) // 50
    risk = (frame.age - 70) / 30 - frame.treated / 2 + rng.logistic(size=rows)
    return frame.assign(died=1 * (risk > 0))


def both(ours, theirs, *arguments):
    return timed(partial(ours, *arguments)), timed(partial(theirs, *arguments))


# Each race returns a function that times reflr, and one that times the peer.
def on_scores(ours, theirs, rng, rows):
    return both(ours, theirs, rng.normal(0, 4, (rows, 10)))


def standardised(X):
    return reflr.normalizers.z_score(X).apply(X)


def ranking(rng, rows):
    X, score = latent(rng, rows, 1)
    return both(
        lambda y, z: reflr.metrics.auc(y, scores=z), metrics.roc_auc_score, score > 0, X[:, 0]
    )


def ranking_with_interval(rng, rows):
    X, score = latent(rng, rows, 1)
    return (
        timed(lambda: reflr.metrics.auc_interval(score > 0, scores=X[:, 0])),
        timed_in_r(
            framed(X, y=1 * (score > 0)), "library(pROC)", "ci.auc(d$y, d$x0, quiet = TRUE)"
        ),
    )


def estimators(name, classes, rng, rows):
    X, score = latent(rng, rows, 40)
    y = pd.qcut(score, classes, labels=False)
    return both(getattr(estimator, name)().fit, getattr(linear_model, name)().fit, X, y)


def short_texts(rng, rows):
    ranks = np.exp(rng.uniform(0, np.log(2 * rows), 10 * rows)).astype(np.int32)  # Zipf's law
    X = sparse.csr_array((np.ones(10 * rows), (np.arange(10 * rows, dtype=np.int32) // 10, ranks)))
    y = X @ (rng.normal(size=X.shape[1]) * (rng.random(X.shape[1]) < 0.2)) > rng.logistic(size=rows)
    settings = {"C": 10, "l1_ratio": 1, "solver": "liblinear", "tol": 1e-6, "max_iter": 1000}
    ours, theirs = (each.LogisticRegression(**settings) for each in (estimator, linear_model))
    return both(ours.fit, theirs.fit, X, y)


def predictions(rng, rows):
    frame = cohort(rng, max(rows, 500))
    model = reflr.fit(reflr.Problem.from_formula(FORMULA, frame))
    return both(model.predict_proba, smf.logit(FORMULA, frame).fit(disp=0).predict, frame[:rows])


def tables(rng, rows, **options):
    frame = cohort(rng, rows)
    return both(
        lambda: str(reflr.infer(reflr.Problem.from_formula(FORMULA, frame), **options)),
        lambda: str(smf.logit(FORMULA, frame).fit(disp=0).summary()),
    )


def tables_by_class(rng, rows):
    X, score = latent(rng, rows, 10)
    y = pd.qcut(score, 6, labels=False)
    return both(
        lambda: reflr.infer(reflr.Problem(X, y, multinomial=True)),
        lambda: sm.MNLogit(y, sm.add_constant(X)).fit(disp=0).conf_int(),
    )


def clustered(rng, rows):
    frame = cohort(rng, rows)
    errors = {"cov_type": "cluster", "cov_kwds": {"groups": frame.hospital}}
    return both(
        lambda: reflr.infer(reflr.Problem.from_formula(FORMULA, frame, clusters="hospital")),
        lambda: smf.logit(FORMULA, frame).fit(disp=0, **errors).bse,
    )


def fixed_effects(rng, rows):
    from pyfixest import feglm

    frame = cohort(rng, rows)
    read = partial(reflr.Problem.from_formula, "died ~ age + weight + C(patient)", frame)
    return both(
        lambda: reflr.infer(read(), intervals="wald"),
        lambda: feglm("died ~ age + weight | patient", frame, family="logit", vcov="iid").tidy(),
    )


def questions(ours, theirs, rng, rows):
    frame, formula = cohort(rng, rows), FORMULA.replace("*", "+")
    table = reflr.infer(reflr.Problem.from_formula(formula, frame), intervals="wald")
    return timed(partial(ours, table)), timed(
        partial(theirs, smf.logit(formula, frame).fit(disp=0))
    )


def standardised_risks(fit):
    frame = fit.model.data.frame
    for value in (0, 1):
        fit.get_prediction(frame.assign(treated=value), average=True).conf_int()


def joint_test(fit):
    return fit.llf - smf.logit("died ~ age + treated", fit.model.data.frame).fit(disp=0).llf


def firth(columns, noise, rng, rows):
    X = rng.standard_normal((rows, columns))
    y = 1 * (X.sum(axis=1) / np.sqrt(columns) > noise * rng.logistic(size=rows))
    peer = "vcov(glm(y ~ ., binomial, d, method = 'brglmFit', maxit = 1000))"
    return (
        timed(lambda: reflr.infer(reflr.Problem(X, y), firth=True, intervals="wald")),
        timed_in_r(framed(X, y=y), "library(brglm2)", peer),
    )


def one_epoch(rng, rows):
    X, score = latent(rng, rows, 20)

    def loop(X, y):
        w = np.zeros(X.shape[1])
        for i in rng.permutation(rows):
            w -= 0.01 * (special.expit(w @ X[i]) - y[i]) * X[i]

    def by_reflr(X, y):
        reflr.train(reflr.Problem(X, y), reflr.optimizers.sgd, steps=1, rate=0.01)

    return both(by_reflr, loop, X, 1.0 * (score > 0))


def matched_sets(rng, rows, size):
    X, score = latent(rng, rows, 10)
    sets = np.arange(rows) // size
    y = (score + rng.standard_normal(rows)[sets] > 0).astype(int)
    terms = " + ".join(framed(X).columns)
    peer = f"clogit(y ~ {terms} + strata(set), d)"
    return (
        timed(lambda: reflr.infer(reflr.Problem(X, y, matched=sets), intervals="wald")),
        timed_in_r(framed(X, y=y, set=sets), "library(survival)", peer),
    )


def ordered_levels(rng, rows, levels):
    X, score = latent(rng, rows, 20)
    y = pd.qcut(score, levels, labels=False)
    setup = "library(ordinal); d$y <- ordered(d$y)"
    return (
        timed(lambda: reflr.infer(reflr.Problem(X, y, ordinal=True), intervals="wald")),
        timed_in_r(framed(X, y=y), setup, "clm(y ~ ., data = d)"),
    )


def crossed(rng, rows):
    X = rng.standard_normal((rows, 500))
    y = (X[:, :20].sum(axis=1) / 4 + rng.logistic(size=rows) > 0).astype(int)
    setup = "library(glmnet); X <- as.matrix(d[1:500])"
    peer = "cv.glmnet(X, d$y, family = 'binomial', nlambda = 50, lambda.min.ratio = 1e-3)"
    return (
        timed(lambda: reflr.cross_validate(reflr.Problem(X, y, standardize=True))),
        timed_in_r(framed(X, y=y), setup, peer),
    )


def validated(rng, rows):
    X, score = latent(rng, rows, 15)
    peer = "validate(lrm(y ~ ., d, x = TRUE, y = TRUE), B = 200)"
    return (
        timed(lambda: reflr.validate(reflr.Problem(X, score > 0))),
        timed_in_r(framed(X, y=1 * (score > 0)), "library(rms)", peer),
    )


# The call, its peer, the larger number of rows, and the race.
RACES = [
    (
        "`sigmoid`, 10 columns",
        "SciPy",
        10**6,
        partial(on_scores, reflr.sigmoid.sigmoid, special.expit),
    ),
    (
        "`softmax`, 10 classes",
        "SciPy",
        10**6,
        partial(on_scores, reflr.softmax.softmax, partial(special.softmax, axis=1)),
    ),
    (
        "`z_score`, 10 columns",
        "scikit-learn",
        10**6,
        partial(on_scores, standardised, preprocessing.StandardScaler().fit_transform),
    ),
    ("`auc`", "scikit-learn", 10**6, ranking),
    ("`auc_interval`", "pROC", 10**5, ranking_with_interval),
    (
        "The estimator, 40 columns",
        "scikit-learn",
        10**5,
        partial(estimators, "LogisticRegression", 2),
    ),
    ("The same, 8 classes", "scikit-learn", 20_000, partial(estimators, "LogisticRegression", 8)),
    (
        "`LogisticRegressionCV`",
        "scikit-learn",
        20_000,
        partial(estimators, "LogisticRegressionCV", 2),
    ),
    ("A weak lasso on texts of 10 words", "liblinear", 5_000, short_texts),
    ("Predictions by a formula, few rows", "statsmodels", 10, predictions),
    ("The same, many", "statsmodels", 300_000, predictions),
    ("A formula's table with profiles, few rows", "statsmodels' Wald", 5_000, tables),
    ("The same, many", "statsmodels' Wald", 300_000, tables),
    ("The same with Wald's intervals", "statsmodels", 300_000, partial(tables, intervals="wald")),
    ("The same with cluster errors", "statsmodels", 300_000, clustered),
    ("A table of 6 classes with profiles", "statsmodels' Wald", 20_000, tables_by_class),
    ("A fixed effect for each 50 rows", "pyfixest", 500_000, fixed_effects),
    (
        "`effects`",
        "statsmodels",
        10**5,
        partial(questions, lambda t: t.effects(), lambda f: f.get_margeff(dummy=True)),
    ),
    (
        "`margins`",
        "statsmodels",
        10**5,
        partial(questions, lambda t: t.margins({"treated": [0, 1]}), standardised_risks),
    ),
    (
        "`test`",
        "statsmodels",
        10**5,
        partial(questions, lambda t: t.test(["weight", "ward"]), joint_test),
    ),
    (
        "`diagnostics`",
        "statsmodels",
        10**5,
        partial(questions, lambda t: t.diagnostics(), lambda f: f.get_influence().cooks_distance),
    ),
    ("Firth, 20 columns", "brglm2", 10_000, partial(firth, 20, 1)),
    ("Firth, 10 columns, separated", "brglm2", 2_000, partial(firth, 10, 0)),
    ("An epoch of `sgd`", "A NumPy loop", 50_000, one_epoch),
    ("Conditional table, sets of 4", "clogit", 200_000, partial(matched_sets, size=4)),
    ("Conditional table, sets of 30", "clogit", 150_000, partial(matched_sets, size=30)),
    ("Ordinal table, 5 levels", "clm", 200_000, partial(ordered_levels, levels=5)),
    ("Ordinal table, 200 levels", "clm", 20_000, partial(ordered_levels, levels=200)),
    ("`cross_validate`, 500 columns", "cv.glmnet", 10_000, crossed),
    ("`validate`, 15 columns", "rms::validate", 10_000, validated),
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only calls with all of these, such as Ordinal")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Call | Peer | Rows | reflr (s) | Speed-up |\n|---|---|--:|--:|--:|")
    for name, peer, most_rows, race in RACES:
        if all(word in name for word in options.words):
            sizes = most_rows // 10, most_rows
            times = [[*map(best_of, race(np.random.default_rng(options.seed), n))] for n in sizes]
            columns = (
                [f"{rows:,}" for rows in sizes],
                [f"{ours:.2g}" for ours, _ in times],
                [f"{theirs / ours:.1f}" for ours, theirs in times],
            )
            print(f"| {' | '.join([name, peer, *map(' / '.join, columns)])} |", flush=True)
