"""``train``: run a named optimizer, watch it and judge it."""

from reflr.training.driver import Optimizer, train
from reflr.training.run import Run, Status

__all__ = ["Optimizer", "Run", "Status", "train"]
