"""An exercise tells a slip from a right answer. The lessons' own solutions are marked in CI."""

import numpy as np
import pytest

from reflr import InputError
from reflr.exercises import mark


def named(name, function):
    function.__name__ = name
    return function


def total_gradient(w, X, y):
    return X.T @ (1 / (1 + np.exp(-X @ w)) - y)


def in_place(features):
    features -= features.mean(axis=0)
    return features / features.std(axis=0)


@pytest.mark.parametrize(
    ("name", "function", "words"),
    [
        ("gradient", lambda w, X, y: total_gradient(w, X, y) / len(y), "Right"),
        ("gradient", lambda *given: total_gradient(*given), "asks for the mean"),
        ("gradient", lambda w, X, y: -total_gradient(w, X, y) / len(y), "sign is reversed"),
        ("gradient", lambda w, X, y: X @ w, "the shape (2,), not (3,)"),
        ("gradient", lambda w, X, y: X * y, "gave ValueError"),
        ("sgd", lambda X, y, rate, order: None, "Not written yet"),
        ("standardise", in_place, "overwrites its argument features"),
        ("standardise", lambda features: in_place(features.copy()), "Right"),
        ("row_loss", lambda z, y: np.logaddexp(0, z) - y * z, "wrong on this trial"),
        ("row_loss", lambda z, y: np.logaddexp(0, (1 - 2 * y) * z), "Right"),
        ("softmax", lambda z: np.exp(z) / np.exp(z).sum(axis=1, keepdims=True), "overflows"),
        ("radius", lambda w, X, y: np.inf, "wrong on this trial"),
    ],
)
def test_an_answer_gets_its_mark(name, function, words):
    result = mark(named(name, function))
    assert words in str(result)
    assert result.ok == (words == "Right")


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'standardise'"):
        mark(named("standardize", lambda features: features))
