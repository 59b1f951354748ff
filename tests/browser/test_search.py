"""A search leads with the page that helps."""

import re
from urllib.parse import urldefrag

import pytest

from tests.browser.site import SITE

ERRORS = {
    "InputError": "input-error",
    "SeparationError": "separation-error",
    "RankDeficientError": "rank-deficient-error",
    "ConvergenceError": "convergence-error",
}


def first_result(visit, query):
    """The page, once it has followed the first result of a search that is typed into its box."""
    page, _ = visit("search.html")
    page.locator("input.sidebar-search").fill(query)
    page.keyboard.press("Enter")
    page.goto(page.locator("ul.search li a").first.evaluate("(link) => link.href"))
    return page


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("install", "install.html"),
        ("Installation", "install.html"),
        ("confidence interval", "guides/inference.html"),
        ("confidence intervals", "guides/inference.html"),
        ("Problem", "reference/api/class/reflr.Problem.html"),
        ("reflr.Problem", "reference/api/class/reflr.Problem.html"),
        ("certify", "reference/api/function/reflr.certify.html"),
        ("fit", "reference/api/function/reflr.fit.html"),
        (
            "CounterexampleError",
            "reference/api/exception/reflr.derivations.CounterexampleError.html",
        ),
    ],
)
def test_a_search_leads_with_the_page_that_helps(visit, query, name):
    assert urldefrag(first_result(visit, query).url).url == (SITE / name).as_uri()


@pytest.mark.parametrize("prefix", ["", "reflr.errors."])  # as a traceback spells it
@pytest.mark.parametrize("error", ERRORS)
def test_a_search_for_an_error_leads_to_what_to_do_about_it(visit, prefix, error):
    page = first_result(visit, prefix + error)
    if f"exception/reflr.{error}.html" in page.url:
        page.locator("article a").filter(has_text=error).first.click()
    page.wait_for_url(f"**/guides/errors.html#{ERRORS[error]}", timeout=5000)


def results(page, query):
    """The pages that a search finds, best first."""
    found = page.evaluate("(query) => Search._performSearch(query)", query)
    return [name for name, *_ in reversed(found)]


def test_a_readers_own_words_lead_to_the_page(visit):
    page, _ = visit("search.html")
    expected = {
        "multiclass": "guides/own-data",
        "performance": "reference/benchmarks",
        "speed": "reference/benchmarks",
        "cross-validation": "guides/prediction",
        "cross validation": "guides/prediction",
        "regularization": "lessons/separation",
        "syllabus": "teaching",
    }
    assert {query: results(page, query)[0] for query in expected} == expected
    assert set(results(page, "standardized")) == set(results(page, "standardised")) != set()


def test_a_word_matches_only_where_a_word_begins(visit):
    page, _ = visit("search.html")
    for word in ["ordinal", "Ordinal", "rank", "ratio"]:
        names = set(results(page, word))
        assert names
        for name in names:
            text = (SITE / f"{name}.html").read_text("utf-8")
            assert re.search(rf"(?<![a-zA-Z]){word.lower()}|{word.capitalize()}", text), name
    assert results(page, "oordinate") == []
    descent = "reference/api/function/reflr.optimizers.coordinate_descent"
    assert descent in set(results(page, "coord")) & set(results(page, "descent"))
    assert "reference/api/exception/reflr.RankDeficientError" in results(page, "deficient")


def test_snippets_hold_the_word_and_typeset_their_formulas(visit):
    page, faults = visit("search.html")
    pages = [path.read_text("utf-8") for path in sorted(SITE.glob("lessons/s*.html"))]
    page.evaluate(
        """(pages) => pages.forEach((html) => ["sigmoid", "loss", "weight"].forEach((stem) =>
            document.querySelector("article").append(Search.makeSearchSummary(html, [stem], ""))
        ))""",
        pages,
    )
    page.wait_for_function("!document.querySelector('.context .math:not(:has(mjx-container))')")
    assert page.locator(".context mjx-container").count() > 3
    snippets = page.locator(".context").all_inner_texts()
    assert [text for text in snippets if "\\" in text or len(text) < 40] == []
    assert all("weight" in text.lower() for text in snippets[2::3])
    assert faults == []


def test_the_estimators_attributes_keep_their_underscores(visit):
    page, _ = visit("reference/api/class/reflr.estimator.LogisticRegression.html")
    names = page.locator(".field-list strong").all_text_contents()
    assert {"coef_", "intercept_", "n_features_in_"} <= set(names)
