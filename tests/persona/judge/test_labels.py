"""Labels as people type them, or export them from a spreadsheet."""

import pytest

from evalkit.errors import EvalkitError
from evalkit.persona.judge.calibration import LabelledPair
from evalkit.store.records import read_jsonl
from tests.support.runs import write_lines

LINE = {"code": "x = 1", "real_comment": "Name it.", "candidate": "Rename x.", "match": True}


@pytest.fixture
def read(tmp_path):
    return lambda line: read_jsonl(write_lines(tmp_path / "labels.jsonl", [line]), LabelledPair)[0]


@pytest.mark.parametrize(
    ("meaning", "spellings"),
    [(True, ["Yes", "TRUE", " y ", 1, 1.0, "1"]), (False, ["No", "FALSE ", 0, "0"]), (None, [None, "", " "])],
)
def test_a_label_reads_the_same_however_it_is_spelt(read, meaning, spellings):
    assert {read(LINE | {"match": spelling}).match for spelling in spellings} == {meaning}


def test_headings_are_read_in_any_case_and_an_empty_cell_is_no_code(read):
    assert read({key.replace("_", " ").title(): value for key, value in LINE.items()}) == read(LINE)
    assert read(LINE | {"code": None}).code == ""


@pytest.mark.parametrize(
    ("change", "words"),
    [({"match": "maybe"}, '"match"'), ({"match": 2}, '"match"'), ({"Match": False}, "two keys")],
)
def test_a_doubtful_label_is_refused_with_its_line(read, change, words):
    with pytest.raises(EvalkitError, match=f"line 1: .*{words}"):
        read(LINE | change)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("code,real_comment,candidate,match\nx,a,b,yes\n", "convert a CSV"),
        ('"code","real_comment"\n', "convert a CSV"),
        ('[{"match": true}]', "a JSON list"),
        ('{\n "match": true\n}', "indented JSON"),
    ],
)
def test_another_format_is_named_as_the_cause(tmp_path, text, words):
    (path := tmp_path / "labels.jsonl").write_text(text)
    with pytest.raises(EvalkitError, match=words):
        read_jsonl(path, LabelledPair)
