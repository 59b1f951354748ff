"""Names that are not Python's, and slips in a formula that would otherwise pass in silence."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import reflr
from reflr import InputError, Problem, fit
from reflr.inputs.formulas.new_rows import design_matrix
from tests.inputs.test_formulas import FRAME, changed

from_formula = Problem.from_formula
A, B = FRAME["age"].to_numpy(float), FRAME["net income"].to_numpy()


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("a b", "a.b"),
        ("a b", "a_b"),
        ("a b", "a b c"),
        ("class", "2x"),
        ("µg", "μg"),
        ("mother's age", "father's age"),
        ("np", "größe"),
    ],
)
def test_quoted_names_are_never_confused(a, b, tmp_path):
    frame = {a: A, b: B, "is ill": FRAME["ill"].tolist()}
    problem = from_formula(f"`is ill` ~ center(`{a}`) + center(`{b}`) + I(`{b}` / `{a}`)", frame)
    assert_allclose(problem.X, np.c_[A - A.mean(), B - B.mean(), B / A])
    reflr.save(model := fit(problem), tmp_path / "model.json")
    assert_array_equal(design_matrix(reflr.load(tmp_path / "model.json").design, frame), problem.X)
    assert model.design.variables.keys() == {a, b}


def test_dotted_names_and_keywords_need_no_quotes():
    frame = {"m.age": A, "yield": B, "is.ill": FRAME["ill"].tolist()}
    problem = from_formula("is.ill ~ . + np.log(m.age) + I(yield * 1.5)", frame)
    assert problem.feature_names == ("m.age", "yield", "np.log(`m.age`)", "I(`yield` * 1.5)")
    assert_allclose(problem.X, np.c_[A, B, np.log(A), B * 1.5])


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        (". - grades", "no column 'grades'. Did you mean 'grade'"),
        ("age + log(w) - log(ww)", "no column 'ww'"),
        ("age + age**2", r"write I\(age\*\*2\)"),
        ("age + log(age)^3", r"write I\(log\(age\)\*\*3\)"),
        ("age * age", r"write I\(age\*\*2\)"),
        ("age - offset(w)", "cannot be taken away"),
        ("age + (1 | region)", "pass clusters="),
        ("rcs(grade, 3)", r"Write ns\(x"),
        ("poly(grade, 3)", "needs 4 distinct values, but grade has 3"),
        ("C(grade, Treatment('2'))", "Write 2"),
        ("region.map({'south': 's', 'north': 'n'})", "no value in row 2, where region = 'east'"),
        ("C(where(grade > 1, region, None))", "no value in row 1, where grade = 1"),
    ],
)
def test_a_slip_is_named(terms, message):
    with pytest.raises(InputError, match=message):
        from_formula(f"ill ~ {terms}", FRAME, l2=1)


def test_a_new_row_that_a_function_gives_no_level_is_refused():
    frame = FRAME.assign(age=A)
    model = fit(from_formula("ill ~ pd.cut(age, [0, 50, 90])", frame, context={"pd": pd}))
    with pytest.raises(InputError, match="no value in row 1, where age = 95"):
        model.predict_proba({"age": [30, 95]})


def test_a_slip_makes_no_further_class_or_group():
    frame = changed("grade", 4, "N/A", FRAME.astype({"grade": str}))
    with pytest.raises(InputError, match=r"'grade' looks like numbers .* 'N/A' in row 4"):
        from_formula("grade ~ age", frame, multinomial=True)
    for option in ("clusters", "strata"):
        with pytest.raises(InputError, match=r"'region' has the levels .*'South ' \(row 3\)"):
            from_formula("ill ~ age", changed("region", 3, "South "), **{option: "region"})


def test_an_intercept_alone_is_not_penalised():
    model = fit(from_formula("ill ~ 1", FRAME, l1=3, l2=5))
    assert_allclose(model.predict_proba(FRAME)[:, 1], (FRAME["ill"] == "yes").mean())


@pytest.mark.parametrize("name", ["1", "Intercept"])
def test_a_column_is_not_taken_for_the_intercept(name):
    problem = from_formula(f"ill ~ `{name}` * b", {name: A, "b": B, "ill": FRAME["ill"].tolist()})
    assert problem.term_names == [name, "b", f"{name}:b", "intercept"]
    assert_allclose(problem.X, np.c_[A, B, A * B])


def test_a_file_that_lacks_what_a_transform_learned_is_refused(tmp_path):
    reflr.save(fit(from_formula("ill ~ center(age)", FRAME)), path := tmp_path / "model.json")
    stored = json.loads(path.read_text())
    stored["design"]["state"] = {}
    path.write_text(json.dumps(stored))
    with pytest.raises(InputError, match=r"lacks what center\(age\) learned"):
        reflr.load(path)


def test_a_column_that_was_renamed_in_a_file_is_named(tmp_path):
    reflr.save(fit(from_formula("ill ~ region", FRAME)), path := tmp_path / "model.json")
    path.write_text(path.read_text().replace("region[T.north]", "North"))
    with pytest.raises(InputError, match=r"gives 'region\[T.north\]' in place of 'North'"):
        reflr.load(path).predict(FRAME)
