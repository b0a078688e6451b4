"""Which llama-server runs, and what a sandbox must hold for it."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from evalkit.isolation import conda as programs

PINNED = "llama.cpp ==9222 cpu*"


def find_server() -> Path | None:
    """The user's own llama-server, else the pinned one if it is installed already."""
    if own := shutil.which("llama-server"):
        return Path(own).resolve()
    prefix = programs.installed(PINNED)
    return prefix / "bin" / "llama-server" if prefix else None


def find_or_install_server() -> Path:
    return find_server() or programs.install(PINNED) / "bin" / "llama-server"


def install_paths(server: Path) -> list[Path]:
    """The program, and the folders where a build, a release archive or a prefix keeps its libraries."""
    folders = _library_folders(server)
    return folders if server.parent in folders else [server, *folders]


def libraries(server: Path) -> list[Path]:
    """llama.cpp's own libraries, which do the computing."""
    found = (
        library
        for folder in _library_folders(server)
        for pattern in ("libllama*.so*", "libggml*.so*")
        for library in folder.glob(pattern)
    )
    return sorted({library.resolve() for library in found if library.is_file()})


def _library_folders(server: Path) -> list[Path]:
    folders = [server.parent, server.parent.parent / "lib", server.parent.parent / "lib64"]
    return [folder for folder in folders if any(folder.glob("libllama*"))]


def usable_cores() -> int:
    """Whole cores that this process may use. With more threads than that, llama.cpp crawls."""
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
