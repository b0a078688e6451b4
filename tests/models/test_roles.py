import pytest

from evalkit.errors import UsageError
from evalkit.models.model import ModelSettings, Request
from evalkit.models.roles import open_judge, open_subject
from evalkit.models.spec import ModelSpec, parse_command, parse_model


@pytest.mark.parametrize(
    ("opener", "kind", "isolation", "sees_key"),
    [
        (open_subject, "command", "sandboxed", False),
        (open_subject, "broker", "trusted", True),
        (open_judge, "command", "trusted", True),
    ],
)
def test_a_command_is_held_as_its_role_demands(opener, kind, isolation, sees_key, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "github-secret")
    monkeypatch.setenv("OPENAI_API_KEY", "provider-secret")
    with opener(ModelSpec(kind=kind, target="env"), ModelSettings(withheld=("GH_TOKEN",))) as model:
        environment = model(Request("")).text
    assert model.identity.isolation == isolation
    assert "github-secret" not in environment
    assert ("provider-secret" in environment) is sees_key


def test_overlap_cannot_review():
    with pytest.raises(UsageError, match="only judges"):
        open_subject(parse_model("overlap"), ModelSettings())


def test_an_empty_command_is_refused():
    with pytest.raises(UsageError, match="empty"):
        parse_command("  ")
