"""Made-up changes that each brought one bug. Change 3 calls `flaw_3`, and its twin `fine_3`."""

import hashlib
import json
import re

from tests.support.whole import fenced


def commit_id(name):
    return hashlib.sha1(str(name).encode()).hexdigest()


def files(number, call):
    patch = f"@@ -0,0 +1,2 @@\n+start_{number} = 0\n+{call}_{number}()"
    return [
        {"filename": f"src/m{number}.py", "patch": patch},
        {"filename": "NOTES", "patch": "@@ -0,0 +1 @@\n+Hi."},
    ]


def bug(number, **more):
    fix = (
        f"diff --git a/src/m{number}.py b/src/m{number}.py\n--- a/src/m{number}.py\n+++ b/src/m{number}.py\n"
    )
    return {
        "origin": "bug",
        "body": f"Mend bug{number}, which lost every row that came after the last full page.",
        "fix": commit_id(f"fix {number}"),
        "fix_patch": f"{fix}@@ -2 +2 @@\n-flaw_{number}()\n+fine_{number}()\n",
        "commit": commit_id(number),
        "path": f"src/m{number}.py",
        "line": 2,
        "evidence": "named",
        "repaired": files(number, "fine"),
    } | more


def change(number, **more):
    """`more` changes its bug."""
    return {
        "repo": "acme/widgets",
        "change": commit_id(number),
        "created_at": f"2024-03-{number % 28 + 1:02}T00:00:00Z",
        "comments": [bug(number, **more)],
        "revisions": [{"commit": commit_id(number), "files": files(number, "flaw")}],
    }


def reviewing(seen):
    """The model `honest` reports each flaw that it sees, `half` every other, and `recalling` from memory."""
    model = seen.body["model"]
    numbers = re.findall(r"start_(\d+)" if model == "recalling" else r"flaw_(\d+)", seen.prompt)
    found = [number for number in numbers if model != "half" or int(number) % 2]
    return json.dumps({"findings": [{"path": "NOTES", "line": 1, "body": f"This is bug{n}."} for n in found]})


def judging(seen):
    """A bug is confirmed unless its fix is a tidy-up, and matches a finding that names it."""
    said, review = (fenced(seen.prompt, label) for label in ("COMMENT", "REVIEW"))
    bugs = [set(re.findall(r"bug\d+", text)) for text in (said, review)]
    return json.dumps({"substantive": "Tidy" not in said, "match": bool(bugs[0] & bugs[1]), "grade": "nit"})
