"""Dataset lines that are named by a commit's id."""

import pytest

from evalkit.errors import EvalkitError
from evalkit.persona.records.persona_file import Persona
from evalkit.persona.settings import PersonaSettings
from evalkit.persona.sources.dataset import Dataset
from evalkit.persona.sources.pulls import Comment
from evalkit.persona.sources.selection import Selection
from evalkit.store.answer_files import recognised
from tests.support.bugs import change, commit_id
from tests.support.datasets import pull, write_dataset

IDS = "abcdef12" + "0" * 32, "abcdef13" + "0" * 32, "1234567" + "a" * 33, "0123456" + "b" * 33


def selected(folder, prs):
    path = write_dataset(folder, pull(12), *(change(1) | {"change": id_} for id_ in IDS))
    return [row.id.number for row in Dataset(path, Selection.of(PersonaSettings(prs=prs))).selected()]


@pytest.mark.parametrize(
    ("prs", "expected"),
    [
        ("ABCDEF12", [0]),
        (f"{IDS[1]}, acme/widgets#abcdef12", [0, 1]),
        ("1234567 0123456", [2, 3]),
    ],
)
def test_a_change_is_chosen_by_the_start_of_its_id(tmp_path, prs, expected):
    assert selected(tmp_path, f"12 {prs}") == [12, *(IDS[at][:12] for at in expected)]


@pytest.mark.parametrize(
    ("prs", "words"),
    [
        ("abcdef1", "start of several"),
        ("abcdef", "7 or more"),
        ("fffffff", "has no"),
        ("other/x#abcdef12", "has no"),
    ],
)
def test_an_id_that_names_no_one_change_is_refused(tmp_path, prs, words):
    with pytest.raises(EvalkitError, match=words):
        selected(tmp_path, prs)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (change(1) | {"change": None}, '"number" is missing'),
        (change(1) | {"change": "main"}, "needs .change., with 7 to 64"),
        (change(1, origin="bugs"), "origin"),
        (change(1, evidence="hunch"), "evidence"),
        (change(1, fix=commit_id(1)[:9]), "would be shown the answer"),
        (change(1, fix=commit_id(1), commit=None), "would be shown the answer"),
        (change(1, fix_patch="x" * 1_100_000), "fix_patch"),
    ],
)
def test_a_bad_line_is_refused_with_its_cause(tmp_path, line, words):
    with pytest.raises(EvalkitError, match=f"line 1.*{words}"):
        Dataset(write_dataset(tmp_path, line))


@pytest.mark.parametrize(
    ("lines", "task", "expected"),
    [
        ([change(1), change(2)], None, "pr"),
        ([change(1), pull()], None, "hunk"),
        ([change(1)], "hunk", "hunk"),
        ([["not a pull request"]], None, "hunk"),
    ],
)
def test_only_a_dataset_of_bugs_alone_defaults_to_whole_changes(tmp_path, lines, task, expected):
    assert PersonaSettings(dataset=write_dataset(tmp_path, *lines), task=task).chosen_task.name == expected


def test_a_file_of_bugs_is_known_to_hold_answers(tmp_path):
    assert "dataset" in recognised(write_dataset(tmp_path, change(1)))


@pytest.mark.parametrize(
    ("listed", "is_same"), [(IDS[0], True), ("acme/widgets#abcdef1", True), ("abcdef13", False)]
)
def test_a_persona_knows_the_changes_that_it_was_built_from(listed, is_same):
    assert Persona(text="x", source_prs=(listed,)).built_from("acme/widgets", IDS[0][:12]) == is_same


def test_an_export_may_use_a_bug_s_keys_for_something_else_but_a_misspelt_bug_is_refused():
    exported = {"body": "Hm.", "origin": "human", "evidence": "line 3", "fix": True}
    assert Comment.model_validate(exported) == Comment(body="Hm.")
    for misspelt in ({"origin": "Bug"}, {"origin": "defect", "fix_patch": "+x"}):
        with pytest.raises(ValueError, match='For a bug, write "bug"'):
            Comment.model_validate({"body": "Hm."} | misspelt)
