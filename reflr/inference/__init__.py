"""``infer``: standard errors, intervals and tests that stay right when an estimate is infinite."""

from reflr.inference.diagnostics import Diagnostics
from reflr.inference.estimates import infer
from reflr.inference.nested import RatioTest, likelihood_ratio_test
from reflr.inference.quantities import Quantities
from reflr.inference.table import Inference
from reflr.inference.term_tests import TermTests

__all__ = [
    "Diagnostics",
    "Inference",
    "Quantities",
    "RatioTest",
    "TermTests",
    "infer",
    "likelihood_ratio_test",
]
