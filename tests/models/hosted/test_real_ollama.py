import pytest

from evalkit import api
from evalkit.errors import EvalkitError
from evalkit.models.model import ModelSettings, PromptTooLong, Request
from evalkit.models.roles import open_subject
from evalkit.models.spec import parse_model
from tests.support.datasets import pull, remark, write_dataset
from tests.support.llama import demo_gguf
from tests.support.ollama import real_ollama

pytestmark = pytest.mark.llama


def test_a_real_ollama_reviews_and_judges_through_both_apis_and_its_file_runs_sandboxed(
    tmp_path, monkeypatch
):
    """One test, since the server is slow to start."""
    dataset = write_dataset(tmp_path, pull(comments=[remark(substantive=True)]))
    # So small a model ends a verdict's reason only if it is steered.
    verdict = {"type": "object", "properties": {"match": {"type": "boolean"}}, "required": ["match"]}
    flags = {
        "dataset": dataset,
        "controls": "none",
        "check_judge": False,
        "context": "hunk",
        "max_tokens": 12,
    }
    with real_ollama(demo_gguf(), "demo", tmp_path) as url:
        for model in (f"ollama:demo@{url}", f"openai:demo@{url}/v1"):
            steered = {"response_format": {"json_schema": {"schema": verdict}}}
            result = api.persona_eval(
                review_model=model,
                review_option={"effort": "off", "temperature": 0},
                judge_model=model,
                judge_option={"temperature": 0, **({"extra": steered} if model.startswith("openai") else {})},
                outdir=tmp_path / model[:6],
                **flags,
            )
            assert (result.failed_calls, result.calls.made, result.isolation) == (0, 2, "brokered"), (
                result.first_error
            )
            assert result.scores[0].judged
            assert (result.model_usage.tokens_out, result.judge.usage.calls) == (12, 1)
        with (
            open_subject(parse_model(f"ollama:demo@{url}"), ModelSettings(context_tokens=512)) as native,
            pytest.raises(PromptTooLong),
        ):
            native(Request("word " * 600))
        with (
            open_subject(parse_model(f"ollama:absent@{url}"), ModelSettings()) as absent,
            pytest.raises(EvalkitError, match="ollama pull absent"),
        ):
            absent(Request("a"))
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "models"))
    flags |= {"judge_model": "overlap", "outdir": tmp_path / "file"}
    result = api.persona_eval(review_model="llama:ollama:Demo", **flags)
    assert (result.failed_calls, result.isolation) == (0, "sandboxed")
    with pytest.raises(EvalkitError, match=r"ollama pull other\. It has demo:latest"):
        api.persona_eval(review_model="llama:ollama:other", **flags)
