"""Installs the pinned llama.cpp for this machine's architecture into a prefix. llama.Dockerfile runs it."""

import asyncio
import shutil
import sys
import tempfile
from pathlib import Path

import rattler

PINNED = "llama.cpp ==9222 cpu*"


async def fetch(prefix: Path) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [PINNED], virtual_packages=machine)
    with tempfile.TemporaryDirectory() as packages:
        await rattler.install(records, prefix, cache_dir=Path(packages), show_progress=False)
    for unused in ("include", "share", "conda-meta"):
        shutil.rmtree(prefix / unused)


asyncio.run(fetch(Path(sys.argv[1])))
