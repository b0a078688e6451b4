"""The real pull requests of ../shared/data/pulls, and any reviewer judged on them in memory."""

from collections import Counter
from functools import cache, lru_cache

from evalkit.persona.judge import stock
from evalkit.persona.judge.hunks.task import judge_hunks
from evalkit.persona.judge.hunks.verify import ReviewedComment, VerifiedHunks, words_in_context
from evalkit.persona.judge.overlap import Overlap, content_words
from evalkit.persona.judge.questions import JudgeInput
from evalkit.persona.judge.transplant import CodeWords
from evalkit.persona.prep.blinding import blind_pull
from evalkit.persona.records.lines import Review
from evalkit.persona.review.hunks.prompt import Context
from evalkit.persona.settings import ScoringSettings
from evalkit.persona.sources.pulls import Pull
from evalkit.persona.sources.reviewer_filter import ReviewerFilter
from evalkit.store.records import read_jsonl
from tests.support.machine import shared_data
from tests.support.naive_reviewers import Shown

FILES = "secp256k1", "git-appraise", "aacr"


@cache
def blinded(name):
    return [
        blind_pull(pull, ReviewerFilter(), "pr")
        for pull in read_jsonl(shared_data(f"pulls/{name}.jsonl"), Pull)
    ]


@cache
def _shown(name):
    """Each PR's comments, with what the judge and the reviewer see of them."""
    elsewhere = [
        truth.body for other in FILES if other != name for pull in blinded(other) for truth in pull.truths
    ]
    pulls = []
    for pull in blinded(name):
        contexts = {id_: Context(revision) for revision in pull.blind.revisions for id_ in revision.ids}
        around = (contexts[hunk.id].within(48_000, hunk)[0] for hunk in pull.blind.hunks)
        copyable = words_in_context(pull.truths, pull.blind.revisions)
        pulls.append(
            [
                (
                    truth,
                    JudgeInput(truth.diff_hunk, truth.body, truth.span, truth.path, copyable[truth.id]),
                    Shown(truth.path, truth.diff_hunk, truth.span, context, elsewhere),
                )
                for truth, context in zip(pull.truths, around, strict=True)
            ]
        )
    return pulls


@cache
def commonest_in_comments():
    """The words that real comments use most, where their code does not have them: a cheat's best list."""
    comments = (comment for name in FILES for pull in _shown(name) for _, comment, _ in pull)
    counts = Counter(
        word
        for comment in comments
        for word in sorted(content_words(comment.body) - content_words(comment.code))
        if word.isascii() and word.isalpha()
    )
    common = content_words(" ".join([*stock.WORDS, *stock.COMMON]))
    return [word for word, _ in counts.most_common() if word not in common][:40]


class _Remembering(Overlap):
    """It works out each verdict once, since a reviewer is judged on all the files and on each by itself."""

    def ask(self, question, items, label, *, shared=False):
        return super().ask(question, items, label, shared=True)


_JUDGE = _Remembering(4000)


@lru_cache(maxsize=len(FILES))
def _reviewed(reviewer, name):
    return [
        VerifiedHunks(None, None, [_with_review(reviewer, *comment) for comment in pull], None, [])
        for pull in _shown(name)
    ]


def _with_review(reviewer, truth, comment, shown):
    review = Review(id=truth.id, review=reviewer(shown))
    copied = _code_words(shown.context).used_in(review.review)
    return ReviewedComment(
        f"{truth.repo}#{truth.pr}", truth.pr, truth, truth.path, comment, review, None, copied
    )


_code_words = cache(CodeWords)


def judged(reviewer, names=FILES):
    """Its recall under `overlap`, and the controls."""
    return judged_pulls([pull for name in names for pull in _reviewed(reviewer, name)])


def judged_pulls(pulls):
    found = judge_hunks(_JUDGE, pulls, ScoringSettings(controls="basic", review_chars=4000))
    outcomes = [score.match for score in found.scores.values() if score.substantive]
    return sum(outcomes) / len(outcomes), found.measured
