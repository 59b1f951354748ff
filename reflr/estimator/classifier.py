"""``LogisticRegression``: the exact fit, as a scikit-learn classifier."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from narwhals.dependencies import is_into_dataframe
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from reflr.conventions import Penalty, to_reflr
from reflr.errors import InputError
from reflr.fitting.api import fit, fit_near
from reflr.inputs.features import Features, read_features, read_matching
from reflr.inputs.frames import Frame, as_frame
from reflr.inputs.numbers import non_negative, row_weights
from reflr.inputs.provenance import with_provenance
from reflr.model import Model, family_of
from reflr.models import Softmax
from reflr.numerics.arrays import AnyArray, Floats, dense
from reflr.problem import Problem


class LogisticRegression(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """scikit-learn's ``LogisticRegression``, with the exact optimum of the same objective.

    Three or more classes are fitted as one multinomial model. Where there is no optimum, as can
    happen with ``C=inf``, :meth:`fit` raises as :func:`reflr.fit` does.

    ``solver``, ``tol``, ``max_iter``, ``random_state``, ``dual``, ``intercept_scaling``,
    ``warm_start``, ``verbose`` and ``n_jobs`` are accepted and have no effect: they choose how to
    search, which cannot change an exact answer. The intercept is never penalised, even with
    ``solver="liblinear"``.

    A class whose rows all have weight 0 stays in ``classes_``, with coefficients of 0, an
    intercept of ``-inf``, and so a probability of 0.

    As in scikit-learn, a pandas or polars frame or an Arrow ``Table`` whose names are text must
    have the fit's columns, in the fit's order, and no others. Any other raises a ``ValueError``.
    Other tables with names, such as a dict of columns, are matched by name.

    Parameters
    ----------
    penalty : {"l2", "l1", "elasticnet", None}, optional
        The older spelling of ``l1_ratio`` and of ``C=numpy.inf``.
    C : float, default 1.0
        One over the strength of the penalty. ``numpy.inf`` is no penalty.
    alpha : float, optional
        That strength itself, as scikit-learn 1.10 has it. If given, it replaces ``C``.
    l1_ratio : float, default 0.0
        The share of the penalty that is L1.
    fit_intercept : bool, default True
        Whether to fit one.
    class_weight : dict or "balanced", optional
        A weight for each label. It multiplies ``sample_weight``.
    dual, tol, intercept_scaling, random_state, solver, max_iter, verbose, warm_start, n_jobs : any
        Accepted, with no effect.
    progress : bool, optional
        Whether to show a progress bar. By default one appears after two seconds, on a terminal or
        in a notebook.

    Attributes
    ----------
    coef_ : ndarray
        One row for two classes, and else one row a class.
    intercept_ : ndarray
        One for each row of ``coef_``.
    classes_ : ndarray
        The labels, sorted, whatever order a categorical declares. The second of two is the event.
    unique_ : bool
        Whether the optimum is the only one. With ``l1_ratio=1`` it may not be.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray
        Their names. It is set only if all have names that are text.
    n_iter_ : ndarray
        Always ``[1]``.

    Examples
    --------
    >>> import reflr
    >>> estimator = reflr.estimator.LogisticRegression()
    >>> estimator.fit([[1], [2], [3], [4]], [0, 0, 1, 1]).coef_.round(9)
    array([[0.95828595]])
    """

    coef_: Any
    _column_names: tuple[str, ...] | None = None
    progress: bool | None = None  # a pickle may lack it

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
        progress: bool | None = None,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Any, y: Any, sample_weight: object = None) -> Self:
        """Find the optimum.

        Parameters
        ----------
        X : table
            The features, in any container that :class:`reflr.Problem` takes, with two dimensions.
        y : column
            The labels.
        sample_weight : column, optional
            A weight of k equals k copies of the row.

        Returns
        -------
        LogisticRegression
            Itself, fitted.

        Raises
        ------
        ReflrError
            The errors of :func:`reflr.fit`.
        ValueError
            If the input or a setting is invalid.

        Examples
        --------
        >>> import reflr
        >>> estimator = reflr.estimator.LogisticRegression().fit([[1], [2]], [0, 1])
        >>> print(estimator.coef_.round(3))
        [[0.445]]
        """
        penalty = self._penalty()
        features, y = self._training_data(X, y)
        check_classification_targets(y)
        next(self._fit_each(features, y, self._weights(y, sample_weight), [penalty]))
        self.n_iter_ = np.ones(1, dtype=np.int32)
        return self

    def decision_function(self, X: Any) -> Floats:
        """The log-odds of the second class or, for more classes, a score for each.

        Parameters
        ----------
        X : table
            The new rows. A data frame must have the fit's columns, in the fit's order.

        Returns
        -------
        ndarray of shape (rows,) or (rows, classes)

        Examples
        --------
        >>> import reflr
        >>> estimator = reflr.estimator.LogisticRegression().fit([[1], [2]], [0, 1])
        >>> print(estimator.decision_function([[3]]).round(3))
        [0.667]
        """
        _, z = self._family_and_scores(X)
        return with_provenance(z, self.classes_)

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class, in the order of ``classes_``.

        Parameters
        ----------
        X : table
            The new rows. A data frame must have the fit's columns, in the fit's order.

        Returns
        -------
        ndarray of shape (rows, classes)

        Examples
        --------
        >>> import reflr
        >>> estimator = reflr.estimator.LogisticRegression().fit([[1], [2]], [0, 1])
        >>> print(estimator.predict_proba([[3]]).round(3))
        [[0.339 0.661]]
        """
        family, z = self._family_and_scores(X)
        return with_provenance(family.probabilities(np.atleast_2d(z.T)), self.classes_)

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of :meth:`predict_proba`, accurate in both tails.

        Parameters
        ----------
        X : table
            The new rows. A data frame must have the fit's columns, in the fit's order.

        Returns
        -------
        ndarray of shape (rows, classes)

        Examples
        --------
        >>> import reflr
        >>> estimator = reflr.estimator.LogisticRegression().fit([[1], [2]], [0, 1])
        >>> print(estimator.predict_log_proba([[3]]).round(3))
        [[-1.081 -0.414]]
        """
        family, z = self._family_and_scores(X)
        return with_provenance(family.log_probabilities(np.atleast_2d(z.T)), self.classes_)

    def predict(self, X: Any) -> AnyArray:
        """The likeliest class. As in scikit-learn, a tie goes to the earlier one.

        Parameters
        ----------
        X : table
            The new rows. A data frame must have the fit's columns, in the fit's order.

        Returns
        -------
        ndarray of shape (rows,)

        Examples
        --------
        >>> import reflr
        >>> estimator = reflr.estimator.LogisticRegression().fit([[1], [2]], [0, 1])
        >>> print(estimator.predict([[0], [3]]))
        [0 1]
        """
        _, z = self._family_and_scores(X)
        return np.asarray(self.classes_[z.argmax(axis=1) if z.ndim == 2 else (z > 0).astype(int)])

    def sparsify(self) -> Self:
        """Hold ``coef_`` as a sparse matrix, which saves memory if most of it is 0.

        Returns
        -------
        LogisticRegression
            Itself.

        Examples
        --------
        >>> import reflr
        >>> estimator = reflr.estimator.LogisticRegression().fit([[1], [2]], [0, 1])
        >>> estimator.sparsify().coef_.nnz
        1
        """
        check_is_fitted(self)
        self.coef_ = sparse.csr_array(self.coef_)
        return self

    def densify(self) -> Self:
        """Hold ``coef_`` as an ordinary array again.

        Returns
        -------
        LogisticRegression
            Itself.

        Examples
        --------
        >>> import reflr
        >>> estimator = reflr.estimator.LogisticRegression().fit([[1], [2]], [0, 1])
        >>> print(estimator.sparsify().densify().coef_.round(3))
        [[0.445]]
        """
        check_is_fitted(self)
        self.coef_ = dense(self.coef_)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _fit_each(
        self, features: Features, y: AnyArray, weights: Floats | None, penalties: list[Penalty]
    ) -> Iterator[None]:
        """Become the optimum under each penalty in turn, starting from the last."""
        classes = np.unique(y)
        many = len(classes) > 2
        present = np.isin(classes, classes if weights is None else y[weights > 0])
        problem = near = None
        if present.sum() != 1 or len(classes) == 1:  # else the one class left is certain
            options = {"intercept": self.fit_intercept, "multinomial": many}
            problem = Problem(features, y, sample_weight=weights, **options)
        for l2, l1 in penalties:
            coef = np.zeros((len(classes), self.n_features_in_))
            intercept = np.where(present, 0.0, -np.inf)
            unique = True
            if problem:
                here = problem.with_penalty(l2=l2, l1=l1)
                model = fit(here, progress=self.progress) if near is None else fit_near(here, near)
                scored = present if many else 1
                coef[scored], intercept[scored], unique = model.coef, model.intercept, model.unique
                near = model.parameters(here)
            self.coef_ = coef if many else coef[1:]
            self.intercept_ = intercept if many else np.diff(intercept)
            self.classes_, self.unique_ = classes, unique
            yield

    def _family_and_scores(self, X: Any) -> tuple[Softmax, Floats]:
        """The score of a class that had no weight is infinite, which no ``Model`` allows."""
        check_is_fitted(self)
        infinite = np.isinf(self.intercept_)
        finite = np.where(infinite, 0.0, self.intercept_)
        which = slice(None) if len(finite) > 1 else 0
        model = Model(dense(self.coef_)[which], finite[which], self.classes_)
        z = np.where(infinite, self.intercept_, model.decision_function(self._new_rows(X)))
        return family_of(model), z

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
        strength = non_negative(self.alpha, "alpha")
        shared = to_reflr("scikit-learn", C=1, l1_ratio=share)
        return Penalty(strength * shared.l2, strength * shared.l1)

    def _weights(self, y: AnyArray, sample_weight: object) -> Floats | None:
        if sample_weight is None and self.class_weight is None:
            return None
        weights = row_weights(
            1 if sample_weight is None else sample_weight, "sample_weight", len(y)
        )
        if self.class_weight is not None and weights.any():
            classes, labels = np.unique(y, return_inverse=True)
            # A class of weight 0 takes no part in the fit, and so is no part of the balance.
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

    def _training_data(self, X: Any, y: Any) -> tuple[Features, AnyArray]:
        """reflr reads tables with names, since scikit-learn would read some of them by position."""
        if (frame := as_frame(X, "X")) is None:
            checked, y = validate_data(self, X, y, accept_sparse="csr")
            # scikit-learn rounds a list or an array of objects without a word.
            may_differ = isinstance(X, list | tuple) or getattr(X, "dtype", None) == np.object_
            features = read_features(X if may_differ else checked, or_sparse=True)
        else:
            y = validate_data(self, y=y)
            features = read_features(frame, or_sparse=True)
            check_consistent_length(features.values, y)
            self.n_features_in_ = len(frame.columns)
            if _named_by_text(frame):
                self.feature_names_in_ = np.array(frame.columns, dtype=object)
        self._column_names = features.names
        return features, y

    def _new_rows(self, X: Any) -> Any:
        if (frame := as_frame(X, "X")) is None:
            return validate_data(self, X, accept_sparse="csr", reset=False)
        if is_into_dataframe(X) and _named_by_text(frame):  # scikit-learn checks these names itself
            validate_data(self, X, skip_check_array=True, reset=False)
        names = getattr(self, "feature_names_in_", self._column_names)
        return read_matching(frame, names, self.n_features_in_, or_sparse=True)


def _named_by_text(frame: Frame) -> bool:
    return all(isinstance(label, str) for label in frame.columns)
