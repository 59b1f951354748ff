"""``Model``: coefficients, and the predictions that follow from them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from reflr.arrays import AnyArray, Floats, read_only
from reflr.display import Printable, Table
from reflr.errors import InputError
from reflr.inputs.containers import refuse_where, require_same_index
from reflr.inputs.features import column_names, read_matching
from reflr.inputs.labels import read_labels
from reflr.inputs.numbers import row_values, row_weights
from reflr.likelihood import scores
from reflr.problem import Problem
from reflr.sigmoid import log_sigmoid, sigmoid


@dataclass(frozen=True, repr=False, eq=False)
class Model(Printable):
    """A fitted logistic regression. It holds no training data.

    The methods read a frame by column name if the model has names, and all else by position.

    Attributes:
        coef: One coefficient a column.
        intercept: The intercept, or 0.0 if none was fitted.
        classes: The two labels, the positive one last.
        feature_names: The names of the columns if it was fitted on a frame, else ``None``.
        needs_offset: Whether it was fitted with an offset, so that predictions need one too.
    """

    coef: Floats
    intercept: float
    classes: AnyArray
    feature_names: tuple[str, ...] | None = None
    needs_offset: bool = False

    @classmethod
    def from_parameters(cls, problem: Problem, parameters: ArrayLike) -> "Model":
        """The model of ``problem`` with these coefficients, then its intercept if it has one."""
        vector, columns = np.array(parameters, dtype=np.float64), problem.X.shape[1]
        return cls(
            coef=read_only(vector[:columns]),
            intercept=float(vector[columns]) if problem.intercept else 0.0,
            classes=problem.classes,
            feature_names=problem.feature_names,
            needs_offset=problem.offset is not None,
        )

    def parameters(self, problem: Problem) -> Floats:
        """The coefficients, then the intercept if ``problem`` has one."""
        return np.append(self.coef, self.intercept) if problem.intercept else self.coef.copy()

    def decision_function(self, X: object, *, offset: object = None) -> Floats:
        """The score of each row: the log-odds of the positive class."""
        if offset is None and self.needs_offset:
            raise InputError(
                "This model was fitted with an offset. Pass offset= for the new rows, "
                "or offset=0 to predict without one."
            )
        values = read_matching(X, self.feature_names, len(self.coef)).values
        offsets = 0.0 if offset is None else row_values(offset, "offset", len(values))
        require_same_index(X=X, offset=offset)
        with np.errstate(all="ignore"):
            z = scores(values, self.coef, self.intercept, offsets)
        refuse_where(~np.isfinite(z), "X", "values so large that the score overflows")
        return z

    def predict_proba(self, X: object, *, offset: object = None) -> Floats:
        """The probability of each class, one column a class in the order of ``classes``."""
        z = self.decision_function(X, offset=offset)
        return sigmoid(np.column_stack([-z, z]))

    def predict_log_proba(self, X: object, *, offset: object = None) -> Floats:
        """The logarithm of :meth:`predict_proba`, accurate where that rounds to 0 or 1."""
        z = self.decision_function(X, offset=offset)
        return log_sigmoid(np.column_stack([-z, z]))

    def predict(self, X: object, *, offset: object = None) -> AnyArray:
        """The likelier label of each row. A probability of exactly 0.5 counts as positive."""
        positive = self.decision_function(X, offset=offset) >= 0
        return self.classes[positive.astype(np.intp)]

    def score(
        self, X: object, y: object, *, sample_weight: object = None, offset: object = None
    ) -> float:
        """The share of rows whose label is predicted correctly."""
        predicted = self.predict(X, offset=offset)
        rows = len(predicted)
        labels = read_labels(y, rows)
        weights = row_weights(1 if sample_weight is None else sample_weight, "sample_weight", rows)
        require_same_index(X=X, y=y, sample_weight=sample_weight, offset=offset)
        if not weights.any():
            raise InputError("The data are empty: there is no row of positive weight to score.")
        known = (labels == self.classes[0]) | (labels == self.classes[1])
        refuse_where(~known & (weights > 0), "y", f"a label outside {self.classes.tolist()}")
        return float(np.average(predicted == labels, weights=weights))

    def _table(self) -> Table:
        negative, positive = self.classes.tolist()
        names = [*column_names(self.feature_names, len(self.coef)), "intercept"]
        values = [f"{value:.12g}" for value in [*self.coef, self.intercept]]
        return Table(
            f"Logistic model: {positive!r} (positive) against {negative!r}",
            ["", "coefficient"],
            list(zip(names, values, strict=True)),
        )
