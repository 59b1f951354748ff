"""reflr as a scikit-learn classifier. Install reflr with the extra ``sklearn``."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from reflr.arrays import AnyArray, Floats, dense
from reflr.conventions import Penalty, to_reflr
from reflr.errors import InputError
from reflr.fitting import fit
from reflr.inputs.numbers import non_negative, row_weights
from reflr.model import Model
from reflr.problem import Problem, renamed


class LogisticRegression(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """scikit-learn's ``LogisticRegression``, with the exact optimum of the same objective.

    Three or more classes are fitted as one multinomial model, with the ridge only. Where there is
    no optimum, as can happen with ``C=inf``, :meth:`fit` raises as :func:`reflr.fit` does.

    ``solver``, ``tol``, ``max_iter``, ``random_state``, ``dual``, ``intercept_scaling``,
    ``warm_start``, ``verbose`` and ``n_jobs`` are accepted and have no effect: they choose how to
    search, which cannot change an exact answer. The intercept is never penalised, even with
    ``solver="liblinear"``.

    Args:
        penalty: The older spelling: ``"l2"``, ``"l1"``, ``"elasticnet"`` or ``None``.
        C: One over the strength of the penalty. ``numpy.inf`` is no penalty.
        alpha: That strength itself, as scikit-learn 1.10 has it. If given, it replaces ``C``.
        l1_ratio: The share of the penalty that is L1.
        fit_intercept: Whether to fit one.
        class_weight: ``"balanced"``, or a weight for each label. It multiplies ``sample_weight``.

    Attributes:
        coef_: One row for two classes, and else one row a class.
        intercept_: One for each row of ``coef_``.
        classes_: The labels, sorted. A label whose rows all have weight 0 is not among them.
        unique_: Whether the optimum is the only one. With ``l1_ratio=1`` it may not be.
        n_iter_: Always ``[1]``.

    >>> LogisticRegression().fit([[1], [2], [3], [4]], [0, 0, 1, 1]).coef_.round(9)
    array([[0.95828595]])
    """

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        alpha: float | None = None,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: object = None,
        random_state: object = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty, self.C, self.alpha, self.l1_ratio = penalty, C, alpha, l1_ratio
        self.fit_intercept, self.class_weight = fit_intercept, class_weight
        self.solver, self.tol, self.max_iter, self.random_state = (
            solver,
            tol,
            max_iter,
            random_state,
        )
        self.dual, self.intercept_scaling, self.warm_start = dual, intercept_scaling, warm_start
        self.verbose, self.n_jobs = verbose, n_jobs

    def fit(self, X: Any, y: Any, sample_weight: object = None) -> Self:
        """Find the optimum."""
        l2, l1 = self._penalty()
        X, y = validate_data(self, X, y, accept_sparse="csr")
        check_classification_targets(y)
        weights = self._weights(y, sample_weight)
        many = len(np.unique(y if weights is None else y[weights > 0])) > 2
        if many and l1:
            raise InputError(
                "y has more than two classes, and the penalty has an L1 term. Only binary "
                "classification is supported. Set l1_ratio=0, or use OneVsRestClassifier."
            )
        problem = Problem(
            X,
            y,
            sample_weight=weights,
            l2=l2,
            l1=l1,
            intercept=self.fit_intercept,
            multinomial=many,
        )
        names = getattr(self, "feature_names_in_", None)
        model = fit(problem if names is None else renamed(problem, names))
        self.coef_ = np.array(model.coef, ndmin=2)
        self.intercept_ = np.array(model.intercept, ndmin=1)
        self.classes_, self.unique_ = np.array(model.classes), model.unique
        self.n_iter_ = np.ones(1, dtype=np.int32)
        return self

    def decision_function(self, X: Any) -> Floats:
        """The log-odds of the second class or, for more classes, a score for each."""
        return self._model().decision_function(self._rows(X))

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class."""
        return self._model().predict_proba(self._rows(X))

    def predict_log_proba(self, X: Any) -> Floats:
        """Its logarithm, accurate in both tails."""
        return self._model().predict_log_proba(self._rows(X))

    def predict(self, X: Any) -> AnyArray:
        """The likeliest class. As in scikit-learn, a tie goes to the earlier one."""
        z = self.decision_function(X)
        return np.asarray(self.classes_[z.argmax(axis=1) if z.ndim == 2 else (z > 0).astype(int)])

    def sparsify(self) -> Self:
        """Hold ``coef_`` as a sparse matrix, which saves memory if most of it is 0."""
        check_is_fitted(self)
        self.coef_ = sparse.csr_array(self.coef_)
        return self

    def densify(self) -> Self:
        """Hold ``coef_`` as an ordinary array again."""
        check_is_fitted(self)
        self.coef_ = dense(self.coef_)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_class = self.penalty not in ("l1", "elasticnet") and (
            self.penalty != "deprecated" or not self.l1_ratio
        )
        return tags

    def _penalty(self) -> Penalty:
        shares = {"deprecated": self.l1_ratio or 0.0, "elasticnet": self.l1_ratio}
        shares |= {"l2": 0.0, "l1": 1.0}
        if self.penalty is None:
            return Penalty(0.0, 0.0)
        if (share := shares.get(self.penalty)) is None:
            raise InputError(
                "penalty must be 'l2', 'l1', None, or 'elasticnet' with an l1_ratio, "
                f"but is {self.penalty!r}."
            )
        if self.alpha is None:
            return to_reflr("scikit-learn", C=self.C, l1_ratio=share)
        strength, shared = (
            non_negative(self.alpha, "alpha"),
            to_reflr("scikit-learn", C=1, l1_ratio=share),
        )
        return Penalty(strength * shared.l2, strength * shared.l1)

    def _weights(self, y: AnyArray, sample_weight: object) -> Floats | None:
        if sample_weight is None and self.class_weight is None:
            return None
        weights = row_weights(
            1 if sample_weight is None else sample_weight, "sample_weight", len(y)
        )
        if self.class_weight is not None and weights.any():
            classes, labels = np.unique(y, return_inverse=True)
            # A class of weight 0 does not exist, so it is no part of the balance.
            counted = weights > 0 if self.class_weight == "balanced" else np.ones(len(y), bool)
            present = np.isin(classes, y[counted])
            factors = np.zeros(len(classes))
            factors[present] = compute_class_weight(
                self.class_weight,
                classes=classes[present],
                y=y[counted],
                sample_weight=weights[counted],
            )
            weights *= factors[labels]
        return weights

    def _model(self) -> Model:
        check_is_fitted(self)
        if len(coef := dense(self.coef_)) > 1:
            return Model(coef, self.intercept_, self.classes_)
        return Model(coef[0], float(self.intercept_[0]), self.classes_)

    def _rows(self, X: Any) -> Any:
        return validate_data(self, X, accept_sparse="csr", reset=False)
