"""GitHub's REST API: paging, rate limits, and a cause and a remedy for each refusal."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, TypeVar

import httpx
import stamina
from pydantic import TypeAdapter, ValidationError

from evalkit import __version__
from evalkit.errors import EvalkitError
from evalkit.limits import MIB
from evalkit.logs import log
from evalkit.models.hosted.endpoint import bad_proxy
from evalkit.persona.records.targets import USE_A_DATASET, Repository
from evalkit.persona.sources.github.access import Access, find_access
from evalkit.persona.sources.github.responses import Diff, GitHubComment, GitHubPull, ListedComment

LONGEST_WAIT = 90  # the most seconds to wait for a rate limit to end
MOST_LISTED = 30_000  # the most comments to read of a repository, which takes 300 requests

_PAGE_SIZES = (100, 50, 10)  # a page that GitHub cannot make in time is a server error, every time
_GONE = (404, 410, 422)
_NO_DIFF = (*_GONE, 406)  # 406 means that the diff is too large to make

T = TypeVar("T")
_ReadBody = Callable[[httpx.Response], object]

# Otherwise stamina logs each retry itself, as a warning with the exception in it.
stamina.instrumentation.set_on_retry_hooks([])


class GitHub:
    """A client for one repository."""

    def __init__(self, repository: Repository, access: Access, client: httpx.Client) -> None:
        self.repository = repository
        self._access = access
        self._client = client
        self._root = f"{access.url}/repos/{repository}"

    def pull(self, number: int) -> GitHubPull:
        response = self._get(f"{self._root}/pulls/{number}")
        return self._read(response, TypeAdapter(GitHubPull), f"{self.repository}#{number}")

    def comments(self, number: int) -> list[GitHubComment]:
        """Return a pull request's inline comments, oldest first."""
        url, what = f"{self._root}/pulls/{number}/comments", f"{self.repository}#{number}"
        by_id = {comment.id: comment for comment in self._pages(url, TypeAdapter(list[GitHubComment]), what)}
        return sorted(by_id.values(), key=lambda comment: (comment.created_at, comment.id))

    def latest_merged(self) -> Iterator[GitHubPull]:
        """Yield the repository's merged pull requests, the last opened first."""
        url = f"{self._root}/pulls?state=closed&sort=created&direction=desc"
        closed = self._pages(url, TypeAdapter(list[GitHubPull]), str(self.repository))
        return (pull for pull in closed if pull.merged_at)

    def latest_comments(self) -> Iterator[ListedComment]:
        """Yield the inline comments of the whole repository, newest first."""
        url = f"{self._root}/pulls/comments?sort=created&direction=desc"
        seen: set[int] = set()  # a comment written meanwhile moves every page along
        for comment in self._pages(url, TypeAdapter(list[ListedComment]), str(self.repository)):
            if len(seen) == MOST_LISTED:
                log.warning(f"Only the latest {MOST_LISTED:,} comments of {self.repository} were read.")
                return
            if comment.id not in seen:
                seen.add(comment.id)
                yield comment

    def compare(self, base: str, commit: str) -> Diff | None:
        """Return the diff from `base` to `commit`.

        It has no files if GitHub has no diff to give. The result is None if GitHub kept failing, as it does
        for a diff that is slow to make.
        """
        response = self._get(f"{self._root}/compare/{base}...{commit}")
        if response.is_server_error:
            return None
        if response.status_code in _NO_DIFF:
            return Diff()
        return self._read(response, TypeAdapter(Diff), f"the diff of {self.repository} at {commit[:7]}")

    def archive(self, commit: str, file: IO[bytes], limit: int) -> bool:
        """Write the commit's tarball to `file`. Return False if the commit is gone."""
        what = f"the archive of {self.repository} at {commit[:7]}"

        def save(response: httpx.Response) -> None:
            file.seek(0)
            file.truncate()
            announced = response.headers.get("content-length", "")
            for chunk in response.iter_bytes():
                file.write(chunk)
                if max(file.tell(), int(announced) if announced.isdecimal() else 0) > limit:
                    raise EvalkitError(
                        f"{what} is refused: it has more than {limit // MIB:,} MiB. "
                        "Leave that pull request out, or --tree."
                    )

        response = self._get(f"{self._root}/tarball/{commit}", save)
        if not response.is_success and response.status_code not in _GONE:
            raise self._refusal(response, what)
        return response.is_success

    def _pages(self, listing: str, kind: TypeAdapter[list[T]], what: str) -> Iterator[T]:
        """Yield the items of every page. After a change to smaller pages, some may come twice."""
        sizes, read, visited = iter(_PAGE_SIZES), 0, set()
        url = _page_of(listing, next(sizes), read)
        while True:
            visited.add(url)
            response = self._get(url)
            if response.is_server_error and (size := next(sizes, None)):
                log.info(f"GitHub answered {response.status_code} for {what}. Asking for pages of {size}.")
                url, read = _page_of(listing, size, read), read - read % size
                continue
            items = self._read(response, kind, what)
            read += len(items)
            yield from items
            if "next" not in response.links:
                return
            url = response.links["next"]["url"]
            if url in visited or url.lower().split("/")[:3] != self._root.lower().split("/")[:3]:
                raise EvalkitError(
                    f"the link to the next page of {what} leads away from {self._access.url}, or in a "
                    "circle. Pass --github-url with the address that the server itself uses."
                )

    def _get(self, url: str, read_body: _ReadBody = httpx.Response.read) -> httpx.Response:
        """Send a request, and wait out a short rate limit."""
        waits = 0
        while True:
            response = self._send(url, read_body)
            wait = _rate_limit_wait(response)
            if wait is None:
                return response
            if wait > LONGEST_WAIT or waits == 3:
                until = time.strftime("%H:%M UTC", time.gmtime(time.time() + wait + 59))
                more = (
                    "" if self._access.token else f" A token has a higher limit: set {self._access.source}."
                )
                raise EvalkitError(
                    f"GitHub's rate limit is used up until {until}. Run the same command again then; "
                    f"the pull requests fetched so far are kept.{more}"
                )
            log.info(f"Waiting {wait} s for GitHub's rate limit.")
            time.sleep(wait)
            waits += 1

    def _send(self, url: str, read_body: _ReadBody) -> httpx.Response:
        """Send a request, and retry after a transient failure. `read_body` reads a successful answer."""
        transient = (httpx.TransportError, httpx.HTTPStatusError)
        try:
            for attempt in stamina.retry_context(transient, attempts=4, timeout=None, wait_jitter=0.1):
                with attempt, self._client.stream("GET", url) as response:
                    read_body(response) if response.is_success else response.read()
                    log.debug("GitHub answered", path=response.url.path, status=response.status_code)
                    if response.is_server_error:
                        response.raise_for_status()
        except httpx.HTTPStatusError as cause:
            return cause.response
        except (httpx.HTTPError, httpx.InvalidURL) as cause:
            raise EvalkitError(
                f"cannot reach GitHub at {self._access.url}: {self._hidden(str(cause) or repr(cause))}. "
                "Check the network and --github-url, then run the same command again."
            ) from None
        return response

    def _read(self, response: httpx.Response, kind: TypeAdapter[T], what: str) -> T:
        if not response.is_success:
            raise self._refusal(response, what)
        try:
            return kind.validate_json(response.content)
        except ValidationError as cause:
            first = cause.errors(include_input=False)[0]
            fault = " ".join((*map(str, first["loc"]), first["msg"]))
            raise EvalkitError(
                f"the answer of {self._access.url} for {what} is not that of GitHub's API ({fault}). "
                f"Check --github-url: on an Enterprise host it ends in /api/v3.{self._if_elsewhere}"
            ) from None

    def _refusal(self, response: httpx.Response, what: str) -> EvalkitError:
        status, source = response.status_code, self._access.source
        message = self._hidden(_message(response))[:300]
        access = f"give the token from {source} access to it" if self._access.token else f"set {source}"
        if status == 401 and self._access.token:
            return EvalkitError(
                f"GitHub refused the token from {source} (401 {message}). Replace it, or run `gh auth login`."
            )
        if status == 404:
            return EvalkitError(
                f"GitHub found no {what} at {self._access.url} (404). Check the spelling. "
                f"If the repository is private, {access}.{self._if_elsewhere}"
            )
        remedy = f"To read the repository, {access}" if status in (401, 403) else "Try again later"
        elsewhere = "" if response.is_server_error else self._if_elsewhere
        return EvalkitError(f"GitHub did not give {what} ({status} {message}). {remedy}.{elsewhere}")

    @property
    def _if_elsewhere(self) -> str:
        """A hint for a host that may not be GitHub, since a pasted URL may be of any forge."""
        host = self.repository.host
        is_known = not host or self._access.url == "https://api.github.com"
        return "" if is_known else f" If {host} is not GitHub, {USE_A_DATASET}."

    def _hidden(self, text: str) -> str:
        """Return the text with the token masked."""
        return text.replace(self._access.token, "***") if self._access.token else text


