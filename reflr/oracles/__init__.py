"""Slow, independent second opinions. Nothing here calls reflr's own formulas.

SymPy derives the loss and its derivatives from the Bernoulli likelihood, mpmath evaluates them to
any number of digits, and SciPy minimises them.
"""

from reflr.oracles.evaluation import gradient, hessian, loss
from reflr.oracles.scipy_minimum import minimize
from reflr.oracles.symbolic import Terms, penalty_terms, row_terms

__all__ = ["Terms", "gradient", "hessian", "loss", "minimize", "penalty_terms", "row_terms"]
