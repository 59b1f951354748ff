"""Logistic regression that is right, or says by name why there is no answer, and proves it."""

from reflr import datasets, gradient, hessian, likelihood, penalty, sigmoid
from reflr.certificate import Certificate
from reflr.errors import (
    ConvergenceError,
    InputError,
    RankDeficientError,
    ReflrError,
    SeparationError,
)
from reflr.fitting import certify, fit
from reflr.model import Model
from reflr.problem import Problem

__version__ = "0.1.0"

__all__ = [
    "Certificate",
    "ConvergenceError",
    "InputError",
    "Model",
    "Problem",
    "RankDeficientError",
    "ReflrError",
    "SeparationError",
    "certify",
    "datasets",
    "fit",
    "gradient",
    "hessian",
    "likelihood",
    "penalty",
    "sigmoid",
]
