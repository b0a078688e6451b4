"""A target for Docker's audit: a container never shares the host's loopback, but it may meet another."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from evalkit.errors import IntegrityError
from evalkit.isolation.docker.engine import explain_docker_errors, open_engine, owning
from evalkit.isolation.docker.images import shipped_image
from evalkit.isolation.docker.launcher import Containers
from evalkit.isolation.docker.view import confinement
from evalkit.isolation.probe import START_SECONDS
from evalkit.isolation.sandbox import SandboxSettings
from evalkit.isolation.streams import stderr_tail

NETWORK_PREFIX = "evalkit-audit-"
_PORT = 8000
_LISTENER = f"import socket; held = socket.create_server(('', {_PORT})); print(flush=True); input()"
_CALLER = "import socket, sys; socket.create_connection((sys.argv[1], int(sys.argv[2])), 5)"


@contextmanager
def neighbour(token: str) -> Iterator[tuple[tuple[str, int], bool]]:
    """Run a listening container on an internal network of its own.

    Yield its address, and whether another container on that network reached it.
    """
    with open_engine() as client, owning(client) as owner:
        network = NETWORK_PREFIX + token
        with explain_docker_errors("make the audit's network"):
            client.create_network(network, internal=True, labels=owner.labels)
            confined = confinement(SandboxSettings(), client.info())
        plain = Containers(client, owner, shipped_image(client, "reviewer"), confined, (), {})
        joined = replace(plain, confinement={**confined, "network_mode": network})
        with joined.running(["python3", "-c", _LISTENER]) as listener:
            streams = listener.streams
            if streams.pump(b"", START_SECONDS, until=lambda: bool(streams.out)) != "done":
                raise IntegrityError(
                    f"the audit's listener container did not start: {stderr_tail(streams.err)}"
                )
            with explain_docker_errors("inspect a container"):
                host = client.inspect_container(listener.id)["NetworkSettings"]["Networks"][network][
                    "IPAddress"
                ]
            with joined.running(["python3", "-c", _CALLER, host, str(_PORT)]) as caller:
                reached = caller.wait(START_SECONDS) == 0
            yield (host, _PORT), reached
