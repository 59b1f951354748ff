"""Pictures of data, models and runs. This needs matplotlib: install reflr with the extra ``plot``.

Each function draws on ``ax``, or on a new figure, and returns the Axes. The colours are Okabe and
Ito's, which colour-blind readers can tell apart, and markers or dashes say the same again.
"""

from reflr.plot.estimates import cross_validation, forest, penalty_path
from reflr.plot.performance import calibration, roc
from reflr.plot.probabilities import probability
from reflr.plot.regions import boundary, classes
from reflr.plot.runs import activations, losses, paths

__all__ = [
    "activations",
    "boundary",
    "calibration",
    "classes",
    "cross_validation",
    "forest",
    "losses",
    "paths",
    "penalty_path",
    "probability",
    "roc",
]
