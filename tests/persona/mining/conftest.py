from itertools import count

import pytest

from tests.support.histories import History, mine


@pytest.fixture
def repo(tmp_path):
    return History(tmp_path / "widgets")


@pytest.fixture
def mined(repo, tmp_path):
    """Mine `repo` into a new file."""
    numbers = count()
    return lambda **options: mine(repo.path, tmp_path / f"bugs{next(numbers)}.jsonl", **options)
