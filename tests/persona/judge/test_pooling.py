import random
import re
from itertools import permutations

import pytest

from evalkit.models.runner import Failure
from evalkit.persona.judge.grading.pooling import TRIES, pool_bugs
from evalkit.persona.judge.questions import Match
from evalkit.persona.records.results import JudgedFinding, ReviewedRevision


class SameNumber:
    """A judge for which two findings are the same if they name one bug. It fails on the word `fails`."""

    review_chars = 4000

    def __init__(self):
        self.asked = []

    def ask(self, _question, pairs, _label):
        self.asked += pairs
        return [self.verdict(first.body, second) for first, second in pairs]

    def verdict(self, *texts):
        if any("fails" in text for text in texts):
            return Failure("no answer")
        return Match(len({re.search(r"bug\d+", text)[0] for text in texts}) == 1, "")


def found(body, line=1, grade="bug", **more):
    verdict = {"status": "unmatched", "comments": (), "reason": "", "grade": grade}
    return JudgedFinding(path="a.py", line=line, body=body, **verdict | more)


def on_pull(*findings, pr=1, error=None):
    rest = {"revision": 0, "commit": None, "files": (), "lines_left_out": 0, "over_budget": 0, "parts": 1}
    return ReviewedRevision(repo="a/b", pr=pr, findings=findings, error=error, **rest)


def finders(*runs, judge=None):
    pool = pool_bugs(judge or SameNumber(), runs)
    return [(sorted(bug.found_by), sorted(bug.unknown_for)) for bug in pool.bugs]


def test_only_findings_graded_bug_count_and_never_across_prs():
    others = found("bug2", grade="improvement"), found("bug3", repeat=True)
    runs = [on_pull(found("bug1"), *others)], [on_pull(found("bug1"), pr=2)]
    assert finders(*runs, judge=(judge := SameNumber())) == [([0], []), ([1], [])]
    assert not judge.asked


def test_the_same_words_take_no_call_at_one_place_and_one_at_two():
    judge = SameNumber()
    runs = ([on_pull(found(body, line))] for body, line in (("bug1", 1), ("Bug1.", 1), ("bug1", 90)))
    judge.verdict = lambda *_: Match(False, "")
    assert (finders(*runs, judge=judge), len(judge.asked)) == ([([0, 1], []), ([2], [])], 1)


def test_one_run_that_reports_a_bug_on_two_revisions_has_found_it_once():
    assert finders([on_pull(found("bug1 here")), on_pull(found("still bug1", 300))]) == [([0], [])]


def test_a_finding_that_cannot_be_compared_is_no_bug_and_no_miss():
    pool = pool_bugs(SameNumber(), [[on_pull(found("bug1"))], [on_pull(found("bug1 fails", 2))]])
    assert [(bug.found_by, bug.unknown_for) for bug in pool.bugs] == [({0}, {1})]
    assert [*pool.failures] == [1]


def test_a_failed_review_or_grade_leaves_that_pr_s_bugs_unknown():
    both = [on_pull(found("bug1")), on_pull(found("bug1"), pr=2)]
    runs = both, [on_pull(error="crashed"), on_pull(pr=2)], [on_pull(found("bug1", grade="ungraded"), pr=2)]
    assert finders(*runs) == [([0], [1]), ([0], [2])]


def test_the_order_of_the_runs_changes_no_question():
    runs = [
        [on_pull(found(f"{word} bug1", 3), found(f"bug{n} {word}", n))] for n, word in enumerate("aAb", 2)
    ]
    judges = [SameNumber() for _ in permutations(runs)]
    for judge, order in zip(judges, permutations(runs), strict=True):
        pool_bugs(judge, order)
    assert all(judge.asked == judges[0].asked for judge in judges)


@pytest.mark.parametrize(("reviewers", "bugs"), [(3, 4), (30, 4), (3, 40), (12, 20)])
def test_reworded_bugs_are_all_joined_with_a_few_calls_for_each_finding(reviewers, bugs):
    chance, judge = random.Random(1), SameNumber()
    runs = [
        [on_pull(*(found(f"bug{bug} says{run}", 40 * bug + chance.randint(1, 9)) for bug in range(bugs)))]
        for run in range(reviewers)
    ]
    assert finders(*runs, judge=judge) == [([*range(reviewers)], [])] * bugs
    assert len(judge.asked) <= (reviewers - 1 + 2 * TRIES) * bugs
