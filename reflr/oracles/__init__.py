"""Slow, independent second opinions. Nothing here calls reflr's own formulas.

SymPy derives the loss and its derivatives from the likelihood, mpmath evaluates them to
any number of digits, and SciPy minimises them.
"""

from reflr.oracles.evaluation import gradient, hessian, loss
from reflr.oracles.scipy_minimum import minimize
from reflr.oracles.symbolic import Terms, class_terms, penalty_terms, row_terms

__all__ = [
    "Terms",
    "class_terms",
    "gradient",
    "hessian",
    "loss",
    "minimize",
    "penalty_terms",
    "row_terms",
]
