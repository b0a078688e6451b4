import re

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from evalkit.persona.prep.scrub.everyday import is_everyday
from evalkit.persona.prep.scrub.names import Names, names_in
from evalkit.persona.prep.scrub.scrubber import Scrubber
from evalkit.persona.records.stand_ins import word_for

KNOWN = Names(owners=("acme-labs",), repos=("api",), prs=(1201,), people=("alice", "jon-snow", "i"))


def scrubbed(text, path="src/a.py", names=KNOWN):
    return Scrubber(names | names_in([(path, text)])).patch(path, text)


@pytest.mark.parametrize(
    ("line", "gone"),
    [
        ("class AcmeApiClient:", "acme api"),
        ("ACME_LABS_API_KEY = acmelabs.key", "acme labs api"),
        ("see api#77, api.git and the API repository", "api"),
        ('print("one\\nalice")', "alice"),
        ("JonSnow, jon_snow, JONSNOW and Jon Snow", "jon snow"),
        ("# fixes #1201, PR 1201, pull/1201, GH-1201, test_pr_1201 and testIssue1201", "1201"),
        ("# TODO(@carol): ask @dave-x", "carol dave"),
        ("// @carol wrote this", "carol"),
        (" * Reported by @carol", "carol"),
        ("x = 1  # cc @carol", "carol"),
        ('to = "carol.king+x@mail.initech.co.uk"', "carol king initech"),
        (
            " * Copyright (c) 2013-2015, 2021 Carol King, Dave van Dyke and É. Zola   *",
            "carol king dyke zola",
        ),
        ("# Copyright 1999 -- 2011 Carol  King all rights reserved", "carol king"),
        ("# Copyright 2020-present, the Initech team", "initech"),
        ("# Copyright Initech 2019", "initech"),
        ("# © 2020 cking", "cking"),
        ("# Copyright (c) 2020 山田太郎", "山田"),
        ("Signed-off-by: carol king <c@k.org>", "carol king"),
        ("__author__ = 'ck@k.org (Carol King)'", "carol king"),
        ('authors = [{name = "Carol King", email = "c@k.org"}]', "carol king"),
        ('"author": "Carol O\'King",', "carol king"),
        (" * @author cking", "cking"),
        ("# Author: Carol King\n# King's trick", "carol king"),
        (" * Written in 2024 by Carol King", "carol king"),
        (
            "| Carol King | c@k.org | 133E AC17 9436 F14A 5CF1 B794 860F EB80 4E66 9320 |",
            "carol king 133E 9320",
        ),
        ("gpg --recv-keys 860FEB804E669320\nkey = '860feb804e669320'", "860feb804e669320"),
        ("# https://github.com/acme-labs/api/pull/77#discussion_r15724915", "github acme api 77 15724915"),
        ("# https://git.initech.com/acme-labs/api/blob/ad1907fe733/a.c", "initech ad1907fe733"),
        ("git clone git@github.com:acme-labs/api.git", "github acme api"),
        ("# https://github.com/carol/api and https://x.com/dave", "carol dave"),
    ],
)
def test_a_name_does_not_survive(line, gone):
    result = scrubbed(line).lower()
    assert [word for word in gone.lower().split() if word in result] == []


def test_a_name_that_is_no_ordinary_word_goes_wherever_it_stands():
    assert "qdb" not in scrubbed("link(libqdb, QDBs, getQDBUrl, qdb2)", names=Names(repos=("qdb",))).lower()


@pytest.mark.parametrize("repo", ["api", "web", "web-app", "Server", "docs"])
def test_an_ordinary_word_stays_unless_it_stands_as_the_name(repo):
    scrubber = Scrubber(Names(owners=("acme",), repos=(repo,), people=("admin",)))
    prose = f"The public {repo.upper()} of the admin: `get_{repo}()` in src/{repo}/a.py."
    assert scrubber.prose(prose) == scrubber.patch("a.py", prose) == prose
    assert (
        scrubber.prose(f"acme/{repo} by @admin")
        == f"{word_for('acme')}/{word_for(repo)} by @{word_for('admin')}"
    )


def test_an_owner_and_a_repository_that_are_both_ordinary_go_when_they_stand_together():
    result = Scrubber(Names(owners=("platform",), repos=("api",))).prose("The platform API, in platform/api.")
    assert result == f"The platform API, in {word_for('platform')}/{word_for('api')}."


NAMELESS = [
    "@@ -1201,7 +1201,9 @@ def rapid(capital):",
    "+    for i in range(1201): malice(therapist)",
    "+@property",
    "+    @app.route('/x')",
    "+    # @cached",
    "     @Override public void run(@NotNull String s) {",
    "+ * @param data the {@link Thing} of @len bytes",
    "+import x from '@types/node'  // like @babel/core",
    "-      - uses: actions/checkout@v4.1.1",
    "+y = x@self.weight + a@b.T + load('icon@2x.png')",
    "+    author: User",
    "+    author = Author.objects.get(name=name)",
    '+import "github.com/pkg/errors" // https://github.com/golang/go/issues/77',
    "+ * IN NO EVENT SHALL THE COPYRIGHT HOLDERS AND CONTRIBUTORS BE LIABLE",
    "+ * The above copyright notice shall be included. Copyright Notice",
    "+mask = 0xFFFFFFFFFFFFFFFF; color = '#12015a'; s = '&#1201;'",
    "+labs = sorted(rows)  # sorted by Last Name\r",
    "\\ No newline at end of file",
    "",
]


