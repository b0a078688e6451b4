"""Headless Chromium, kept off the network, with a log of what a page does."""

import shutil
from contextlib import contextmanager
from dataclasses import dataclass, field

from playwright.sync_api import Page, sync_playwright


def find_chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def chromium():
    quiet = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with (
        sync_playwright() as driver,
        driver.chromium.launch(executable_path=find_chromium(), args=quiet) as browser,
    ):
        yield browser


@dataclass
class Visit:
    page: Page
    requests: list = field(default_factory=list)  # other than the page itself
    console: list = field(default_factory=list)


@contextmanager
def visiting(browser, path, **options):
    with browser.new_context(offline=True, **options) as context:
        visit, address = Visit(context.new_page()), path.as_uri()
        visit.page.on("request", lambda request: request.url == address or visit.requests.append(request.url))
        visit.page.on("console", lambda message: visit.console.append(message.text))
        visit.page.on("pageerror", lambda error: visit.console.append(str(error)))
        visit.page.goto(address)
        yield visit
