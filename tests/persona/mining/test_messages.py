import pytest

from evalkit.persona.mining.messages import read_claims, says_fix, without_trailers


def named(body):
    return [mention.pull or mention.id for mention in read_claims(f"Change it\n\n{body}").named]


@pytest.mark.parametrize(
    ("body", "culprits"),
    [
        ('Fixes: abc1234 ("x: add 1234567 (#9)")', ["abc1234"]),
        ("fixes commit ABC1234", ["abc1234"]),
        ("Fixes: abc1234, def5678\nFixes: 0123456789ab", ["abc1234", "def5678", "0123456789ab"]),
        ("Fixes: https://example.com/acme/api/commit/abc1234", ["abc1234"]),
        ("Regressed by: https://example.com/acme/api/pull/12", [12]),
        ("The crash was introduced\nin commit abc1234.", ["abc1234"]),
        ("Introduced by abc1234.", ["abc1234"]),
        ("This is a regression from #123 and #124.", [123, 124]),
        ("Regression in PR 123", [123]),
        ("It was broken by !7", [7]),
        ('Commit abc1234 ("x: go on. Or not") introduced a race.', ["abc1234"]),
        ("#12 broke the pager.", [12]),
        ("Since commit abc1234, the pager hangs.", ["abc1234"]),
        ("A regression from #5.\n\nFixes: abc1234", ["abc1234"]),
        ("Fixes #123", []),
        ("Fixes: #123", []),
        ("Fixes: 123456", []),
        ("Fixes: https://example.com/acme/api/issues/1234567", []),
        ("It was\nfixed in commit abc1234.", []),
        ("Use the helper that was\nintroduced in abc1234.", []),
        ("Commit abc1234 introduced support for colours.", []),
        ("Since abc1234 this is not needed.", []),
        ("A regression from other/project#12", []),
        ("Add a regression test for #12", []),
    ],
)
def test_a_culprit_is_read_only_where_the_message_blames_it(body, culprits):
    assert named(body) == culprits


@pytest.mark.parametrize(
    ("message", "gives_defect"),
    [
        ('Revert "Add a cache"\n\nThis reverts commit abc1234.\n\nIt crashes on start.', True),
        ('Revert "Add a cache"\n\nThis reverts commit abc1234.\n\nWait for the release.', False),
        ('Revert "Fix a crash, a regression from #3"\n\nThis reverts commit abc1234.', False),
        ('Revert "Revert "Add a cache""\n\nThis reverts commit abc1234. The bug is gone.', False),
    ],
)
def test_a_revert_needs_a_defect_in_its_own_words(message, gives_defect):
    claims = read_claims(message)
    assert [mention.id for mention in claims.reverted] == ["abc1234"]
    assert (claims.gives_defect, claims.named, claims.is_fix) == (gives_defect, (), False)


def test_a_subject_must_repair_behaviour():
    assert all(
        map(says_fix, ("Fix the mean", "fix(stats): the mean", "ui: avoid a crash", "Bugfix for exit"))
    )
    assert not any(
        map(says_fix, ("Add a prefix", "Fix typo", "docs: fix link", "Fix flaky test", "Fix lint"))
    )


def test_trailers_go_wherever_they_stand_and_prose_stays():
    message = (
        'Fix it\n\nNote: this is rare.\nCo-authored-by: B <b@example.com>\n\nMore.\n\nFixes: abc1234 ("a\n'
        'subject")\nSigned-off-by: A <a@example.com>\nTicket: AB-1\n(cherry picked from commit def5678)'
    )
    assert without_trailers(message) == "Fix it\n\nNote: this is rare.\n\nMore."
