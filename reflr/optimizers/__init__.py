"""The classic optimizers, each a generator that reads like its textbook statement.

``method(objective, start, **options)`` yields the parameters after each step. It never tests for
convergence, prints or warns: :func:`reflr.train` stops it, records it and judges it.

In the docstrings, f is the mean objective. C bounds its curvature from above, and so is a Lipschitz
constant of its gradient. μ bounds the curvature from below, and κ = C / μ is the condition number.
"""

from reflr.optimizers.coordinates import coordinate_descent
from reflr.optimizers.descent import gradient_descent, proximal_gradient
from reflr.optimizers.mistake_driven import perceptron
from reflr.optimizers.second_order import lbfgs, newton, newton_cg
from reflr.optimizers.stochastic import sag, saga, sgd

__all__ = [
    "coordinate_descent",
    "gradient_descent",
    "lbfgs",
    "newton",
    "newton_cg",
    "perceptron",
    "proximal_gradient",
    "sag",
    "saga",
    "sgd",
]
