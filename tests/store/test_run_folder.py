import shutil

import pytest

from evalkit.bench.run.folder import BenchFolder
from evalkit.errors import EvalkitError
from evalkit.persona.records.layout import PersonaFolder
from evalkit.store.history import find_run
from tests.support.machine import CHECKOUT

FROZEN = CHECKOUT / "tests" / "frozen"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("kind", "other", "writer"),
    [(PersonaFolder, "bench", "bench run"), (BenchFolder, "persona/run", "persona-eval")],
)
def test_the_other_evaluation_s_folder_is_refused_untouched(tmp_path, kind, other, writer):
    folder = shutil.copytree(FROZEN / other, tmp_path / "run")
    before = contents(folder)
    with pytest.raises(EvalkitError, match=f"from evalkit {writer}"), kind(folder).running(fresh=False):
        pass
    assert contents(folder) == before


@pytest.mark.parametrize("kind", [PersonaFolder, BenchFolder])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("report.html", "<!doctype html><title>My evalkit notes</title>"),
        ("run.json", '{"mine": 1}'),
        ("run.json", "["),
    ],
)
def test_a_user_s_own_file_is_never_replaced(tmp_path, kind, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(EvalkitError, match=f"{name} would be replaced"), kind(tmp_path).running(fresh=False):
        pass
    assert contents(tmp_path) == {tmp_path / name: text.encode()}


@pytest.mark.parametrize("ending", [EvalkitError("no"), KeyboardInterrupt()])
def test_an_older_record_does_not_pass_for_a_run_that_failed(tmp_path, ending):
    folder = PersonaFolder(shutil.copytree(FROZEN / "persona" / "run", tmp_path / "run"))
    with pytest.raises(type(ending)), folder.running(fresh=False):
        raise ending
    for name in (folder.root, folder.record):
        with pytest.raises(EvalkitError, match=r"the last run in .* failed"):
            find_run(str(name))
    with folder.running(fresh=False):
        pass
    assert find_run(str(folder.record)) == folder.root


def test_a_fresh_run_keeps_its_mark_until_no_call_is_left(tmp_path):
    folder = PersonaFolder(tmp_path)

    def mark(fresh):
        with folder.running(fresh=fresh) as found:
            return found

    assert mark(False) is None
    assert mark(True) == mark(False) != mark(True)
    folder.mark_complete()
    assert mark(False) is None
