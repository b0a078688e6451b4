"""The real llama.cpp and the demo model, for tests and benchmarks."""

import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx

from evalkit.errors import EvalkitError
from evalkit.models.llama_files import model_files
from evalkit.models.llama_install import find_or_install_server
from tests.support.machine import missing


def demo_gguf():
    """Installs llama.cpp and fetches the model, the first time."""
    try:
        find_or_install_server()
        return model_files("demo")[0]
    except EvalkitError as cause:
        missing(str(cause))


@contextmanager
def bare_server(gguf, *flags):
    """A client of a llama-server outside any sandbox, on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    argv = [find_or_install_server(), "-m", gguf, "--host", "127.0.0.1", "--port", str(port), *flags]
    with (
        subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=3600, trust_env=False) as client,
    ):
        try:
            while not _is_ready(client):
                assert server.poll() is None, "llama-server did not start"
                time.sleep(0.03)
            yield client
        finally:
            server.kill()


def _is_ready(client):
    with suppress(httpx.TransportError):
        return client.get("/health").is_success
    return False
