"""Finding the GGUF files that `llama:NAME` means. They are downloaded and converted once."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from pydantic import Field

from evalkit.errors import EvalkitError
from evalkit.logs import log
from evalkit.store.digests import digest
from evalkit.store.home import downloads
from evalkit.store.locks import waiting_lock
from evalkit.store.records import Record, read_json

DEMO = "HuggingFaceTB/SmolLM2-135M-Instruct"
DEMO_REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac"

_PART = re.compile(r"-\d{5}-of-(\d{5})\.gguf$")
_PREFERRED = ("q8_0", "q6_k", "q5_k_m", "q4_k_m", "q4_0", "f16")
# Projectors for images, statistics, and the small heads that draft tokens for a model.
_NO_MODEL = re.compile(r"mmproj|imatrix|(?:^|[/_.-])(?:mtp|eagle3?|dflash|dspark)[_.-]", re.IGNORECASE)

_OLLAMA_WEIGHTS = "application/vnd.ollama.image.model"
_OLLAMA_REGISTRY = "registry.ollama.ai", "library"
_OLLAMA_SERVICE_STORES = "/usr/share/ollama/.ollama/models", "/var/lib/ollama/models", "/var/lib/ollama"


def model_files(target: str) -> list[Path]:
    """Return a model's GGUF, or all the parts of a split one in order."""
    if target == "demo":
        first = _from_hub(DEMO, "", DEMO_REVISION)
    elif found := re.fullmatch(r"hf:([^/]+/[^/:]+)[/:]?(.*)", target):
        first = _from_hub(found[1], found[2], None)
    elif target.startswith("ollama:"):
        first = pulled_file(target.removeprefix("ollama:"))
    else:
        first = Path(target)
    files = [first.with_name(name) for name in _parts(first.name)] if first.name else [first]
    for file in files:
        if not file.is_file():
            raise EvalkitError(f"there is no model file {file}. Check the path, or try llama:demo.")
    return files


def _parts(name: str) -> list[str]:
    if not (split := _PART.search(name)) or not int(split[1]):
        return [name]
    return [
        f"{name[: split.start()]}-{number:05}-of-{split[1]}.gguf" for number in range(1, int(split[1]) + 1)
    ]


def choose_gguf(names: Sequence[str], wanted: str) -> str | None:
    """Return the file that `wanted` names, in full or by quantisation. Without `wanted`, the most exact."""
    if wanted in names and wanted.endswith(".gguf"):
        return wanted
    ggufs = [name for name in names if name.endswith(".gguf")]
    # A mark that every file has is part of the model's name.
    models = [name for name in ggufs if not _NO_MODEL.search(name)] or [
        name for name in ggufs if not _NO_MODEL.match(name) and not re.search("mmproj|imatrix", name)
    ]
    for tag in [wanted] if wanted else _PREFERRED:
        whole_tag = re.compile(rf"(?<![a-z\d]){re.escape(tag)}(?![a-z\d_])", re.IGNORECASE)
        if fitting := [name for name in models if whole_tag.search(name)]:
            return min(fitting, key=lambda name: (len(name), name))
    return None if wanted else min(models, default=None)


def _from_hub(repo: str, wanted: str, revision: str | None) -> Path:
    """Return a model's first file, fetching it from Hugging Face once.

    What was fetched stays, so a later run needs no network and gets the same model.
    """
    folder = downloads() / "models" / f"{repo.replace('/', '--')}-{digest(wanted, revision)[:8]}"
    with waiting_lock(folder.with_name(f"{folder.name}.lock")):
        if not folder.exists():
            draft = folder.with_name(f"{folder.name}.part")  # kept after a failure, to resume from
            log.info(f"Fetching {repo} from Hugging Face into {folder}. This happens once.")
            _fetch(repo, wanted, revision, draft)
            draft.rename(folder)
    if first := min(folder.rglob("*.gguf"), default=None):
        return first
    raise EvalkitError(f"{folder} has lost its model file. Delete the folder to fetch it again.")


