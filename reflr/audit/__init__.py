"""Is someone's logistic regression right, and if not, why? Every report prints, and has ``ok``."""

from reflr.audit.answer_files import grade
from reflr.audit.bugs import Bug
from reflr.audit.calling import Convention
from reflr.audit.estimators import estimator
from reflr.audit.fits import FitReport, assert_optimal, coefficients
from reflr.audit.functions import FunctionReport, Miss, function
from reflr.audit.grading import Grade, Result
from reflr.audit.loops import LoopReport, training_loop
from reflr.audit.objectives import ObjectiveReport, Slip, objective
from reflr.audit.solvers import SolverReport, solver
from reflr.audit.suite import Case, cases
from reflr.audit.vectors import vectors

__all__ = [
    "Bug",
    "Case",
    "Convention",
    "FitReport",
    "FunctionReport",
    "Grade",
    "LoopReport",
    "Miss",
    "ObjectiveReport",
    "Result",
    "Slip",
    "SolverReport",
    "assert_optimal",
    "cases",
    "coefficients",
    "estimator",
    "function",
    "grade",
    "objective",
    "solver",
    "training_loop",
    "vectors",
]
