"""Which llama-server runs, and what a sandbox must hold for it."""

import os
import platform
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
from pydantic import RootModel

from evalkit.errors import EvalkitError
from evalkit.isolation import conda
from evalkit.logs import log
from evalkit.models.llama import debian
from evalkit.store.digests import digest
from evalkit.store.home import downloads
from evalkit.store.locks import waiting_lock
from evalkit.store.records import read_json

PINS = Path(__file__).with_name("pins.json")
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "arm64": "arm64"}
SLOW_BUILD = "llama.cpp ==9222 cpu*"  # from conda-forge, where Debian's cannot be had
SLOW = (
    "conda-forge's llama.cpp uses no vector instruction past SSE3. On a K-quant it writes about 10 times "
    "slower than a build for this CPU, and reads at half the speed or less. Put such a llama-server on PATH: "
    "from llama.cpp's releases, or with `apt install llama.cpp`."
)


class Pins(RootModel[dict[str, debian.Build]]):
    """The content of pins.json: the pinned Debian build for each architecture."""


def _pinned() -> tuple[str, debian.Build, Path]:
    """Return this machine's architecture, its pinned build, and the prefix to install that in."""
    if not (architecture := ARCHITECTURES.get(platform.machine().lower())):
        raise EvalkitError(f"none is pinned for {platform.machine()}")
    build = read_json(PINS, Pins).root[architecture]
    return architecture, build, downloads().resolve() / f"llama-debian-{digest(build.model_dump())[:8]}"


def _installed_fast() -> Path | None:
    with suppress(EvalkitError):
        return server if (server := _pinned()[2] / "bin" / "llama-server").exists() else None
    return None


def is_slow_build(server: Path) -> bool:
    """Return whether `server` is conda-forge's build, which is slow."""
    return server.parent.parent == conda.installed(SLOW_BUILD)


def find_server() -> Path | None:
    """Return the llama-server on PATH, or else one that evalkit has installed already."""
    if own := shutil.which("llama-server"):
        return Path(own).resolve()
    plain = conda.installed(SLOW_BUILD)
    return _installed_fast() or (plain and plain / "bin" / "llama-server")


def find_or_install_server() -> Path:
    """Return the llama-server on PATH, or else Debian's, or else conda-forge's."""
    if own := shutil.which("llama-server"):
        return Path(own).resolve()
    return fast_server() or conda.install(SLOW_BUILD) / "bin" / "llama-server"


def fast_server() -> Path | None:
    """Return Debian's llama-server, installed if need be. If that fails, warn and return None."""
    try:
        return _installed_fast() or _install(*_pinned())
    except debian.WrongHash as cause:
        raise EvalkitError(f"{cause}, so llama.cpp was not installed. Check your proxy or mirror.") from cause
    except (EvalkitError, httpx.HTTPError, subprocess.SubprocessError, LookupError, ValueError) as cause:
        log.warning(f"Debian's llama.cpp cannot be installed ({str(cause).partition(chr(10))[0]}). {SLOW}")
        return None


def _install(architecture: str, build: debian.Build, prefix: Path) -> Path:
    draft = prefix.with_name(f"{prefix.name}.part")
    with waiting_lock(prefix.with_name(f"{prefix.name}.lock")), debian.client() as http:
        if not prefix.exists():
            log.info(f"Installing llama.cpp {build.version} from Debian into {prefix}. This happens once.")
            try:
                shutil.rmtree(draft, ignore_errors=True)
                debian.unpack(http, build, draft)
            except debian.WrongHash:
                raise
            except EvalkitError:  # behind a mirror that keeps no old files
                shutil.rmtree(draft)
                debian.unpack(http, build := debian.current_build(http, architecture), draft)
                log.warning(
                    f"the pinned files of llama.cpp cannot be had, so Debian's current ones "
                    f"({build.version}) were installed, checked against its index. They are untested here."
                )
            if sys.platform == "linux":
                subprocess.run([draft / "bin" / "llama-server", "--version"], capture_output=True, check=True)
            draft.rename(prefix)
    return prefix / "bin" / "llama-server"


def install_paths(server: Path) -> list[Path]:
    """Return the program, and the folders where a build, an archive or a prefix keeps its libraries."""
    folders = _library_folders(server)
    return folders if server.parent in folders else [server, *folders]


def libraries(server: Path) -> list[Path]:
    """Return llama.cpp's own libraries, which do the computing."""
    found = (
        library
        for folder in _library_folders(server)
        for pattern in ("libllama*.so*", "libggml*.so*", "llama-server.bin")
        for library in folder.glob(pattern)
    )
    return sorted({library.resolve() for library in found if library.is_file()})


def _library_folders(server: Path) -> list[Path]:
    folders = [server.parent, server.parent.parent / "lib", server.parent.parent / "lib64"]
    return [folder for folder in folders if any(folder.glob("libllama*"))]


def usable_cores() -> int:
    """Return how many whole cores this process may use. With more threads than that, llama.cpp crawls."""
    if not hasattr(os, "sched_getaffinity"):
        return min(os.cpu_count() or 1, 4)  # containers run in a VM there, which has only some of them
    cpus = os.sched_getaffinity(0)
    cores = len(cpus)
    with suppress(OSError):
        siblings = (Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list") for cpu in cpus)
        cores = len({path.read_text() for path in siblings})
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, quota // period)
    return max(cores, 1)
