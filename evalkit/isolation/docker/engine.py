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
from evalkit.store.scratch import is_locked, locked_folder

OWNER, MACHINE = "evalkit.owner", "evalkit.machine"
_PREFIX = "evalkit-docker-"


@contextmanager
def explain_docker_errors(doing: str) -> Iterator[None]:
    """Turn Docker's errors within the block into an IntegrityError. `doing` completes "Docker could not"."""
    try:
        yield
    except APIError as cause:
        detail = str(cause.explanation or cause).strip()
        remedy = "See: evalkit doctor"
        if "bind source path does not exist" in detail or "Mounts denied" in detail:
            remedy = (
                "The engine must see this machine's files. Share that folder with it, or use one that it "
                "shares: EVALKIT_CACHE and TMPDIR move evalkit's own."
            )
        elif "device driver" in detail:
            remedy = "Install the NVIDIA Container Toolkit, or leave --gpu out."
        raise IntegrityError(f"Docker could not {doing}: {detail}. {remedy}") from cause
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
    """Connect to the local Docker engine. A remote one, or Podman, is refused."""
    with explain_docker_errors("start"):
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
        with explain_docker_errors("describe itself"):
            parts = client.version().get("Components") or ()
        if any("podman" in part["Name"].lower() for part in parts):
            raise IntegrityError(
                "this engine is Podman, which evalkit does not support: it refuses the sandbox's scratch "
                "folders. On Linux, use --sandbox bwrap. Or point DOCKER_HOST at Docker or Colima."
            )
        yield client


def staging_folder(client: docker.APIClient) -> Path | None:
    """Return where to put what a container mounts, or None for the temporary folder.

    An engine with a kernel of its own is in a virtual machine, which may share only the home folder, as
    Colima's does. Any other gets the temporary folder: a container can read the path, and that names nobody.
    """
    with explain_docker_errors("describe itself"):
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
    """Yield the folder and labels for a run's containers.

    What killed runs left is removed first, and all that carries these labels at the end.
    """
    with explain_docker_errors("list containers"):
        _remove_abandoned(client)
    with locked_folder(_PREFIX, staging_folder(client)) as folder:
        try:
            yield Ownership(folder, {OWNER: str(folder), MACHINE: _machine()})
        finally:
            with suppress(DockerException, RequestException):  # the next run removes it
                _remove(client, str(folder))


def _machine() -> str:
    """Return a label for this user on this machine.

    Others who share the engine have locks that we cannot see.
    """
    return f"{os.getuid()}@{platform.node()}"


def _remove_abandoned(client: docker.APIClient) -> None:
    ours = {"label": f"{MACHINE}={_machine()}"}
    found = [*client.containers(all=True, filters=ours), *client.networks(filters=ours)]
    for owner in {resource["Labels"].get(OWNER, "") for resource in found}:
        if Path(owner).name.startswith(_PREFIX) and not is_locked(Path(owner)):
            log.debug("removing what a killed run left in Docker", owner=owner)
            _remove(client, owner)
            shutil.rmtree(owner, ignore_errors=True)


def _remove(client: docker.APIClient, owner: str) -> None:
    owned = {"label": f"{OWNER}={owner}"}
    for container in client.containers(all=True, filters=owned):
        with suppress(APIError):  # another run is removing it too
            client.remove_container(container["Id"], force=True, v=True)
    for network in client.networks(filters=owned):
        with suppress(APIError):
            client.remove_network(network["Id"])
