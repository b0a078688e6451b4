from dataclasses import dataclass
from pathlib import Path

import pytest

from evalkit.errors import EvalkitError
from evalkit.persona.records.targets import PullId
from evalkit.persona.settings import SourceSettings
from evalkit.persona.sources import table
from evalkit.persona.sources.pulls import Listed
from evalkit.persona.sources.source import Source
from evalkit.settings import setting
from tests.support.datasets import pull, remark
from tests.support.runs import read_lines


@pytest.fixture
def forge(monkeypatch):
    """A new source, written as docs/architecture.md says."""

    class Forge(Source):
        secrets = ("FORGE_TOKEN",)
        pulls = (pull(1), pull(2, [remark(reviewer="bob")]), pull(3))

        @classmethod
        def is_named_in(cls, settings):
            return settings.repo == "acme/widgets"

        def write_dataset(self, wanted):
            return self.written("forge", self.pulls)

    monkeypatch.setattr(table, "SOURCES", (Forge, *table.SOURCES))
    return Forge


def test_a_new_source_s_pull_requests_are_selected_and_prepared(forge, prepare, github, tmp_path):
    prepared = prepare(repo="acme/widgets")
    assert [(pull.stem, pull.comments) for pull in prepared.pulls] == [("widgets-1", 1), ("widgets-3", 1)]
    assert prepared.private == (tmp_path / "truth/fetched/forge.jsonl",)
    assert "FORGE_TOKEN" in table.source_secrets()
    assert github.requests == []


def test_only_what_changed_at_a_new_source_is_prepared_again(forge, prepare, tmp_path):
    prepare(repo="acme/widgets")
    forge.pulls = pull(1), pull(3, [remark("Corrected.")])
    assert [pull.reused for pull in prepare(repo="acme/widgets").pulls] == [True, False]
    assert read_lines(tmp_path / "truth/widgets-3.jsonl")[0]["body"] == "Corrected."


@pytest.mark.parametrize(
    ("listed", "words"),
    [([], "no pull request for this selection"), ([Listed(PullId("acme/widgets", 9))], "acme/widgets#9")],
)
def test_a_source_that_lists_nothing_or_what_it_does_not_write_is_an_error(forge, prepare, listed, words):
    forge.listed = lambda _: listed
    with pytest.raises(EvalkitError, match=words):
        prepare(repo="acme/widgets")


def test_a_new_source_s_bad_line_is_refused_as_a_dataset_s_is(forge, prepare):
    forge.pulls = (pull(1), {"repo": "acme/widgets"})
    with pytest.raises(EvalkitError, match='line 2: the key "number" is missing'):
        prepare(repo="acme/widgets")


def test_two_sources_at_once_are_refused_and_either_replaces_the_example_s():
    @dataclass(frozen=True, kw_only=True)
    class WithForge(SourceSettings):
        forge: str | None = setting(None, "A forge.", names_source=True)

    assert not WithForge(example=True, forge="a").uses_example_pulls
    with pytest.raises(EvalkitError, match="--dataset and --forge each say where"):
        table.source_named_in(WithForge(forge="a", dataset=Path("b")))
