"""``Problem``: the data and the objective, validated once."""

from dataclasses import dataclass, replace

import numpy as np

from reflr.arrays import AnyArray, Floats, read_only
from reflr.display import Printable, Table
from reflr.errors import InputError
from reflr.inputs.containers import refuse_where, require_same_index, require_type
from reflr.inputs.features import column_names, read_features
from reflr.inputs.labels import encode, read_labels
from reflr.inputs.numbers import flag, non_negative, row_counts, row_values, row_weights
from reflr.observations import Observations


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Problem(Printable):
    r"""A logistic regression to be solved: find the :math:`w` and :math:`b` that minimise

    .. math:: F(w, b) = \sum_i s_i \left[\log(1 + e^{z_i}) - y_i z_i\right]
              + \frac{\lambda}{2} \lVert w \rVert^2, \qquad z = Xw + b + \text{offset}

    A problem is frozen. It does not copy a float64 ``X``, so leave that array unchanged for as
    long as you use the problem. reflr itself never writes to it.

    Args:
        X: The features, one row an observation: a list, an array, or a pandas or polars frame.
            A 1-D ``X`` is one column.
        y: Two distinct labels of any one kind or, with ``trials``, counts of successes.
        sample_weight: :math:`s`. A weight of k equals k copies of the row; a row of weight 0
            takes no part.
        trials: The number of trials in each grouped row.
        offset: A known term of each row's score.
        l2: :math:`\lambda`, the strength of the ridge. scikit-learn's ``C`` is ``1 / l2``.
        intercept: Whether to fit :math:`b`. It is never penalised.
        positive: The label that counts as 1. By default it is the last in sorted order.

    Attributes:
        y: 1.0 for the positive label and 0.0 for the other or, with ``trials``, the successes.
        classes: The two labels, the positive one last.
        feature_names: The names of a frame's columns, else ``None``.

    Raises:
        InputError: With the cause, and the row or column counted from 0.

    >>> Problem([1, 2, 3, 4], ["no", "yes", "no", "yes"], l2=0.5).classes.tolist()
    ['no', 'yes']
    """

    X: Floats
    y: Floats
    sample_weight: Floats | None
    trials: Floats | None
    offset: Floats | None
    l2: float
    intercept: bool
    classes: AnyArray
    feature_names: tuple[str, ...] | None
    observations: Observations

    def __init__(
        self,
        X: object,
        y: object,
        *,
        sample_weight: object = None,
        trials: object = None,
        offset: object = None,
        l2: float = 0.0,
        intercept: bool = True,
        positive: object = None,
    ) -> None:
        l2, intercept = non_negative(l2, "l2"), flag(intercept, "intercept")
        features = read_features(X)
        if not features.values.size:
            raise InputError(f"The data are empty: X has shape {features.values.shape}.")
        rows = len(features.values)
        weights = None if sample_weight is None else _read_weights(sample_weight, rows)
        offsets = None if offset is None else read_only(row_values(offset, "offset", rows))
        exists = None if weights is None or weights.all() else weights > 0
        totals = None
        if trials is None:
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
        )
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
        )

    @property
    def parameter_names(self) -> list[str]:
        """The names of the columns, then ``intercept`` if there is one."""
        return column_names(self.feature_names, self.X.shape[1]) + ["intercept"] * self.intercept

    def _table(self) -> Table:
        given = {"weights": self.sample_weight, "trials": self.trials, "offset": self.offset}
        rows = [
            ["columns", f"{self.X.shape[1]:,}"],
            ["positive class", repr(self.classes.tolist()[-1])],
            ["intercept", "yes" if self.intercept else "no"],
            ["l2", f"{self.l2:g}"],
            *([name, "yes"] for name, values in given.items() if values is not None),
        ]
        return Table("Logistic regression problem", ["rows", f"{len(self.X):,}"], rows)


def require_problem(problem: object) -> None:
    """Catch the call that passes ``X`` where a problem belongs."""
    require_type(problem, Problem)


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
