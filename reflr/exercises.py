"""The lessons' coding exercises, which mark themselves. Together they build logistic regression.

In all of them ``X`` has a row for each flower and ends in a column of ones, so the last entry of
``w`` is the intercept. ``y`` holds labels of 0 and 1.
"""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from reflr import datasets, gradient, hessian, likelihood, normalizers, penalty, sigmoid, softmax
from reflr.display import Printable, Table, listing, nearest
from reflr.errors import InputError
from reflr.numerics.arrays import Floats, Indices, floats, with_ones

__all__ = ["Mark", "mark"]

TOLERANCE = 1e-8  # of each number: any order of the same arithmetic is well within it
NOISE = 1e-12  # of the largest number, for one that should be 0
Arguments = dict[str, Any]


@dataclass(frozen=True, repr=False)
class Mark(Printable):
    """How an answer to an exercise fared.

    Attributes
    ----------
    ok : bool
        Whether it is right on every trial.
    verdict : str
        One sentence.
    notes : tuple of str
        The first trial that it failed, and a hint if there is one.

    Examples
    --------
    >>> import reflr.exercises
    >>> def sigmoid(z): ...
    >>> reflr.exercises.mark(sigmoid).ok
    False
    """

    ok: bool
    verdict: str
    notes: tuple[str, ...] = ()

    def _table(self) -> Table:
        return Table(self.verdict, [], [], self.notes)


def mark(function: Callable[..., Any]) -> Mark:
    """Try a function on a few inputs, smallest first. Its name says which exercise it answers.

    Parameters
    ----------
    function : callable
        Named and called as its lesson says.

    Returns
    -------
    Mark

    Raises
    ------
    InputError
        If no exercise has its name.

    Examples
    --------
    >>> import numpy as np
    >>> import reflr.exercises
    >>> def sigmoid(z):
    ...     return 1 / (1 + np.exp(-z))
    >>> reflr.exercises.mark(sigmoid)
    Right: sigmoid passes every trial.
    """
    name = getattr(function, "__name__", "")
    if name not in _SOLUTIONS:
        known = listing(list(_SOLUTIONS), most=len(_SOLUTIONS))
        raise InputError(
            f"No exercise is named {name!r}.{nearest(name, _SOLUTIONS)} They are {known}."
        )
    for arguments in _trials(name):
        if fault := _fault(function, arguments, floats(_SOLUTIONS[name](**arguments))):
            return Mark(False, fault[0], fault[1:])
    return Mark(True, f"Right: {name} passes every trial.")


@np.errstate(all="ignore")
def _fault(function: Callable[..., Any], arguments: Arguments, right: Floats) -> tuple[str, ...]:
    name = function.__name__
    given = deepcopy(arguments)
    trial = [f"  {key} = {_shown(value)}" for key, value in arguments.items()]
    try:
        if (answer := function(*given.values())) is None:
            return (f"Not written yet: {name} returns nothing.",)
        got = floats(answer)
    except Exception as error:
        return f"Not yet: {name} gave {type(error).__name__}: {error}", "It was given", *trial
    if changed := [key for key in given if not np.array_equal(given[key], arguments[key])]:
        return (f"Not yet: {name} overwrites its argument {changed[0]}. Work on a copy.",)
    if got.shape != right.shape:
        return f"Not yet: {name} should give the shape {right.shape}, not {got.shape}.", *trial
    # The exercise on rounding is about just those numbers that are tiny beside the others.
    floor = (
        0 if name == "row_loss" else NOISE * np.abs(right).max(where=np.isfinite(right), initial=0)
    )
    if np.allclose(got, right, TOLERANCE, floor):
        return ()
    outcome = f"  expected {_shown(right)}", f"  but got  {_shown(got)}"
    hints = _hints(got, right, len(arguments.get("X", "x")))
    return f"Not yet: {name} is wrong on this trial.", *trial, *outcome, *hints


def _hints(got: Floats, right: Floats, rows: int) -> Iterator[str]:
    slips = {
        -1.0: "The sign is reversed.",
        rows: "That is the sum over the rows, and the exercise asks for the mean.",
        1 / rows: "That is divided by the number of rows once too often.",
        rows**0.5: "That comes from the mean loss, and this formula needs the sum.",
    }
    yield from (hint for by, hint in slips.items() if np.allclose(got, by * right, TOLERANCE, 0))
    if not np.isfinite(got[np.isfinite(right)]).all():
        yield "Look for an exponential that overflows, or the logarithm of 0."


