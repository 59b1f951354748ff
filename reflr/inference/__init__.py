"""``infer``: standard errors, intervals and tests that stay right when an estimate is infinite."""

from reflr.inference.estimates import infer
from reflr.inference.nested import RatioTest, likelihood_ratio_test
from reflr.inference.table import Inference

__all__ = ["Inference", "RatioTest", "infer", "likelihood_ratio_test"]
