"""Standardised probabilities, and their differences and ratios."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit, logit

from reflr import InputError, Problem, infer
from tests.inference.frames import table_of

TERMS = "b * ns(u, df=3) + a * x + offset(u / 9)"
KINDS = {
    "model": (f"y ~ {TERMS}", {}),
    "survey": (f"y ~ {TERMS}", {"clusters": "site", "sampling_weight": "weight"}),
    "ordinal": ("grade ~ b * u + a * x", {"ordinal": True}),
}
SCALES = ["difference", "ratio", "odds ratio"]


def numbers(found):
    return [found.estimates, found.standard_errors, found.lower, found.upper]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("scale", "variable", "options", "before", "after"),
    [
        ("ratio", "b", {"by": "a"}, {"b": "m"}, {"b": "n"}),
        ("difference", "u", {"between": (2, 7.5)}, {"u": 2}, {"u": 7.5}),
        ("odds ratio", "b", {"at": {"u": 3}}, {"b": "m", "u": 3}, {"b": "n", "u": 3}),
        ("ratio", "a", {"between": ("r", "q"), "by": "b"}, {"a": "r"}, {"a": "q"}),
    ],
)
def test_an_effect_is_rs_by_the_delta_method(
    r, frame, kind, scale, variable, options, before, after
):
    formula, design = KINDS[kind]
    table = table_of(formula, frame, **design)
    found = table.effects(variable, scale=scale, **options)
    given = {"frame": frame.to_dict("list"), "formula": formula, "kind": kind, "link": scale}
    right = r("compared", **given, before=before, after=after, by=options.get("by"))
    estimates, errors = np.array([right["estimates"], right["errors"]])
    quantile = (table.upper[0] - table.estimates[0]) / table.standard_errors[0]
    back = np.positive if scale == "difference" else np.exp
    limits = back([estimates, estimates - quantile * errors, estimates + quantile * errors])
    assert_allclose([found.estimates, found.lower, found.upper], limits, 2e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_a_standardised_probability_is_rs(r, frame, kind):
    formula, design = KINDS[kind]
    found = table_of(formula, frame, **design).margins({"b": "n", "x": 0.5}, by="a")
    given = {"frame": frame.to_dict("list"), "formula": formula, "kind": kind}
    right = r("compared", **given, link="difference", after={"b": "n", "x": 0.5}, by="a")
    assert_allclose(numbers(found)[:2], [right["estimates"], right["errors"]], 1e-6)
    assert_allclose(logit(found.lower) + logit(found.upper), 2 * logit(found.estimates))


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("options", [{}, {"multinomial": True}, {"ordinal": True}])
def test_a_slope_is_the_limit_of_a_short_change(frame, scale, options):
    table = table_of(f"{'grade' if options else 'y'} ~ b * log(u) + x", frame, **options)
    slope = table.effects("u", scale=scale, at={"u": 4}, by="b")
    short = table.effects("u", scale=scale, between=(4 - 1e-4, 4 + 1e-4), by="b")
    link = np.positive if scale == "difference" else np.log
    ends = [link([each.estimates, each.lower, each.upper]) for each in (slope, short)]
    assert_allclose(ends[0], ends[1] / 2e-4, 1e-6, 1e-10)
    assert_allclose(slope.p_values, short.p_values, 1e-5)


def test_groups_and_settings_come_in_order_with_their_names(frame):
    levels = pd.Categorical(frame.a, ["r", "p", "q"])
    table = table_of("y ~ a + b + x", frame.assign(a=levels))
    found = table.margins({"b": ["n", "m"]}, by="a")
    assert found.names == tuple(f"b = {b}, a = {a}" for b in "nm" for a in "rpq")
    predicted = table.predict(frame.assign(b="m")).estimates
    assert found.estimates[3] == pytest.approx(predicted[frame.a == "r"].mean())
    assert table.margins().names == ("all rows",)
    assert table.margins().estimates == pytest.approx([frame.y.mean()])
    assert table.effects(at={"b": "m"}).names[::2] == ("a: p vs r, b = m", "x, b = m")


def test_labels_of_the_given_frame_group_the_rows_that_were_kept(frame):
    gaps = frame.assign(x=frame.x.mask(frame.site < 5))
    table = table_of("y ~ b + x", gaps, missing="drop", frequency_weight="copies")
    found = table.margins(by=gaps.c)
    kept = gaps.dropna()
    predicted = (table.predict(kept).estimates * kept.copies).groupby(kept.c).sum()
    assert found.names == ("c = 1", "c = 2", "c = 3")
    assert_allclose(found.estimates, predicted / kept.copies.groupby(kept.c).sum())


@pytest.mark.parametrize("held", [np.asarray, sparse.csr_array, lambda X: da.from_array(X, 70)])
def test_plain_columns_answer_as_a_formula_does(frame, held):
    frame = frame.sort_values("flag")  # so that some chunks lack a group
    X, y = held(frame[["x", "flag", "c"]].to_numpy()), frame.y.to_numpy()
    plain = infer(Problem(X, da.from_array(y, 70) if isinstance(X, da.Array) else y))
    named = table_of("y ~ x + flag + c", frame)
    for ask in (
        lambda t, x, flag, c: t.margins({x: [0, 1], c: 2}, by=flag),
        lambda t, x, flag, c: t.effects(x, between=(0, 1), scale="ratio", by=[flag, c]),
        lambda t, x, flag, c: t.effects([x, flag], scale="odds ratio", at={c: [1, 3]}),
    ):
        right = numbers(ask(named, "x", "flag", "c"))
        assert_allclose(numbers(ask(plain, "x0", "x1", "x2")), right, 1e-9)


def test_a_conditional_model_has_odds_ratios_through_its_splines(frame):
    table = table_of("y ~ I(u ** 2) + u + b + strata(site)", frame)
    found = table.effects("u", between=(2, 5), scale="odds ratio")
    right = table.contrast({"I(u ** 2)": 21, "u": 3})
    assert_allclose([found.lower, found.upper], np.exp([right.lower, right.upper]))
    assert_allclose(table.effects("b", scale="odds ratio").estimates, table.odds_ratios[2])
    for ask in (table.margins, table.effects, lambda: table.effects(scale="ratio")):
        with pytest.raises(InputError, match='scale="odds ratio"'):
            ask()


def test_under_separation_a_risk_of_zero_has_no_interval_and_the_others_keep_theirs():
    table = table_of("y ~ arm", {"y": [3, 0, 6], "arm": [*"abc"]}, trials=10)
    risks = table.margins({"arm": [*"abc"]})
    assert_allclose(risks.estimates, [0.3, 0, 0.6])
    assert_allclose(risks.standard_errors, np.sqrt([0.021, np.nan, 0.024]))
    ratios = table.effects(scale="ratio")
    assert_allclose(ratios.estimates, [0, 2])
    assert np.isnan(ratios.lower).tolist() == [True, False]
    assert "an infinite estimate decides" in str(ratios).replace("\n", " ")
    assert table.effects("arm", between=("b", "a"), scale="ratio").estimates == np.inf


def test_the_intervals_of_risk_ratios_cover_at_about_their_level():
    rng = np.random.default_rng(0)
    age = rng.standard_normal(400)
    treated = 1.0 * (rng.random(400) < expit(age))
    truth = expit(age - 0.3).mean() / expit(age - 1).mean()
    covered = 0
    for _ in range(600):
        y = rng.random(400) < expit(age + 0.7 * treated - 1)
        table = infer(Problem(np.c_[treated, age], y), intervals="wald", level=0.9)
        ratio = table.effects("x0", scale="ratio")
        covered += ratio.lower[0] < truth < ratio.upper[0]
    assert abs(covered / 600 - 0.9) < 0.03  # two and a half errors of the simulation


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda t: t.margins({"B": "m"}), "Did you mean 'b'"),
        (lambda t: t.margins({"b": "z"}), "cannot take b = z.*level 'z'"),
        (lambda t: t.margins({"u": -1}), r"cannot take u = -1.*log\(u\) is not finite"),
        (lambda t: t.margins({"u": None}), "missing value"),
        (lambda t: t.margins({"u": []}), "a value, or a list"),
        (lambda t: t.margins(["b"]), "must be a dict"),
        (lambda t: t.margins({"u": range(1, 99), "x": range(99)}), "at most 1,000"),
        (lambda t: t.margins(by="site"), "a label for each of the 300 rows"),
        (lambda t: t.effects("b", at={"b": "m"}), "Take it out of at"),
        (lambda t: t.effects(between=(1, 2)), "one variable and two values"),
        (lambda t: t.effects("u", between=(0, 2)), "cannot take u = 0"),
        (lambda t: t.effects(scale="risk ratio"), '"difference", "ratio" or'),
    ],
)
def test_a_slip_is_named(frame, ask, words):
    with pytest.raises(InputError, match=words):
        ask(table_of("y ~ b + log(u) + x", frame))


def test_a_setting_that_needs_a_column_which_was_left_out_is_refused():
    frame = pd.DataFrame({"y": [0, 1] * 6, "town": [*"aabbccaabbcc"]})
    table = table_of("y ~ town + coast", frame.assign(coast=frame.town == "c"))
    with pytest.raises(InputError, match="cannot be predicted"):
        table.margins({"coast": True})
    assert np.isnan(table.effects("coast", between=(False, True)).estimates).all()
    assert table.margins(by="coast").estimates == pytest.approx([0.5, 0.5])
