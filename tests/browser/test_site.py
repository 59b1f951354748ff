"""The built site in headless Chromium. Run ``pytest tests/browser`` after building the docs."""

import re
import shutil
from pathlib import Path
from urllib.parse import unquote, urldefrag, urlparse

import pytest
from playwright.sync_api import sync_playwright

DOCS = Path(__file__).parents[2] / "docs"
SITE = DOCS / "_build"
PAGES = sorted(
    page.relative_to(DOCS).with_suffix(".html").as_posix()
    for page in DOCS.rglob("*.md")
    if SITE not in page.parents
)
# The page's words, without code, where a backslash or a dollar sign may be meant.
PROSE = """() => {
    const article = document.querySelector("article").cloneNode(true);
    article.querySelectorAll("pre, code, script, mjx-container").forEach((node) => node.remove());
    return article.textContent;
}"""


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "These tests need chromium on the PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Open a page, and collect its errors and any request that would leave the site."""
    page, faults = browser.new_page(), []

    def gate(route):
        if route.request.url.startswith(SITE.as_uri()):
            route.continue_()
        else:
            faults.append(f"a request for {route.request.url}")
            route.abort()

    page.route("**/*", gate)
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda line: faults.append(line.text) if line.type == "error" else None)

    def opened(url):
        page.goto(url)
        page.evaluate("window.MathJax?.startup?.promise")
        return page, faults

    yield opened
    page.close()


def maths_faults(page):
    errors = page.locator("mjx-merror, mjx-container [style*='color: red']").all_text_contents()
    return errors + re.findall(r"\\[A-Za-z(\[]+|\$|`|:::", page.evaluate(PROSE))


def dead_links(page):
    dead = []
    for link in page.evaluate("[...document.links].map((link) => link.href)"):
        address, anchor = urldefrag(link)
        if address.startswith("file:"):
            target = Path(unquote(urlparse(address).path))
            if not target.is_file() or (
                anchor and f'id="{anchor}"' not in target.read_text("utf-8")
            ):
                dead.append(link)
    return dead


@pytest.mark.parametrize("name", [*PAGES, "search.html", "genindex.html"])
def test_the_page_is_whole(visit, name):
    page, faults = visit((SITE / name).as_uri())
    assert faults + maths_faults(page) + dead_links(page) == []
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_the_checks_notice_a_broken_page(visit, tmp_path):
    page, faults = visit((SITE / "lessons" / "sigmoid.html").as_uri())
    page.evaluate(
        """(outside) => {
            document.querySelector("article").insertAdjacentHTML("beforeend", String.raw`
                <p>$x$</p><div class="math">\\(\\nosuch{1}\\)</div>
                <a href="absent.html">a</a><a href="#absent">b</a><img src="${outside}">`);
            return MathJax.typesetPromise();
        }""",
        (tmp_path / "outside.png").as_uri(),
    )
    page.wait_for_function("[...document.images].every((image) => image.complete)")
    assert len(maths_faults(page)) >= 3
    assert len(dead_links(page)) == 2
    assert faults


def test_every_slider_redraws_its_figure(visit):
    with_sliders = [
        name for name in PAGES if "picture explorer" in (SITE / name).read_text("utf-8")
    ]
    assert len(with_sliders) >= 5
    for name in with_sliders:
        page, faults = visit((SITE / name).as_uri())
        for figure in page.locator(".explorer").all():
            for slider in figure.locator("input").all():
                before = figure.locator("img").screenshot()
                slider.press("ArrowRight")
                figure.locator("img").evaluate("(image) => image.decode()")
                assert figure.locator("img").screenshot() != before, name
        assert faults == []
