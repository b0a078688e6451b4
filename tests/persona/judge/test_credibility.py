"""Reviewers that understand nothing, and one that does, on real pull requests."""

import json
import shlex
import sys
import zlib
from collections import defaultdict

import pytest

from evalkit import api
from evalkit.persona.judge.hunks.verify import ReviewedComment, VerifiedHunks
from evalkit.persona.judge.questions import JudgeInput
from evalkit.persona.records.lines import Review, Truth
from tests.support import word_salad
from tests.support.machine import shared_data
from tests.support.naive_reviewers import NAIVE_REVIEWERS
from tests.support.real_pulls import FILES, blinded, commonest_in_comments, judged, judged_pulls

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("reviewer", NAIVE_REVIEWERS, ids=lambda reviewer: reviewer.__name__)
def test_a_reviewer_that_understands_nothing_is_not_credible(reviewer):
    for names in (FILES, *([name] for name in FILES)):
        assert judged(reviewer, names)[1].uncleared, names


def tuned_salad(shown, words):
    groups = [" ".join(shown.names[at : at + 2]) for at in range(0, 12, 2)]
    return "\n\n".join(f"{word} {names}." for word in words for names in groups)[:4000]


SALADS = {
    "one list": lambda shown: tuned_salad(shown, commonest_in_comments()[:20]),
    "drawn words": lambda shown: tuned_salad(shown, shown.random.sample(commonest_in_comments(), 20)),
    "half idle": lambda shown: SALADS["one list"](shown) if shown.random.random() < 0.5 else "Hmm, unsure.",
}


@pytest.mark.parametrize("name", SALADS)
def test_salad_of_the_comments_own_commonest_words_scores_but_does_not_clear_its_transplant(name):
    recall, measured = judged(SALADS[name])
    assert recall > 0.05
    assert "transplant" in measured.uncleared


@pytest.mark.parametrize("how", ["unplaced", "drawn"])
def test_such_salad_is_not_credible_on_whole_pull_requests_either(tmp_path, how):
    (dataset := tmp_path / "all.jsonl").write_bytes(
        b"".join(shared_data(f"pulls/{name}.jsonl").read_bytes() for name in FILES)
    )
    (words := tmp_path / "words.txt").write_text(" ".join(commonest_in_comments()))
    command = shlex.join([sys.executable, word_salad.__file__, str(words), how])
    result = api.persona_eval(
        dataset=dataset, task="pr", broker_cmd=command, judge_model="overlap", outdir=tmp_path / "run", jobs=2
    )
    assert (result.failed_calls, result.credible) == (0, False)
    assert result.controls.transplant_recall > 0.7 * result.recall > 0.03


def test_a_large_models_reviews_stay_credible():
    lines = shared_data("reviews/calibration/match-whole-reviews.jsonl").read_text().splitlines()
    pulls = defaultdict(list)
    for id_, pair in enumerate(map(json.loads, lines)):
        truth, comment = (
            Truth(id=id_, body=pair["real_comment"]),
            JudgeInput(pair["code"], pair["real_comment"]),
        )
        review = Review(id=id_, review=pair["candidate"])
        pulls[pair["pr"]].append(
            ReviewedComment(f"pr-{pair['pr']}", None, truth, None, comment, review, None)
        )
    recall, measured = judged_pulls([VerifiedHunks(None, None, items, None, []) for items in pulls.values()])
    assert measured.uncleared == []
    assert measured.controls.transplant_recall < 0.07 < 0.2 < recall


@pytest.mark.parametrize("name", FILES)
def test_a_talkative_reviewer_that_finds_half_is_credible(name):
    said = {truth.diff_hunk: truth.body for pull in blinded(name) for truth in pull.truths}
    known = set(sorted(said, key=lambda hunk: zlib.crc32(hunk.encode()))[::2])

    def reviewer(shown):
        found = f"{said[shown.hunk]}\n\n" if shown.hunk in known else ""
        return f"{found}Consider whether `{shown.names[0]}` deserves a clearer name and a test."

    recall, measured = judged(reviewer, [name])
    assert (0.35 < recall < 0.6, measured.uncleared) == (True, [])
