import sqlite3
from contextlib import closing

import pytest

from evalkit import limits
from evalkit.errors import EvalkitError
from evalkit.store.cache import open_cache
from evalkit.store.files import read_text, replacing
from evalkit.store.records import Record, Version1, read_jsonl


class Line(Record):
    version: Version1 = 1
    text: str


CLEAN = '{"text": "é\u2028\u0085"}\n{"text": "b"}\n'


@pytest.mark.parametrize(
    "saved",
    [CLEAN, "\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n"), CLEAN.replace("\n", "\n \n\n"), CLEAN.strip()],
)
def test_jsonl_as_people_save_it_reads_as_the_clean_file(tmp_path, saved):
    (path := tmp_path / "a.jsonl").write_bytes(saved.encode())
    assert [line.text for line in read_jsonl(path, Line)] == ["é\u2028\u0085", "b"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('{"text": "é"}'.encode("cp1252"), "a.jsonl is not UTF-8"),
        ('{"text": "a"}'.encode("utf-16"), "a.jsonl is not UTF-8"),
        ('{"text": "a"}'.encode("utf-16-le"), "a.jsonl is not UTF-8"),
        (b'{"text": "a"}\n\n{"txet": "a"}', 'line 3: the key "text" is missing'),
        (b'{"text": "a", "version": 2}', "version 2, from a newer evalkit"),
        (b'{"version": 2, "shape": "new"}', "version 2, from a newer evalkit"),
        (b'{"text": ' + b"[" * 100_000, "line 1: .*recursion limit"),
        (b"x" * (limits.LINE_CHARS + 1), "line 1 is over the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_its_name_and_the_cause(tmp_path, content, words):
    (path := tmp_path / "a.jsonl").write_bytes(content)
    with pytest.raises(EvalkitError, match=words):
        read_jsonl(path, Line)


def test_a_file_without_end_is_refused_at_the_limit(tmp_path):
    (path := tmp_path / "endless").symlink_to("/dev/zero")
    with pytest.raises(EvalkitError, match="over the limit"):
        read_text(path, limit=limits.SMALL_FILE_BYTES)


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "a").write_text("old")

    def write_half():
        with replacing(path) as file:
            file.write("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"a": "old"}


def test_the_cache_keeps_the_first_answer_across_openings(tmp_path):
    with open_cache(tmp_path / "a.calls.db") as cache:
        assert [cache.get("k"), cache.keep("k", "first"), cache.keep("k", "second")] == [
            None,
            b"first",
            b"first",
        ]
    with open_cache(tmp_path / "a.calls.db") as cache:
        assert cache.get("k") == b"first"


def test_a_newer_or_damaged_cache_is_refused_with_the_remedy(tmp_path):
    with closing(sqlite3.connect(tmp_path / "newer")) as connection:
        connection.execute("PRAGMA user_version = 2")
    (tmp_path / "damaged").write_bytes(b"not a database" * 100)
    for name, words in (("newer", "Upgrade evalkit"), ("damaged", "Delete it")):
        with pytest.raises(EvalkitError, match=words), open_cache(tmp_path / name):
            pass


def test_a_copy_with_a_misspelt_field_is_refused():
    class Point(Record):
        height: int

    assert Point(height=1).replace(height=2) == Point(height=2)
    with pytest.raises(TypeError, match="Point has no field heigth"):
        Point(height=1).replace(heigth=2)
