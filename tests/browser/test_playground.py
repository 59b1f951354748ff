"""The playground's JavaScript against reflr, and its page under a mouse and a finger."""

import re
from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose

import reflr
from reflr import normalizers, optimizers
from reflr.objective import objective_of
from reflr.optimizers.options import epochs
from tests.browser.site import PHONE, SITE, pages_with

IRIS = reflr.datasets.iris()
X, Y = IRIS.X[50::3, 1:3], IRIS.y[50::3] - 1
STEPS = 25


@pytest.fixture(scope="module")
def js(browser):
    """Evaluate in a blank page that holds only the arithmetic."""
    page = browser.new_page()
    for name in ("arithmetic", "optimum"):
        page.add_script_tag(path=SITE / "_static" / "playground" / f"{name}.js")
    yield page.evaluate
    page.close()


@pytest.fixture
def page(visit):
    page, faults = visit("playground.html")
    yield page
    assert faults == []


def both(X=X, y=Y, l2=0.0, l1=0.0):
    """One problem, as the playground holds it and as reflr does."""
    plain = {"X": np.c_[X, np.ones(len(X))].tolist(), "y": y.tolist(), "l2": l2, "l1": l1}
    return plain, reflr.Problem(X, y, l2=l2, l1=l1)


def adam(objective, w, rate):
    m = s = np.zeros_like(w)
    for t in range(1, STEPS + 1):
        g = objective.gradient(w)
        m = 0.9 * m + 0.1 * g
        s = 0.999 * s + 0.001 * g**2
        w = w - rate * (m / (1 - 0.9**t)) / (np.sqrt(s / (1 - 0.999**t)) + 1e-8)
        yield w


@pytest.mark.parametrize("w", [[0, 0, 0], [-1.5, 2, -5], [300, -400, 20], [-30, 60, -210]])
@pytest.mark.parametrize("penalty", [{}, {"l2": 2.0}, {"l1": 0.7}])
def test_the_loss_and_its_derivatives_are_reflrs(js, w, penalty):
    plain, problem = both(**penalty)
    for name in ("loss", "gradient", "hessian"):
        expected = getattr(objective_of(problem), name)(np.array(w, float))
        assert_allclose(js(f"([p, w]) => {name}(p, w)", [plain, w]), expected, 1e-11, 1e-15)


@pytest.mark.parametrize("start", [[0, 0, 0], [3, -2, 4]])  # from the second, Newton must halve
@pytest.mark.parametrize(
    ("name", "method", "options", "penalty"),
    [
        *(
            (*method, {"l2": l2})
            for l2 in (0.0, 2.0)
            for method in [
                ("descent", optimizers.gradient_descent, {"rate": 0.1}),
                ("momentum", optimizers.gradient_descent, {"rate": 0.1, "momentum": 0.9}),
                ("sgd", optimizers.sgd, {"rate": 0.1, "seed": 0}),
                ("adam", adam, {"rate": 0.1}),
                ("newton", optimizers.newton, {}),
            ]
        ),
        ("descent", optimizers.proximal_gradient, {"rate": 0.1}, {"l1": 3.0}),
    ],
)
def test_the_iterates_are_reflrs(js, name, method, options, penalty, start):
    plain, problem = both(**penalty)
    expected = islice(method(objective_of(problem), np.array(start, float), **options), STEPS)
    orders = [order.tolist() for order in islice(epochs(len(Y), True, 0), STEPS)]
    found = js(
        """([name, problem, start, options]) => {
            const iterates = optimizers[name](problem, start, options);
            return options.orders.map(() => iterates.next().value);
        }""",
        [name, plain, start, options | {"orders": orders}],
    )
    assert_allclose(found, list(expected), rtol=1e-6 if name == "newton" else 1e-10)


@pytest.mark.parametrize("method", ["z_score", "min_max"])
@pytest.mark.parametrize("rows", [X, np.c_[X[:, 0], np.full(len(X), 0.1)]])
def test_the_normalisation_is_reflrs(js, method, rows):
    normalizer = getattr(normalizers, method)(rows)
    found = js("([rows, method]) => normalise(rows, method)", [rows.tolist(), method])
    assert_allclose(np.array(found["X"])[:, :2], normalizer.apply(rows), atol=1e-13)
    model = reflr.fit(reflr.Problem(normalizer.apply(rows), Y, l2=1))
    raw = normalizer.raw_model(model)
    arguments = [[*model.coef, model.intercept], found["maps"]]
    in_raw_units = js("([w, maps]) => inRawUnits(w, maps)", arguments)
    assert_allclose(in_raw_units, [*raw.coef, raw.intercept], atol=1e-12)


