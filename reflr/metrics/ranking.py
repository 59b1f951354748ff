"""How well predictions put the rows in order."""

from dataclasses import dataclass

import numpy as np

from reflr.errors import InputError
from reflr.metrics.predictions import UNNAMED, Predictions, read_predictions
from reflr.numerics.arrays import Floats, Indices, Mask, floats
from reflr.softmax import log_softmax


@dataclass(frozen=True)
class RocCurve:
    """The shares of negative and of positive rows that pass a threshold, as it falls."""

    false_positive_rate: Floats
    true_positive_rate: Floats

    @property
    def area(self) -> float:
        """By trapezoids. Tied rows pass together, so a tied pair counts for a half."""
        heights = (self.true_positive_rate[:-1] + self.true_positive_rate[1:]) / 2
        return float(np.average(heights, weights=np.diff(self.false_positive_rate)))


def auc(
    y: object,
    unnamed: object = None,
    *,
    scores: object = None,
    probabilities: object = None,
    positive: object = None,
    sample_weight: object = None,
    classes: object = None,
) -> float:
    """The area under the ROC curve: how often a positive row is ranked above a negative one.

    A tie counts for a half, and a pair of rows for the product of their weights. Guessing gives
    0.5, and a perfect order 1. With more than two classes it is the plain mean of the areas of each
    class against the rest, as with scikit-learn's ``multi_class="ovr"``.

    Parameters
    ----------
    y : column
        The true labels.
    unnamed : column or table, optional
        Scores or probabilities. A single column gives the same order as either. A table is taken
        for probabilities if all of it lies in [0, 1].
    scores : column or table, optional
        As ``Model.decision_function`` gives them. They are the better input, since probabilities
        that round to 1 are tied.
    probabilities : column or table, optional
        The positive class's probability or, as ``Model.predict_proba`` gives them, a column for
        each class.
    positive, classes : optional
        Which class each column is about, as for :func:`log_loss`.
    sample_weight : column or float, optional
        How many times each row counts.

    Returns
    -------
    float

    Raises
    ------
    InputError
        If a class has no row of positive weight, it is unclear which class a column is about, or
        the probabilities are not such.

    Examples
    --------
    >>> import reflr
    >>> reflr.metrics.auc(["no", "no", "yes", "yes"], [0.1, 0.4, 0.4, 0.8])
    0.875
    """
    options = {UNNAMED: unnamed, "scores": scores, "probabilities": probabilities}
    given = read_predictions(y, options, positive, sample_weight, classes)
    return float(np.mean([curve.area for curve in roc_curves(given)]))


def require_each_class(given: Predictions) -> None:
    if len(present := np.unique(given.own)) == 1:
        raise InputError(
            f"Every row of positive weight is of the class {given.name_of(present[0])!r}, so there "
            "is no pair to rank. The ROC curve and its area need rows of each class."
        )
    if absent := sorted(set(range(given.classes)) - set(present.tolist())):
        raise InputError(
            f"No row of positive weight is of {given.name_of(absent[0])}. The ROC curve and its "
            "area need rows of each class."
        )


def roc_curves(given: Predictions) -> list[RocCurve]:
    """The curve of each of the ``events`` against the rest."""
    require_each_class(given)
    ranked = ranked_by(given)
    return [
        _curve(ranked[:, place], given.own == event, given.weights)
        for place, event in enumerate(given.events)
    ]


def ranked_by(given: Predictions) -> Floats:
    """For each of the ``events``, a column that rises with its probability."""
    values = given.values
    if given.classes > 2:
        return log_softmax(values) if given.are_scores else values
    if given.are_scores and values.shape[1] == 2:
        return np.diff(values)
    return values[:, -1:]


def weight_below(ranks: Indices, weights: Floats) -> Floats:
    """For each row, the weight of those of a lower rank, and half of that of its own rank."""
    totals = np.bincount(ranks, weights)
    return floats((totals.cumsum() - totals / 2)[ranks])


def _curve(values: Floats, is_positive: Mask, weights: Floats) -> RocCurve:
    _, ranks = np.unique(-values, return_inverse=True)

    def share_passed(rows: Mask) -> Floats:
        passed = np.bincount(ranks, weights * rows).cumsum()
        return np.append(0, passed / passed[-1])

    return RocCurve(share_passed(~is_positive), share_passed(is_positive))
