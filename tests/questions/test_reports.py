"""Joint tests, R's syntax, and what a table prints and draws."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import reflr
from reflr import InputError, Problem, infer, likelihood_ratio_test, side_by_side
from tests.inference.frames import table_of


@pytest.mark.parametrize("kind", ["model", "survey"])
@pytest.mark.parametrize("terms", [["b", "b:a"], ["x", "I(u^2)"], ["a", "b", "b:a"]])
def test_a_joint_test_is_that_of_anova_or_regtermtest(r, frame, kind, terms):
    formula = "y ~ b * a + x + I(u^2)"
    design = {"clusters": "site", "sampling_weight": "weight"} if kind == "survey" else {}
    found = table_of(formula, frame, **design).test(terms)
    right = r("joint", frame=frame.to_dict("list"), formula=formula, terms=terms, kind=kind)
    assert_allclose(np.ravel([found.statistics, found.df, found.p_values]), right, 1e-6)


@pytest.mark.parametrize("errors", [None, "robust"])
@pytest.mark.parametrize("options", [{}, {"multinomial": True}, {"ordinal": True}])
def test_a_joint_test_of_one_term_is_its_type_two_test_however_it_is_spelt(frame, errors, options):
    formula = f"{'grade' if options else 'y'} ~ b * C(c) + ns(u, df=2)"
    table = table_of(formula, frame, errors=errors, **options)
    spelt = ["b", "c", "ns( u,df = 2 )", "C(c) : b"]
    assert_allclose([table.test(x).statistics[0] for x in spelt], table.term_tests().statistics)
    assert "Both models leave out 'b:C(c)'" in str(table.test("b"))


@pytest.mark.parametrize("firth", [False, True])
def test_tables_stand_for_their_problems_in_a_likelihood_ratio_test(frame, firth):
    smaller, larger = (table_of(f"y ~ x{more}", frame, firth=firth) for more in ("", " + a + u"))
    found = likelihood_ratio_test(smaller, larger)
    assert found.firth == firth
    assert found.statistic == pytest.approx(larger.test(["a", "u"]).statistics[0])
    with pytest.raises(InputError, match="Only one table has Firth"):
        likelihood_ratio_test(table_of("y ~ x", frame, firth=not firth), larger)
    with pytest.raises(InputError, match=r"larger\.test"):
        likelihood_ratio_test(smaller, table_of("y ~ x + a", frame, errors="robust"), firth=False)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ as.factor(c) + I(-x^2 + 2^u^0.5) + log(u^2 + 1)",
        "y ~ relevel(factor(c), ref = '3') + relevel(factor(a), 2) + x",
        "y ~ factor(c, levels = c(2, 3, 1)) + ifelse(u > 4, yes = x, no = 0) + poly(u,2,raw=TRUE)",
        "y ~ (x + u + b)^2 + ifelse(a == 'p', 'first', 'other') + I((u > 5) == FALSE)",
        "cbind(c, copies) ~ x + bs(u, knots = c(3, 6))",
        "cbind(y, 2 * c - y) ~ x + c",
    ],
)
def test_what_r_users_type_has_rs_meaning(r, frame, formula, tmp_path):
    table = table_of(formula, frame)
    new = frame[:20].assign(u=np.linspace(0.2, 10, 20))  # some just beyond a spline's bounds
    right = r("as_typed", frame=frame.to_dict("list"), formula=formula, new=new.to_dict("list"))
    assert_allclose(np.sort(table.estimates), np.sort(right["estimates"]), 1e-7)
    assert table.dispersion == (
        pytest.approx(right["dispersion"][0]) if "cbind" in formula else None
    )
    reflr.save(table.model, tmp_path / "model.json")
    for model in (table.model, reflr.load(tmp_path / "model.json")):
        assert_allclose(model.predict_proba(new)[:, 1], right["predictions"], 1e-7)
        assert_allclose(model.predict_proba(new[:1])[0, 1], right["predictions"][0], 1e-7)


def test_cbind_drops_a_row_that_lacks_either_count(frame):
    gaps = frame.assign(c=frame.c.mask(frame.site == 0), copies=frame.copies.mask(frame.site == 1))
    found = table_of("cbind(c, copies) ~ x + a", gaps, missing="drop")
    right = table_of("c ~ x + a", gaps.dropna().assign(n=lambda f: f.c + f.copies), trials="n")
    assert_allclose(found.estimates, right.estimates)


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ relevel(factor(copies), 2)", 'Write ref="2" or ref="1"'),
        ("y ~ relevel(a, 'P')", "Did you mean 'p'"),
        ("y ~ factor(a, labels=c(1, 2, 3))", "The arguments are: x, levels"),
        ("y ~ x^2", r"write I\(x\*\*2\)"),
        ("cbind(c, y - 1) ~ x", "'y - 1' has a negative value in row"),
        ("cbind(c, y, copies) ~ x", "the successes and the failures"),
    ],
)
def test_rs_syntax_is_refused_where_it_is_unclear(frame, formula, words):
    with pytest.raises(InputError, match=words):
        Problem.from_formula(formula, frame)


def test_overdispersed_groups_are_sent_to_robust_errors():
    rng = np.random.default_rng(0)
    x, p = rng.standard_normal(60), rng.beta(2, 2, 60)
    spread, plain = (Problem(x, rng.binomial(30, each), trials=30) for each in (p, 0.5 + 0 * p))
    assert 'Pass errors="robust"' in " ".join(str(infer(spread)).split())
    for table in (infer(spread, errors="robust"), infer(plain)):
        assert "Dispersion" in str(table)
        assert "too small" not in " ".join(str(table).split())


def test_the_table_shows_a_splines_knots_and_heads_its_limits(frame):
    printed = str(table_of("y ~ ns(u, knots=[3, 6.5], lower_bound=1, upper_bound=9)", frame))
    assert "has knots at 3 and 6.5, from 1 to 9." in " ".join(printed.split())
    assert printed.splitlines()[1].endswith("odds ratio  OR lower  OR upper")


def test_predictions_keep_a_pandas_index(frame):
    new = frame[:3].set_axis(pd.Index(["Ann", "Bo", "Ann"], name="who"))
    found = table_of("y ~ x", frame).predict(new).to_frame()
    assert found.index.equals(new.index)
    assert found.index.name == "who"
    table = table_of("kind ~ x", frame, multinomial=True)
    by_class = table.predict(new).to_frame()["estimate"]
    assert_allclose(by_class.loc["yes"].loc["Bo"], table.model.predict_proba(new)[1, 2])


def test_side_by_side_lines_up_levels_and_gives_each_models_rows_and_fit(frame):
    crude = table_of("y ~ a", frame)
    adjusted = table_of("y ~ x + relevel(a, 'r')", frame[:200], clusters="site")
    both = side_by_side({"Crude": crude, "Adjusted": adjusted})
    cells = both.to_frame()
    assert cells.index[:4].tolist() == ["a: p", "a: q", "a: r", "x"]
    limits = np.exp([crude.estimates[1], crude.lower[1], crude.upper[1]])
    assert cells.loc["a: r"].tolist() == [
        "{:.2f} ({:.2f}, {:.2f})".format(*limits),
        "1 (reference)",
    ]
    assert cells.loc["x", "Crude"] == ""
    assert cells.loc["Rows"].tolist() == ["300", "200"]
    assert cells.loc["AIC"].tolist() == [f"{crude.aic:.1f}", ""]
    assert "Adjusted: 95% Wald intervals, with cluster errors" in str(both)
    assert "different rows" in str(both)


def test_side_by_side_takes_every_family_and_keeps_text_as_text(frame):
    named = frame.assign(b=frame.b.map({"m": "a|b", "n": "$x_1$"}), tiny=frame.u * 1e4)
    tables = {
        "<i>many</i>": table_of("kind ~ b", named, multinomial=True),
        "term": table_of("grade ~ b + tiny", named, ordinal=True),
        "50% & more": table_of("y ~ b + strata(site)", named),
    }
    found = side_by_side(tables)
    assert found.names[:5] == (
        "other: b: $x_1$",
        "other: b: a|b",
        "yes: b: $x_1$",
        "yes: b: a|b",
        "b: $x_1$",
    )
    assert len({*found.to_frame().loc["tiny", "term"][:-1].split("(")[1].split(", ")}) == 2
    assert r"50\% \& more" in found.to_latex()
    assert r"b: \$x\_1\$" in found.to_markdown()
    assert "<i>" not in found._repr_html_()
    assert found.to_frame("polars").width == 4


def test_side_by_side_shows_a_separation_and_refuses_what_is_no_table():
    table = infer(Problem({"arm": [0, 1]}, [3, 10], trials=10))
    assert side_by_side([table]).cells[0][0].startswith("inf (")
    with pytest.raises(InputError, match="'Crude' must be a table"):
        side_by_side({"Crude": table._problem})


def test_a_forest_has_the_chosen_terms_and_names_the_event(frame):
    table = table_of("kind ~ x + a + u", frame, multinomial=True)
    ax = reflr.plot.forest(table, terms=["u", "a[T.r]"], ax=Figure().subplots())
    names = [text.get_text() for text in ax.get_yticklabels()]
    assert names == ["other:u", "other:a[T.r]", "yes:u", "yes:a[T.r]"]
    assert ax.get_title() == "kind: odds of each class against 'no'"


@pytest.mark.parametrize(
    ("response", "options", "event", "prefix", "sign"),
    [
        ("y", {}, None, "", 1),
        ("y", {}, 0, "", -1),
        ("y", {"matched": "site"}, None, "", 1),
        ("grade", {"ordinal": True}, None, "", 1),
        ("kind", {"multinomial": True}, "yes", "yes:", 1),
    ],
)
def test_an_odds_ratios_curve_is_a_contrast(frame, response, options, event, prefix, sign):
    table = table_of(f"{response} ~ u + I(u^2) + a", frame, **options)
    settings = {"reference": 4, "at": {"u": [2, 4, 7]}, "event": event}
    ax = reflr.plot.probability(table, "u", **settings, ax=Figure().subplots())
    right = table.contrast({f"{prefix}u": 3 * sign, f"{prefix}I(u ** 2)": 33 * sign})
    assert_allclose(ax.lines[0].get_ydata()[1:], [1, np.exp(right.estimates[0])])
    band = ax.collections[0].get_paths()[0].vertices
    assert_allclose(np.unique(band[band[:, 0] == 7, 1]), np.exp([*right.lower, *right.upper]))
    ax.figure.savefig(io.BytesIO())
