"""``reflr demo``: a refusal, a fit and its proof, on Fisher's irises."""

import textwrap

import numpy as np

from reflr import datasets
from reflr.errors import SeparationError
from reflr.fitting import certify, fit
from reflr.problem import Problem


def demo() -> None:
    iris = datasets.iris()
    X, species = iris.X[:100, :2], np.array(iris.class_names)[iris.y[:100]]
    print("Setosa against versicolor, by sepal length (x0) and width (x1).\n")
    try:
        fit(Problem(X, species))
    except SeparationError as error:
        print(textwrap.fill(f"With no penalty, fit refuses. {error}", 80))
    problem = Problem(X, species, l2=1.0)
    print(f"\nWith l2=1 there is an optimum.\n{fit(problem)}\n\n{certify(problem)}")
