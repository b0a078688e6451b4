from contextlib import closing, suppress

import gguf
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.errors import EvalkitError
from evalkit.models.llama.header import GgufHeader, read_header

TOKENS = {
    "<s>": "CONTROL",
    "[INST]": "USER_DEFINED",
    "\n\n": "USER_DEFINED",
    "<|x|>": "NORMAL",
    "<>": "NORMAL",
}


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    path = tmp_path_factory.mktemp("gguf") / "a.gguf"
    with closing(gguf.GGUFWriter(path, "acme")) as writer:
        writer.add_context_length(2048)
        writer.add_add_bos_token(True)
        writer.add_token_scores([0.5] * len(TOKENS))
        writer.add_token_list(list(TOKENS))
        writer.add_token_types([gguf.TokenType[kind] for kind in TOKENS.values()])
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
    return path


def test_control_tokens_are_taken_from_the_model(sample):
    assert read_header(sample) == GgufHeader(2048, ("<s>", "[INST]", "<|x|>"), has_template=False)


@given(st.lists(st.sampled_from(["<s>", "<", "s>", "[INST]", "[", "a"])).map("".join))
def test_no_control_token_survives_and_nothing_else_changes(prompt):
    header = GgufHeader(None, ("<s>", "[INST]", "aa"))
    neutral = header.neutralised(prompt)
    assert not any(token in neutral for token in header.control_tokens)
    assert neutral.replace("\u200b", "") == prompt


@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>" * 9, b"GGUF\3\0\0\0" + b"\xff" * 99])
def test_what_is_no_gguf_is_named(content, tmp_path):
    (tmp_path / "a.gguf").write_bytes(content)
    with pytest.raises(EvalkitError, match=r"a\.gguf is not a whole GGUF"):
        read_header(tmp_path / "a.gguf")


def test_a_damaged_header_gives_a_message_or_a_header(sample, tmp_path):
    whole, damaged = sample.read_bytes(), tmp_path / "damaged.gguf"
    for index in range(len(whole)):
        damaged.write_bytes(whole[:index])
        with pytest.raises(EvalkitError):
            read_header(damaged)
        for byte in (b"\0", b"\x09", b"\xff"):
            damaged.write_bytes(whole[:index] + byte + whole[index + 1 :])
            with suppress(EvalkitError):
                assert read_header(damaged).neutralised("plain") == "plain"
