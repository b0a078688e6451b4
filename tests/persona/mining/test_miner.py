import json
import os
import shutil

import pytest

from evalkit.errors import EvalkitError
from evalkit.persona.mining import miner, search
from evalkit.store.answer_files import recognised
from tests.support.histories import FIXED, mine, pairs


@pytest.fixture
def out(tmp_path):
    return tmp_path / "bugs.jsonl"


@pytest.fixture
def examined(monkeypatch):
    """The fixes whose diffs were read."""
    fixes, examine = [], search.examine

    def counting(repository, history, lead, wanted):
        fixes.append(lead.fix.id)
        return examine(repository, history, lead, wanted)

    monkeypatch.setattr(search, "examine", counting)
    return fixes


def test_last_keeps_the_newest_bugs_and_stops_early(repo, mined, examined, monkeypatch):
    monkeypatch.setattr(search, "_MOST_WORKERS", 1)
    bugs = [repo.bug(f"{number}.py") for number in range(8)]
    assert pairs(mined(last=2)[1]) == bugs[-2:]
    assert bugs[0][1] not in examined


def test_the_bytes_do_not_depend_on_the_cores(repo, tmp_path, monkeypatch):
    for number in range(6):
        repo.bug(f"{number}.py")
    for cores in (1, 16):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _, cores=cores: range(cores), raising=False)
        mine(repo.path, tmp_path / f"{cores}.jsonl")
    assert (tmp_path / "1.jsonl").read_bytes() == (tmp_path / "16.jsonl").read_bytes()


def test_an_existing_file_is_never_replaced(repo, out):
    repo.bug()
    out.write_text("mine\n")
    for append, cause in ((False, "--append"), (True, "line 1")):
        with pytest.raises(EvalkitError, match=cause):
            mine(repo.path, out, append=append)
    assert out.read_text() == "mine\n"


def test_append_adds_new_bugs_and_keeps_what_the_user_wrote(repo, out):
    first, second = repo.bug("a.py"), repo.bug("b.py")
    _, lines = mine(repo.path, out)
    lines[0]["ticket"] = "AB-1"
    lines[0]["comments"][0] |= {"substantive": False, "body": "In my words", "why": "Harmless"}
    untouched = json.dumps(lines[1], sort_keys=True) + '\r\n\n{"repo": "a/b",  "number": 1}'
    out.write_text(f"{json.dumps(lines[0])}\n{untouched}", newline="")
    again = repo.add(f"Name it\n\nFixes: {first[0]}", {"a.py": FIXED.replace("mean", "avg")}, by="Bo Chen")
    copy = repo.add(f"Backport\n\nFixes: {second[0]}", {"b.py": FIXED}, on=second[0], branch="old")
    repo.add("Merge old", {}, merging=copy)
    third = repo.bug("c.py")

    report, (extended, _, _, new) = mine(repo.path, out, append=True)
    assert (report.bugs, report.already_there) == (2, 2)
    assert pairs([extended, new]) == [first, (first[0], again), third]
    assert (extended["ticket"], extended["comments"][0]) == ("AB-1", lines[0]["comments"][0])
    assert "Bo Chen" in extended["people"]
    assert f"\n{untouched}\n".encode() in (written := out.read_bytes())
    assert mine(repo.path, out, append=True)[0].bugs == 0
    assert out.read_bytes() == written


@pytest.fixture
def interrupted(repo, out, monkeypatch):
    """Mine up to the writing of the file, and return the folder that is left."""

    def interrupt(*_):
        raise KeyboardInterrupt

    repo.bug()
    with monkeypatch.context() as patch:
        patch.setattr(miner, "add_bugs", interrupt)
        with pytest.raises(KeyboardInterrupt):
            mine(repo.path, out)
    [parts] = out.parent.glob(".*.parts")
    return parts


def test_an_interrupted_search_is_not_repeated(repo, out, mined, interrupted, examined):
    _, lines = mine(repo.path, out)
    assert (examined, interrupted.exists()) == ([], False)
    assert lines == mined()[1]


def test_the_state_of_another_version_is_not_used(repo, out, interrupted, examined, monkeypatch):
    monkeypatch.setattr(search, "VERSION", search.VERSION + 1)
    mine(repo.path, out)
    assert examined == [repo.head]


def test_the_mount_guard_knows_the_state_and_the_dataset_under_any_name(repo, out, interrupted, tmp_path):
    [state] = interrupted.glob("*.db")
    assert recognised(shutil.copy(state, tmp_path / "weights.bin"))
    mine(repo.path, out)
    assert recognised(shutil.copy(out, tmp_path / "weights.bin"))
