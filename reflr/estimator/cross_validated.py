"""``LogisticRegressionCV``: the estimator with its penalty chosen by scikit-learn's folds."""

from dataclasses import replace
from itertools import product
from typing import Any, Self

import numpy as np
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils.multiclass import check_classification_targets

from reflr.conventions import Penalty, to_reflr
from reflr.display.progress import shows_progress, tracked
from reflr.errors import InputError
from reflr.estimator.classifier import LogisticRegression
from reflr.inputs.features import Features
from reflr.inputs.numbers import row_weights, whole_number
from reflr.numerics.arrays import EPSILON, AnyArray, Floats, Matrix, floats


class LogisticRegressionCV(LogisticRegression):
    """scikit-learn's ``LogisticRegressionCV``, with the exact optimum in every fold.

    As there, and unlike :func:`reflr.cross_validate`, each fold is fitted at the same ``C``. The
    attributes have the shapes of ``use_legacy_attributes=False``, and the default score is the log
    loss, as scikit-learn 1.9 announces for its later versions.

    Parameters
    ----------
    Cs : int or sequence of float, default 10
        The inverse strengths to try, or how many to spread logarithmically from 1e-4 to 1e4.
    l1_ratios : sequence of float, default (0.0,)
        The shares of L1 to try. 0 is a ridge, and 1 a lasso.
    fit_intercept : bool, default True
        Whether to fit an intercept, which is never penalised.
    cv : int, splitter or iterable, optional
        As in scikit-learn. By default, five stratified folds in the order of the rows.
    penalty : {"l2", "l1", "elasticnet"}, optional
        ``"l2"`` and ``"l1"`` take the place of ``l1_ratios``.
    scoring : str, callable or None, default "neg_log_loss"
        One of scikit-learn's scorers. ``None`` is the accuracy.
    class_weight : dict or "balanced", optional
        As for :class:`LogisticRegression`. It is balanced once, on all the rows.
    refit : bool, default True
        Whether to fit all the rows at the best mean score. Else each fold's best fit is averaged.
    use_legacy_attributes : bool, default False
        It must be ``False``.
    dual, solver, tol, max_iter, n_jobs, verbose, intercept_scaling, random_state : object
        They are accepted, and have no effect.
    progress : bool, optional
        Whether to show a progress bar. By default one appears after two seconds, on a terminal or
        in a notebook.

    Attributes
    ----------
    C_, l1_ratio_ : float
        Those that were chosen.
    Cs_, l1_ratios_ : ndarray
        Those that were tried.
    scores_ : ndarray
        By fold, share of L1, and ``C``.
    coefs_paths_ : ndarray
        The same, and then by class and column, with any intercept last.
    coef_, intercept_, classes_ : ndarray
        As for :class:`LogisticRegression`.

    Examples
    --------
    >>> import reflr
    >>> from reflr.estimator import LogisticRegressionCV
    >>> flowers = reflr.datasets.iris()
    >>> LogisticRegressionCV(Cs=[0.001, 0.1, 10]).fit(flowers.X, flowers.y).C_
    10.0
    """

    def __init__(
        self,
        *,
        Cs: Any = 10,
        l1_ratios: Any = (0.0,),
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str | None = "deprecated",
        scoring: Any = "neg_log_loss",
        solver: str = "lbfgs",
        tol: float = 1e-4,
        max_iter: int = 100,
        class_weight: object = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        random_state: object = None,
        use_legacy_attributes: bool = False,
        progress: bool | None = None,
    ) -> None:
        self.Cs = Cs
        self.l1_ratios = l1_ratios
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.dual = dual
        self.penalty = penalty
        self.scoring = scoring
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.refit = refit
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state
        self.use_legacy_attributes = use_legacy_attributes
        self.progress = progress

    def fit(self, X: Any, y: Any, sample_weight: object = None, groups: object = None) -> Self:
        """Score every penalty in every fold, and keep the best.

        Parameters
        ----------
        X : table
            The features.
        y : column
            The labels.
        sample_weight : column, optional
            A weight for each row, in the fits and in the scores.
        groups : column, optional
            For a splitter that keeps groups whole, such as ``GroupKFold``.

        Returns
        -------
        LogisticRegressionCV
            The estimator itself.

        Raises
        ------
        InputError
            If an option or the data are not valid.

        Examples
        --------
        >>> import reflr
        >>> from reflr.estimator import LogisticRegressionCV
        >>> flowers = reflr.datasets.iris()
        >>> LogisticRegressionCV(Cs=3, cv=4).fit(flowers.X, flowers.y).scores_.shape
        (4, 1, 3)
        """
        if self.use_legacy_attributes:
            raise InputError("use_legacy_attributes must be False: C_ is one number, not an array.")
        self.Cs_, self.l1_ratios_ = self._grid()
        settings = [*product(self.l1_ratios_.tolist(), self.Cs_.tolist())]
        penalties = [to_reflr("scikit-learn", C=C, l1_ratio=share) for share, C in settings]
        features, y = self._training_data(X, y)
        check_classification_targets(y)
        weights = self._weights(y, sample_weight)
        splits = [*check_cv(self.cv, y, classifier=True).split(features.values, y, groups)]
        given = (
            None if sample_weight is None else row_weights(sample_weight, "sample_weight", len(y))
        )
        scores, paths = self._search(
            features, y, (weights, given), splits, penalties, progress=self.progress
        )
        shape = len(splits), len(self.l1_ratios_), len(self.Cs_)
        self.scores_ = scores.reshape(shape)
        self.coefs_paths_ = paths.reshape(*shape, *paths.shape[2:])[
            ..., : None if self.fit_intercept else -1
        ]
        self.n_iter_ = np.ones(shape, dtype=np.int32)
        best = scores.sum(axis=0).argmax(keepdims=True) if self.refit else scores.argmax(axis=1)
        self.l1_ratio_, self.C_ = floats(settings)[best].mean(axis=0).tolist()
        if self.refit:
            next(self._fit_each(features, y, weights, [penalties[best[0]]]))
        else:
            table = paths[np.arange(len(splits)), best].mean(axis=0)
            self.coef_, self.intercept_ = table[:, :-1], table[:, -1]
            self.classes_, self.unique_ = np.unique(y), True
        return self

    def _grid(self) -> tuple[Floats, Floats]:
        Cs = np.logspace(-4, 4, whole_number(self.Cs, "Cs", 1)) if np.isscalar(self.Cs) else self.Cs
        given = (0.0,) if self.l1_ratios is None else self.l1_ratios
        shares = {"deprecated": given, "elasticnet": given, "l2": [0.0], "l1": [1.0]}
        if self.penalty not in shares:
            raise InputError(f"penalty must be 'l2', 'l1' or 'elasticnet', not {self.penalty!r}.")
        if not (np.size(Cs) and np.size(given)):
            raise InputError("Cs and l1_ratios must each hold at least one number.")
        return floats(Cs).ravel(), floats(shares[self.penalty]).ravel()

    @shows_progress
    def _search(
        self,
        features: Features,
        y: AnyArray,
        weights: tuple[Floats | None, Floats | None],
        splits: list[Any],
        penalties: list[Penalty],
        progress: bool | None,
    ) -> tuple[Floats, Floats]:
        """Scores and parameters, by fold and penalty. The ``weights`` are to fit, and to score."""
        scorer = get_scorer("accuracy" if self.scoring is None else self.scoring)
        scorer = _neg_log_loss if self.scoring == "neg_log_loss" else scorer
        one = LogisticRegression(fit_intercept=self.fit_intercept)
        one.n_features_in_ = self.n_features_in_
        unnamed = replace(features, names=None, remainders=None)
        scores, paths = [], []
        for train, test in tracked(splits, len(splits)):
            kept = np.bincount(train, minlength=len(y)) * (
                1.0 if weights[0] is None else weights[0]
            )
            held = features.values[test], y[test]
            given = {} if weights[1] is None else {"sample_weight": weights[1][test]}
            for _ in one._fit_each(unnamed, y, floats(kept), penalties):
                scores.append(scorer(one, *held, **given))
                paths.append(np.c_[one.coef_, one.intercept_])
        shape = len(splits), len(penalties)
        return np.reshape(scores, shape), np.reshape(paths, (*shape, *paths[0].shape))


def _neg_log_loss(
    model: LogisticRegression, X: Matrix, y: AnyArray, sample_weight: Floats | None = None
) -> float:
    """As scikit-learn clips it. Its own scorer takes as long as a fit, and needs every class."""
    own = (model.predict_proba(X) * (y[:, None] == model.classes_)).sum(axis=1)
    return float(np.average(np.log(own.clip(EPSILON, 1 - EPSILON)), weights=sample_weight))
