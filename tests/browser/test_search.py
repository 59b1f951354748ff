"""A search leads with the page that helps."""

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


def test_the_estimators_attributes_keep_their_underscores(visit):
    page, _ = visit("reference/api/class/reflr.estimator.LogisticRegression.html")
    names = page.locator(".field-list strong").all_text_contents()
    assert {"coef_", "intercept_", "n_features_in_"} <= set(names)
