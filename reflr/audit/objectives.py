"""Check a hand-written loss and gradient against SymPy's, and name the slip."""

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from reflr import oracles
from reflr.arrays import Floats, floats
from reflr.display import Printable, Table
from reflr.errors import InputError
from reflr.inputs.numbers import any_reals, flag, non_negative
from reflr.problem import Problem

Input = tuple[list[float], list[list[float]], list[float]]  # w, X, y

_X = [[1.0, 2.0], [1.0, -1.0], [1.0, 0.5]]
ORDINARY: list[Input] = [
    ([0.5, -0.25], _X, [1.0, 0.0, 0.0]),
    (
        [-1.0, 2.0, 0.75],
        [[0.5, 1, -2], [3, 0, 1], [-1, -1, 0.25], [2, 1.5, 0], [0, 2, 1]],
        [0, 1, 1, 0, 1],
    ),
    ([0.0, 0.0], _X, [0.0, 1.0, 1.0]),
]
EXTREME: list[Input] = [
    ([size], [[1.0], [-1.0]], y)
    for size in (7.0, 12.0, 20.0, 40.0, 800.0)
    for y in ([1.0, 0.0], [0.0, 1.0])
]

ADVICE = {
    "sign": "It has the wrong sign. The loss is minus the log-likelihood; the residual is p - y.",
    "sum for mean": "It sums over the rows. Divide by their number.",
    "mean for sum": "It takes the mean over the rows, where the sum was asked for.",
    "labels flipped": "It treats 0 as the positive label.",
    "penalty missing": "It leaves out the penalty.",
    "penalty scale": "Its penalty is off by a factor of 2, or of the number of rows.",
    "log base": "It uses a logarithm other than the natural one.",
    "constant factor": "It is off by a constant factor.",
    "shape": "It returns the wrong shape.",
    "raises": "It raises on ordinary input.",
    "wrong": "It is not one of the usual slips.",
    "overflow": "It is right on ordinary scores, but overflows or takes log(0) on large ones.",
    "clipping": "It clips, cuts off or pads its values, which shows most on large scores.",
}


@dataclass(frozen=True)
class Slip:
    """What is wrong with the ``"loss"`` or the ``"gradient"``, and an input that shows it."""

    function: str
    kind: str
    w: list[float]
    X: list[list[float]]
    y: list[float]
    expected: Floats
    got: Floats | str

    @property
    def snippet(self) -> str:
        """The call that reproduces it."""
        arrays = (f"np.array({part})" for part in (self.w, self.X, [int(y) for y in self.y]))
        return f"{self.function}({', '.join(arrays)})"


@dataclass(frozen=True, repr=False, eq=False)
class ObjectiveReport(Printable):
    """The first slip in each of the two functions."""

    slips: tuple[Slip, ...]

    @property
    def ok(self) -> bool:
        """Whether both are right."""
        return not self.slips

    def _table(self) -> Table:
        def shown(values: Floats | str) -> str:
            return values if isinstance(values, str) else np.array2string(values, precision=5)

        rows = [[s.function, s.kind, shown(s.expected), shown(s.got)] for s in self.slips]
        notes = [
            line
            for s in self.slips
            for line in (f"{s.function}: {ADVICE[s.kind]}", f"  {s.snippet}")
        ]
        if self.ok:
            return Table("Right: the loss and the gradient equal SymPy's", [], [])
        return Table("Wrong", ["", "slip", "expected", "got"], rows, notes)


def objective(
    loss: Callable[..., Any], gradient: Callable[..., Any], *, mean: bool = True, l2: float = 0.0
) -> ObjectiveReport:
    """Check ``loss(w, X, y)`` and ``gradient(w, X, y)``, on labels 0 and 1 and scores ``X @ w``.

    There is no separate intercept: it would be a column of ``X``. The expected loss is the
    objective F with this ``l2`` on all of ``w``, over the number of rows if ``mean`` is set.
    """
    mean, l2 = flag(mean, "mean"), non_negative(l2, "l2")
    found = (_slip("loss", loss, mean, l2), _slip("gradient", gradient, mean, l2))
    return ObjectiveReport(tuple(slip for slip in found if slip))


def _slip(name: str, fn: Callable[..., Any], mean: bool, l2: float) -> Slip | None:
    if not callable(fn):
        raise InputError(f"{name} must be a function, but is {fn!r}.")
    answers = [_answer(fn, each) for each in ORDINARY]
    for case in ORDINARY + EXTREME:
        expected, got = _truth(name, case, mean, l2), _answer(fn, case)
        if _agrees(got, expected):
            continue
        if case in EXTREME or _agrees(got, expected, within=1e-3):  # as with log(p + 1e-6)
            kind = "overflow" if isinstance(got, str) or not np.isfinite(got).all() else "clipping"
        elif isinstance(got, str) or got.size != expected.size:
            kind = "raises" if isinstance(got, str) else "shape"
        else:
            slips = _usual_slips(name, mean, l2, floats(got).ravel()[0] / expected.ravel()[0])
            matches = (
                kind for kind, wrong in slips if all(map(_agrees, answers, map(wrong, ORDINARY)))
            )
            kind = next(matches, "wrong")
        return Slip(name, kind, *case, expected, got)
    return None


def _usual_slips(
    name: str, mean: bool, l2: float, ratio: float
) -> Iterator[tuple[str, Callable[[Input], Floats]]]:
    """Each slip, with what it would give."""
    yield "sign", lambda case: -_truth(name, case, mean, l2)
    yield "sum for mean" if mean else "mean for sum", lambda case: _truth(name, case, not mean, l2)
    yield "sign", lambda case: -_truth(name, case, not mean, l2)
    yield "labels flipped", lambda c: _truth(name, (c[0], c[1], [1 - y for y in c[2]]), mean, l2)
    yield "penalty missing", lambda case: _truth(name, case, mean, 0.0)
    for factor in (2, 0.5):
        yield "penalty scale", partial(_truth, name, mean=mean, l2=factor * l2)
    for factor in (1, 2):
        yield "penalty scale", partial(_with_penalty_per_row, name, mean, factor * l2)
    if not ratio:
        return
    is_a_base = any(math.isclose(ratio * math.log(base), 1, rel_tol=1e-6) for base in (2, 10))
    yield (
        "log base" if is_a_base else "constant factor",
        lambda c: ratio * _truth(name, c, mean, l2),
    )


def _with_penalty_per_row(name: str, mean: bool, l2: float, case: Input) -> Floats:
    return _truth(name, case, mean, l2 * len(case[2]))


def _truth(name: str, case: Input, mean: bool, l2: float) -> Floats:
    w, X, y = case
    exact = getattr(oracles, name)(Problem(X, y, l2=l2, intercept=False), w, 20)
    return floats(np.array(exact, dtype=np.float64) / (len(y) if mean else 1))


def _answer(fn: Callable[..., Any], case: Input) -> Floats | str:
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        try:
            w, X, y = case
            return any_reals(fn(np.array(w, float), np.array(X, float), np.array(y, int)), "It")
        except Exception as error:
            return f"{type(error).__name__}: {error}"[:60]


def _agrees(got: Floats | str, expected: Floats, within: float = 1e-6) -> bool:
    if isinstance(got, str) or got.size != expected.size:
        return False
    return bool(np.allclose(got.ravel(), expected.ravel(), rtol=within, atol=within / 1000))
