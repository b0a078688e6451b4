from hypothesis import given, settings
from hypothesis import strategies as st

from evalkit.persona.prep.scrub.files import FileScrubber
from evalkit.persona.prep.scrub.names import Names
from evalkit.persona.prep.scrub.scrubber import Scrubber

NAMES = Names(
    owners=("acme-labs",),
    repos=("widgets",),
    prs=(1201, 77),
    people=("max", "jon-snow", "José Núñez", "山田太郎"),
)
PIECES = """Max max @ " ' by
AcmeLabs ACME_LABS acme Labs widgets Widgets.git JonSnow jon snow José JOSÉ jose Núñez
山田太郎 1201 77 # PR pull/ issue_ GH- https://github.com/ github.com/ // x = ( ) / - _ . \\n ı ſ"""
LINES = st.lists(st.sampled_from([*PIECES.split(), " ", " ", "\r", "\t"]), max_size=8).map("".join)


@settings(max_examples=400)
@given(st.lists(LINES, max_size=4), st.sampled_from(["src/a.py", "README.md", "a.yml", "a.go"]))
def test_a_file_s_lines_come_out_as_they_would_in_the_diff(lines, path):
    in_diff = Scrubber(NAMES).patch(path, "\n".join(f"+{line}" for line in lines))
    in_tree = FileScrubber(NAMES).content(path.encode(), "\n".join(lines).encode())
    assert in_tree.decode() == "\n".join(line[1:] for line in in_diff.split("\n"))


@settings(max_examples=300)
@given(LINES)
def test_a_path_comes_out_as_it_would_in_the_diff(path):
    assert FileScrubber(NAMES).path(path.encode()).decode() == Scrubber(NAMES).path(path)


def test_people_whom_only_the_tree_names_go_from_the_lines_that_credit_them():
    text = b"# Copyright 2020 Grace Hopper <grace@navy.test>\n# TODO(@carol): ask\nclass Hopper: ...\n"
    credit, todo, code, _ = FileScrubber(NAMES).content(b"a.py", text).split(b"\n")
    assert not any(name in (credit + todo).lower() for name in (b"grace", b"hopper", b"navy", b"carol"))
    assert code == b"class Hopper: ..."


def test_bytes_that_are_no_utf_8_stay_as_they_are():
    scrubbed = FileScrubber(NAMES).content(b"a.c", b"/* caf\xe9 of AcmeLabs */\r\n")
    assert scrubbed.startswith(b"/* caf\xe9 of ")
    assert scrubbed.endswith(b" */\r\n")
    assert b"Acme" not in scrubbed


def test_a_binary_file_is_whole_unless_it_holds_a_name():
    scrub = FileScrubber(NAMES)
    assert scrub.content(b"a.png", b"\0\1\2 plain") == b"\0\1\2 plain"
    assert scrub.content(b"a.png", b"\0\1\2 acme-labs") is None
    assert scrub.content(b"a.txt", "by acme-labs".encode("utf-16")) is None
