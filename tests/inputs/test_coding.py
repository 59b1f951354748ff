"""reflr multiplies a formula's columns itself. They must be formulaic's, dense or sparse."""

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from reflr import Problem

rng = np.random.default_rng(0)
FRAME = pd.DataFrame({"x": rng.random(300), "u": rng.integers(0, 3, 300) / 2})
FRAME = FRAME.assign(a=rng.choice([*"pqr"], 300), b=rng.choice([*"st"], 300), y=np.arange(300) % 2)
OF_X = ["x", "poly(x, 2)", "bs(x, df=4, include_intercept=True)"]
OF_A = ["a", "C(a, Sum)", "C(a, Helmert)", "C(a, Poly)", "C(a, Treatment('q'))", "C(a, contr.SAS)"]
OF_B = ["b", "C(b, Diff)", "C(b, [[1], [-3]])"]


@pytest.mark.parametrize("most_dense", [0, 100])
@given(data=st.data())
def test_any_terms_give_formulaics_columns(most_dense, data):
    factors = [data.draw(st.sampled_from(each)) for each in (OF_X, OF_A, OF_B, ["u"])]
    term = st.lists(st.sampled_from(factors), min_size=1, max_size=3, unique=True).map(":".join)
    right = " + ".join([data.draw(st.sampled_from("01")), *data.draw(st.lists(term, min_size=1))])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("reflr.inputs.formulas.building.MOST_DENSE_COLUMNS", most_dense)
        problem = Problem.from_formula(f"y ~ {right}", FRAME, l2=1.0)
    expected = formulaic.model_matrix(right, FRAME).drop(columns="Intercept", errors="ignore")
    assert problem.term_names[: problem.X.shape[1]] == [*expected.columns]
    np.testing.assert_allclose(sparse.csr_array(problem.X).toarray(), expected, atol=1e-14)
