"""Comparing what a released version printed with what is printed today."""

import pytest

from tests.support.machine import CHECKOUT

FROZEN = CHECKOUT / "tests" / "frozen"


def leaves(value, path=()):
    """Yield the path to everything in a JSON value, with what stands there if that is no list or object."""
    if isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, key), None if isinstance(child, dict | list) else child
            yield from leaves(child, (*path, key))


def changed(released, now, *, apart_from):
    """Return the paths at which `now` differs from `released`, or has nothing. It may have more keys."""
    found = dict(leaves(now))
    return [
        path
        for path, value in leaves(released)
        if not set(path) & set(apart_from) and found.get(path, "absent") != pytest.approx(value)
    ]
