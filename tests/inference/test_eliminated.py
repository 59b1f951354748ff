"""A factor with many levels is eliminated. Nothing but the time and the memory may show it."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit

from reflr import InputError, Problem, RankDeficientError, SeparationError, certify, fit, infer


def panel(units=110, periods=12, pure=(), seed=0):
    """Each unit has both outcomes, but for the ``pure`` ones: pairs of a unit and its outcome."""
    rng = np.random.default_rng(seed)
    unit, period = np.divmod(np.arange(units * periods), periods)
    x, rows = rng.standard_normal(len(unit)), len(unit)
    y = 1 * (rng.random(rows) < expit(x / 2 + rng.normal(0, 0.5, units)[unit]))
    y[period == unit % periods], y[period == (unit + 1) % periods] = 0, 1
    for k, outcome in pure:
        y[unit == k] = outcome
    frame = {"y": y, "x": x, "unit": unit, "period": period, "year": 2000.5 + period}
    frame |= {"sex": np.array(["f", "m"])[unit % 2], "height": rng.normal(170, 9, units)[unit]}
    frame |= {
        "w": rng.integers(0, 4, rows) + 1,
        "town": unit // 4,
        "site": rng.integers(0, 9, rows),
    }
    return pd.DataFrame(frame).sample(frac=1, random_state=0).reset_index(drop=True)


PLAIN = "y ~ x + year + C(unit)"
PURE = {
    "none": (),
    "some": ((3, 0), (7, 1), (50, 1)),
    "the first": ((0, 1), (3, 0), (7, 1)),
    "only the first": ((0, 0),),
}
FORMULAS = [
    PLAIN,
    "y ~ 0 + C(unit) + x",
    "y ~ C(unit)",
    "y ~ 0 + C(unit)",
    "y ~ sex + height + C(unit) + x",
    "y ~ C(unit) + sex * x + C(period)",
    "y ~ C(town) + x + C(unit) + offset(x / 3)",
    "y ~ x + C(town):C(unit % 5)",
]
DESIGNS = {
    "model": ({}, {}),
    "counts": ({"frequency_weight": "w"}, {}),
    "robust": ({}, {"errors": "robust"}),
    "robust counts": ({"frequency_weight": "w"}, {"errors": "robust"}),
    "groups": ({"trials": "w"}, {"errors": "robust"}),
    "by unit": ({"clusters": "unit"}, {}),
    "by town": ({"clusters": "town"}, {}),
    "by site": ({"clusters": "site"}, {}),
    "by period": ({"clusters": "period"}, {}),
    "survey": ({"clusters": "site", "strata": "sex", "sampling_weight": "w"}, {}),
}


def answers(formula, frame, reading, asking):
    table = infer(Problem.from_formula(formula, frame, **reading), intervals="wald", **asking)
    found = {"table": table, "predict": table.predict(frame[:40])}
    found["contrast"] = table.contrast(
        [{table.names[4]: 1, table.names[k]: -1} for k in (8, 9, 10)]
    )
    if " x" in formula:
        found |= {"effects": table.effects("x"), "margins": table.margins({"x": 1})}
    values = {
        (name, field): getattr(each, field)
        for name, each in found.items()
        for field in ("estimates", "standard_errors")
    }
    values |= {"covariance": table.covariance, "deviance": table.deviance}
    values["tests"] = table.term_tests().statistics
    if not table.separation:
        values["leverage"] = table.diagnostics().leverage
    return table, values


def assert_as_if_not_eliminated(monkeypatch, *arguments):
    table, found = answers(*arguments)
    assert table._fitted.covariance.root.own is not None
    monkeypatch.setattr("reflr.data.levels.FEWEST_LEVELS", 10**6)
    whole, expected = answers(*arguments)
    assert whole._fitted.covariance.root.own is None
    assert table.names == whole.names
    assert str(table).splitlines()[-2:] == str(whole).splitlines()[-2:]
    for name, values in expected.items():
        assert_allclose(found[name], values, rtol=1e-7, atol=1e-7, err_msg=str(name))


@pytest.mark.parametrize("pure", PURE)
@pytest.mark.parametrize("formula", FORMULAS)
def test_each_formula_gives_what_the_whole_hessian_does(monkeypatch, formula, pure):
    design = [*DESIGNS.values()][(FORMULAS.index(formula) + 3 * [*PURE].index(pure)) % len(DESIGNS)]
    assert_as_if_not_eliminated(monkeypatch, formula, panel(pure=PURE[pure]), *design)


@pytest.mark.parametrize("pure", ["none", "the first"])
@pytest.mark.parametrize("design", DESIGNS)
def test_each_kind_of_errors_does(monkeypatch, design, pure):
    formula = "y ~ x + C(period) + C(unit)"
    assert_as_if_not_eliminated(monkeypatch, formula, panel(pure=PURE[pure]), *DESIGNS[design])


@pytest.mark.parametrize("clusters", [None, "site"])
def test_statsmodels_agrees(clusters):
    frame = panel().assign(year=lambda f: f.year - 2000)
    table = infer(Problem.from_formula(PLAIN, frame, clusters=clusters), intervals="wald")
    options = {"cov_type": "cluster", "cov_kwds": {"groups": frame.site, "use_correction": False}}
    peer = smf.logit(PLAIN, frame).fit(disp=0, tol=1e-13, **(options if clusters else {}))
    names = [name.replace("intercept", "Intercept") for name in table.names]
    assert_allclose(table.estimates, peer.params[names], rtol=1e-9)
    assert_allclose(
        table.standard_errors, peer.bse[names] * (9 / 8 if clusters else 1) ** 0.5, 1e-8
    )


@pytest.mark.parametrize("pure", ["none", "the first"])
def test_profiles_are_the_same(monkeypatch, pure):
    def limits():
        problem = Problem.from_formula(PLAIN, panel(pure=PURE[pure]))
        table = infer(problem, terms=["x", "C(unit)[T.3]", "C(unit)[T.4]", "intercept"])
        return table.lower, table.upper, table.statistics

    found = limits()
    monkeypatch.setattr("reflr.data.levels.FEWEST_LEVELS", 10**6)
    assert_allclose(found, limits(), rtol=1e-8)


@pytest.mark.parametrize("l2", [0, 1e-6, 3])
def test_the_fit_has_its_twelve_digits(l2):
    frame = panel(70)
    X = np.c_[frame.x, np.eye(70)[frame.unit][:, 1:], frame.year]
    truth = certify(Problem(X, frame.y, l2=l2), 15).model
    model = fit(Problem(sparse.csr_array(X), frame.y, l2=l2))
    assert_allclose(model.coef, truth.coef, rtol=1e-12, atol=1e-12)
    assert_allclose(model.intercept, truth.intercept, rtol=1e-12)


@pytest.mark.parametrize("noise", [0, 1e-16])
def test_a_number_that_is_constant_within_levels_is_named(noise):
    frame = panel()
    frame["height"] *= 1 + 2 * noise * (frame.period % 2)
    with pytest.raises(RankDeficientError) as caught:
        fit(Problem.from_formula("y ~ x + C(unit) + height", frame))
    assert {"height", "intercept"} < {*caught.value.columns}
    assert "x" not in caught.value.columns
    assert caught.value.up_to_rounding == bool(noise)


def test_a_column_that_separates_alone_is_named_alone():
    frame = panel().assign(x=lambda f: f.y + f.period / 100)
    with pytest.raises(SeparationError, match="column 'x' predicts the class of all"):
        fit(Problem.from_formula(PLAIN, frame))


@pytest.mark.parametrize("first", [(), ((0, 1),)])
def test_more_levels_than_a_hessian_could_have(first):
    pure = [(k, k % 2) for k in range(5, 8000, 17)]
    frame = panel(8000, 6, [*first, *pure])
    tracemalloc.start()
    table = infer(Problem.from_formula("y ~ sex + x + C(unit)", frame, clusters="unit"))
    effects = table.effects()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert len(table.separation.rows) == 6 * len([*first, *pure])
    assert table.estimates[table.names.index("C(unit)[T.22]")] == -np.inf
    assert 0 < effects.standard_errors[effects.names.index("x")] < 0.01
    assert "no effects of 'unit'" in str(effects)

    mixed = frame[~frame.unit.isin([k for k, _ in [*first, *pure]])]
    rest = infer(Problem.from_formula("y ~ x + C(unit)", mixed))
    assert rest.intervals == "wald"
    assert_allclose(table.estimates[1], rest.estimates[0], rtol=1e-11)
    scores = mixed.y - rest.model.predict_proba(mixed)[:, 1]
    assert np.abs([*scores.groupby(mixed.unit).sum(), scores @ mixed.x]).max() < 1e-9
    for refused, words in [
        (lambda: rest.covariance, "at most 5,000 estimates"),
        (lambda: rest.effects("unit"), "between="),
        (lambda: infer(rest._problem, intervals="profile"), "in terms"),
        (lambda: infer(rest._problem, firth=True), "at most 5,000"),
    ]:
        with pytest.raises(InputError, match=words):
            refused()
    assert np.isfinite(rest.effects("unit", between=(1, 2)).standard_errors).all()
