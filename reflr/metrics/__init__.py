"""How good predictions are."""

from reflr.metrics.labels import ConfusionMatrix, accuracy, confusion_matrix
from reflr.metrics.losses import brier, log_loss
from reflr.metrics.ranking import auc

__all__ = ["ConfusionMatrix", "accuracy", "auc", "brier", "confusion_matrix", "log_loss"]