def _shown(value: Any) -> str:
    return " ".join(
        np.array2string(np.asarray(value), precision=9, threshold=9, edgeitems=2).split()
    )


def _trials(name: str) -> Iterator[Arguments]:
    """Three rows that can be done by hand, and then versicolor against virginica."""
    if name in _OF_SCORES:
        yield from _OF_SCORES[name]
        return
    iris = datasets.iris()
    by_hand = floats([[-1], [1], [2]]), floats([0, 1, 0])
    flowers = normalizers.z_score(iris.X[50:]).apply(iris.X[50:]), floats(iris.y[50:] - 1)
    for (features, y), steps in ((by_hand, 1), (by_hand, 2), (flowers, 7)):
        X = with_ones(features)
        order = np.random.default_rng(0).permutation(len(y) * steps) % len(y)
        known = {"X": X, "y": y, "w": np.linspace(0.5, -1, X.shape[1]), "order": order}
        known |= {"rate": 0.5, "strength": 0.1, "steps": steps, "features": 3 * features + 5}
        if name == "radius":  # far from the optimum there is no bound, and near it there is
            known["w"] = _newton(X, y, min(2 * steps - 2, 8))
        code = _SOLUTIONS[name].__code__
        yield {key: known[key] for key in code.co_varnames[: code.co_argcount]}


def _gradient(w: Floats, X: Floats, y: Floats) -> Floats:
    return floats(gradient.gradient(X, y, w) / len(X))


def _hessian(w: Floats, X: Floats) -> Floats:
    return floats(hessian.hessian(X, w) / len(X))


def _all_but_the_intercept(w: Floats) -> Floats:
    return floats(np.arange(len(w)) < len(w) - 1)


def _ista(X: Floats, y: Floats, strength: float, rate: float, steps: int) -> Floats:
    w = np.zeros(X.shape[1])
    for _ in range(steps):
        threshold = rate * strength * _all_but_the_intercept(w)
        w = penalty.soft_threshold(w - rate * _gradient(w, X, y), threshold)
    return w


def _sgd(X: Floats, y: Floats, rate: float, order: Indices) -> Floats:
    w = np.zeros(X.shape[1])
    for i in order:
        w = w - rate * _gradient(w, X[[i]], y[[i]])
    return w


def _newton(X: Floats, y: Floats, steps: int) -> Floats:
    w = np.zeros(X.shape[1])
    for _ in range(steps):
        w = w - np.linalg.solve(_hessian(w, X), _gradient(w, X, y))
    return w


def _radius(w: Floats, X: Floats, y: Floats) -> float:
    inverse = np.linalg.inv(len(X) * _hessian(w, X))
    g = len(X) * _gradient(w, X, y)
    nu = np.sqrt(g @ inverse @ g)
    R = np.sqrt((X @ inverse * X).sum(axis=1).max())
    return float(-np.log1p(-nu * R) / R) if nu * R < 1 else np.inf


def _sandwich(w: Floats, X: Floats, y: Floats) -> Floats:
    influences = gradient.residual(X @ w, y)[:, None] * X @ np.linalg.inv(len(X) * _hessian(w, X))
    return floats(influences.T @ influences)


_SOLUTIONS: dict[str, Callable[..., Any]] = {
    "sigmoid": sigmoid.sigmoid,
    "mean_loss": lambda w, X, y: likelihood.row_loss(X @ w, y).mean(),
    "gradient": _gradient,
    "hessian": _hessian,
    "descend": lambda X, y, rate, steps: _ista(X, y, 0, rate, steps),
    "standardise": lambda features: normalizers.z_score(features).apply(features),
    "sgd": _sgd,
    "newton": _newton,
    "ridge_gradient": lambda w, X, y, strength: (
        _gradient(w, X, y) + strength * w * _all_but_the_intercept(w)
    ),
    "row_loss": likelihood.row_loss,
    "radius": _radius,
    "softmax": softmax.softmax,
    "ista": _ista,
    "standard_errors": lambda w, X: np.sqrt(np.linalg.inv(len(X) * _hessian(w, X)).diagonal()),
    "sandwich": _sandwich,
}
_OF_SCORES: dict[str, list[Arguments]] = {
    "sigmoid": [{"z": floats([-2, 0, 1])}, {"z": np.linspace(-10, 10, 9)}],
    "row_loss": [
        {"z": floats([-size, size] * 2), "y": floats([0, 0, 1, 1])} for size in (2, 40, 800)
    ],
    "softmax": [
        {"z": floats([[0, 1, 2], [1, 1, -1]]) + shift} for shift in (0, 1000, [[0], [-1000]])
    ],
}
