"""Time single calls against what a user would call instead: ``python -m tests.benchmark_calls``.

Each call is timed at two sizes, ten times apart, and each side at its defaults. The best of a few
runs counts. A peer in R needs its package, and its time leaves out R's start and its reading.
"""

import argparse
import subprocess
import tempfile
import time
from functools import partial

import numpy as np
import pandas as pd

import reflr

SECONDS_OF_RUNS = 2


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


# Each race returns a function that times reflr, and one that times the peer.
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
    print("| Call | Peer | Rows | reflr (s) | Speed-up |\n|---|---|--:|--:|--:|")
    for name, peer, most_rows, race in RACES:
        if all(word in name for word in options.words):
            for rows in (most_rows // 10, most_rows):
                ours, theirs = map(best_of, race(np.random.default_rng(options.seed), rows))
                cells = name, f"`{peer}`", f"{rows:,}", f"{ours:.2g}", f"{theirs / ours:.1f}"
                print(f"| {' | '.join(cells)} |", flush=True)