@contextmanager
def open_github(repository: Repository, github_url: str | None) -> Iterator[GitHub]:
    """Open a client for the repository, with the user's token if there is one."""
    access = find_access(repository, github_url)
    headers = {"Accept": "application/vnd.github+json", "User-Agent": f"evalkit/{__version__}"}
    if access.token:
        headers["Authorization"] = f"Bearer {access.token}"
    try:
        # httpx drops Authorization from a redirect to another origin.
        client = httpx.Client(headers=headers, follow_redirects=True, timeout=httpx.Timeout(60, connect=10))
    except (ValueError, ImportError, httpx.InvalidURL):
        raise bad_proxy() from None
    with client:
        yield GitHub(repository, access, client)


def _page_of(listing: str, size: int, item: int) -> str:
    """Return the URL of the page that holds this item. Items are counted from 0."""
    page = f"&page={item // size + 1}" if item >= size else ""
    return f"{listing}{'&' if '?' in listing else '?'}per_page={size}{page}"


def _message(response: httpx.Response) -> str:
    with suppress(ValueError, KeyError, TypeError):
        return str(response.json()["message"])
    return response.reason_phrase


def _rate_limit_wait(response: httpx.Response) -> int | None:
    """Return the seconds to wait for a rate limit, or None if the answer is not about one."""
    if response.status_code not in (403, 429):
        return None
    after, reset = (response.headers.get(name, "")[:10] for name in ("retry-after", "x-ratelimit-reset"))
    if after.isdecimal():
        return int(after)
    if response.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(0, int(reset) - int(time.time())) + 1
    return 60 if response.status_code == 429 or "rate limit" in _message(response).lower() else None
