import pytest

from tests.support import whole


@pytest.fixture
def team(tmp_path):
    with whole.team(tmp_path) as made:
        yield made
