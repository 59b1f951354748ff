"""The package as a whole: what it loads, what it ships and its command."""

import subprocess
import sys

import numpy as np
from sklearn.datasets import load_iris

from reflr import datasets


def python(*arguments):
    return subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, check=True
    ).stdout


def test_importing_and_an_ordinary_fit_load_nothing_heavy():
    loaded = python(
        "-c",
        "import sys, reflr; reflr.fit(reflr.Problem([1, 2, 3, 4], [0, 1, 0, 1]));"
        "print(*sys.modules)",
    )
    assert not {"sympy", "flint", "matplotlib", "sklearn", "pandas"} & set(loaded.split())


def test_iris_has_fishers_values():
    iris, theirs = datasets.iris(), load_iris()
    np.testing.assert_array_equal(iris.X, theirs.data)
    np.testing.assert_array_equal(iris.y, theirs.target)
    assert list(iris.feature_names) == theirs.feature_names
    assert list(iris.class_names) == theirs.target_names.tolist()


def test_the_demo_fits_one_screen():
    screen = python("-m", "reflr", "demo")
    assert all(words in screen for words in ("6. Predict", "complete separation", "Proved"))
    assert len(screen.splitlines()) <= 24
    assert max(map(len, screen.splitlines())) <= 80
