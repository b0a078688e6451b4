import json
import shutil

import pytest

from evalkit.persona.compare.comparison import compare
from evalkit.persona.upgrade import read_run
from evalkit.report.pages import comparison_page
from evalkit.report.persona.markdown import comparison_markdown, run_markdown
from evalkit.store.answer_files import recognised
from tests.support.datasets import pull, remark
from tests.support.machine import CHECKOUT

FROZEN = CHECKOUT / "tests/frozen"
LONG = json.dumps(pull(comments=[remark("word " * 100_000)]), sort_keys=True)


@pytest.fixture
def renamed(tmp_path):
    return tmp_path / "weights.bin"


@pytest.mark.parametrize(
    "pattern",
    [
        *("run.json", "truth/*.jsonl", "*.prep.json", "scores/*", "*.db", "*.exchanges"),
        *("*.hunks.jsonl", "*.decoys.jsonl", "*.context.jsonl", "*.pull.jsonl", "*.decoys"),
        *("team.jsonl", "built.jsonl", "labels.jsonl", "printed.json", "responses.jsonl", "verdicts.csv"),
    ],
)
def test_what_a_release_wrote_is_known_under_any_name(renamed, pattern):
    files = list(FROZEN.rglob(pattern))
    assert files
    assert [path for path in files if not recognised(shutil.copy(path, renamed))] == []


def test_reports_and_comparisons_are_known_in_every_form(renamed):
    run = read_run(FROZEN / "994453c/hunks")
    compared = compare(run, run)
    views = run_markdown(run), comparison_markdown(compared), comparison_page(compared)
    for text in (*views, f"# Job summary\n\n{views[0]}", compared.model_dump_json(indent=2)):
        renamed.write_text(text)
        assert recognised(renamed), text[:50]


@pytest.mark.parametrize(
    "text",
    [
        LONG,
        f"\ufeff\r\n{LONG}\r\n",
        f'{{"repo": "a/b", "number": 1}}\n{LONG}',
        json.dumps([pull()], indent=2),
    ],
    ids=["sorted keys", "BOM", "second line", "indented"],
)
def test_a_dataset_is_known_however_it_is_written(renamed, text):
    renamed.write_text(text)
    assert "dataset" in recognised(renamed)


@pytest.mark.parametrize(
    "text",
    [
        '{"model": {"vocab": {"repo": 1, "number": 2, "comments": 3, "real_comment": 4, "candidate": 5}}}',
        '{"properties": {"repo": {}, "number": {}, "comments": {}}}',
        '{"id": 1, "path": "a.py", "diff_hunk": "@@", "body": "An example of our own."}',
        '{"path": "a.py", "diff_hunk": "@@"}',
        "[section]\nrepo = 1",
        "[" * 5000,
        "",
    ],
    ids=lambda text: text[:20],
)
def test_a_model_s_own_files_are_not_taken_for_answers(renamed, text):
    renamed.write_text(text)
    assert recognised(renamed) is None


def test_a_baseline_holds_no_answer():
    assert recognised(FROZEN / "994453c/hunks.baseline.json") is None
