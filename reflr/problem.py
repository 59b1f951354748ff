"""``Problem``: the data and the objective, validated once."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from reflr.arrays import AnyArray, Floats, Matrix, read_only
from reflr.display import Printable, Table
from reflr.errors import InputError
from reflr.inputs.containers import refuse_where, require_same_index, require_type
from reflr.inputs.features import column_names, read_features
from reflr.inputs.labels import encode, encode_many, read_labels
from reflr.inputs.numbers import flag, non_negative, row_counts, row_values, row_weights
from reflr.observations import Observations


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Problem(Printable):
    r"""A logistic regression to be solved: find the :math:`w` and :math:`b` that minimise

    .. math:: F(w, b) = \sum_i s_i \left[\log(1 + e^{z_i}) - y_i z_i\right]
              + \frac{\lambda}{2} \lVert w \rVert^2 + \alpha \lVert w \rVert_1,
              \qquad z = Xw + b + \text{offset}

    A multinomial problem has a :math:`w_k` and a :math:`b_k` for each class, the row loss
    :math:`\log \sum_k e^{z_{ik}} - z_{i y_i}`, and the ridge on every :math:`w_k`.

    A problem is frozen. It does not copy a float64 ``X``, so leave that array unchanged for as
    long as you use the problem. reflr itself never writes to it.

    Args:
        X: The features, one row an observation: a list, an array, a pandas or polars frame, or a
            SciPy sparse matrix. A 1-D ``X`` is one column.
        y: Two distinct labels of any one kind or, with ``trials``, counts of successes.
        sample_weight: :math:`s`. A weight of k equals k copies of the row; a row of weight 0
            takes no part.
        trials: The number of trials in each grouped row.
        offset: A known term of each row's score.
        l2: :math:`\lambda`, the strength of the ridge. scikit-learn's ``C`` is ``1 / l2``.
        l1: :math:`\alpha`, the strength of the lasso. With ``l2`` too, it is the elastic net.
        intercept: Whether to fit :math:`b`. It is never penalised.
        positive: The label that counts as 1. By default it is the last in sorted order.
        multinomial: Whether to fit one score a class, for two or more classes. It goes with
            neither ``trials``, ``offset``, ``l1`` nor ``positive``.

    Attributes:
        X: A float64 array or, for sparse input, a CSR copy.
        y: The position of each label in ``classes`` or, with ``trials``, the successes.
        classes: The labels in sorted order, except that the positive one of two is last.
        feature_names: The names of a frame's columns, else ``None``.

    Raises:
        InputError: With the cause, and the row or column counted from 0.

    >>> Problem([1, 2, 3, 4], ["no", "yes", "no", "yes"], l2=0.5).classes.tolist()
    ['no', 'yes']
    """

    X: Matrix
    y: Floats
    sample_weight: Floats | None
    trials: Floats | None
    offset: Floats | None
    l2: float
    intercept: bool
    classes: AnyArray
    feature_names: tuple[str, ...] | None
    observations: Observations
    l1: float = 0.0
    multinomial: bool = False

    def __init__(
        self,
        X: object,
        y: object,
        *,
        sample_weight: object = None,
        trials: object = None,
        offset: object = None,
        l2: float = 0.0,
        l1: float = 0.0,
        intercept: bool = True,
        positive: object = None,
        multinomial: bool = False,
    ) -> None:
        l2, l1 = non_negative(l2, "l2"), non_negative(l1, "l1")
        intercept, multinomial = flag(intercept, "intercept"), flag(multinomial, "multinomial")
        if multinomial:
            _refuse_with_many_classes(
                l1=l1 or None, trials=trials, offset=offset, positive=positive
            )
        features = read_features(X, or_sparse=True)
        if 0 in features.values.shape:
            hint = " For an intercept alone, pass a column of ones and intercept=False."
            hint = hint if features.values.shape[0] else ""
            raise InputError(f"The data are empty: X has shape {features.values.shape}.{hint}")
        rows = features.values.shape[0]
        weights = None if sample_weight is None else _read_weights(sample_weight, rows)
        offsets = None if offset is None else read_only(row_values(offset, "offset", rows))
        exists = None if weights is None or weights.all() else weights > 0
        totals = None
        if multinomial:
            classes, outcomes = encode_many(read_labels(y, rows), exists)
        elif trials is None:
            classes, outcomes = encode(read_labels(y, rows), exists, positive)
        elif positive is not None:
            raise InputError("positive has no meaning with trials: y counts the successes.")
        else:
            classes, (outcomes, totals) = np.array([0, 1]), _read_groups(y, trials, rows)
        require_same_index(X=X, y=y, sample_weight=sample_weight, trials=trials, offset=offset)

        observations = Observations(
            X=features.values,
            y=read_only(outcomes),
            source=None,
            weight_factors=() if weights is None else (weights,),
            offset=offsets,
            l2=l2,
            intercept=intercept,
            resolution=features.resolution,
            l1=l1,
        )
        if multinomial:  # contrasts with a rare class would all share its uncertainty
            commonest = int(np.bincount(outcomes.astype(np.intp), weights).argmax())
            observations = replace(observations, classes=len(classes), baseline=commonest)
        if exists is not None:
            observations = observations.take(np.flatnonzero(exists))
        if totals is not None:
            observations = _ungroup(observations, totals if exists is None else totals[exists])
        vars(self).update(
            X=features.values,
            y=read_only(outcomes),
            sample_weight=weights,
            trials=totals,
            offset=offsets,
            l2=l2,
            intercept=intercept,
            classes=read_only(classes),
            feature_names=features.names,
            observations=observations,
            l1=l1,
            multinomial=multinomial,
        )

    @property
    def term_names(self) -> list[str]:
        """The names of the columns, then ``intercept`` if there is one."""
        return column_names(self.feature_names, self.X.shape[1]) + ["intercept"] * self.intercept

    @property
    def parameter_names(self) -> list[str]:
        """:attr:`term_names` or, for a multinomial problem, each ``class:term`` class by class."""
        terms = self.term_names
        if not self.multinomial:
            return terms
        return [f"{label}:{term}" for label in self.classes.tolist() for term in terms]

    def with_penalty(self, *, l2: float | None = None, l1: float | None = None) -> "Problem":
        """The same data under another ``l2``, ``l1`` or both. Nothing is copied or read again."""
        l2 = self.l2 if l2 is None else non_negative(l2, "l2")
        l1 = self.l1 if l1 is None else non_negative(l1, "l1")
        if self.multinomial:
            _refuse_with_many_classes(l1=l1 or None)
        changed = copy(self)
        vars(changed).update(l2=l2, l1=l1, observations=replace(self.observations, l2=l2, l1=l1))
        return changed

    def _table(self) -> Table:
        given = {"weights": self.sample_weight, "trials": self.trials, "offset": self.offset}
        classes = ["classes", f"{len(self.classes):,}"]
        rows = [
            ["columns", f"{self.X.shape[1]:,}"],
            classes if self.multinomial else ["positive class", repr(self.classes.tolist()[-1])],
            ["intercept", "yes" if self.intercept else "no"],
            ["l2", f"{self.l2:g}"],
            *([["l1", f"{self.l1:g}"]] if self.l1 else []),
            *([name, "yes"] for name, values in given.items() if values is not None),
        ]
        return Table("Logistic regression problem", ["rows", f"{len(self.y):,}"], rows)


def require_problem(problem: object) -> None:
    """Catch the call that passes ``X`` where a problem belongs."""
    require_type(problem, Problem)


def renamed(problem: Problem, names: Sequence[str]) -> Problem:
    """The same problem with these names for its columns."""
    changed = copy(problem)
    vars(changed)["feature_names"] = tuple(names)
    return changed


def _refuse_with_many_classes(**options: object) -> None:
    reasons = {
        "l1": "reflr fits the lasso for two classes only. Use l2.",
        "trials": "Give each class of a group its own row, with its count as the sample_weight.",
        "offset": "One number added to every class's score would change nothing.",
        "positive": "No class is the positive one. See Model.contrasts for a baseline.",
    }
    for name, value in options.items():
        if value is not None:
            raise InputError(f"{name} does not go with multinomial=True. {reasons[name]}")


def _read_weights(sample_weight: object, rows: int) -> Floats:
    weights = row_weights(sample_weight, "sample_weight", rows)
    if not weights.any():
        raise InputError("The data are empty: every sample_weight is zero.")
    return read_only(weights)


def _read_groups(y: object, trials: object, rows: int) -> tuple[Floats, Floats]:
    successes, totals = row_counts(y, "y", rows), row_counts(trials, "trials", rows)
    refuse_where(successes > totals, "y", "more successes than trials")
    return successes, read_only(totals)


def _ungroup(groups: Observations, trials: Floats) -> Observations:
    """k successes in m trials become a positive row of weight k and a negative one of m − k."""
    counts = np.column_stack([trials - groups.y, groups.y])
    group, label = np.nonzero(counts)
    if not label.any() or label.all():
        absent = "failure" if label.any() else "success"
        raise InputError(f"y has one class only: no row of positive weight has a {absent}.")
    split = groups.take(group)
    factors = (*split.weight_factors, counts[group, label])
    return replace(split, y=label.astype(np.float64), weight_factors=factors)
