"""Is someone's logistic regression right, and if not, why? Every report prints, and has ``ok``."""

from reflr.audit.estimators import estimator
from reflr.audit.fits import FitReport, assert_optimal, coefficients
from reflr.audit.functions import FunctionReport, function
from reflr.audit.objectives import ObjectiveReport, objective
from reflr.audit.solvers import Case, Grade, Result, SolverReport, cases, solver
from reflr.audit.vectors import vectors

__all__ = [
    "Case",
    "FitReport",
    "FunctionReport",
    "Grade",
    "ObjectiveReport",
    "Result",
    "SolverReport",
    "assert_optimal",
    "cases",
    "coefficients",
    "estimator",
    "function",
    "objective",
    "solver",
    "vectors",
]
