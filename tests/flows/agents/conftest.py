import pytest

from tests.support import whole
from tests.support.repos import usual_repo
from tests.support.sandboxes import needs


@pytest.fixture
def team(tmp_path):
    needs("bwrap")
    with whole.team(tmp_path) as made:
        yield made


@pytest.fixture
def repo(tmp_path):
    return usual_repo(tmp_path)