@given(st.lists(st.sampled_from(NAMELESS), min_size=1))
def test_code_without_names_is_unchanged(lines):
    assert scrubbed("\n".join(lines)) == "\n".join(lines)


@given(st.text("bcdfgh_XYZ 0{}()[]=+-*/.,:;\"'\n\t\r\u2028é"))
def test_arbitrary_text_without_names_is_unchanged(text):
    assert scrubbed(text) == text


STYLES = [
    "_".join,
    "-".join,
    "".join,
    lambda words: "_".join(words).upper(),
    lambda words: "".join(map(str.capitalize, words)),
    lambda words: " ".join(map(str.capitalize, words)),
]


@given(
    words=st.lists(st.text("chjqswxy", min_size=3, max_size=7), min_size=1, max_size=3),
    role=st.sampled_from(["owners", "repos", "people"]),
    style=st.sampled_from(STYLES),
    frame=st.sampled_from(
        ["{}", "+{}", "a/{}/b", "get_{}_id", "'{}'", "{}.run()", "({}, 2)", "-\t{}::Thing"]
    ),
)
def test_no_name_survives_in_any_style(words, role, style, frame):
    assume(not any(map(is_everyday, words)) and (role != "people" or len("".join(words)) > 4))
    result = Scrubber(Names(**{role: ("-".join(words),)})).patch("a.c", frame.format(style(words)))
    assert result.lower() == frame.format(word_for("".join(words))).lower()


@given(st.lists(st.sampled_from([*NAMELESS, "+api", "-alice@x.org", " # by @carol", "+Copyright 2020 A B"])))
def test_every_line_keeps_its_place_and_its_mark(lines):
    result = scrubbed("\n".join(lines)).split("\n")
    assert [line[:1] for line in result] == [line[:1] for line in lines or [""]]


def test_a_rare_name_goes_even_from_the_middle_of_a_word():
    word = word_for("secp256k1")
    result = scrubbed("libsecp256k1 -DSECP256K1_API secp256k1_context", names=Names(repos=("secp256k1",)))
    assert result == f"lib{word} -D{word.upper()}_API {word}_context"


def test_a_name_that_git_cut_short_in_a_header_goes_too():
    header = f"@@ -1,2 +1,3 @@ void run({'int a, ' * 9}const kuberne"
    assert "kuberne" not in scrubbed(header, names=Names(repos=("kubernetes",)))


def test_a_stand_in_depends_on_the_name_alone():
    as_owner, as_person = Names(owners=("alice",), people=("bob",)), Names(people=("Alice",))
    assert scrubbed("alice", names=as_owner) == scrubbed("alice", names=as_person)
    assert Scrubber(Names()).prose("@alice") == "@" + scrubbed("alice", names=as_person)
    assert scrubbed("acme ACME Acme") == "finaki FINAKI Finaki"


@given(st.text(min_size=1))
def test_a_stand_in_is_a_plain_word(name):
    assert re.fullmatch("[A-Za-z]{6}", word_for(name))


def test_a_path_keeps_its_language_and_loses_its_names():
    scrub = Scrubber(Names(owners=("golang",), repos=("zig",), prs=(1201,)))
    assert scrub.path("golang/main.zig") == f"{word_for('golang')}/main.zig"
    assert scrub.path("hashes/sha_1201.py") == "hashes/sha_1201.py"
    assert "1201" not in scrub.path("changelog/1201.bugfix.rst")


def test_prose_loses_its_mentions_but_not_the_decorators_in_its_code():
    result = Scrubber(KNOWN).prose("@carol use `@cached`:\r\n```py\r\n@cached\r\n```\r\nThanks, @dave.")
    assert (
        result
        == f"@{word_for('carol')} use `@cached`:\r\n```py\r\n@cached\r\n```\r\nThanks, @{word_for('dave')}."
    )


def test_files_that_list_people_lose_them():
    assert "carol" not in scrubbed("+/docs @carol @dave", "CODEOWNERS")
    assert "King" not in scrubbed("+- Carol King", "AUTHORS")


@pytest.mark.parametrize(
    "piece",
    [
        "a",
        "A",
        " ",
        "@",
        "a@",
        "a.",
        "`",
        "#",
        "*",
        "Ab ",
        "Copyright 2020 ",
        "by A ",
        "http://",
        "jon-",
        "1201",
    ],
)
def test_a_long_run_of_one_thing_is_scrubbed_to_its_end(piece):
    # Quadratic time would take hours here.
    run = piece * (60_000 // len(piece))
    assert scrubbed(f"# author @ / {run} alice", "README.md").endswith(word_for("alice"))
