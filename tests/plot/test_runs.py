"""How runs are named, and what their losses are measured from."""

from functools import partial

import numpy as np
import pytest

from reflr import InputError, Problem, fit, plot, train
from reflr.optimizers import gradient_descent, newton, sgd
from tests.support import sample

X, y = sample(0, columns=2)


def test_runs_are_named_by_the_options_in_which_they_differ(ax):
    problem = Problem(X, y)
    runs = [
        train(problem, gradient_descent, steps=3, rate=0.1, momentum=0.5),
        train(problem, partial(gradient_descent, rate=0.1000001), steps=3, momentum=0.5),
        train(problem, gradient_descent, steps=3, momentum=0.5),
        train(problem, sgd, steps=3, rate=0.01),
    ]
    assert [text.get_text() for text in plot.losses(runs, ax=ax).get_legend().get_texts()] == [
        "gradient_descent, rate=0.1",
        "gradient_descent, rate=0.1000001",
        "gradient_descent",
        "sgd",
    ]


def test_the_excess_over_a_model_counts_the_penalty(ax):
    problem = Problem(X, y, l2=3)
    model = fit(problem)
    run = train(problem, gradient_descent, steps=3)
    z = X @ model.coef + model.intercept
    least = (np.sum(np.logaddexp(0, z) - y * z) + 1.5 * model.coef @ model.coef) / len(y)
    drawn = plot.losses(run, above=model, ax=ax).lines[0].get_ydata()
    np.testing.assert_allclose(drawn, run.losses - least)


def test_above_refuses_a_run_and_a_model_of_other_columns(ax):
    run = train(Problem(X, y), newton, steps=2)
    with pytest.raises(InputError, match=r"Pass its \.model"):
        plot.losses(run, above=run, ax=ax)
    with pytest.raises(InputError, match="model of 2 parameters, but the run has 3"):
        plot.losses(run, above=fit(Problem(X[:, :1], y)), ax=ax)
