import os
import socket
from pathlib import Path

import pytest

from evalkit.bundled import ROOT
from evalkit.errors import EvalkitError, IntegrityError
from evalkit.isolation.backends import open_sandbox
from evalkit.isolation.guard import Guard
from evalkit.isolation.sandbox import Mount, SandboxContents
from evalkit.store.home import cache_home, history
from tests.support.sandboxes import needs


def write(path, text="x"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.fixture
def secret(tmp_path):
    return write(tmp_path / "run" / "kept" / "answers.txt")


@pytest.fixture
def guard(secret):
    return Guard([secret.parent])


def test_a_mount_may_neither_hold_a_protected_path_nor_lie_inside_it(guard, secret):
    for path in (secret, secret.parent, secret.parent.parent):
        with pytest.raises(IntegrityError, match="which a run protects"):
            guard.check_mount(path)


def test_a_protected_path_that_is_not_made_yet_counts(tmp_path):
    with pytest.raises(IntegrityError, match=r"holds .*scores"):
        Guard([tmp_path / "scores"]).check_mount(tmp_path)


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_a_link_to_the_truth_is_the_truth(guard, secret, tmp_path, link):
    (tmp_path / "model").mkdir()
    link(tmp_path / "model" / "weights", secret)
    for check in (guard.check_named, guard.check_mount):
        with pytest.raises(IntegrityError, match="which a run protects"):
            check(tmp_path / "model" / "weights")
    with pytest.raises(IntegrityError, match="which a run protects"):
        guard.check_mount(tmp_path / "model")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("old/truth/api-1.jsonl", "{}"),
        ("old/truth/example/api-1.jsonl", "{}"),
        ("old/scores/api-1.jsonl", "{}"),
        ("old/blind/api-1.hunks.jsonl", "{}"),
        ("old/judge.calls.db-wal", ""),
        ("old/run.json", '{\n "version": 1,\n "kind": "persona", "evalkit": "1"}'),
        ("old/run.json", '{"version": 1, "kind": "study", "evalkit": "1"}'),
        ("old/renamed.html", '<head><meta name="generator" content="evalkit">'),
    ],
)
def test_any_runs_truth_is_known_by_its_shape(guard, tmp_path, name, text):
    path = write(tmp_path / "model" / name, text)
    with pytest.raises(IntegrityError, match=path.name):
        guard.check_mount(tmp_path / "model")
    with pytest.raises(IntegrityError):
        guard.check_named(path)


def test_files_that_only_resemble_a_run_get_in(tmp_path):
    folder = tmp_path / "model"
    for name in ("truth/table.py", "data.jsonl", "run.json", "report.html"):
        write(folder / name)
    (folder / "twin").hardlink_to(folder / "run.json")
    (folder / "dangling").symlink_to("nowhere")
    with open_sandbox(needs("bwrap", mounts=(folder,)), SandboxContents()) as sandbox:
        assert sandbox.call(["cat", f"{folder}/truth/table.py"], b"", {}, 60).stdout == b"x"


@pytest.mark.parametrize(
    "path", ["~", "~/..", "/", "/run", "/var/run", "/proc/self", "/sys", "/dev/shm", "/tmp"]
)
def test_home_and_the_doors_to_the_host_are_refused(path):
    with pytest.raises(IntegrityError):
        Guard([]).check_mount(Path(path).expanduser())


def test_windows_programs_are_refused():
    with pytest.raises(IntegrityError, match="/mnt/c leads out"):
        Guard([]).check_install(Path("/mnt/c/Windows"))


def test_the_shared_cache_and_the_examples_truth_are_refused():
    for path in (cache_home(), write(history() / "one" / "notes"), ROOT / "truth" / "example"):
        with pytest.raises(IntegrityError, match="which a run protects"):
            Guard([]).check_mount(path)


def test_a_socket_or_a_pipe_inside_a_mount_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a").mkdir()
    Path("b").mkdir()
    os.mkfifo("a/pipe")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("b/socket")
        for folder in "ab":
            with pytest.raises(IntegrityError, match="socket, pipe or device"):
                Guard([]).check_mount(Path(folder))


def test_a_missing_mount_is_an_ordinary_error(tmp_path):
    with pytest.raises(EvalkitError, match="no such file") as caught:
        Guard([]).check_mount(tmp_path / "gone")
    assert caught.value.exit_code == 1


def test_opening_a_sandbox_applies_the_guard_to_both_kinds_of_mount(secret):
    settings = needs("bwrap", protected=(secret.parent,))
    for chosen, contents in (
        (settings.replace(mounts=(secret,)), SandboxContents()),
        (settings, SandboxContents(mounts=(Mount(secret, "/model/w.gguf"),))),
    ):
        with pytest.raises(IntegrityError), open_sandbox(chosen, contents):
            pass


def test_what_an_install_holds_of_the_truth_is_covered(tmp_path):
    library = tmp_path / "lib"
    write(library / "python3.11/site-packages/evalkit/_bundled/truth/example/a.jsonl", "bundled")
    write(library / "python3.11/site-packages/other.py", "a library")
    protected = (write(library / "out/truth/a.jsonl", "folder").parent, write(library / "one", "file"))
    contents = SandboxContents(mounts=(Mount(library, "/opt/lib"),))
    with open_sandbox(needs("bwrap", protected=(*protected, library / "later")), contents) as sandbox:
        assert sandbox.call(["grep", "-rh", ".", "/opt/lib"], b"", {}, 60).stdout == b"a library\n"


def test_a_protected_path_in_a_system_folder_is_covered():
    folder = Path("/usr/share/doc")
    assert any(folder.iterdir())
    with open_sandbox(needs("bwrap", protected=(folder,)), SandboxContents()) as sandbox:
        outcome = sandbox.call(["ls", "-A", str(folder)], b"", {}, 60)
    assert (outcome.stdout, outcome.exit_code) == (b"", 0)
