"""Repositories and pull requests, in the ways that people write them."""

import re

from evalkit.errors import UsageError
from evalkit.store.records import Record

_NAME = r"(?!\.\.?(?:/|$))[A-Za-z0-9_.-]+"
_PULL = re.compile(
    rf"#?(?P<bare>\d{{1,10}})"
    rf"|(?:(?:https?://)?[^/]+/)?(?P<repo>{_NAME}/{_NAME})(?:#|/pulls?/)(?P<number>\d{{1,10}})(?:[/?#].*)?",
    re.ASCII,
)
_URL = re.compile(
    r"(?:(?P<scheme>[\w+]+)://(?:[^/]*@)?|(?=[\w-]+\.[\w.-]+/[^/]+/.))(?P<host>[\w.-]+)(?P<port>:\d+)?"
    r"(?:(?<=api\.github\.com)/repos)?(?P<repo>(?:/[^/?#]*){0,2})",
    re.ASCII,
)


class Repository(Record):
    owner: str
    name: str
    host: str | None = None  # where it was given as a URL

    def __str__(self) -> str:
        return f"{self.owner}/{self.name}"


def parse_repository(org: str | None, repo: str | None) -> Repository:
    """`repo` is a name, owner/name or a URL. An owner in it beats `org`."""
    if not repo:
        raise UsageError("no repository is named. Pass --repo owner/name (or set ORG and REPO).")
    text, host = repo.strip(), None
    if ssh := re.fullmatch(r"\w+@([\w.-]+):(.+)", text):
        host, text = ssh.groups()
    elif url := _URL.match(text):
        host, text = url["host"], url["repo"]
        if url["scheme"] in ("http", "https"):  # ssh's port is not the API's
            host += url["port"] or ""
    text = text.strip("/").removesuffix(".git")
    if "/" not in text and not host:
        if not org:
            raise UsageError(f"{repo} has no owner. Pass --repo owner/{repo}, or --org.")
        text = f"{org.strip()}/{text}"
    if not re.fullmatch(f"{_NAME}/{_NAME}", text):
        raise UsageError(f"{text!r} is not a repository. Write it as owner/name, or as its URL.")
    owner, name = text.split("/")
    return Repository(owner=owner, name=name, host=host)


def parse_pull(text: str) -> tuple[str | None, int] | None:
    """`12`, `#12`, `owner/name#12` or a URL, as (owner/name in lower case, if given; the number)."""
    found = _PULL.fullmatch(text.strip())
    if not found or not (number := int(found["bare"] or found["number"])):
        return None
    return (found["repo"].lower() if found["repo"] else None), number


def split_list(text: str) -> list[str]:
    return re.findall(r"[^\s,;]+", text)


def parse_pulls(text: str, repository: Repository | None) -> list[int]:
    """The numbers in a list of PRs, each once."""
    numbers = []
    for word in split_list(text):
        pull = parse_pull(word)
        if pull is None:
            raise UsageError(f"{word!r} is not a pull request. Write 12, #12 or its URL.")
        if pull[0] and repository and pull[0] != str(repository).lower():
            raise UsageError(f"{word} is not in {repository}. One run covers one repository.")
        numbers.append(pull[1])
    if not numbers:
        raise UsageError('no pull request is named. List them like this: "1201 1207".')
    return list(dict.fromkeys(numbers))


def parse_login(text: str | None) -> str:
    """`alice` or `@alice`."""
    if not text:
        raise UsageError("no reviewer is named. Pass --reviewer LOGIN (or set REVIEWER).")
    login = text.strip().removeprefix("@")
    if not re.fullmatch(r"\w[\w.-]{0,99}(\[bot\])?", login, re.ASCII):
        raise UsageError(f"{text!r} is not a GitHub login. Pass the name that follows the @, such as alice.")
    return login
