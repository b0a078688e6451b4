"""The Docker backend: a new container for each call."""

import shutil
import socket
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import docker
from docker.errors import DockerException
from requests import RequestException

from evalkit.errors import IntegrityError
from evalkit.isolation.docker import view
from evalkit.isolation.docker.engine import Ownership, explain_docker_errors, open_engine, owning
from evalkit.isolation.docker.images import own_image, shipped_image
from evalkit.isolation.host import KILLED
from evalkit.isolation.probe import START_SECONDS, listener_argv, script
from evalkit.isolation.sandbox import (
    ENVIRONMENT,
    TREE,
    WORK,
    Backend,
    Mount,
    SandboxContents,
    SandboxSettings,
)
from evalkit.isolation.streams import Streams

_CALL = "/evalkit-call"  # where a call's files arrive, read-only
_HEADER = struct.Struct(">BxxxI")  # the engine puts the stream and the size before each piece of output


class _Attached(Streams):
    """A container's streams, which the engine carries over one socket."""

    def __init__(self, connection: socket.socket, twin: socket.socket) -> None:
        super().__init__(connection.fileno(), {twin.fileno()})
        self._connection = connection
        self._framed = bytearray()
        self.hung_up = False

    def _receive(self, source: int, chunk: bytes) -> None:
        self._framed += chunk
        while len(self._framed) >= _HEADER.size:
            stream, size = _HEADER.unpack_from(self._framed)
            if len(self._framed) < (end := _HEADER.size + size):
                return
            self._keep(stream, self._framed[_HEADER.size : end])
            del self._framed[:end]

    def _end_input(self) -> None:
        with suppress(OSError):  # it has ended already
            self._connection.shutdown(socket.SHUT_WR)

    def hang_up(self) -> None:
        self.hung_up = True
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)


@dataclass(frozen=True)
class Container:
    """A running container and its streams."""

    client: docker.APIClient
    id: str
    streams: _Attached

    def wait(self, timeout: float) -> int | None:
        """Return the exit code, or None if the container still runs after `timeout`."""
        if self.streams.hung_up:
            return KILLED  # even if it ended well first, since some of its output may be lost
        # The engine takes a moment to report an exit, and that is not the model's time.
        with explain_docker_errors("wait for a container"):
            try:
                return int(self.client.wait(self.id, timeout=int(timeout) + 5)["StatusCode"])
            except RequestException:
                self.client.ping()
                return None

    def kill(self) -> None:
        self.streams.hang_up()  # the engine does not finish a kill while output waits to be read
        with suppress(DockerException, RequestException):  # it has ended already
            self.client.kill(self.id)


@dataclass(frozen=True)
class Containers:
    """The settings for containers that are alike but for their command."""

    client: docker.APIClient
    owner: Ownership
    image: str
    confinement: Mapping[str, Any]
    mounts: Sequence[Mount]
    env: Mapping[str, str]

    @contextmanager
    def running(self, argv: Sequence[str]) -> Iterator[Container]:
        """Start a container for `argv`, and remove it when the block ends."""
        with ExitStack() as stack:
            with explain_docker_errors("start a container"):
                made = self.client.create_container(
                    self.image,
                    entrypoint=list(argv),
                    hostname=None if "container:" in self.confinement["network_mode"] else "sandbox",
                    user="{}:{}".format(*view.container_user()),
                    working_dir=WORK,
                    environment={**ENVIRONMENT, **self.env},
                    stdin_open=True,
                    labels=self.owner.labels,
                    healthcheck={"test": ["NONE"]},
                    use_config_proxy=False,
                    host_config=self.client.create_host_config(
                        **self.confinement, mounts=[view.bind(mount) for mount in self.mounts]
                    ),
                )["Id"]
                stack.callback(self._remove, made)
                attached: Any = self.client.attach_socket(
                    made, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
                )
                stack.callback(attached._response.close)
                self.client.start(made)
            # The SDK offers no public way to the socket. A selector needs one descriptor for each direction.
            connection: socket.socket = attached._sock
            yield Container(self.client, made, _Attached(connection, stack.enter_context(connection.dup())))

    def beside(self, container: Container, image: str) -> "Containers":
        """Return the settings for containers of `image` that share the network namespace of `container`."""
        network = {"network_mode": f"container:{container.id}", "dns": None, "dns_search": None}
        return replace(self, image=image, confinement={**self.confinement, **network})

    def _remove(self, container: str) -> None:
        with suppress(DockerException, RequestException):  # the end of the run tries again
            self.client.remove_container(container, force=True, v=True)

    def has(self, shell: str) -> bool:
        """Return whether the image can run `shell`."""
        with self.running([shell, "-c", ":"]) as container:
            return container.wait(START_SECONDS) == 0


