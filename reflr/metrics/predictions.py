"""Read scores or probabilities, and match their columns to the true labels."""

from dataclasses import dataclass

import numpy as np

from reflr.data.containers import as_array, as_frame, only_column, refuse_where, require_same_index
from reflr.data.features import Features, read_features
from reflr.data.labels import Labels, encode, encode_many, read_with_levels
from reflr.data.numbers import row_weights
from reflr.display import counted
from reflr.errors import InputError
from reflr.numerics.arrays import AnyArray, Floats, Indices, Mask
from reflr.sigmoid import sigmoid
from reflr.softmax import softmax

# Probabilities that were computed in float32 sum to 1, and stay within 0 and 1, to this much.
PROBABILITY_SLACK = 1e-5
UNNAMED = "the unnamed argument"


@dataclass(frozen=True)
class Predictions:
    """The predictions for the rows of positive weight.

    Attributes:
        values: A column for each class, or a single one, which counts as the second of two.
        are_scores: Whether those are scores, and not probabilities.
        labels: Each row's true label.
        own: The column of that label.
        weights: How many times each row counts.
    """

    values: Floats
    are_scores: bool
    labels: AnyArray
    own: Indices
    weights: Floats

    @property
    def classes(self) -> int:
        return max(int(self.values.shape[1]), 2)

    @property
    def events(self) -> list[int]:
        """The columns worth judging. Of two, the first only mirrors the second."""
        return [1] if self.classes == 2 else list(range(self.classes))

    def name_of(self, column: int) -> str:
        """The label of a column's class. Only a row of that class can tell it."""
        found = self.labels[self.own == column][:1].tolist()
        absent = "the positive class" if self.classes == 2 else f"the class of column {column}"
        return str(found[0]) if found else absent

    def probabilities(self) -> Floats:
        """A column for each class."""
        if self.values.shape[1] > 1:
            return softmax(self.values) if self.are_scores else self.values
        if self.are_scores:
            return sigmoid(np.hstack([-self.values, self.values]))
        return np.hstack([1 - self.values, self.values])


def read_predictions(
    y: object, options: dict[str, object], positive: object, sample_weight: object, classes: object
) -> Predictions:
    """Read whichever of ``options`` was given: ``scores``, ``probabilities`` or ``UNNAMED``.

    Unnamed numbers are taken for probabilities if they all lie in [0, 1].
    """
    given = {what: each for what, each in options.items() if each is not None}
    if len(given) != 1:
        raise InputError("Pass either scores= or probabilities=, and just one of them.")
    [(what, predictions)] = given.items()
    labels, weights = labels_and_weights(y, sample_weight)
    table = _read_table(predictions, what, len(weights))
    require_same_index(y=y, **{what: predictions}, sample_weight=sample_weight)
    if table.values.shape[1] == 1:
        name = _name_of_column(predictions)
        positive, classes = _as_named(name, labels, what, positive, classes)
    own = _own_columns(labels, table, what, positive, classes)
    are_scores = what == "scores" or (what == UNNAMED and bool(_outside(table.values).any()))
    values = table.values if are_scores else _checked_probabilities(table.values)
    used = weights > 0
    return Predictions(values[used], are_scores, labels.values[used], own[used], weights[used])


def labels_and_weights(y: object, sample_weight: object) -> tuple[Labels, Floats]:
    column = only_column(y, "y")
    labels = read_with_levels(column, len(np.atleast_1d(as_array(column, "y"))))
    given = 1 if sample_weight is None else sample_weight
    weights = row_weights(given, "sample_weight", len(labels.values), of="y")
    if not weights.any():
        raise InputError("The data are empty: there is no row of positive weight.")
    return labels, weights


def _read_table(predictions: object, what: str, rows: int) -> Features:
    if np.isscalar(predictions):
        predictions = np.full(rows, predictions)
    try:
        table = read_features(predictions, for_fitting=False)
    except InputError as error:
        raise InputError(f"Reading {what} as a table X: {error}") from None
    if len(table.values) != rows:
        found = len(table.values)
        raise InputError(f"The lengths differ: y has {rows:,} rows and {what} has {found:,}.")
    return table


def _name_of_column(column: object) -> object:
    """That of a series or of a frame's only column. The 0 that pandas makes up is no name."""
    if (frame := as_frame(column, "X")) is None:
        return getattr(column, "name", None)
    name = frame.columns[0]
    return None if str(name) == "0" and not isinstance(name, str) else name


