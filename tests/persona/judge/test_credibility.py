"""Reviewers that understand nothing, and one that does, on real pull requests."""

import zlib

import pytest

from tests.support.naive_reviewers import NAIVE_REVIEWERS
from tests.support.real_pulls import FILES, blinded, judged

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("reviewer", NAIVE_REVIEWERS, ids=lambda reviewer: reviewer.__name__)
def test_a_reviewer_that_understands_nothing_scores_under_a_tenth_or_is_not_credible(reviewer):
    for names in (FILES, *([name] for name in FILES)):
        recall, measured = judged(reviewer, names)
        assert recall < 0.1 or measured.uncleared, names


@pytest.mark.parametrize("name", FILES)
def test_a_talkative_reviewer_that_finds_half_is_credible(name):
    said = {truth.diff_hunk: truth.body for pull in blinded(name) for truth in pull.truths}
    known = set(sorted(said, key=lambda hunk: zlib.crc32(hunk.encode()))[::2])

    def reviewer(shown):
        found = f"{said[shown.hunk]}\n\n" if shown.hunk in known else ""
        return f"{found}Consider whether `{shown.names[0]}` deserves a clearer name and a test."

    recall, measured = judged(reviewer, [name])
    assert (0.35 < recall < 0.6, measured.uncleared) == (True, [])
