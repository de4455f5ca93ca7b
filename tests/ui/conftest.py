from contextlib import ExitStack
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.ui.browser import LAPTOP, chromium

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture
def visit(browser):
    """Opens a page as a new visitor. No page may show an error or ask another host for anything."""
    with ExitStack() as stack:
        pages, requests = [], []

        def open_page(url, *nodes, viewport=LAPTOP, **options):
            page = stack.enter_context(browser.new_context(viewport=viewport)).new_page()
            page.set_default_timeout(60_000)
            page.on(
                "request", lambda request: requests.append((url, request.url.removeprefix("blob:")))
            )
            pairs = [pair for label, id_ in nodes for pair in (("label", label), ("id", id_))]
            page.goto(f"{url}?{urlencode([*options.items(), *pairs])}")
            pages.append(page)
            return page

        yield open_page
        for page in pages:
            expect(page.get_by_test_id("stException")).to_have_count(0)
            expect(page.get_by_text("chart error")).to_have_count(0)
        assert [asked for url, asked in requests if not asked.startswith(url)] == []
        assert [asked for _, asked in requests if asked.endswith("/probe")] == []
