import shutil

import pytest

from evalkit.errors import EvalkitError
from evalkit.persona.compare import history
from evalkit.store import home
from evalkit.store.history import find_run
from tests.support.machine import CHECKOUT

RUN = "1bf24d47"


@pytest.fixture(autouse=True)
def one_run(own_cache, tmp_path, monkeypatch):
    shutil.copytree(CHECKOUT / "tests" / "frozen" / "persona" / "history", home.history())
    monkeypatch.chdir(tmp_path)


def test_a_folder_whose_run_failed_never_stands_for_a_run_in_the_history(tmp_path):
    assert find_run(RUN[:4]) == home.history() / RUN
    with pytest.raises(EvalkitError, match="neither a run folder"):
        find_run(RUN[:1])
    (tmp_path / RUN[:4]).mkdir()
    with pytest.raises(EvalkitError, match="no finished run"):
        find_run(RUN[:4])


def test_a_persona_is_found_by_its_own_name_and_not_by_a_later_version_s():
    [entry] = history.entries()
    stem = entry.persona.removesuffix(".md")
    names = stem, f"personas/{stem}.md", f"{stem}.v2"
    assert [len(history.read_history(persona=name).runs) for name in names] == [1, 1, 0]
    assert history.read_history(reviewer=f"@{entry.reviewer}").runs == (entry,)
