"""The table of kinds of problem. A new kind joins by adding a row to ``KINDS``.

A kind is some options of ``reflr.testing.problems``, and perhaps an edit of what that draws. Kinds
mix freely, unless both decide the same thing.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from random import Random

import numpy as np
from hypothesis import Phase, find, settings
from hypothesis import strategies as st

from reflr.testing import problems

NAMES = ("dose", "age", "pulse", "bmi")  # not in sorted order, so that sorting them would show
LABELS = np.array(["well", "ill", "dead", "lost"])


@dataclass(frozen=True, eq=False)
class Case:
    """The arguments of a problem as plain arrays, which any container can then hold."""

    X: np.ndarray
    y: np.ndarray
    by_row: dict  # the options that have a value for each row
    options: dict
    kinds: tuple = ()
    fault: str = ""  # a pattern for the message, if the input is bad

    @property
    def names(self):
        return NAMES[: self.X.shape[1]]

    @property
    def weights(self):
        given = (x for name, x in self.by_row.items() if name.endswith("weight"))
        return next(given, np.ones(len(self.y)))

    def has(self, *names):
        """Whether it has any of these options, or is of any of these kinds."""
        return any(x in self.kinds or x in self.by_row or self.options.get(x) for x in names)

    def with_rows(self, rows):
        by_row = {name: values[rows] for name, values in self.by_row.items()}
        return replace(self, X=self.X[rows], y=self.y[rows], by_row=by_row)


@dataclass(frozen=True)
class Kind:
    decides: str  # words; two kinds that share one do not mix
    options: dict = field(default_factory=dict)
    edit: Callable = lambda case, row: case  # the row is drawn


def labelled(labels, **options):
    def edit(case, _):
        return replace(case, y=labels[case.y], options=case.options | options)

    return edit


def in_groups(**counts):
    """Deal the rows that take part into clusters or strata, so that each has its share."""

    def edit(case, _):
        turn = np.cumsum(case.weights > 0)
        groups = {name: np.array([*"qwertyui"])[turn % n] for name, n in counts.items()}
        return replace(case, by_row=case.by_row | groups)

    return edit


def in_six_parts(case, _):
    """Six copies, each with sets of its own, so that Dask's thirds and halves split no set."""
    copy = np.arange(6).repeat(len(case.y))
    rng = np.random.default_rng(0)
    case = case.with_rows(np.concatenate([rng.permutation(len(case.y)) for _ in range(6)]))
    sets = np.char.add(np.array([*"qwerty"])[copy], case.by_row["matched"].astype(str))
    return replace(case, by_row=case.by_row | {"matched": sets})


def spoiled(name, value, words):
    """Put a bad value in one row of an input. The message must name its cause and that row."""

    def edit(case, row):
        inputs = {"X": case.X, "y": case.y} | case.by_row
        inputs[name] = inputs[name].astype(object if value is None else type(value))
        inputs[name][(row, -1) if name == "X" else row] = value
        X, y = inputs.pop("X"), inputs.pop("y")
        return replace(case, X=X, y=y, by_row=inputs, fault=rf"({words}).* in row {row}\b")

    return edit


def with_factors(case, row):
    """The first of several columns goes free, so the case is drawn to need no penalty."""
    factors = [0, 1, 0.5, 2][: case.X.shape[1]] if case.X.shape[1] > 1 else [3]
    penalty = {"l2": 1.0, "l1": row % 2 / 4, "penalty_factor": factors, "standardize": True}
    return replace(case, options=case.options | penalty)


def of_one_class(case, _):
    return replace(case, y=0 * case.y, fault="one class")


