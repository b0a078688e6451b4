"""Programs that the machine lacks, installed once from conda-forge, without root."""

from pathlib import Path

from evalkit.errors import EvalkitError
from evalkit.logs import log
from evalkit.store.digests import digest
from evalkit.store.home import downloads
from evalkit.store.locks import waiting_lock

_FINISHED_MARK = ".installed"


def _prefix(spec: str) -> Path:
    return downloads().resolve() / f"{spec.split()[0]}-{digest(spec)[:8]}"


def installed(spec: str) -> Path | None:
    """Return the install prefix for a conda match spec, if `install` has finished it."""
    return _prefix(spec) if (_prefix(spec) / _FINISHED_MARK).exists() else None


def install(spec: str) -> Path:
    """Install a conda match spec, such as `bubblewrap ==0.11.0`, if need be, and return its prefix."""
    if found := installed(spec):
        return found
    import asyncio  # slow to import, and needed once

    prefix = _prefix(spec)
    with waiting_lock(prefix.with_name(prefix.name + ".lock")):
        if not installed(spec):
            log.info(f"Installing {spec} from conda-forge into {prefix}. This happens once.")
            try:
                asyncio.run(_solve_and_install(spec, prefix))
            except Exception as cause:  # rattler's errors share no narrower base
                raise EvalkitError(
                    f"could not install {spec} from conda-forge: {cause}. "
                    "Check the network, or install it yourself and put it on PATH."
                ) from cause
            (prefix / _FINISHED_MARK).touch()
    return prefix


async def _solve_and_install(spec: str, prefix: Path) -> None:
    import rattler

    packages = prefix.parent / "conda"
    records = await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=packages / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=packages, show_progress=False)
