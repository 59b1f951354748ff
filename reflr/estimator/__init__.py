"""reflr as scikit-learn classifiers. Install reflr with the extra ``sklearn``."""

from reflr.estimator.classifier import LogisticRegression
from reflr.estimator.cross_validated import LogisticRegressionCV

__all__ = ["LogisticRegression", "LogisticRegressionCV"]
