import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.browser.site import DESK, SITE


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "These tests need chromium on the PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Open a page, and collect its errors and any request that would leave the site."""
    page, faults = browser.new_page(viewport=DESK, has_touch=True), []

    def gate(route):
        if route.request.url.startswith(SITE.as_uri()):
            route.continue_()
        else:
            faults.append(f"a request for {route.request.url}")
            route.abort()

    page.route("**/*", gate)
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda line: faults.append(line.text) if line.type == "error" else None)

    def opened(name):
        page.goto((SITE / name).as_uri())
        page.evaluate("window.MathJax?.startup?.promise")
        page.evaluate("document.fonts.ready.then(() => {})")
        return page, faults

    yield opened
    page.close()
