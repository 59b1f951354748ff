"""What the plots draw."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.contour import ContourSet

from reflr import InputError, Model, Problem, fit, infer, penalty_path, plot, train
from reflr.__main__ import main
from reflr.optimizers import gradient_descent, newton
from tests.support import class_sample, sample

X, y = sample(0, columns=2)


def legend(ax):
    ax.figure.savefig(io.BytesIO())
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize(
    "coef", [[2.0, 0.0], [0.0, 2.0], [1.0, -3.0]], ids=["vertical", "level", "sloping"]
)
def test_the_boundary_is_where_the_score_is_zero(ax, coef):
    assert plot.boundary(Model(np.array(coef), -1.0, np.array([0, 1])), X, y, ax=ax) is ax
    (line,) = (each for each in ax.collections if isinstance(each, ContourSet) and not each.filled)
    points = line.get_paths()[0].vertices
    np.testing.assert_allclose(points @ coef - 1, 0, atol=1e-12)
    assert np.ptp(points, axis=0).max() > 3


def test_the_regions_of_many_classes_meet_where_the_top_two_scores_tie(ax):
    X, y = class_sample(0)
    model = fit(Problem(X, y, multinomial=True))
    assert legend(plot.boundary(model, X, y, ax=ax)) == ["0", "1", "2"]
    lines = [each.get_paths()[0] for each in ax.collections if isinstance(each, ContourSet)]
    z = np.sort(model.decision_function(np.vstack([line.vertices for line in lines])))
    assert len(lines) == 3
    np.testing.assert_allclose(z[:, -1], z[:, -2], atol=0.05)


@pytest.mark.parametrize("strengths", [None, [3, 0, 1], [2]])
def test_a_penalty_path_names_its_largest_coefficients(ax, strengths):
    values, labels = sample(0, rows=200, columns=9, signal=0.5)
    frame = pd.DataFrame(values, columns=[f"_$x^{j}^$" for j in range(9)])
    path = penalty_path(Problem(frame, labels), l1=strengths)
    largest = np.sort(np.argsort(-np.abs(path.coefs).max(axis=0))[:7])
    assert legend(plot.penalty_path(path, ax=ax)) == frame.columns[largest].tolist()
    drawn = dict(ax.lines[-2].get_xydata().tolist())
    assert [drawn[each] for each in path.strengths] == path.coefs[:, largest[-1]].tolist()


def test_a_forest_plot_has_points_and_arrows(ax):
    flag = (np.arange(40) % 4 == 1) & (y == 1)
    table = infer(Problem(pd.DataFrame({"$a^^$": X[:, 0], "intercept": flag}), y))
    assert plot.forest(table, ax=ax) is ax
    ax.figure.savefig(io.BytesIO())
    assert [each.get_text() for each in ax.get_yticklabels()] == ["$a^^$", "intercept (infinite)"]
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    np.testing.assert_allclose(
        ends.flat[:3], np.exp([table.lower[0], table.upper[0], table.lower[1]])
    )
    marks = {line.get_marker(): line.get_xydata().tolist() for line in ax.lines}
    assert (marks["<"], marks[">"]) == ([], [[pytest.approx(ax.get_xlim()[1]), 1]])
    assert marks["o"] == [[pytest.approx(table.odds_ratios[0]), 0]]


def test_a_model_with_no_boundary_still_draws(ax):
    assert legend(plot.boundary(Model(np.zeros(2), 0.0, np.array([0, 1])), X, y, ax=ax)) == [
        "0",
        "1",
    ]


def test_names_stay_text(ax):
    frame, labels = pd.DataFrame(X, columns=[r"$\bad$", "b"]), np.array([r"$\no$", "_yes"])[y]
    plot.boundary(fit(Problem(frame, labels, positive=r"$\no$")), frame, labels, ax=ax)
    assert (legend(ax), ax.get_xlabel()) == (["_yes", r"$\no$"], r"$\bad$")


def test_each_class_has_its_own_points_and_marker(ax):
    first, second = plot.classes(X, y, ax=ax).collections
    np.testing.assert_array_equal(second.get_offsets(), X[y == 1])
    assert len(first.get_paths()[0]) != len(second.get_paths()[0])


def test_runs_are_drawn_as_recorded_and_divergence_is_marked(ax):
    problem = Problem(X, y, intercept=False, l2=1)
    good, bad = (
        train(problem, newton, steps=4),
        train(problem, gradient_descent, steps=900, rate=1e3),
    )
    assert legend(plot.paths(problem, [good, bad], ax=ax)) == [
        "newton",
        "gradient_descent (diverged)",
    ]
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), good.iterates)
    assert max(map(abs, ax.get_xlim())) < 10
    curves = plot.losses({"good": good, "bad": bad})
    assert legend(curves) == ["good", "bad (diverged)"]
    np.testing.assert_array_equal(curves.lines[0].get_ydata(), good.losses)
    assert curves.get_ylim()[1] < 10


def test_activations(ax):
    heights = [line.get_ydata().max() for line in plot.activations(derivatives=True, ax=ax).lines]
    assert heights == [0.25, 1, 1]


def test_the_wrong_number_of_columns_is_named(ax):
    with pytest.raises(InputError, match=r"two columns.*\(40, 1\)"):
        plot.classes(X[:, 0], y, ax=ax)
    with pytest.raises(InputError, match=r"Pass its \.model"):
        plot.boundary(train(Problem(X, y), newton, steps=1), X, y, ax=ax)
    with pytest.raises(InputError, match=r"reflr\.Run"):
        plot.losses(fit(Problem(X, y)), ax=ax)
    with pytest.raises(InputError, match="not 3"):
        plot.paths(Problem(X, y), train(Problem(X, y), newton, steps=1), ax=ax)


def test_the_demo_saves_its_figure_or_says_why_not(ax, tmp_path, capsys):
    main(["demo", "--figure", str(tmp_path / "iris.png")])
    assert plt.imread(tmp_path / "iris.png").std() > 0.05
    with pytest.raises(SystemExit):
        main(["demo", "--figure", str(tmp_path / "absent" / "iris.png")])
    assert "No such file" in capsys.readouterr().err