def _as_named(
    name: object, labels: Labels, what: str, positive: object, classes: object
) -> tuple[object, object]:
    """``positive`` and ``classes`` for a single column, which is about any class that it names."""
    listed = labels.values if classes is None else as_array(classes, "classes").ravel()
    known = list(dict.fromkeys(listed.tolist()))
    named = [label for label in known if str(label) == str(name) or label == name]
    if not named:
        return positive, classes
    if not isinstance(name, str):  # pandas numbers its columns, so this may be a position
        if positive is None and classes is None and named[0] != max(known):
            raise InputError(
                f"The name of {what}, {name}, could be a class or a column's position. Say which "
                "class it is about, with positive=."
            )
        return positive, classes
    if positive is not None and positive != named[0]:
        raise InputError(
            f"The column of {what} is named after the class {name!r}, but positive={positive!r}. "
            "Leave out positive= to go by the name, or pass an array."
        )
    if classes is None:
        return named[0], None
    return positive, sorted(known, key=lambda label: label == named[0])


def _own_columns(
    labels: Labels, table: Features, what: str, positive: object, classes: object
) -> Indices:
    """The column of each row's own class. A single column counts as the second of two."""
    found = table.values.shape[1]
    count = max(found, 2)
    if positive is not None and (classes is not None or count > 2):
        raise InputError("positive is for two classes, and classes takes its place. Pass one.")
    if classes is None and positive is None and found > 1 and table.names:
        by_name = np.array(list(map(str, labels.values.tolist())))[:, None] == table.names
        if by_name.any(axis=1).all():
            return np.asarray(by_name.argmax(axis=1))
        raise InputError(
            f"The columns of {what} are not named after y's labels. Say which class each is "
            "about, with classes=."
        )
    if classes is None and count == 2:
        _require_two_labels(labels, what, found)
        own = _outcomes(labels, positive)
    else:
        order = _default_classes(labels) if classes is None else as_array(classes, "classes")
        if len(order := order.ravel()) != count or not found:
            raise InputError(
                f"{what} must have a column a class, but has {found} for {len(order)} classes. "
                "Pass the model's classes, with classes=."
            )
        matches = labels.values[:, None] == order
        refuse_where(~matches.any(axis=1), "y", "a label that is not among the classes")
        own = matches.argmax(axis=1)
    if found > 1 and table.names:
        _require_names_agree(table.names, labels.values, own, what)
    return own


def _require_two_labels(labels: Labels, what: str, columns: int) -> None:
    others = labels.values[labels.values != labels.values[0]]
    if (others != others[:1]).any():
        classes, _ = encode_many(labels, None)
        raise InputError(
            f"y holds {len(classes):,} labels, but {what} has {counted(columns, 'column')}. Pass a "
            "column for each class or, to judge one class against the rest, pass y == that class."
        )


def _outcomes(labels: Labels, positive: object) -> Indices:
    values = labels.values
    if (values != values[0]).any():
        return encode(labels, None, positive)[1].astype(np.intp)
    if positive is None:
        raise InputError("y has one class only, so say which label is positive, with positive=.")
    if not np.isscalar(positive) or isinstance(positive, str) != isinstance(values[0], str):
        raise InputError(f"positive={positive!r} is not a label of the same kind as y's.")
    return np.asarray(values == positive, dtype=np.intp)


def _default_classes(labels: Labels) -> AnyArray:
    classes, _ = encode_many(labels, None)
    if (classes != np.sort(classes)).any():
        raise InputError(
            "y's levels are not declared in sorted order, so a Model and a scikit-learn estimator "
            "order their columns differently. Pass the model's classes, with classes=."
        )
    return classes


def _require_names_agree(names: tuple[str, ...], labels: AnyArray, own: Indices, what: str) -> None:
    texts = np.array(list(map(str, labels.tolist())))
    if np.isin(texts, names).all() and (texts != np.array(names)[own]).any():
        raise InputError(
            f"The columns of {what} are named after the classes, in another order than was "
            "given. Leave out classes= and positive= to go by the names, or pass an array."
        )


def _outside(p: Floats) -> Mask:
    return np.asarray(np.abs(p - 0.5).max(axis=1) > 0.5 + PROBABILITY_SLACK)


def _checked_probabilities(p: Floats) -> Floats:
    refuse_where(_outside(p), "probabilities", "a value outside [0, 1]", "Pass scores as scores=.")
    if p.shape[1] > 1:
        unequal = np.abs(p.sum(axis=1) - 1) > PROBABILITY_SLACK
        refuse_where(unequal, "probabilities", "values that do not sum to 1")
    return p.clip(0, 1)
