"""Flags that several commands share, so that each reads the same everywhere."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, BadParameter, Option

if TYPE_CHECKING:
    from pydantic import BaseModel

    from evalkit.isolation.sandbox import SandboxSettings


def _be_verbose(wanted: bool) -> bool:
    if wanted:
        from evalkit import logs

        logs.configure(verbose=True)
    return wanted


def a_number(value: float | None) -> float | None:
    """NaN passes every range check, and would then pass every gate."""
    if value is not None and math.isnan(value):
        raise BadParameter("it must be a number.")
    return value


def print_json(result: "BaseModel") -> None:
    # ASCII only, so that no control character in a text reaches a terminal.
    print(result.model_dump_json(indent=2, ensure_ascii=True))


Verbose = Annotated[bool, Option("-v", "--verbose", callback=_be_verbose, help="Log each step to stderr.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]

Run = Annotated[str, Argument(help="A run folder, or an id from `evalkit history`.")]
Org = Annotated[str | None, Option("--org", envvar="ORG", help="The repository's owner.")]
Repo = Annotated[str | None, Option("--repo", envvar="REPO", help="A name, owner/name or a URL.")]
Reviewer = Annotated[str | None, Option("--reviewer", envvar="REVIEWER", help="The real reviewer's login.")]
GitHubUrl = Annotated[
    str | None, Option("--github-url", envvar="GITHUB_API_URL", help="The API's address, for Enterprise.")
]
ContextKind = Annotated[
    Literal["pr", "hunk"], Option("--context", help="Show the whole PR as it then stood, or the hunk alone.")
]
Refresh = Annotated[bool, Option("--refresh", help="Fetch again, even where prepared files exist.")]
Persona = Annotated[Path | None, Option("--persona", envvar="PERSONA", help="The persona, a Markdown file.")]

SandboxKind = Annotated[
    Literal["auto", "docker", "bwrap", "unshare"],
    Option("--sandbox", help="auto takes the first that works."),
]
Image = Annotated[str | None, Option("--image", help="Your own Docker image for the model.")]
Mounts = Annotated[
    list[Path] | None, Option("--mount", help="A file or folder that the model may read. Repeat for more.")
]
Gpu = Annotated[bool, Option("--gpu", help="Hand the graphics devices to a local model.")]
Memory = Annotated[int | None, Option("--memory", min=16, metavar="MIB", help="A container's memory limit.")]
Probes = Annotated[
    list[str] | None,
    Option("--probe", metavar="HOST:PORT", help="A further address that must be out of reach."),
]
Timeout = Annotated[
    float, Option("--timeout", min=0.01, max=604800, callback=a_number, help="Seconds for one model call.")
]
Jobs = Annotated[int, Option("--jobs", min=1, max=512, help="Model calls at a time.")]
ContextTokens = Annotated[
    int, Option("--context-tokens", min=512, help="The context size of a llama: or ollama: model.")
]
Ray = Annotated[
    str | None, Option("--ray", metavar="ADDRESS", help="Spread the model's calls over a Ray cluster.")
]


def sandbox_settings(
    kind: SandboxKind, image: Image, mounts: Mounts, gpu: Gpu, memory: Memory, probes: Probes
) -> "SandboxSettings":
    from evalkit.isolation.sandbox import SandboxSettings

    return SandboxSettings(
        backend=kind,
        image=image,
        mounts=tuple(mounts or ()),
        gpu=gpu,
        memory_mib=memory,
        probe=tuple(probes or ()),
    )
