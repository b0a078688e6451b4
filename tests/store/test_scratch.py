import errno
import tempfile
from pathlib import Path

import pytest

from evalkit.errors import EvalkitError, from_os_error
from evalkit.isolation.backends import open_sandbox
from evalkit.isolation.docker import view
from evalkit.isolation.sandbox import SandboxContents
from evalkit.store import home
from evalkit.store.scratch import explain_full_disk, is_locked, locked_folder
from tests.support.sandboxes import needs

FULL = Path("/dev/full")  # every write to it fails as on a full disk
has_full = pytest.mark.skipif(not FULL.exists(), reason="needs /dev/full")


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


@has_full
def test_a_sandbox_that_fills_the_temporary_folder_names_it(tmp_path, monkeypatch):
    settings = needs("bwrap")
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: FULL.open("wb"))
    with (
        pytest.raises(EvalkitError, match=rf"temporary folder {tmp_path} is full.*set TMPDIR"),
        open_sandbox(settings, SandboxContents()),
    ):
        pass


@has_full
def test_a_full_staging_folder_is_named_with_the_variable_that_moves_it():
    home.staging().mkdir()
    (home.staging() / "prompt").symlink_to(FULL)
    with pytest.raises(EvalkitError, match=rf"{home.staging()} is full.*set EVALKIT_CACHE"):
        view.write_readable(home.staging() / "prompt", b"text")


def test_another_fault_is_not_blamed_on_a_full_folder(tmp_path):
    with pytest.raises(FileNotFoundError), explain_full_disk():
        (tmp_path / "absent").read_bytes()


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EDQUOT])
def test_a_full_disk_without_a_file_s_name_points_to_the_temporary_folder(tmp_path, code):
    assert f"temporary folder {tmp_path} (TMPDIR" in str(from_os_error(OSError(code, "No room")))
    assert str(from_os_error(OSError(code, "No room", "run.json"))).startswith("run.json: No room. Fix that")


def test_a_killed_run_s_folder_is_removed_and_a_live_one_s_is_spared(tmp_path):
    (dead := tmp_path / "run-dead").mkdir()
    (dead / "lock").touch()
    with locked_folder("run-") as first, locked_folder("run-") as second:
        assert set(tmp_path.iterdir()) == {first, second}
        assert is_locked(first)
    assert list(tmp_path.iterdir()) == []
