"""Nothing here opens a connection."""

import pytest

from evalkit.errors import EvalkitError, UsageError
from evalkit.models.hosted.endpoint import find_endpoint
from evalkit.models.spec import parse_model


def shown(text):
    return find_endpoint(parse_model(text)).shown


@pytest.mark.parametrize(
    ("kind", "given", "path"),
    [
        ("openai", "", "/v1/chat/completions"),
        ("openai", "/v1/", "/v1/chat/completions"),
        ("openai", "/beta/openai", "/beta/openai/chat/completions"),
        ("openai", "/v1/chat/completions", "/v1/chat/completions"),
        ("anthropic", "/", "/v1/messages"),
        ("anthropic", "/api/v1", "/api/v1/messages"),
        ("ollama", "/v1", "/api/chat"),
        ("ollama", "/api", "/api/chat"),
    ],
)
def test_a_base_url_is_read_as_people_copy_it(kind, given, path):
    assert shown(f"{kind}:a@http://localhost:1{given}") == f"http://localhost:1{path}"


def test_the_spec_beats_the_environment(monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", "localhost")
    assert shown("ollama:a") == "http://localhost:11434/api/chat"
    assert shown("ollama:a@http://localhost:2") == "http://localhost:2/api/chat"


@pytest.mark.parametrize("address", ["localhost:8080", "http://xn--a.invalid", "http://a..invalid"])
def test_a_bad_address_in_the_environment_is_named(address, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", address)
    with pytest.raises(UsageError, match="OPENAI_BASE_URL"):
        shown("openai:a")


@pytest.mark.parametrize("key", ["", "sk-one two", "sk-“quoted”"])
def test_a_missing_or_mangled_key_is_refused_before_any_call(key, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    with pytest.raises(EvalkitError, match="ANTHROPIC_API_KEY") as raised:
        shown("anthropic:a")
    assert "sk-" not in str(raised.value)


def test_a_key_that_would_travel_unencrypted_draws_a_warning(monkeypatch, capsys):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789")
    shown("openai:a@http://localhost:1")
    assert not capsys.readouterr().err
    shown("openai:a@http://models.invalid")
    assert "unencrypted" in capsys.readouterr().err
