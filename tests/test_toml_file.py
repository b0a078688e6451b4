from functools import partial
from typing import Annotated, Literal

import pytest
from pydantic import Field

from evalkit.consent import Consent
from evalkit.toml_file import (
    File,
    ModelText,
    Place,
    SubjectEntry,
    Table,
    TableError,
    entries,
    no_entries,
    validate,
)


class Agent(SubjectEntry):
    gateway: ModelText | None = None


class Shape(Table):
    dataset: File = Field(examples=["team.jsonl"])
    task: Literal["hunk", "pr"] | None = None
    last: int | None = Field(None, ge=1, le=1000, examples=[40])
    timeout: float = Field(2.5, ge=0)
    tree: bool = False
    models: Annotated[dict[str, Agent], entries(partial(validate, Agent), range(1, 4), settings=["tree"])] = (
        no_entries()
    )


@pytest.fixture
def place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "team.jsonl").touch()
    return Place(path := tmp_path.relative_to(tmp_path) / "S.toml", Consent(path))


def test_an_entry_is_a_string_or_a_table_with_options_and_a_subclasss_keys(place):
    agent = {"cmd": " run ", "gateway": "openai:b", "effort": False, "price_in": 1, "price_out": 2}
    models = validate(
        Shape, {"dataset": "team.jsonl", "models": {"tree": "openai:a", "b": agent}}, place
    ).models
    assert (models["tree"].spec.kind, models["tree"].source.text) == ("openai", "openai:a")
    assert (models["b"].spec.target, models["b"].gateway.spec.target) == ("run", "b")
    assert (models["b"].spec.options.effort, models["b"].options.price_out) == ("off", 2)


def test_every_mistake_has_a_message_and_the_error_reads_as_the_first(place):
    models = {
        "a": {"model": "run me", "temperature": 3, "price_out": -1, "gateway": " ", "efort": "low"},
        "b": {"cmd": "run", "price_in": 1},
        "c": {},
        "tree": True,
    }
    table = {"task": "prs", "last": "3", "timeout": -1, "tree": "yes", "tre": 1, "models": models}
    with pytest.raises(TableError) as refusal:
        validate(Shape, table, place)
    starts = [
        'S.toml: "tre" is not a key here. Did you mean "tree"?',
        'S.toml: dataset is missing. Write dataset = "team.jsonl" above the first [table].',
        'S.toml: task cannot be "prs". Did you mean "pr"?',
        "S.toml: last must be a whole number from 1 to 1,000, like last = 40.",
        "S.toml: timeout must be a number from 0, like timeout = 2.5.",
        "S.toml: tree must be true or false, without quotes.",
        'S.toml, models.a: "efort" is not a key here. Did you mean "effort"?',
        "S.toml, models.a: temperature cannot be used.",
        "S.toml, models.a: price_out cannot be used.",
        "S.toml, models.a: 'run me' is not a model.",
        "S.toml, models.a: gateway must be text that is not empty.",
        "S.toml, models.a: a price has two parts.",
        "S.toml, models.b: a price has two parts.",
        "S.toml, models.c: give exactly one of model, cmd, broker_cmd.",
        "S.toml, models.tree: tree is a setting. Move it above the first [table].",
        "S.toml: [models] has 4. List from 1 to 3 models there",
    ]
    assert [text[: len(start)] for text, start in zip(refusal.value.messages, starts, strict=True)] == starts
    assert str(refusal.value) == starts[0]
