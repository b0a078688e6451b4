import pytest

from evalkit.errors import EvalkitError
from evalkit.store.locks import file_lock, folder_lock


def refused(lock):
    with pytest.raises(EvalkitError, match="another evalkit run"), lock:
        pass


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize("second", [True, False])
def test_a_folder_has_one_writer_at_a_time(tmp_path, first, second):
    with folder_lock(tmp_path, whole_run=first):
        refused(folder_lock(tmp_path, whole_run=second))
    with folder_lock(tmp_path, whole_run=second):
        pass


def test_no_step_writes_among_a_live_run_s_files_by_any_path(tmp_path):
    run = tmp_path / "run"
    (tmp_path / "link").symlink_to(run)
    with folder_lock(run, whole_run=True):
        for output in (
            run / "out.jsonl",
            run / "reviews" / "a.jsonl",
            tmp_path / "link" / "reviews" / "a.jsonl",
        ):
            refused(file_lock(output))
        assert not (run / "reviews").exists()
        with file_lock(tmp_path / "beside.jsonl"):
            pass


def test_steps_on_different_files_go_side_by_side_and_keep_a_run_out(tmp_path):
    with file_lock(tmp_path / "reviews" / "a.jsonl"), file_lock(tmp_path / "reviews" / "b.jsonl"):
        refused(file_lock(tmp_path / "reviews" / "a.jsonl"))
        refused(folder_lock(tmp_path, whole_run=True))
