"""Small datasets."""

from tests.support.runs import SENTENCE, write_lines

PATCH = "@@ -1,2 +1,4 @@\n def load(path):\n+    file = open(path)\n+    rows = parse(file)\n     return rows"
OTHER_PATCH = "@@ -8,1 +8,2 @@\n def save(rows):\n+    write(rows, mode=7)"


def remark(body=SENTENCE, reviewer="alice", **changes):
    """A comment with a line and no hunk."""
    return {"body": body, "reviewer": reviewer, "commit": "c1", "path": "src/load.py", "line": 2} | changes


def pull(number=12, comments=None, repo="acme/widgets", **changes):
    files = [{"filename": "src/load.py", "patch": PATCH}, {"filename": "src/save.py", "patch": OTHER_PATCH}]
    return {
        "repo": repo,
        "number": number,
        "author": "dave",
        "comments": [remark()] if comments is None else comments,
        "revisions": [{"commit": "c1", "files": files}],
    } | changes


def write_dataset(folder, *pulls):
    return write_lines(folder / "team.jsonl", pulls or [pull()])
