"""A GitHub stand-in on loopback. `python -m tests.support.github` serves the real data until Ctrl-C.

with GitHubStandIn() as github:
    github.add_pull("acme/api", 12, [comment("alice", "Close the file.", "src/a.py", hunk)],
                    diffs={COMMIT: {"src/a.py": patch}})
    evalkit("prep", "--github-url", github.url, ...)
"""

import contextlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.support.machine import shared_data

COMMIT = "c" * 40
HUNK = "@@ -1,2 +1,3 @@\n def load(path):\n+    file = open(path)"

REAL_REPO, REAL_REVIEWER = "bitcoin-core/secp256k1", "reviewer-a"
EVALUATION_SET = (1646, 1681, 1702, 1756, 1777, 1800, 1819, 1825, 1896, 1904)


def user(login):
    return login and {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


def comment(login, body, path="src/load.py", diff_hunk=HUNK, *, commit=COMMIT, **fields):
    """A review comment. `add_pull` fills in the id, the links and the times that are not given."""
    shown = {"path": path, "diff_hunk": diff_hunk, "original_commit_id": commit}
    return {"user": user(login), "body": body, **shown, **fields}


@dataclass(frozen=True)
class Request:
    path: str
    query: dict
    headers: dict  # names in lower case


@dataclass
class Fault:
    path: str  # a regular expression, searched for in the path
    status: int | None  # None: hang up
    headers: dict = field(default_factory=dict)
    body: object = None
    times: float = 1


class GitHubStandIn:
    def __init__(self, *, page_size=100, prefix=""):
        self.requests, self.faults = [], []
        self.pulls, self.comments, self.diffs, self.tarballs = {}, {}, {}, {}  # the last by commit
        self._page_size, self._prefix, self._last_id = page_size, prefix, 0

    def add_pull(self, repo, number, comments, *, author="dave", diffs=None, opened=None, **fields):
        """`diffs` is {commit: {path: patch or None}}. A commit that is not in it is 404."""
        opened = opened or f"2024-01-01T{number // 3600 % 24:02}:{number // 60 % 60:02}:{number % 60:02}Z"
        self.pulls[repo.lower(), number] = {
            "number": number,
            "user": user(author),
            "created_at": opened,
            "merged_at": opened,
            "base": {"sha": f"{number:040x}", "repo": {"full_name": repo}},
            **fields,
        }
        self.comments[repo.lower(), number] = [self._filled(repo, number, opened, one) for one in comments]
        for commit, patches in (diffs or {}).items():
            self.diffs[repo.lower(), self.pulls[repo.lower(), number]["base"]["sha"], commit] = [
                {"filename": path} | ({"patch": patch} if patch else {}) for path, patch in patches.items()
            ]
        return self

    def _filled(self, repo, number, opened, given):
        self._last_id += 1
        return {
            "id": self._last_id,
            "created_at": opened,
            "updated_at": given.get("created_at", opened),
            "html_url": f"https://github.com/{repo}/pull/{number}#discussion_r{self._last_id}",
            "pull_request_url": f"https://api.github.com/repos/{repo}/pulls/{number}",
            **given,
        }

    def add_real_data(self):
        """The 140 pull requests of ../shared/data/reviews. They have no diffs."""
        for folder in shared_data(f"reviews/github/{REAL_REPO}/pulls").iterdir():
            key = REAL_REPO, int(folder.name)
            self.pulls[key] = json.loads((folder / "pull.json").read_bytes())
            self.comments[key] = json.loads((folder / "comments.json").read_bytes())
        return self

    def fail(self, path, status, *, headers=None, body=None, times=1):
        """Answer the next `times` requests whose path matches with this."""
        self.faults.append(Fault(path, status, headers or {}, body, times))

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.stand_in = self
        self._origin = f"http://127.0.0.1:{self._server.server_port}"
        self.url = self._origin + self._prefix
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, seen):
        self.requests.append(seen)
        for fault in self.faults:
            if fault.times > 0 and re.search(fault.path, seen.path):
                fault.times -= 1
                return fault.status, fault.headers, {"message": "Fault"} if fault.body is None else fault.body
        if tarball := self.tarballs.get(seen.path.removeprefix("/codeload/")):
            return 200, {"Content-Type": "application/x-gzip"}, tarball
        if (commit := seen.path.partition("/tarball/")[2]) in self.tarballs:
            return 302, {"Location": f"{self._origin}/codeload/{commit}"}, b""
        if found := re.fullmatch(f"{self._prefix}/repos/([^/]+/[^/]+)/(.+)", seen.path):
            repo, rest = found[1].lower(), found[2]
            if rest == "pulls/comments" and any(key[0] == repo for key in self.pulls):
                listed = [one for key, many in self.comments.items() if key[0] == repo for one in many]
                newest_first = "sort" in seen.query and seen.query.get("direction") == "desc"
                listed.sort(key=lambda one: (one["created_at"], one["id"]), reverse=newest_first)
                return self._page(seen, listed)
            if rest == "pulls" and seen.query.get("state") == "closed":
                listed = [pull for key, pull in self.pulls.items() if key[0] == repo]
                return self._page(seen, sorted(listed, key=lambda pull: pull["created_at"], reverse=True))
            if (pull := re.fullmatch(r"pulls/(\d+)(/comments)?", rest)) and (
                key := (repo, int(pull[1]))
            ) in self.pulls:
                return self._page(seen, self.comments[key]) if pull[2] else (200, {}, self.pulls[key])
            if (ends := re.fullmatch(r"compare/(\w+)\.\.\.(\w+)", rest)) and (
                key := (repo, *ends.groups())
            ) in self.diffs:
                return 200, {}, {"files": self.diffs[key][:300]}
        return 404, {}, {"message": "Not Found"}

    def _page(self, seen, listed):
        size, page = min(int(seen.query.get("per_page", 30)), self._page_size), int(seen.query.get("page", 1))
        following = f"{self._origin}{seen.path}?{urlencode(seen.query | {'page': page + 1})}"
        headers = {"Link": f'<{following}>; rel="next"'} if page * size < len(listed) else {}
        return 200, headers, listed[(page - 1) * size : page * size]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        url = urlsplit(self.path)
        seen = Request(url.path, dict(parse_qsl(url.query)), {k.lower(): v for k, v in self.headers.items()})
        status, headers, body = self.server.stand_in.answer(seen)
        if status is None:
            self.close_connection = True
            return
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(content),
            **headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    with GitHubStandIn().add_real_data() as github, contextlib.suppress(KeyboardInterrupt):
        print(github.url, flush=True)
        threading.Event().wait()
