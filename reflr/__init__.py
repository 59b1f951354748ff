"""Logistic regression that is right, or says by name why there is no answer, and proves it."""

from reflr import (
    activations,
    datasets,
    gradient,
    hessian,
    likelihood,
    metrics,
    normalizers,
    optimizers,
    penalty,
    sigmoid,
)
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
from reflr.splitting import train_test_split
from reflr.training import Run, Status, train

__version__ = "0.1.0"

__all__ = [
    "Certificate",
    "ConvergenceError",
    "InputError",
    "Model",
    "Problem",
    "RankDeficientError",
    "ReflrError",
    "Run",
    "SeparationError",
    "Status",
    "activations",
    "certify",
    "datasets",
    "fit",
    "gradient",
    "hessian",
    "likelihood",
    "metrics",
    "normalizers",
    "optimizers",
    "penalty",
    "sigmoid",
    "train",
    "train_test_split",
]
