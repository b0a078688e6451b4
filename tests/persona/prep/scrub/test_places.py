"""Everyday names stay in code, and go where they name the project or a person."""

import re
import subprocess
import sys

import pytest

from evalkit.persona.prep.scrub.files import FileScrubber
from evalkit.persona.prep.scrub.names import Names, names_in
from evalkit.persona.prep.scrub.roles import own_packages
from evalkit.persona.prep.scrub.scrubber import Scrubber
from evalkit.persona.records.stand_ins import word_for

PEOPLE = ("max", "time", "will", "bob", "ctx", "eli", "json", "test-user", "sirupsen")


def scrubbed(repo, path, line):
    owner, name = repo.split("/")
    known, texts = Names(owners=(owner,), repos=(name,), people=PEOPLE), [(path, line)]
    return Scrubber(known | names_in(texts) | own_packages(known, texts)).patch(path, line)


@pytest.mark.parametrize(
    ("repo", "path", "line"),
    [
        ("browser-use/browser-use", "a.py", "from playwright.async_api import Browser"),
        ("browser-use/browser-use", "a.py", "FLAGS = ['--no-default-browser-check']  # for the browser"),
        ("browser-use/browser-use", "a.js", "browser.use(plugin, browser_user, browser.user_data_dir)"),
        ("browser-use/browser-use", "a.py", "from browser_use_sdk import AsyncBrowserUse, BrowserUse"),
        ("browser-use/browser-use", "a.py", "from cdp.browseruse import run; run('--browser-use-width')"),
        ("pallets/click", "a.py", "button.click(); on_click = Click()  # click the button, as click.echo"),
        ("pallets/click", "a.py", "from pallets_sphinx_themes import click"),
        ("pallets/click", "a.java", "Click click = new Click(); // Click here"),
        ("psf/requests", "a.py", 'REASON = "Too Many Requests"  # the number of requests.'),
        ("psf/requests", "a.py", 'get("https://api.shop.test/requests")'),
        ("psf/requests", "README.md", "import requests"),
        ("square/format", "a.cc", '#include "square/format.hpp"'),
        ("angular/core", "a.ts", 'import { Input } from "@angular/core";'),
        ("acme/date-time", "a.py", "import datetime"),
        ("acme/event-emitter", "a.js", "class Bus extends EventEmitter {}"),
        ("acme/http-client", "a.py", "import http.client"),
        ("acme/django-shop", "shop/a.py", "from django.db import models"),
        ("acme/flask-requests-demo", "a.py", "import flask, requests"),
        ("acme/api", "a.py", "return max(a, b) // Max + sys.maxsize + INT_MAX + time.time()"),
        ("acme/api", "a.py", 'run("--max-count", mode="max", author=max)  # Max retries will be the max'),
        ("acme/api", "a.py", "def f(ctx, eli, test_user): return json.dumps({'ctx': ctx})"),
        ("acme/api", "a.py", "y = x@layer.weight"),
        ("acme/api", "a.py", "    @max"),
        ("acme/api", "a.js", "const m = Math.max(a, b); // divided by max"),
        ("acme/api", "a.go", '\t"github.com/sirupsen/logrus"'),
        ("acme/api", "a.go", '\t"github.com/max/errors"'),
        ("acme/api", "a.yml", "  max: 3"),
        ("acme/api", "a.md", "Use `max` here, as it will save time."),
    ],
)
def test_code_that_only_shares_a_word_with_a_name_stays(repo, path, line):
    assert scrubbed(repo, path, f"+{line}") == f"+{line}"


def test_a_word_of_a_credited_name_stays_in_code():
    result = scrubbed("acme/api", "a.py", "+# Copyright 2020 Mark Field\n+x: Mark = Field()")
    assert result == f"+# Copyright 2020 {word_for('Mark Field')}\n+x: Mark = Field()"


@pytest.mark.parametrize(
    ("path", "line", "gone"),
    [
        ("a.py", "URL = 'https://github.com/pallets/click/issues'", "pallets click"),
        ("a.py", "URL = 'https://click.palletsprojects.com/en/'", "pallets click"),
        ("a.py", "REPO = 'pallets/click'", "pallets click"),
        ("a.go", '"github.com/pallets/click/core"', "pallets click"),
        ("a.md", "[![x](https://img.shields.io/pypi/v/click.svg)](https://pypi.org/project/click/)", "click"),
        ("a.md", "A guide to Click-specific habits.", "click"),
        ("a.md", "# Click", "click"),
        ("a.md", "Click is a package that Pallets maintains. Run pip install click", "pallets click"),
        ("a.md", "This is a bug in click. See click#12, click 8.1 and click's parser.", "click"),
        ("a.py", "    Older versions of Click did this.", "click"),
        ("a.py", '    """Click\'s own parser."""', "click"),
        ("a.py", "warn('This will be removed in Click 9.0.')  # as in pallets/flask#7", "pallets click"),
        ("a.toml", 'Chat = "https://discord.gg/pallets"', "pallets"),
        ("a.md", "Be brief, unlike bob.", "bob"),
        ("LICENSE.txt", "Copyright 2014 Pallets", "pallets"),
        ("a.py", "x = 1  # TODO(max): ask bob, cc @will", "max bob will"),
        ("a.py", "    As Max noted, and max said too; thanks to time.", "max time"),
        ("a.py", "__author__ = 'max'", "max"),
        ("a.yml", "author: max", "max"),
        ("a.yml", "reviewers: [eli, sirupsen]", "eli sirupsen"),
        ("a.c", "// https://github.com/max/notes, which eli keeps", "max eli"),
        ("a.md", "Max, can you look? Bob has the keys.", "max bob"),
        ("a.c", "Signed-off-by: max <m@x.org>", "max"),
    ],
)
def test_an_everyday_word_goes_where_it_names_the_project_or_a_person(path, line, gone):
    result = scrubbed("pallets/click", path, f"+{line}").lower()
    assert [word for word in gone.split() if word in result] == []


@pytest.mark.parametrize(
    ("repo", "path", "line"),
    [
        ("browser-use/browser-use", "a.py", "import browser_use  # Browser Use, BrowserUse or browser-use"),
        ("acme/blue-falcon", "blue_falcon/a.py", "blue_falcon.fly()"),
        ("acme/blue-falcon", "a.py", "from blue_falcon import fly"),
    ],
)
def test_everyday_words_that_are_together_the_project_s_own_name_go_from_code(repo, path, line):
    assert not re.search("(?i)browser|falcon", scrubbed(repo, path, f"+{line}"))


@pytest.mark.parametrize(
    ("owner", "repo", "package"),
    [
        ("pallets", "click", "click"),
        ("browser-use", "browser-use", "browser_use"),
        ("acme", "api", "acme/api"),
    ],
)
def test_a_scrubbed_tree_still_runs(tmp_path, owner, repo, package):
    module = package.replace("/", ".")
    files = {
        f"{package}/max.py": "import time, webbrowser\nclick = max(1, 2) + time.gmtime(0).tm_mday",
        f"{package}/sha_256.py": "from .max import click as browser",
        "main.py": f"import {module}.max\nfrom {module} import sha_256\nprint(sha_256.browser)",
    }
    if "/" in package:
        files["main.py"] += "\nfrom acme import api"
    scrub = FileScrubber(Names(owners=(owner,), repos=(repo,), prs=(256,), people=PEOPLE))
    for path, text in files.items():
        target = tmp_path / scrub.path(path.encode()).decode()
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(scrub.content(path.encode(), text.encode()))
    assert subprocess.check_output([sys.executable, "-S", "main.py"], cwd=tmp_path) == b"3\n"
