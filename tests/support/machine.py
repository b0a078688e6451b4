"""What a test needs from the machine."""

import os
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]

marks = set()  # of the test that is running


def marked(need):
    """Whatever uses a heavy program calls this, so that no such test gets into the quick tier."""
    assert need in marks, f"this test needs @pytest.mark.{need}"


def missing(reason):
    """A missing sandbox, browser or llama.cpp is a skip on a laptop and a failure in CI."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def shared_data(name):
    """Other people's data, which lies beside the checkout and never in it."""
    path = CHECKOUT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"../shared/data/{name} is absent")
    return path