@dataclass(frozen=True, eq=False)
class _Process:
    container: Container
    helper: Container | None
    listening: Container | None
    inbox: Path
    free: Callable[[], object]

    @property
    def streams(self) -> Streams:
        return self.container.streams

    @property
    def listener(self) -> Streams | None:
        return self.listening.streams if self.listening else None

    def release(self, files: Mapping[str, bytes], probe: Callable[[Streams], None]) -> None:
        for name, content in files.items():
            view.write_readable(self.inbox / name, content)
        probe((self.helper or self.container).streams)
        if self.helper:
            self.streams.pump(b"\n", START_SECONDS, until=lambda: True)

    def wait(self, timeout: float) -> int | None:
        return self.container.wait(timeout)

    def ran_out_of_memory(self) -> bool:
        with explain_docker_errors("inspect a container"):
            state = self.container.client.inspect_container(self.container.id)["State"]
        return bool(state["OOMKilled"] or state["ExitCode"] == KILLED)

    def kill(self) -> None:
        self.container.kill()

    def close(self) -> None:
        # Before the next call, nothing of this one may still run. Removing it can wait.
        if not self.streams.closed:
            self.kill()
        self.free()


@dataclass(frozen=True)
class DockerLauncher:
    """The Launcher that starts each sandbox as a container."""

    containers: Containers
    # These two work in the model's network namespace, so that its image needs neither bash nor Python.
    helper_image: str | None  # runs the probe, where the model's image has no bash
    listener_image: str | None
    removals: Executor
    backend: Backend = "docker"

    @property
    def image_id(self) -> str:
        return self.containers.image

    def relay(self) -> list[str]:
        if self.helper_image:
            raise IntegrityError("a llama: model needs an image with bash. Add it, or leave --image out.")
        return script("relay")

    def start(self, argv: Sequence[str], names: Sequence[str], tree: Path | None = None) -> _Process:
        steps = ["read _"] if self.helper_image else []
        steps += [f"cp {_CALL}/* {WORK}"] if names else []
        if steps:
            argv = ["/bin/sh", "-c", " && ".join([*steps, 'exec "$@"']), "sh", *argv]
        with ExitStack() as stack:
            inbox = view.readable_folder(self.containers.owner.folder)
            stack.callback(shutil.rmtree, inbox, ignore_errors=True)
            mounts = [Mount(inbox, _CALL), *([Mount(tree, f"{WORK}/{TREE}")] if tree else [])]
            own = replace(self.containers, mounts=[*self.containers.mounts, *mounts])
            container = stack.enter_context(
                own.running(argv if self.helper_image else [*script("probe"), *argv])
            )
            helper, listening = (
                stack.enter_context(self.containers.beside(container, image).running(words))
                if image
                else None
                for image, words in (
                    (self.helper_image, script("probe")),
                    (self.listener_image, listener_argv("python3")),
                )
            )
            remove = stack.pop_all().close
        return _Process(container, helper, listening, inbox, lambda: self.removals.submit(remove))


@contextmanager
def open_docker(settings: SandboxSettings, contents: SandboxContents) -> Iterator[DockerLauncher]:
    """Yield a launcher whose containers hold `contents`. All of them are removed when the block ends."""
    with open_engine() as client:
        image = own_image(client, settings.image) if settings.image else shipped_image(client, contents.image)
        with explain_docker_errors("describe itself"):
            engine = client.info()
        with owning(client) as owner, ThreadPoolExecutor(2, "docker") as removals:
            mounts = view.stage(settings, contents, engine, owner.folder)
            containers = Containers(
                client, owner, image, view.confinement(settings, engine), mounts, contents.env
            )
            helper_image = None
            if settings.image and not containers.has("bash"):
                if not containers.has("/bin/sh"):
                    raise IntegrityError(f"the image {settings.image} has no /bin/sh. Use one with a shell.")
                helper_image = shipped_image(client, "reviewer")
            listener_image = shipped_image(client, "reviewer") if contents.listens else None
            yield DockerLauncher(containers, helper_image, listener_image, removals)
