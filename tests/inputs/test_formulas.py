"""A formula gives the columns that one would make by hand, and names what is wrong with a frame."""

import pickle
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import reflr
from reflr import InputError, Problem, SeparationError, fit

from_formula = Problem.from_formula


def survey(rows=120):
    rng = np.random.default_rng(0)
    columns = {
        "age": rng.integers(18, 90, rows).astype(np.int8),
        "net income": rng.lognormal(3, 1, rows),
        "region": np.resize(["south", "north", "east"], rows),
        "grade": np.resize([3, 1, 1, 2, 2], rows),
        "smokes": rng.random(rows) < 0.4,
        "w": rng.integers(1, 4, rows),
        "ill": np.where(rng.random(rows) < 0.4, "yes", "no"),
    }
    return pd.DataFrame(columns, index=np.arange(rows)[::-1] // 2)  # an index that is no help


FRAME = survey()
RICH = "ill ~ region * smokes + bs(age, df=4) + log(`net income`) + C(grade, Treatment(2))"


def changed(name, row, value, frame=FRAME):
    column = frame[name].tolist()
    column[row] = value
    return frame.assign(
        **{name: pd.Series(column, index=frame.index, dtype=object).infer_objects()}
    )


def test_the_columns_are_those_made_by_hand():
    problem = from_formula("ill ~ region * smokes + I(age**2) + C(grade, Treatment(2))", FRAME)
    north, south = (FRAME.region == level for level in ("north", "south"))
    by_hand = {"region[T.north]": north, "region[T.south]": south, "smokes": FRAME.smokes}
    by_hand["I(age ** 2)"] = FRAME.age.astype(int) ** 2  # int8 would overflow
    by_hand |= {f"C(grade, Treatment(2))[T.{k}]": FRAME.grade == k for k in (1, 3)}
    by_hand["region[T.north]:smokes"] = north & FRAME.smokes
    by_hand["region[T.south]:smokes"] = south & FRAME.smokes
    assert problem.feature_names == tuple(by_hand)
    assert_array_equal(problem.X, np.column_stack(list(by_hand.values())))
    assert problem.classes.tolist() == ["no", "yes"]
    assert [term.columns for term in problem.source.design.terms] == [
        (0, 1),
        (2,),
        (3,),
        (4, 5),
        (6, 7),
    ]


@pytest.mark.parametrize(
    ("ours", "patsys"),
    [
        ("region:smokes + C(grade, Sum)", "region:I(1.0 * smokes) + C(grade, Sum)"),
        ("0 + region + poly(age, 2)", "0 + region + center(1.0 * age) + I(center(1.0 * age)**2)"),
        ("bs(age, df=5) + scale(w)", "bs(1.0 * age, df=5) + w"),
        ("cr(age, df=4)", "0 + cr(1.0 * age, df=4)"),
        ("C(age > 50) + I((w > 1) + smokes)", "C(age > 50) + I(1.0 * (w > 1) + smokes)"),
        ("np.where(w > 1, np.log(w - 1), -1)", "I(np.log(np.maximum(w - 1, 1)) - (w == 1))"),
        ("I(age.clip(30, 60))", "I(age.clip(30, 60))"),
        ("1", "1"),
    ],
)
def test_predictions_on_a_few_raw_rows_are_statsmodels(ours, patsys):
    theirs = smf.logit(f"t ~ {patsys}", FRAME.assign(t=1.0 * (FRAME.ill == "yes")).reset_index())
    right = theirs.fit(disp=0, tol=1e-13).predict()[:2]
    model = pickle.loads(pickle.dumps(fit(from_formula(f"ill ~ {ours}", FRAME))))
    assert_allclose(model.predict_proba(FRAME.iloc[:2].drop(columns="ill"))[:, 1], right, rtol=1e-9)
    assert model.predict_proba(FRAME.iloc[:0]).shape == (0, 2)


@pytest.mark.parametrize(
    "held",
    [
        pl.from_pandas,
        lambda frame: pl.from_pandas(frame).with_columns(pl.col("region").cast(pl.Categorical)),
        lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
        lambda frame: frame.to_dict("list"),
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.astype(object),
    ],
)
def test_every_kind_of_frame_gives_the_same_problem_and_stays_as_it_was(held):
    frame = changed("region", 4, None, changed("age", 9, None, changed("smokes", 1, None)))
    before = frame.copy()
    right = from_formula(RICH, frame.dropna(), sample_weight="w")
    problem = from_formula(RICH, held(frame), sample_weight="w", missing="drop")
    assert problem.feature_names == right.feature_names
    assert problem.data_hash == right.data_hash
    assert problem.source.missing == {"region": 1, "smokes": 1, "age": 1}
    model = fit(problem)
    assert_array_equal(model.predict_proba(held(FRAME[10:])), model.predict_proba(FRAME[10:]))
    pd.testing.assert_frame_equal(frame, before)


def test_declared_orders_hold_and_unused_levels_go():
    order = ["west", "south", "east", "north"]
    names = ("region[T.east]", "region[T.north]")
    declared = FRAME.astype({"region": pd.CategoricalDtype(order)})
    enum = pl.from_pandas(FRAME).with_columns(pl.col("region").cast(pl.Enum(order)))
    assert from_formula("ill ~ region", declared).feature_names == names
    assert from_formula("ill ~ region", enum).feature_names == names
    listed = from_formula(f"ill ~ C(region, levels={order})", FRAME).feature_names
    assert [name.split("[T.")[1] for name in listed] == ["east]", "north]"]
    assert from_formula("region ~ age", declared, multinomial=True).classes.tolist() == order[1:]


def test_rows_that_take_no_part_add_no_level_and_move_no_knot():
    frame = changed("age", 0, 200, changed("region", 0, "abroad", changed("w", 0, 0)))
    got, right = (fit(from_formula(RICH, f, sample_weight="w")) for f in (frame, frame[1:]))
    assert got.feature_names == right.feature_names
    assert_allclose(got.coef, right.coef, rtol=1e-11)


def test_options_stay_aligned_when_rows_go():
    frame = changed("w", 7, None, changed("ill", 3, None, changed("age", 0, None)))
    options = {"sampling_weight": "w", "clusters": np.arange(120), "offset": frame.grade}
    problem = from_formula("ill ~ age", frame, missing="drop", strata="region", **options)
    kept = np.delete(np.arange(120), [0, 3, 7])
    assert problem.source.dropped == 3
    for got, right in [
        (problem.source.rows, np.arange(120)),
        (problem.clusters, np.arange(120)),
        (problem.sampling_weight, FRAME.w),
        (problem.offset, FRAME.grade),
        (problem.strata, FRAME.region),
    ]:
        assert_array_equal(got, np.asarray(right)[kept])


def test_a_model_finds_its_own_offset_and_a_dot_leaves_options_out():
    frame = FRAME[["ill", "age", "w"]]
    right = fit(Problem(frame[["age"]], frame.ill, offset=frame.w))
    for problem in (
        from_formula("ill ~ .", frame, offset="w"),
        from_formula("ill ~ age + offset(w)", frame),
    ):
        got = fit(problem).predict_proba(frame)
        assert_allclose(got, right.predict_proba(frame, offset=frame.w), rtol=1e-12)


def test_thousands_of_levels_stay_sparse():
    frame = pd.DataFrame({"shop": np.arange(9000) % 3000, "x": np.sin(np.arange(9000))})
    problem = from_formula("y ~ C(shop) + x", frame.assign(y=np.arange(9000) % 7 < 3), l2=1)
    assert sparse.issparse(problem.X)
    assert problem.X.shape == (9000, 3000)
    model = fit(problem)
    assert_array_equal(model.predict_proba(frame[5:8]), model.predict_proba(problem.X[5:8]))


def test_a_column_may_share_a_functions_name_and_a_function_may_be_the_users():
    frame = FRAME.rename(columns={"age": "log", "grade": "C"})
    problem = from_formula(
        "ill ~ log(log) + C(C) + half(log)", frame, context={"half": lambda x: x / 2}
    )
    assert_allclose(problem.X[:, [0, 3]], np.c_[np.log(FRAME.age.astype(int)), FRAME.age / 2])


DATES = FRAME.assign(day=pd.date_range("2020-01-01", periods=120))
LATE = changed("age", 0, None)  # so that a row's place in the problem is not that in the frame


@pytest.mark.parametrize(
    ("formula", "frame", "options", "words"),
    [
        ("ill ~ age", changed("age", 5, None), {}, "'age' has a missing value in row 5"),
        ("ill ~ age", changed("ill", 5, None), {}, "'ill' has a missing value in row 5"),
        ("ill ~ age", changed("w", 5, None), {"clusters": "w"}, "'w' has a missing value in row 5"),
        ("ill ~ age", changed("age", 5, np.inf), {"missing": "drop"}, "infinite value in row 5"),
        (
            "ill ~ age",
            changed("w", 5, -1, LATE),
            {"missing": "drop", "sample_weight": "w"},
            "'w' has a negative value in row 5",
        ),
        (
            "ill ~ age + bs(log(w), df=3)",
            changed("w", 5, 0, LATE),
            {"missing": "drop"},
            "log(w) is not finite in row 5, where w = 0.0",
        ),
        ("ill ~ I(sqrt(w) > 1)", changed("w", 5, -1), {}, "sqrt(w) is not finite in row 5"),
        ("ill ~ log(Age)", FRAME, {}, "no column 'Age'. Did you mean 'age'?"),
        ("il ~ age", FRAME, {}, "Did you mean 'ill'?"),
        ("ill ~ age", FRAME, {"strata": "regoin"}, "Did you mean 'region'?"),
        ("ill ~ lg(age)", FRAME, {}, "Did you mean 'log'?"),
        (
            "ill ~ age",
            changed("age", 5, "N/A"),
            {},
            "'age' looks like numbers but is text, because of 'N/A' in row 5",
        ),
        ("ill ~ log(age)", changed("age", 5, "see note").astype(str), {}, "'see note' in row 5"),
        ("ill ~ age", changed("age", 5, "<18"), {}, "'<18' in row 5"),
        ("ill ~ grade", changed("grade", 5, "top"), {}, "write C(grade)"),
        ("ill ~ C(grade, 'north')", FRAME, {}, "contrasts do not fit"),
        ("ill ~ C(grade)", changed("grade", 5, "N/A"), {}, "'N/A' in row 5"),
        (
            "ill ~ grade",
            FRAME.astype(str),
            {},
            "looks like numbers but is text, such as '3' in row 0",
        ),
        ("ill ~ region", changed("region", 5, "North"), {}, "'north' (row 1) and 'North' (row 5)"),
        ("ill ~ C(region)", changed("region", 5, "east "), {}, "'east ' (row 5)"),
        ("ill ~ region", changed("region", 5, " "), {}, "blank level ' ' in row 5"),
        ("ill ~ age", changed("ill", 5, "Yes"), {"multinomial": True}, "'Yes' (row 5)"),
        ("ill ~ day", DATES, {}, "'day' holds neither numbers nor text"),
        ("ill ~ region", FRAME.assign(region="north"), {}, "'north' in every row"),
        ("ill ~ C(region, Treatment('nort'))", FRAME, {}, "Did you mean 'north'?"),
        ("ill ~ C(grade, levels=[1, 2])", FRAME, {}, "does not list the level 3"),
        ("ill ~ I(age - age.mean())", FRAME, {}, "depends on the other rows"),
        ("ill ~ log(region)", FRAME, {}, "'log(region)' cannot be evaluated"),
        ("ill ~ age + ill", FRAME, {}, "among its own predictors"),
        ("ill ~ C(age):C(`net income`):region:C(w):C(grade)", FRAME, {}, "the limit is 100,000"),
        ("age + w", FRAME, {}, "needs a response"),
        ("ill ~ age | w", FRAME, {}, "no | or random effects"),
        ("ill ~ (age", FRAME, {}, "cannot be read"),
        ("ill ~ 0", FRAME, {}, "no terms"),
        ("ill ~ age", FRAME.to_numpy(), {}, "named columns"),
        ("ill ~ age", FRAME, {"offset": [1, 2]}, "120 rows and offset has 2"),
        ("ill ~ age", FRAME, {"offset": FRAME.w.reset_index(drop=True)}, "indexes"),
        ("ill ~ age", FRAME, {"missing": "omit"}, '"raise" or "drop"'),
        ("ill ~ age", FRAME.assign(age=np.nan), {"missing": "drop"}, "'age' lacks 120"),
        ("ill ~ age", FRAME, {"sample_weight": "w", "sampling_weight": "w"}, "not both"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_named_with_its_variable_and_its_row(formula, frame, options, words):
    with pytest.raises(InputError, match=re.escape(words)):
        from_formula(formula, frame, **options)


def test_what_is_declared_a_factor_is_taken_at_its_word():
    frame = changed("grade", 5, "N/A", changed("region", 6, "North")).astype({"grade": str})
    declared = frame.astype({"grade": "category", "region": "category"})
    assert len(from_formula("ill ~ grade + region", declared).feature_names) == 6
    assert len(from_formula("ill ~ C(grade)", changed("grade", 5, "top")).feature_names) == 3
    assert len(from_formula("ill ~ grade", changed("grade", 5, "4+")).feature_names) == 3


@pytest.mark.parametrize(
    ("frame", "words"),
    [
        (changed("region", 5, "North"), "'region' has the level 'North' in row 5"),
        (changed("grade", 5, 4), "'C(grade, Treatment(2))' has the level 4 in row 5"),
        (changed("age", 5, None), "'age' has a missing value in row 5"),
        (changed("age", 5, "old"), "'age' held numbers in training, but has 'old' in row 5"),
        (changed("age", 5, 120), "is not defined in row 5, where age = 120.0"),
        (changed("net income", 5, 0), "not finite in row 5, where net income = 0.0"),
        (FRAME.rename(columns={"age": "AGE"}), "no column 'age'. Did you mean 'AGE'?"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_in_new_rows_is_named_too(frame, words):
    with pytest.raises(InputError, match=re.escape(words)):
        fit(from_formula(RICH, FRAME)).predict(frame)


def test_the_intercept_alone_has_no_column_and_dates_may_be_clusters():
    problem = from_formula("ill ~ 1", DATES.assign(day=DATES.day.dt.floor("7D")), clusters="day")
    assert problem.term_names == ["intercept"]
    assert "from 18 clusters" in str(reflr.infer(problem))
    share = np.mean(FRAME.ill == "yes")
    assert fit(problem.with_penalty(l1=9, l2=9)).intercept == pytest.approx(
        np.log(share / (1 - share))
    )


def test_a_verdict_names_the_levels():
    frame = FRAME.assign(ill=FRAME.ill.where(FRAME.region != "east", "no"))
    with pytest.raises(
        SeparationError, match=r"every row with region = 'east' is negative \('no'\)\."
    ):
        fit(from_formula("ill ~ region * smokes + age", frame))
    frame = FRAME.assign(grade=FRAME.grade.where((FRAME.grade != 3) | ~FRAME.smokes, 1))
    with pytest.raises(SeparationError, match="no row with smokes = 1 is of the class 3"):
        fit(from_formula("grade ~ smokes", frame, multinomial=True))


@pytest.mark.parametrize("rows", [120, 7000])
@pytest.mark.parametrize("verb", [fit, reflr.infer, reflr.certify])
def test_an_identifier_is_named(verb, rows):
    frame = survey(rows).assign(customer=[f"c{k}" for k in range(rows)])
    with pytest.raises(reflr.ReflrError, match=f"factor 'customer' has {rows:,} levels"):
        verb(from_formula("ill ~ customer + age + region", frame))


def test_every_verb_takes_the_problem_and_plain_text_points_to_it(tmp_path):
    problem = from_formula("ill ~ region + scale(age)", FRAME)
    right = fit(problem).predict_proba(FRAME)
    path = reflr.penalty_path(problem, l1=[1e-9]).models[0]
    for model in (
        reflr.certify(problem).model,
        reflr.train(problem, reflr.optimizers.newton, steps=9).model,
        path,
    ):
        assert_allclose(model.predict_proba(FRAME), right, rtol=1e-5)
    assert reflr.write_proof(problem, tmp_path / "proof.json").startswith("Proved")
    for column in (FRAME.region, FRAME.region.astype("category")):
        with pytest.raises(InputError, match="from_formula"):
            Problem(column, FRAME.ill)
