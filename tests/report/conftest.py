from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.browser import chromium, find_chromium, visiting
from tests.support.machine import marked, missing
from tests.support.pages import write_page


@pytest.fixture(scope="module")
def browser():
    marked("browser")
    if not find_chromium():
        missing("Chromium is not installed")
    with chromium() as started:
        yield started


@pytest.fixture
def show(browser, tmp_path):
    """Opens a record's page, or a file. Nothing may be logged, and only the pages beside it requested."""
    visits = []
    with ExitStack() as stack:

        def opened(shown, **options):
            path = shown if isinstance(shown, Path) else write_page(shown, tmp_path)
            visits.append(stack.enter_context(visiting(browser, path, **options)))
            return visits[-1].page

        yield opened
    pages = {path.as_uri() for path in tmp_path.rglob("*.html")}
    for visit in visits:
        assert visit.console == []
        assert {url.partition("#")[0] for url in visit.requests} <= pages
