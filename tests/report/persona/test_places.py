import pytest

from evalkit.persona.records.lines import CommentPlace
from evalkit.report.persona.places import line_name, place_name
from tests.support.report_records import score

START = "@@ -10,9 +20,9 @@ def f():\n same\n-old\n-older"


@pytest.mark.parametrize(
    ("hunk", "span", "name"),
    [
        (f"{START}\n+new", 1, "a.py:21"),
        (f"{START}\n+new\n", 1, "a.py:21"),
        (f"{START}\n+new\n same", 4, "a.py:21–22"),
        (f"{START}\n+new", 99, "a.py:20–21"),
        (f"{START}\n+new\n\\ No newline at end of file", 1, "a.py:21"),
        (f"{START}\n\\ No newline at end of file\n+new", 1, "a.py:21"),
        (START, 2, "a.py:11–12 (old file)"),
        (f"{START}\n@@ -50 +60 @@\n+new", 1, "a.py:60"),
        ("@@ -1 +1 @@", 1, "a.py"),
        ("+no header", 1, "a.py"),
        (None, 1, "a.py"),
    ],
)
def test_the_line_is_counted_from_the_hunks_header_or_left_out(hunk, span, name):
    assert place_name(score(0, "missed", path="a.py", diff_hunk=hunk, span=span)) == name


def test_a_stored_line_serves_where_there_is_no_hunk():
    place = CommentPlace(revision=0, commit=None, lines=(3, 5), created_at=None, in_diff=False)
    assert place_name(score(0, "missed", path="a.py", diff_hunk=None, place=place)) == "a.py:3–5"


def test_what_has_no_file_has_no_line():
    assert place_name(score(0, "missed", path=None)) == line_name(None, (1, 1)) == "no file"
