"""How good predictions are."""

from reflr.metrics.delong import AucInterval, auc_interval
from reflr.metrics.labels import ConfusionMatrix, accuracy, confusion_matrix
from reflr.metrics.losses import brier, log_loss
from reflr.metrics.ranking import auc

__all__ = [
    "AucInterval",
    "ConfusionMatrix",
    "accuracy",
    "auc",
    "auc_interval",
    "brier",
    "confusion_matrix",
    "log_loss",
]