def test_separation_and_the_optimum_are_reflrs(js):
    """On a coarse grid, points often coincide or lie on the separating line."""
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(30):
        rows = rng.integers(4, size=(8, 2)) * 0.3 + 5
        y = np.r_[0, 1, rng.integers(2, size=6)]
        apart = js("([rows, y]) => separated(rows, y)", [rows.tolist(), y.tolist()])
        verdicts.append(apart)
        if apart:
            with pytest.raises(reflr.SeparationError):
                reflr.fit(reflr.Problem(rows, y))
        for penalty in [{"l2": 0.01}, {"l1": 0.01}, {"l1": 0.3}, *([] if apart else [{}])]:
            plain, problem = both(rows, y, **penalty)
            least = objective_of(problem).loss(reflr.fit(problem).parameters(problem))
            assert js("(p) => loss(p, optimum(p))", plain) == pytest.approx(least, abs=1e-7)
    assert 5 < sum(verdicts) < 25


def pixel(page, at):
    page.locator(".data").scroll_into_view_if_needed()
    box = page.locator(".data .axes").evaluate("(axes) => axes.getBoundingClientRect().toJSON()")
    return box["x"] + box["width"] * at[0] / 10, box["y"] + box["height"] * (1 - at[1] / 10)


def drag(page, start, end):
    page.mouse.move(*pixel(page, start))
    page.mouse.down()
    page.mouse.move(*pixel(page, end), steps=3)
    page.mouse.up()


def readout(page):
    """The step, the mean loss, the two weights and the intercept, as the page shows them."""
    text = page.locator(".readout").text_content().replace("−", "-")
    return [float(number) for number in re.findall(r"(?:step|=) (\S+)", text)]


def test_points_placed_by_mouse_train_as_in_reflr(page):
    rows, y = [[2, 2], [3, 6], [7, 4], [4, 4], [8, 7], [6, 1]], [0, 0, 0, 1, 1, 1]
    page.select_option("[name=preset]", "empty")
    for at, label in [*zip([*rows[:-1], [9, 2]], y, strict=True), ([1, 9], 1)]:
        page.check(f"[name=tool][value='{label}']")
        page.mouse.click(*pixel(page, at))
    drag(page, [9, 2], rows[-1])
    page.check("[name=tool][value=remove]")
    page.mouse.click(*pixel(page, [1, 9]))
    page.select_option("[name=normalisation]", "min_max")
    page.select_option("[name=penalty]", "ridge")
    page.select_option("[name=optimizer]", "momentum")
    page.locator("[name=rate]").fill("0.3")
    page.locator("[name=strength]").fill("-1")
    page.click("[name=rewind]")
    for _ in range(3):
        page.click("[name=step]")
    problem = reflr.Problem(normalizers.min_max(rows).apply(rows), y, l2=0.1)
    run = reflr.train(problem, optimizers.gradient_descent, steps=3, rate=2, momentum=0.9)
    assert_allclose(readout(page), [3, run.losses[-1], *run.iterates[-1]], atol=5e-4)


def test_separating_the_points_makes_the_weights_run_off(page):
    verdict = page.locator(".verdict")
    page.select_option("[name=preset]", "stray")
    page.select_option("[name=optimizer]", "newton")
    assert "has reached it" in verdict.text_content()
    drag(page, [2.4, 2.6], [9, 9])
    assert "no best weights" in verdict.text_content()
    before = readout(page)
    page.click("[name=play]")
    page.wait_for_selector("[name=play]:disabled")
    assert readout(page)[2] > 2 * before[2] > 0
    page.select_option("[name=penalty]", "lasso")
    assert "the penalty holds" in verdict.text_content()
    assert page.input_value("[name=optimizer]") == "descent"


def test_a_finger_adds_and_drags_a_point(page):
    page.set_viewport_size(PHONE)
    page.select_option("[name=preset]", "empty")
    page.touchscreen.tap(*pixel(page, [2, 2]))
    device = page.context.new_cdp_session(page)
    for kind, places in [("Start", [[2, 2]]), ("Move", [[3, 5]]), ("Move", [[4, 8]]), ("End", [])]:
        touches = [dict(zip("xy", pixel(page, at), strict=True)) for at in places]
        device.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": touches})
    assert page.evaluate("points") == [{"at": [4, 8], "label": 0}]


def test_the_extreme_settings_draw_without_errors(page):
    """A coordinate that is not finite is an error in the console, which the fixture reports."""
    drawn = page.evaluate(
        """() => {
            const drawn = [];
            for (const preset of ["separated", "narrow", "corners"])
                for (const optimizer of Object.keys(optimizers))
                    for (const penalty of ["none", "ridge"]) {
                        load(preset);
                        const settings = { optimizer, penalty, rate: 2, strength: 2 };
                        for (const name in settings) controls[name].value = settings[name];
                        steps = 100;
                        restart();
                        drawn.push(/NaN|Infinity/.test(form.innerHTML));
                    }
            return drawn;
        }"""
    )
    assert drawn == [False] * 30


def test_no_other_page_loads_the_scripts():
    assert pages_with('src="_static/playground/') == ["playground.html"]
    assert pages_with("../_static/playground/") == []
