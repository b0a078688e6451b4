import socket
import subprocess

import pytest

from evalkit.errors import IntegrityError, UsageError
from evalkit.isolation.backends import open_sandbox
from evalkit.isolation.bwrap import view as bwrap_view
from evalkit.isolation.probe import SCRIPTS, Probe, ProbeFailed, parse_address
from evalkit.isolation.sandbox import Mount, SandboxContents
from tests.support.cli import EVALKIT
from tests.support.sandboxes import eventually, needs

PYTHON = EVALKIT[0]


def in_own_network(script, stdin="\n"):
    """Runs in a network namespace that has only loopback, which is up."""
    needs("unshare")
    up = (
        "import socket, fcntl, struct; fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 9))"
    )
    argv = ["unshare", "-rn", "sh", "-c", f'"$0" -c "$1" && {script}', PYTHON, up]
    return subprocess.run(argv, input=stdin, capture_output=True, text=True, timeout=60)


GATED = f"bash -p {SCRIPTS}/probe.bash echo model"


def test_the_program_starts_after_a_clean_verdict():
    assert in_own_network(GATED, "127.0.0.1:9\n").stdout == "isolated\nmodel\n"


def test_the_program_never_starts_if_evalkit_has_gone():
    assert in_own_network(GATED, "").stdout == ""


def test_an_address_beyond_loopback_fails_the_probe():
    request = "struct.pack('16sH2x4B16x', b'lo:1', 2, 192, 0, 2, 1)"
    add = f"import socket, fcntl, struct; fcntl.ioctl(socket.socket(), 0x8916, {request})"
    verdict = in_own_network(f'"$0" -c "{add}" && {GATED}').stdout
    assert verdict.startswith("open: it has an address or route for 192.0.2.")
    assert "model" not in verdict


def test_a_sandbox_that_shares_the_hosts_network_never_runs_the_model(monkeypatch, tmp_path):
    settings = needs("bwrap")
    weakened = [flag for flag in bwrap_view.NAMESPACES if flag != "--unshare-net"]
    monkeypatch.setattr(bwrap_view, "NAMESPACES", weakened)
    shared = ["--bind", str(tmp_path), "/out"]
    monkeypatch.setattr(bwrap_view.View, "read_only_arguments", lambda _: shared)
    with open_sandbox(settings, SandboxContents()) as sandbox:
        with pytest.raises(ProbeFailed, match="not cut off from the network"):
            sandbox.call(["touch", "/out/called"], b"", {}, 60)
        with pytest.raises(ProbeFailed), sandbox.serve(["touch", "/out/called"], 8123):
            pass
    assert list(tmp_path.iterdir()) == []


def test_the_probe_runs_again_before_each_exchange_and_dials_the_users_address():
    opens_a_port = """
import socket
first = socket.create_server(("127.0.0.1", 8123))
client = first.accept()[0]
second = socket.create_server(("127.0.0.1", 8124))
client.sendall(client.recv(9))
client.close()
first.accept()
"""
    with (
        open_sandbox(needs("bwrap", probe=("127.0.0.1:8124",)), SandboxContents()) as sandbox,
        sandbox.serve(["python3", "-c", opens_a_port], 8123) as server,
    ):
        assert eventually(lambda: server.exchange(b"hello", 60)) == b"hello"
        with pytest.raises(ProbeFailed, match=r"it reached 127\.0\.0\.1:8124"):
            server.exchange(b"hello", 60)


def test_a_listener_that_the_host_cannot_reach_proves_nothing():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(IntegrityError, match="would prove nothing"):
            Probe(deaf, ())(None)


def test_a_sandbox_that_does_not_start_is_an_integrity_error_with_bwraps_words(tmp_path):
    contents = SandboxContents(mounts=(Mount(tmp_path / "gone", "/model"),))
    with (
        open_sandbox(needs("bwrap"), contents) as sandbox,
        pytest.raises(IntegrityError, match=r"did not start: bwrap: .*gone"),
    ):
        sandbox.call(["true"], b"", {"big": b"x" * 200_000}, 60)


@pytest.mark.parametrize("address", ["localhost", "a b:1", "host:0", "host:65536", "$(x):1", "a/b:1", ":1"])
def test_a_bad_probe_address_is_wrong_usage(address):
    with pytest.raises(UsageError, match="HOST:PORT"):
        parse_address(address)


def test_an_ipv6_address_stands_in_brackets():
    assert parse_address("[::1]:80") == ("::1", 80)
