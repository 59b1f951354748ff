"""How good predictions are."""

from dataclasses import dataclass

import numpy as np

from reflr import multinomial
from reflr.arrays import AnyArray, Floats, read_only
from reflr.display import Printable, Table
from reflr.errors import InputError
from reflr.inputs.containers import as_array, as_frame, refuse_where, require_same_index
from reflr.inputs.features import read_features
from reflr.inputs.labels import encode, read_labels
from reflr.inputs.numbers import row_values, row_weights
from reflr.likelihood import row_loss
from reflr.limits import MOST_CLASSES


@dataclass(frozen=True, repr=False, eq=False)
class ConfusionMatrix(Printable):
    """``counts[i, j]`` rows have the label ``classes[i]`` and were predicted as ``classes[j]``."""

    classes: AnyArray
    counts: AnyArray

    def _table(self) -> Table:
        names = [str(label) for label in self.classes.tolist()]
        rows = zip(names, self.counts.tolist(), strict=True)
        body = [[name, *(f"{count:,.12g}" for count in counts)] for name, counts in rows]
        return Table("Confusion matrix: true labels down, predictions across", ["", *names], body)


def accuracy(y: object, predicted: object, *, sample_weight: object = None) -> float:
    """The share of rows whose predicted label is right.

    >>> accuracy(["a", "b", "b", "a"], ["a", "b", "a", "a"])
    0.75
    """
    labels, guesses, weights = _labels_and_guesses(y, predicted, sample_weight)
    return float(np.average(labels == guesses, weights=weights))


def confusion_matrix(
    y: object, predicted: object, *, sample_weight: object = None
) -> ConfusionMatrix:
    """How often each label was predicted as each other one. The classes are in sorted order.

    >>> confusion_matrix(["a", "b", "b", "a"], ["a", "b", "a", "a"])
    Confusion matrix: true labels down, predictions across
         a  b
      a  2  0
      b  1  1
    """
    labels, guesses, weights = _labels_and_guesses(y, predicted, sample_weight)
    classes, codes = np.unique(np.concatenate([labels, guesses]), return_inverse=True)
    if len(classes) > MOST_CLASSES:
        raise InputError(f"There are {len(classes):,} labels, over the limit of {MOST_CLASSES:,}.")
    counts = np.zeros((len(classes), len(classes)))
    np.add.at(counts, tuple(codes.reshape(2, -1)), weights)
    counts = counts.astype(np.int64) if sample_weight is None else counts
    return ConfusionMatrix(read_only(classes), read_only(counts))


def log_loss(
    y: object,
    scores: object,
    *,
    positive: object = None,
    sample_weight: object = None,
    classes: object = None,
) -> float:
    r"""The mean cross-entropy, from ``scores`` as ``Model.decision_function`` gives them.

    .. math:: \frac{1}{S} \sum_i s_i \, \ell(z_i, y_i)

    It takes scores and not probabilities, which round to 0 or 1 and would have to be clipped.
    ``positive`` is the label that a high score predicts; by default, the last in sorted order.
    Scores with one column a class need the model's ``classes`` in its place.

    >>> log_loss([0, 1], [-40.0, -1000.0])
    500.0
    """
    labels, weights = _labels_and_weights(y, sample_weight)
    require_same_index(y=y, scores=scores, sample_weight=sample_weight)
    if classes is not None:
        return float(np.average(_class_losses(labels, scores, classes), weights=weights))
    z = row_values(scores, "scores", len(labels), of="y")
    if (labels != labels[0]).any():
        _, outcomes = encode(labels, None, positive)
    elif positive is None:
        raise InputError("y has one class only, so say which label is positive, with positive=.")
    elif not np.isscalar(positive) or isinstance(positive, str) != isinstance(labels[0], str):
        raise InputError(f"positive={positive!r} is not a label of the same kind as y's.")
    else:
        outcomes = (labels == positive).astype(np.float64)
    return float(np.average(row_loss(z, outcomes), weights=weights))


def _class_losses(labels: AnyArray, scores: object, classes: object) -> Floats:
    z, own = read_features(scores).values, labels[:, None] == as_array(classes, "classes").ravel()
    if z.shape != own.shape:
        raise InputError(f"scores must have a column a class, shape {own.shape}, not {z.shape}.")
    refuse_where(~own.any(axis=1), "y", "a label that is not among the classes")
    return multinomial.row_loss(z, own.argmax(axis=1))


def _labels_and_weights(y: object, sample_weight: object) -> tuple[AnyArray, Floats]:
    frame = as_frame(y, "y")
    labels = read_labels(y, len(np.atleast_1d(as_array(y, "y")) if frame is None else frame))
    given = 1 if sample_weight is None else sample_weight
    weights = row_weights(given, "sample_weight", len(labels), of="y")
    if not weights.any():
        raise InputError("The data are empty: there is no row of positive weight.")
    return labels, weights


def _labels_and_guesses(
    y: object, predicted: object, sample_weight: object
) -> tuple[AnyArray, AnyArray, Floats]:
    labels, weights = _labels_and_weights(y, sample_weight)
    guesses = read_labels(predicted, len(labels), "predicted", of="y")
    require_same_index(y=y, predicted=predicted, sample_weight=sample_weight)
    if any(isinstance(labels[0], kind) != isinstance(guesses[0], kind) for kind in (str, bytes)):
        raise InputError("Only one of y and predicted holds text, so no label can match.")
    if guesses.dtype.kind == "f" and ((guesses % 1 != 0) & ~np.isin(guesses, labels)).any():
        raise InputError("predicted holds fractions, not labels. Pass model.predict(X).")
    return labels, guesses, weights
