import pytest

from evalkit.errors import UsageError
from evalkit.persona.records.targets import parse_login, parse_pulls, parse_repository


@pytest.mark.parametrize(
    ("org", "repo", "host"),
    [
        ("acme", "api.js", None),
        ("other", " acme/api.js/ ", None),
        (None, "github.com/acme/api.js", "github.com"),
        (None, "https://github.com/acme/api.js/pull/12?w=1", "github.com"),
        (None, "https://github.com/acme/api.js#readme", "github.com"),
        (None, "https://api.github.com/repos/acme/api.js", "api.github.com"),
        (None, "https://me:secret@git.acme.test:8443/acme/api.js.git", "git.acme.test:8443"),
        (None, "https://git.acme.test/acme/api.js/pull/12/files", "git.acme.test"),
        (None, "https://git.acme.test/acme/api.js/", "git.acme.test"),
        (None, "https://git.acme.test/api/v3/repos/acme/api.js", "git.acme.test"),
        (None, "github.com/acme/api.js/v2", "github.com"),
        (None, "git@github.com:acme/api.js.git", "github.com"),
        (None, "ssh://git@git.acme.test:2222/acme/api.js.git", "git.acme.test"),
    ],
)
def test_a_repository_is_read_in_each_form(org, repo, host):
    found = parse_repository(org, repo)
    assert (found.owner, found.name, found.host) == ("acme", "api.js", host)


@pytest.mark.parametrize(
    "repo", [None, "api", "acme/..", "a/b/c", "a b/c", "https://github.com/a", "https://℀/a/b"]
)
def test_what_is_no_repository_is_a_usage_error(repo):
    with pytest.raises(UsageError, match="owner"):
        parse_repository(None, repo)


@pytest.mark.parametrize(
    "repo",
    [
        "https://me:secret@git.acme.test/group/sub/api",
        "git.acme.test/group/sub/api.git",
        "git@git.acme.test:group/sub/api.git",
        "ssh://git@git.acme.test:2222/group/sub/api.git",
        "https://git.acme.test/group/api/-/merge_requests/12",
        "https://gitlab.com/group/api",
        "git@bitbucket.org:group/api.git",
        "https://dev.azure.com/acme/shop/_git/api",
        "group/sub/api",
    ],
)
def test_another_forge_s_repository_is_sent_to_datasets(repo):
    with pytest.raises(UsageError, match=r"not (on )?GitHub.*--dataset") as refusal:
        parse_repository(None, repo)
    assert "secret" not in str(refusal.value)


def test_a_pr_is_counted_once_however_it_is_written():
    text = "12, #12;Acme/API#13\nhttps://github.com/acme/api/pull/14/files#r1 012"
    assert parse_pulls(text, parse_repository("acme", "api")) == [12, 13, 14]


@pytest.mark.parametrize("text", ["", "0", "12-15", "١٢", "9" * 50, "other/api#12"])
def test_what_is_no_pr_of_this_repository_is_a_usage_error(text):
    with pytest.raises(UsageError):
        parse_pulls(text, parse_repository("acme", "api"))


def test_a_login_may_have_its_at_sign_but_is_never_a_path():
    assert [parse_login(text) for text in (" @Alice", "ci[bot]")] == ["Alice", "ci[bot]"]
    with pytest.raises(UsageError):
        parse_login("../alice")