MISSING = "missing value|NaN"
KINDS = {
    "plain": Kind(""),
    "many classes": Kind("trials offset positive", {"classes": 4}),
    "two scores": Kind("trials offset positive", {"multinomial": True}),
    "ordinal": Kind("trials positive intercept labels", {"classes": 4, "ordinal": True}),
    "matched": Kind("trials intercept design", {"matched": True, "rows": 8}, in_six_parts),
    "bare weights": Kind("weights", {"weights": True}),
    "frequency weights": Kind("weights", {"weights": "frequency"}),
    "sampling weights": Kind("weights", {"weights": "sampling"}),
    "clusters": Kind("design", edit=in_groups(clusters=7)),
    "survey": Kind("design weights intercept", {"weights": "sampling"}, in_groups(strata=2)),
    "trials": Kind("trials labels", {"trials": True}),
    "offset": Kind("offset", {"offset": True}),
    "ridge": Kind("l2", {"l2": True}),
    "lasso": Kind("l1", {"l1": True}),
    "unequal penalties": Kind("l1 l2 columns", edit=with_factors),
    "no intercept": Kind("intercept", {"intercept": False}),
    "raw units": Kind("columns", {"raw_units": True}),
    "many zeros": Kind("zeros", {"sparse": True}),
    "separated": Kind("columns", {"separated": True}),
    "dependent": Kind("columns", {"dependent": True}),
    "text labels": Kind("labels", edit=labelled(LABELS)),
    "first label positive": Kind("labels positive", edit=labelled(LABELS, positive="ill")),
    "flags as labels": Kind("labels positive", edit=labelled(np.array([False, True]))),
    "signs as labels": Kind("labels positive", edit=labelled(np.array([-1, 1]))),
}
# These are edited last, and each is a case's only fault.
BAD_INPUTS = {
    "gap in X": Kind("", edit=spoiled("X", np.nan, MISSING)),
    "infinite X": Kind("", edit=spoiled("X", np.inf, "infinit")),
    "gap in y": Kind("labels", edit=spoiled("y", None, MISSING)),
    "one class": Kind("labels", edit=of_one_class),
    "negative weight": Kind(
        "weights", {"weights": True}, spoiled("sample_weight", -1.0, "negative")
    ),
    "gap in the offset": Kind("offset", {"offset": True}, spoiled("offset", np.nan, MISSING)),
    "too many successes": Kind("trials labels", {"trials": True}, spoiled("y", 99, "more succ")),
}
KINDS |= {name: replace(x, decides=f"{x.decides} fault") for name, x in BAD_INPUTS.items()}


@st.composite
def cases_of(draw, *names):
    """Cases that are of all these kinds."""
    kinds = [kind for name, kind in KINDS.items() if name in names]
    problem = draw(
        problems(**{"rows": 40} | {k: x for kind in kinds for k, x in kind.options.items()})
    )
    given = ["sample_weight", "frequency_weight", "sampling_weight"]
    weights = [name for name in given if getattr(problem, name) is not None][-1:]
    by_row = {name: getattr(problem, name) for name in (*weights, "trials", "offset", "matched")}
    options = {name: getattr(problem, name) for name in ("l2", "l1", "intercept", "multinomial")}
    options |= {"ordinal": True} if problem.ordinal else {}
    case = Case(
        X=problem.X.toarray() if "many zeros" in names else problem.X,
        y=problem.y.astype(int),
        by_row={name: values for name, values in by_row.items() if values is not None},
        options=options,
        kinds=names,
    )
    row = len(case.y) - 1 - draw(st.integers(0, len(case.y) - 1))
    for kind in kinds:
        case = kind.edit(case, row)
    return case


@st.composite
def mixed_cases(draw):
    """Cases of up to four kinds at once, of which about one in eight is bad input."""
    good = st.sampled_from([name for name in KINDS if name not in BAD_INPUTS])
    bad = [draw(st.sampled_from([*BAD_INPUTS]))] if draw(st.integers(0, 7)) == 7 else []
    names, decided = [], set()
    for name in bad + draw(st.lists(good, min_size=1, max_size=4, unique=True)):
        if decided.isdisjoint(words := KINDS[name].decides.split()):
            names.append(name)
            decided.update(words)
    return draw(cases_of(*names))


@cache
def witness(kind):
    """One case of this kind alone, large enough to be ordinary, and the same in every run."""

    def is_ordinary(case):
        return len(case.y) >= 20 and case.X.shape[1] >= 2

    unshrunk = settings(settings.get_profile("thorough"), phases=[Phase.generate])
    return find(cases_of(kind), is_ordinary, settings=unshrunk, random=Random(0))
