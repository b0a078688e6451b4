"""Converting a SmolLM-family checkpoint (Llama weights in safetensors, a byte-level tokenizer) to GGUF."""

import json
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import safetensors
from numpy.typing import NDArray

from evalkit.store.files import read_text

DESCRIPTIONS = ("config.json", "tokenizer.json", "tokenizer_config.json")
WEIGHTS = "model.safetensors"

_Q8 = gguf.GGMLQuantizationType.Q8_0


def can_convert(folder: Path) -> bool:
    """Return whether the DESCRIPTIONS in `folder` are of a model that `convert` renders faithfully."""
    config, tokenizer, chat = _descriptions(folder)
    splitters = (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [])
    return (
        config.get("model_type") == "llama"
        and not any(map(config.get, ("rope_scaling", "rope_parameters", "attention_bias", "mlp_bias")))
        and config.get("head_dim") in (None, config["hidden_size"] // config["num_attention_heads"])
        and [splitter["type"] for splitter in splitters] == ["Digits", "ByteLevel"]
        and len(tokenizer["model"]["vocab"]) == config["vocab_size"]
        and isinstance(chat.get("chat_template"), str)
    )


def convert(folder: Path, out: Path) -> None:
    """Write the checkpoint in `folder` to `out`, as a Q8_0 GGUF."""
    config, tokenizer, chat = _descriptions(folder)
    with closing(gguf.GGUFWriter(out, "llama")) as writer:
        _add_shape(writer, config)
        _add_tokenizer(writer, config, tokenizer)
        writer.add_chat_template(chat["chat_template"])
        for name, weights in _tensors(folder / WEIGHTS, config):
            if weights.ndim == 2:
                writer.add_tensor(name, gguf.quants.quantize(weights, _Q8), raw_dtype=_Q8)
            else:
                writer.add_tensor(name, weights)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()


def _descriptions(folder: Path) -> list[dict[str, Any]]:
    return [json.loads(read_text(folder / name)) for name in DESCRIPTIONS]


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _add_tokenizer(writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any]) -> None:
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    controls = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType["CONTROL" if token in controls else "NORMAL"] for token in tokens])
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _tensors(path: Path, config: dict[str, Any]) -> Iterator[tuple[str, NDArray[np.float32]]]:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    # numpy has no bfloat16, so safetensors hands over bytes. Sorted, so that the file's hash is the same.
    tensors = dict(safetensors.deserialize(path.read_bytes()))  # type: ignore[no-untyped-call]
    for name in sorted(tensors):
        tensor = tensors.pop(name)
        stored = gguf.GGMLQuantizationType[tensor["dtype"]]
        weights = gguf.quants.dequantize(np.frombuffer(tensor["data"], np.uint8), stored)
        weights = weights.reshape(tensor["shape"])
        if count := heads.get(name.split(".")[-2]):
            # Transformers rotates each head's two halves; llama.cpp rotates neighbouring pairs.
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        yield f"{names[name.removesuffix('.weight')]}.weight", weights
