"""Where a repository's API is, and the token for it."""

import os
import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass, field

from evalkit.errors import EvalkitError, UsageError
from evalkit.persona.records.targets import Repository
from evalkit.variables import ENTERPRISE_TOKENS, GENERAL_TOKENS, GITHUB_ADDRESS, GITHUB_TOKENS

_PUBLIC = ("github.com", "www.github.com", "api.github.com")


@dataclass(frozen=True)
class Access:
    """The address of a GitHub API, and the token to send to it."""

    url: str
    token: str | None = field(repr=False)
    source: str  # where the token came from or, without one, the variable to set


def find_access(repository: Repository, github_url: str | None) -> Access:
    """Find the API's address for this repository, and a token from the environment or from gh."""
    github_url = github_url or os.environ.get(GITHUB_ADDRESS)
    chosen_host = os.environ.get("GH_HOST", "").strip().lower()
    url = (github_url or _api_of((repository.host or chosen_host or "github.com").lower())).strip()
    if not re.fullmatch(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/[\w./~%-]*)?", url, re.ASCII | re.I):
        raise UsageError(
            "GitHub's address is not a plain URL. Pass --github-url https://HOST/api/v3, "
            "with no name or password in it."
        )
    host = url.split("/")[2].lower()
    if host in _PUBLIC or host.endswith(".ghe.com"):
        host = host.removeprefix("api.")
    variables: tuple[str, ...]
    if host == "github.com":
        variables = GENERAL_TOKENS
    elif github_url or host == chosen_host:
        variables = ENTERPRISE_TOKENS + GENERAL_TOKENS
    else:
        # A pasted URL may name any host, and the user has not said that this one is GitHub.
        variables = ()
    source = next((name for name in variables if os.environ.get(name, "").strip()), None)
    token = os.environ[source].strip() if source else _ask_gh(host)
    if not token:
        return Access(url.rstrip("/"), None, "GH_TOKEN" if variables else f"GH_HOST={host} and GH_TOKEN")
    source = source or "`gh auth token`"
    if not re.fullmatch("[!-~]+", token):
        raise EvalkitError(f"the token from {source} holds spaces or other odd characters. Copy it again.")
    return Access(url.rstrip("/"), token, source)


def _api_of(host: str) -> str:
    if host in _PUBLIC:
        return "https://api.github.com"
    return f"https://api.{host}" if host.endswith(".ghe.com") else f"https://{host}/api/v3"


def _ask_gh(host: str) -> str | None:
    """Return the token that the gh program keeps for this host, if there is one."""
    # gh would answer with one of these for any host at all.
    environment = {name: value for name, value in os.environ.items() if name not in GITHUB_TOKENS}
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(
            ["gh", "auth", "token", "--hostname", host],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=environment,
            encoding="ascii",
            errors="replace",
            timeout=20,
            check=True,
        ).stdout.strip()
    return None
