"""The data that ships with reflr."""

import numpy as np
import pytest
from sklearn.datasets import load_iris

from reflr import InputError, Problem, datasets, fit


@pytest.mark.parametrize("backend", ["pandas", "polars"])
def test_the_iris_frame_has_names_and_species(backend):
    frame = datasets.iris().to_frame(backend)
    theirs = load_iris()
    *names, label = frame.columns
    assert type(frame).__module__.startswith(backend)
    assert names == ["sepal_length", "sepal_width", "petal_length", "petal_width"]
    np.testing.assert_array_equal(frame[names].to_numpy(), theirs.data)
    assert list(frame[label]) == theirs.target_names[theirs.target].tolist()
    model = fit(Problem(frame[names], frame["species"], multinomial=True, l2=1))
    assert list(model.feature_names) == names
    assert model.classes.tolist() == ["setosa", "versicolor", "virginica"]


def test_changing_the_frame_leaves_the_arrays():
    iris = datasets.iris()
    frame = iris.to_frame()
    frame.iloc[0, 0] = -1
    assert iris.X[0, 0] == 5.1


def test_an_unknown_backend_is_refused():
    with pytest.raises(InputError, match="but is 'arrow'"):
        datasets.iris().to_frame("arrow")