def _fetch(repo: str, wanted: str, revision: str | None, folder: Path) -> None:
    import huggingface_hub as hub

    from evalkit.models.llama import convert

    try:
        found = hub.model_info(repo, revision=revision)
        names = [file.rfilename for file in found.siblings or ()]

        def download(files: Sequence[str], into: Path) -> None:
            for name in files:
                hub.hf_hub_download(repo, name, revision=found.sha, local_dir=into)

        if chosen := choose_gguf(names, wanted):
            download(_parts(chosen), folder)
            return
        if not wanted and {*convert.DESCRIPTIONS, convert.WEIGHTS} <= set(names):
            source = folder / "source"
            download(convert.DESCRIPTIONS, source)
            if convert.can_convert(source):
                download([convert.WEIGHTS], source)
                convert.convert(source, folder / "model-Q8_0.gguf")
                shutil.rmtree(source)
                return
    except Exception as cause:  # the hub's errors, its HTTP client's and a damaged file's share no base
        raise EvalkitError(
            f"could not get {repo} from Hugging Face: {str(cause).strip().partition(chr(10))[0]} "
            "Check the name and the network, set HF_TOKEN for a gated model, or name a local GGUF."
        ) from cause
    if ggufs := [name for name in names if name.endswith(".gguf")]:
        raise EvalkitError(f"{repo} has no GGUF {wanted}. Name one of: {', '.join(ggufs[:30])}.")
    raise EvalkitError(
        f"{repo} has no GGUF, and evalkit converts only whole SmolLM2-family repositories. "
        "Name a repository of GGUFs; their names often end in -GGUF."
    )


class _Layer(Record):
    kind: str = Field(alias="mediaType")
    digest: str = Field(pattern=r"^sha256[:-][0-9a-f]{64}$")


class _Manifest(Record):
    layers: list[_Layer] | None = None


def pulled_file(name: str) -> Path:
    """Return the GGUF of a model that Ollama has pulled.

    `name` is as `ollama list` shows it. Its case does not matter, nor a missing `:latest`.
    """
    chosen = os.environ.get("OLLAMA_MODELS", "").strip()
    stores = (
        [Path(chosen)] if chosen else [Path.home() / ".ollama" / "models", *map(Path, _OLLAMA_SERVICE_STORES)]
    )
    pulled = {
        _ollama_name(manifest.parts[-4:]): (store, manifest)
        for store in reversed(stores)
        if os.access(store / "manifests", os.R_OK)
        for manifest in store.glob("manifests/*/*/*/*")
    }
    wanted = name.lower().removeprefix(f"{_OLLAMA_REGISTRY[0]}/").removeprefix(f"{_OLLAMA_REGISTRY[1]}/")
    if not (found := pulled.get(wanted) or pulled.get(f"{wanted}:latest")):
        there = (
            f"It has {', '.join(sorted(pulled)[:20])}."
            if pulled
            else "If its models lie elsewhere, set OLLAMA_MODELS."
        )
        raise EvalkitError(f"Ollama has no {name} in {stores[0]}. Run: ollama pull {name}. {there}")
    store, manifest = found
    for layer in read_json(manifest, _Manifest).layers or ():
        if layer.kind == _OLLAMA_WEIGHTS:
            return store / "blobs" / layer.digest.replace(":", "-")
    raise EvalkitError(f"Ollama keeps no GGUF of {name} on this machine. Name it as ollama:{name} instead.")


def _ollama_name(parts: tuple[str, ...]) -> str:
    """Return the name that `ollama list` shows for the last four parts of a manifest's path."""
    host, owner, model, tag = (part.lower() for part in parts)
    path = (
        [model]
        if (host, owner) == _OLLAMA_REGISTRY
        else [owner, model]
        if host == _OLLAMA_REGISTRY[0]
        else [host, owner, model]
    )
    return f"{'/'.join(path)}:{tag}"
