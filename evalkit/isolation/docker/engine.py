"""Reaching the Docker engine, and leaving nothing of ours in it."""

import fcntl
import os
import platform
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import docker
from docker.errors import APIError, DockerException
from requests import RequestException

from evalkit.errors import IntegrityError
from evalkit.isolation import platforms
from evalkit.logs import log

OWNER, MACHINE = "evalkit.owner", "evalkit.machine"
_PREFIX = "evalkit-docker-"


@contextmanager
def explained(doing: str) -> Iterator[None]:
    try:
        yield
    except APIError as cause:
        said = str(cause.explanation or cause).strip()
        remedy = "See: evalkit doctor"
        if "bind source path does not exist" in said or "Mounts denied" in said:
            remedy = "The engine must see this machine's files: share that folder with it, or set TMPDIR."
        elif "device driver" in said:
            remedy = "Install the NVIDIA Container Toolkit, or leave --gpu out."
        raise IntegrityError(f"Docker could not {doing}: {said}. {remedy}") from cause
    except (DockerException, RequestException) as cause:
        place = os.environ.get("DOCKER_HOST") or "its usual socket"
        log.debug("no answer from Docker", cause=cause)
        if "PermissionError" in str(cause):
            raise IntegrityError(
                f"you may not use the Docker engine at {place}. Join its group "
                "(sudo usermod -aG docker $USER) and log in again, or use rootless Docker."
            ) from cause
        raise IntegrityError(
            f"the Docker engine at {place} is not running, or does not answer. {platforms.engine_remedy()}"
        ) from cause


@contextmanager
def open_engine() -> Iterator[docker.APIClient]:
    with explained("start"):
        client = docker.from_env(max_pool_size=32).api
    with closing(client):
        if client.base_url != "http+docker://localhost" and not client.base_url.startswith("http://"):
            raise IntegrityError(
                "the Docker engine is reached over SSH or TLS, and a container needs this machine's files. "
                "Choose a local engine with `docker context use`, or unset DOCKER_HOST."
            )
        yield client


@dataclass(frozen=True)
class Ownership:
    """A private folder, locked for as long as its owner lives, and the labels that point to it."""

    folder: Path
    labels: dict[str, str]


@contextmanager
def owning(client: docker.APIClient) -> Iterator[Ownership]:
    """Removes what dead runs left, and at the end all that carries our labels."""
    with explained("list containers"):
        _sweep(client)
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as folder, Path(folder, "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield Ownership(Path(folder), {OWNER: folder, MACHINE: _machine()})
        finally:
            with suppress(DockerException, RequestException):  # the next run sweeps
                _remove(client, folder)


def _machine() -> str:
    """Another user, or a CI job that shares the engine, has locks that we cannot see."""
    return f"{os.getuid()}@{platform.node()}"


def _sweep(client: docker.APIClient) -> None:
    ours = {"label": f"{MACHINE}={_machine()}"}
    found = [*client.containers(all=True, filters=ours), *client.networks(filters=ours)]
    for owner in {thing["Labels"].get(OWNER, "") for thing in found}:
        if Path(owner).name.startswith(_PREFIX) and not _is_alive(Path(owner)):
            log.debug("removing what a killed run left in Docker", owner=owner)
            _remove(client, owner)
            shutil.rmtree(owner, ignore_errors=True)


def _is_alive(owner: Path) -> bool:
    try:
        with (owner / "lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except OSError:
        return True
    return False


def _remove(client: docker.APIClient, owner: str) -> None:
    owned = {"label": f"{OWNER}={owner}"}
    for container in client.containers(all=True, filters=owned):
        with suppress(APIError):  # another run is sweeping it too
            client.remove_container(container["Id"], force=True, v=True)
    for network in client.networks(filters=owned):
        with suppress(APIError):
            client.remove_network(network["Id"])
