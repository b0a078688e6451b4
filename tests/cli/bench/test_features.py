import csv
import json
import re

import pytest

from evalkit.bench.features.counts import FEATURES
from tests.support.cli import evalkit, evalkit_json
from tests.support.runs import write_lines


def test_answers_in_several_files_are_pooled_by_model(tmp_path):
    first, second, out = tmp_path / "a.jsonl", tmp_path / "b.jsonl", tmp_path / "out.csv"
    first.write_bytes('\ufeff{"model": "=1+1", "response": "One\u2028two."}\r\n\r\n'.encode())
    second.write_text('{"model": "=1+1", "response": "One two three four?", "question": "q"}')
    found = evalkit_json("bench", "features", first, second, first, "--csv", out)["features"]
    assert list(found["=1+1"]) == list(FEATURES)
    assert (found["=1+1"]["words"], found["=1+1"]["ends_with_question"]) == (3, 0.5)
    (row,) = csv.DictReader(out.read_text().splitlines())
    assert (row["model"], row["words"]) == ("'=1+1", "3.0")


@pytest.mark.parametrize("names", [("SMALL", "small"), ("cafe\u0301", "caf\u00e9"), ("gpt 4", "gpt4")])
def test_names_that_look_alike_stay_apart_with_a_warning(tmp_path, names):
    write_lines(path := tmp_path / "a.jsonl", ({"model": name, "response": "Hi."} for name in names))
    done = evalkit("bench", "features", path, "--json")
    printed = json.loads(done.stdout)
    assert tuple(printed["features"]) == names
    (warning,) = printed["warnings"]
    assert warning.startswith(f'counted as different models: "{names[0]}" and "{names[1]}".')
    assert warning in done.stderr
    assert warning in evalkit("bench", "features", path).stderr


def test_distinct_names_draw_no_warning(tmp_path):
    write_lines(path := tmp_path / "a.jsonl", ({"model": name, "response": "Hi."} for name in "ab"))
    assert evalkit_json("bench", "features", path)["warnings"] == []


def test_the_table_shows_a_name_as_text(tmp_path):
    (path := tmp_path / "a.jsonl").write_text('{"model": "[red]\\u001b[2J", "response": "Why?"}')
    shown = evalkit("bench", "features", path).stdout
    assert "[red]\\x1b[2J" in shown
    assert re.search("ends_with_question +100%", shown)


def test_a_loop_of_links_is_a_file_that_cannot_be_read(tmp_path):
    (path := tmp_path / "a.jsonl").symlink_to(path)
    assert "cannot read" in evalkit("bench", "features", path, expect=1).stderr
