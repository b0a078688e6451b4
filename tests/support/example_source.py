"""Serves example/pulls.txt as a repository. Run as a module, it remakes the bundled prepared files."""

import re
import shutil
import tempfile
from pathlib import Path

from evalkit.persona.example import BUGS
from tests.support.cli import evalkit
from tests.support.github import COMMIT, GitHubStandIn, comment
from tests.support.machine import CHECKOUT

REPO, REVIEWER = "example-org/shelfmark", "example-reviewer"


def sections(text, keyword):
    parts = re.split(rf"^{keyword} (.+)\n", text, flags=re.MULTILINE)
    return zip(parts[1::2], parts[2::2], strict=True)


def _add_hunk(path, start, text, comments):
    lines = text.rstrip("\n").split("\n")
    old, new = (sum(line[0] in signs for line in lines) for signs in (" -", " +"))
    shown = [f"@@ -{start},{old} +{start},{new} @@"]
    for line in lines:
        keyword, _, body = line.partition(" ")
        if keyword in ("COMMENT", "REPLY"):
            reply = {"in_reply_to_id": 1} if keyword == "REPLY" else {}
            comments.append(comment(REVIEWER, body, path, "\n".join(shown), html_url=None, **reply))
        else:
            shown.append(line)
    return "\n".join(shown)


def serve_example(github):
    """Returns the PRs' numbers."""
    numbers = []
    source = (CHECKOUT / "example" / "pulls.txt").read_text(encoding="utf-8")
    for number, pull in sections(source[source.index("\nPR 1") :], "PR"):
        comments = []
        patches = {
            path: "\n".join(_add_hunk(path, start, hunk, comments) for start, hunk in sections(file, "AT"))
            for path, file in sections(pull, "FILE")
        }
        github.add_pull(REPO, int(number), comments, author="example-author", diffs={COMMIT: patches})
        numbers.append(number)
    return numbers


def prepare_example(outdir):
    with GitHubStandIn() as github:
        numbers = serve_example(github)
        for number in numbers:
            target = "--repo", REPO, "--reviewer", REVIEWER, "--pr", number
            evalkit("prep", *target, "--github-url", github.url, "--outdir", outdir)
    fetched = Path(outdir, "truth", "fetched")
    next(fetched.iterdir()).rename(fetched.with_name("dataset.jsonl"))
    fetched.rmdir()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        prepare_example(scratch)
        for half in ("blind", "truth"):
            for path in set((CHECKOUT / half / "example").glob("*")) - {BUGS}:
                path.unlink()
            shutil.copytree(Path(scratch, half), CHECKOUT / half / "example", dirs_exist_ok=True)
