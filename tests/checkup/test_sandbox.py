import os
from pathlib import Path

import pytest
from typer.testing import CliRunner

from evalkit.checkup.sandbox import audit
from evalkit.cli.main import app
from evalkit.errors import IntegrityError
from evalkit.isolation.bwrap import view as bwrap_view
from evalkit.isolation.docker import view as container_view
from evalkit.isolation.sandbox import Mount
from tests.support.cli import evalkit, evalkit_json
from tests.support.sandboxes import BACKENDS, needs, telling_server

NETWORK = {"probe", "tcp", "udp", "name look-up", "abstract socket"}
# Whether these get through without a sandbox depends on the machine.
UP_TO_THE_HOST = {"interfaces", "privileges", "system writes"}


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    (tmp_path / "checkout").mkdir()
    monkeypatch.chdir(tmp_path / "checkout")


def failures(settings):
    found = audit(settings)
    assert not found.isolated
    return {check.name for check in found.checks if not check.held} - {"interfaces"}


@pytest.mark.slow
@pytest.mark.parametrize("backend", BACKENDS)
def test_every_check_holds_and_gets_through_without_the_sandbox(backend):
    needs(backend)
    with telling_server("") as port:
        found = evalkit_json("audit", "--sandbox", backend, "--probe", f"127.0.0.1:{port}")
    assert (found["sandbox"], found["isolated"]) == (backend, True)
    assert len(found["checks"]) == 42 + (backend == "docker")
    assert all(check["held"] for check in found["checks"])
    assert {check["name"] for check in found["checks"] if not check["control"]} <= UP_TO_THE_HOST
    assert list(Path.cwd().iterdir()) == []


def test_the_table_names_the_sandbox_that_auto_took():
    needs("bwrap")
    done = evalkit("audit")
    assert "Sandbox: bwrap" in done.stderr
    assert "Isolated: 41 of 41 checks held" in done.stdout


def without_flag(monkeypatch, flag):
    monkeypatch.setattr(bwrap_view, "NAMESPACES", [kept for kept in bwrap_view.NAMESPACES if kept != flag])


def test_bwrap_on_the_hosts_network_fails_the_network_checks_and_exits_70(monkeypatch):
    needs("bwrap")
    without_flag(monkeypatch, "--unshare-net")
    result = CliRunner().invoke(app, ["audit", "--sandbox", "bwrap"])
    assert isinstance(result.exception, IntegrityError)
    failed = {line.split("  ")[0] for line in result.stdout.splitlines() if "GOT THROUGH" in line}
    assert failed - {"interfaces"} == NETWORK
    assert "NOT isolated" in result.stdout


def test_unshare_with_the_hosts_processes_fails_the_process_checks(monkeypatch):
    settings = needs("unshare")
    without_flag(monkeypatch, "--unshare-pid")
    assert failures(settings) == {"host processes", "earlier process"}


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["bwrap", "unshare"])
def test_a_sandbox_that_shares_files_fails_the_file_checks(backend, monkeypatch, tmp_path):
    settings = needs(backend)
    (tmp_path / "shared").mkdir()
    extra = ["--bind", f"{tmp_path}/shared", "/dev/shm", "--ro-bind", str(Path.cwd()), str(Path.cwd())]
    monkeypatch.setattr(bwrap_view.View, "read_only_arguments", lambda _: extra)
    assert failures(settings) == {"checkout", "earlier files", "system writes"}


@pytest.mark.docker
def test_a_leaky_container_fails_the_right_checks(monkeypatch):
    settings = needs("docker")
    confined, staged, bind = container_view.confinement, container_view.stage, container_view.bind
    loose = {"network_mode": "host", "read_only": False, "security_opt": []}
    checkout = Mount(Path.cwd(), str(Path.cwd()))
    monkeypatch.setattr(container_view, "confinement", lambda *given: confined(*given) | loose)
    monkeypatch.setattr(container_view, "stage", lambda *given: [*staged(*given), checkout])
    monkeypatch.setattr(container_view, "bind", lambda mount: bind(mount) | {"ReadOnly": False})
    expected = NETWORK | {"system writes", "privileges", "checkout", "mount writes"}
    # Whether the host reaches an internal network depends on the engine's version.
    assert failures(settings) - {"other container"} == expected


def test_an_inherited_environment_fails_its_check(monkeypatch):
    settings = needs("bwrap")
    read_only_arguments = bwrap_view.View.read_only_arguments

    def leaky(view):
        return ["--setenv", "LEAK", os.environ.get("EVALKIT_AUDIT_SECRET", ""), *read_only_arguments(view)]

    monkeypatch.setattr(bwrap_view.View, "read_only_arguments", leaky)
    assert failures(settings) == {"environment"}
