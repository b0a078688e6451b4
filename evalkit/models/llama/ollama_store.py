"""The GGUF of a model that Ollama has pulled."""

import os
from pathlib import Path

from pydantic import Field

from evalkit.errors import EvalkitError
from evalkit.store.records import Record, read_json

_WEIGHTS = "application/vnd.ollama.image.model"
_DEFAULT = "registry.ollama.ai", "library"
_OF_SERVICES = "/usr/share/ollama/.ollama/models", "/var/lib/ollama/models", "/var/lib/ollama"


class _Layer(Record):
    kind: str = Field(alias="mediaType")
    digest: str = Field(pattern=r"^sha256[:-][0-9a-f]{64}$")


class _Manifest(Record):
    layers: list[_Layer] | None = None


def pulled_file(name: str) -> Path:
    """`name` is as `ollama list` shows it. Its case does not matter, nor a missing `:latest`."""
    chosen = os.environ.get("OLLAMA_MODELS", "").strip()
    stores = [Path(chosen)] if chosen else [Path.home() / ".ollama" / "models", *map(Path, _OF_SERVICES)]
    pulled = {
        _shown(manifest.parts[-4:]): (store, manifest)
        for store in reversed(stores)
        if os.access(store / "manifests", os.R_OK)
        for manifest in store.glob("manifests/*/*/*/*")
    }
    wanted = name.lower().removeprefix(f"{_DEFAULT[0]}/").removeprefix(f"{_DEFAULT[1]}/")
    if not (found := pulled.get(wanted) or pulled.get(f"{wanted}:latest")):
        there = (
            f"It has {', '.join(sorted(pulled)[:20])}."
            if pulled
            else "If its models lie elsewhere, set OLLAMA_MODELS."
        )
        raise EvalkitError(f"Ollama has no {name} in {stores[0]}. Run: ollama pull {name}. {there}")
    store, manifest = found
    for layer in read_json(manifest, _Manifest).layers or ():
        if layer.kind == _WEIGHTS:
            return store / "blobs" / layer.digest.replace(":", "-")
    raise EvalkitError(f"Ollama keeps no GGUF of {name} on this machine. Name it as ollama:{name} instead.")


def _shown(parts: tuple[str, ...]) -> str:
    host, owner, model, tag = (part.lower() for part in parts)
    path = (
        [model]
        if (host, owner) == _DEFAULT
        else [owner, model]
        if host == _DEFAULT[0]
        else [host, owner, model]
    )
    return f"{'/'.join(path)}:{tag}"
