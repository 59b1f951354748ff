"""``infer``: standard errors, intervals and tests that stay right when an estimate is infinite.

:mod:`reflr.inference.api` runs these steps, and each is one implementation for memory and Dask.

1. ``counts`` checks the weights and counts the rows.
2. ``likelihood/`` finds the maximum. ``separation/`` takes over if that is at infinity, and
   ``firth/`` if it is asked for.
3. ``estimates`` reads the estimates and their profiles there, and ``covariance/`` their errors.
4. ``table`` holds the result, which ``summary/`` prints. Its methods are in ``delta_method/``,
   ``effects/``, ``hypotheses/`` and ``diagnostics``.
"""

from reflr.inference.api import infer
from reflr.inference.delta_method.quantities import Quantities
from reflr.inference.diagnostics import Diagnostics
from reflr.inference.hypotheses.likelihood_ratio import RatioTest, likelihood_ratio_test
from reflr.inference.hypotheses.term_tests import TermTests
from reflr.inference.summary.side_by_side import SideBySide, side_by_side
from reflr.inference.table import Inference

__all__ = [
    "Diagnostics",
    "Inference",
    "Quantities",
    "RatioTest",
    "SideBySide",
    "TermTests",
    "infer",
    "likelihood_ratio_test",
    "side_by_side",
]
