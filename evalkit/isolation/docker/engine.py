"""Reaching the Docker engine, and leaving nothing of ours in it."""

import os
import platform
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import docker
from docker.errors import APIError, DockerException, InvalidConfigFile
from requests import RequestException

from evalkit.errors import IntegrityError
from evalkit.isolation import platforms
from evalkit.logs import log
from evalkit.store import home
from evalkit.store.scratch import held_folder, is_held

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
            remedy = (
                "The engine must see this machine's files. Share that folder with it, or use one that it "
                "shares: EVALKIT_CACHE and TMPDIR move evalkit's own."
            )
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
        try:
            client = docker.from_env(max_pool_size=32).api
        except (InvalidConfigFile, ValueError) as cause:
            settings = Path(os.environ.get("DOCKER_CONFIG") or "~/.docker", "config.json")
            raise IntegrityError(
                f"Docker's settings in {settings} cannot be read ({type(cause).__name__}). "
                "Mend that file, or move it aside."
            ) from cause
    with closing(client):
        if client.base_url != "http+docker://localhost" and not client.base_url.startswith("http://"):
            raise IntegrityError(
                "the Docker engine is reached over SSH or TLS, and a container needs this machine's files. "
                "Choose a local engine with `docker context use`, or unset DOCKER_HOST."
            )
        with explained("describe itself"):
            parts = client.version().get("Components") or ()
        if any("podman" in part["Name"].lower() for part in parts):
            raise IntegrityError(
                "this engine is Podman, which evalkit does not support: it refuses the sandbox's scratch "
                "folders. On Linux, use --sandbox bwrap. Or point DOCKER_HOST at Docker or Colima."
            )
        yield client


def staging_folder(client: docker.APIClient) -> Path | None:
    """Where to put what a container mounts, if not in the temporary folder.

    An engine with a kernel of its own is in a virtual machine, which may share only the home folder, as
    Colima's does. Any other gets the temporary folder: a container can read the path, and that names nobody.
    """
    with explained("describe itself"):
        if client.version().get("KernelVersion") == platform.release():
            return None
    try:
        home.staging().mkdir(parents=True, exist_ok=True)
    except OSError:  # the engine may see the temporary folder all the same
        return None
    return home.staging() if os.access(home.staging(), os.W_OK) else None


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
    with held_folder(_PREFIX, staging_folder(client)) as folder:
        try:
            yield Ownership(folder, {OWNER: str(folder), MACHINE: _machine()})
        finally:
            with suppress(DockerException, RequestException):  # the next run sweeps
                _remove(client, str(folder))


def _machine() -> str:
    """Another user, or a CI job that shares the engine, has locks that we cannot see."""
    return f"{os.getuid()}@{platform.node()}"


def _sweep(client: docker.APIClient) -> None:
    ours = {"label": f"{MACHINE}={_machine()}"}
    found = [*client.containers(all=True, filters=ours), *client.networks(filters=ours)]
    for owner in {thing["Labels"].get(OWNER, "") for thing in found}:
        if Path(owner).name.startswith(_PREFIX) and not is_held(Path(owner)):
            log.debug("removing what a killed run left in Docker", owner=owner)
            _remove(client, owner)
            shutil.rmtree(owner, ignore_errors=True)


def _remove(client: docker.APIClient, owner: str) -> None:
    owned = {"label": f"{OWNER}={owner}"}
    for container in client.containers(all=True, filters=owned):
        with suppress(APIError):  # another run is sweeping it too
            client.remove_container(container["Id"], force=True, v=True)
    for network in client.networks(filters=owned):
        with suppress(APIError):
            client.remove_network(network["Id"])
