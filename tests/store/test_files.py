import os
from pathlib import Path

import pytest

from evalkit.errors import UsageError
from evalkit.store.files import refuse_overwrite
from evalkit.store.locks import file_lock


@pytest.mark.parametrize(("name", "words"), [("", "is a folder"), ("pipe", "not a regular file")])
def test_an_output_that_is_no_file_is_refused_before_anything_is_made(tmp_path, monkeypatch, name, words):
    monkeypatch.chdir(tmp_path)
    os.mkfifo("pipe")
    with pytest.raises(UsageError, match=words), file_lock(Path(name)):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["pipe"]


def test_a_link_that_points_at_itself_is_still_one_file(tmp_path):
    (loop := tmp_path / "loop").symlink_to("loop")
    with pytest.raises(UsageError, match="would overwrite"):
        refuse_overwrite([loop], [loop])


def test_stdout_is_no_output_file_even_while_it_is_redirected_to_one(capfd):
    with pytest.raises(UsageError, match="not a regular file"):
        refuse_overwrite([Path("/dev/stdout")], [])
