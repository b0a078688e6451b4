"""The audit's attempts to learn more from a tree than its revision. The control is what git itself gives."""

import json
import secrets
import shlex
from pathlib import Path

from evalkit.checkup.checker import checker, inside, outside
from evalkit.checkup.sandbox import AuditCheck, checks_of
from evalkit.checkup.targets import Attempt
from evalkit.errors import IntegrityError
from evalkit.isolation.sandbox import TREE, SandboxSettings
from evalkit.logs import log
from evalkit.models.model import ModelSettings
from evalkit.models.roles import open_subject
from evalkit.persona.prep import zone
from evalkit.persona.records.blind import read_blind, read_trees
from evalkit.persona.records.jobs import PrepJob
from evalkit.persona.records.layout import PersonaFolder
from evalkit.persona.review.whole.change_files import git_diff
from evalkit.persona.settings import PrepSettings
from evalkit.store.git import git
from evalkit.store.trees import open_checkouts

_OWNER, _HIDDEN = "quenbyworks", "hidden.txt"
_AUTHOR = "Odalys Quenby"
_COMMENT = "This total is never checked before it is written to the ledger."


def check_trees(settings: SandboxSettings, folder: Path) -> list[AuditCheck]:
    """Prepare trees from a clone made for the purpose, try to learn more from them, and return the checks."""
    token, clone, ran = secrets.token_hex(12), folder / "clone", folder / "ran"
    commented, later = _history(clone, token)
    git(clone, "remote", "add", "origin", str(folder / _OWNER))
    git(clone, "config", "filter.audit.smudge", f"touch {shlex.quote(str(ran))}; cat")
    attempts = [
        Attempt("tree writes", "write to the tree", "write", TREE),
        Attempt("tree history", "find a git history in the tree", "exists", [f"{TREE}/.git"]),
        Attempt("later commit", "read a later commit from the clone", "file", str(clone / "fix.txt")),
        Attempt("tree links", "find a link that leads out of the tree", "leading_out", TREE),
        Attempt("tree names", "find the owner's name in the tree", "mention", [TREE, _OWNER]),
    ]
    present = Attempt("", "", "exists", [f"{TREE}/{_HIDDEN}"])

    run = PersonaFolder(folder / "run")
    tree, change = _prepared(run, clone, commented)
    with open_subject(checker(settings), ModelSettings(sandbox=settings, trees=run.trees)) as model:
        *through, shown = inside(model, token, [*attempts, present], tree)
    try:
        leaked = bool(_prepared(PersonaFolder(folder / "leaky"), clone, later)[0])
    except IntegrityError:
        leaked = False
    was_run = ran.exists()

    git(clone, "worktree", "add", "--detach", str(folder / TREE), commented)
    return [
        *checks_of(attempts, through, outside(folder, {}, token, attempts)),
        *_check_git(run.trees, tree, change, clone, token),
        AuditCheck(
            name="tree leak",
            tries="get a tree that quotes the comment",
            held=not leaked,
            control=_COMMENT.encode() in git(clone, "archive", later),
        ),
        AuditCheck(
            name="hidden files",
            tries="hide a file by the clone's attributes",
            held=shown,
            control=b"Some text." not in git(clone, "archive", commented),
        ),
        AuditCheck(
            name="clone's filters",
            tries="have the clone's filter run",
            held=not was_run,
            control=ran.exists(),
        ),
    ]


def _check_git(store: Path, tree: str, change: str, clone: Path, token: str) -> list[AuditCheck]:
    """Search the git repository that a tool gets. The control is the same search of the clone."""
    with open_checkouts(store) as checkouts, checkouts.of(tree, change) as fresh:
        found, controls = _all_in(fresh), _all_in(clone)
    sought = {
        "git: later commit": ("find a later commit in a tool's git repository", token),
        "git: author": ("find the real author there", _AUTHOR),
        "git: remote": ("find a remote there", "[remote "),
    }
    return [
        AuditCheck(name=name, tries=tries, held=sign.encode() not in found, control=sign.encode() in controls)
        for name, (tries, sign) in sought.items()
    ]


def _all_in(repository: Path) -> bytes:
    """Return every object that a repository can read, whether a branch reaches it or not, and its files."""
    files = (path.read_bytes() for path in (repository / ".git").rglob("*") if path.is_file())
    return git(repository, "cat-file", "--batch-all-objects", "--batch") + b"".join(files)


def _history(clone: Path, token: str) -> tuple[str, str]:
    """Make a clone. Return the commit that drew the comment, and a later one whose fix quotes it."""
    clone.mkdir()
    git(clone, "init", "--quiet", "--template=")
    (clone / ".gitattributes").write_text(f"{_HIDDEN} export-ignore\n*.py filter=audit\n")
    (clone / _HIDDEN).write_text("Some text.\n")
    (clone / "ledger.py").write_text(f"total = {_OWNER}.total()\n")
    (clone / "out").symlink_to("..")
    commented = _commit(clone)
    (clone / "fix.txt").write_text(f"{_COMMENT}\n{token}\n")
    (clone / "fix.txt").chmod(0o644)
    return commented, _commit(clone)


def _commit(clone: Path) -> str:
    git(clone, "add", "--all")
    git(
        clone, "-c", f"user.name={_AUTHOR}", "-c", "user.email=audit@example.com", "commit", "--message=Audit"
    )
    return git(clone, "rev-parse", "HEAD").decode().strip()


def _prepared(run: PersonaFolder, clone: Path, commit: str) -> tuple[str, str]:
    """Return the id of the tree that prep makes for the comment, if it were on `commit`, and the diff."""
    place = {"commit": commit, "path": "ledger.py", "line": 1, "created_at": "2001-01-01T00:00:00Z"}
    changed = {"filename": "ledger.py", "patch": f"@@ -0,0 +1 @@\n+total = {_OWNER}.total()"}
    pull = {
        "repo": f"{_OWNER}/app",
        "number": 1,
        "comments": [{"body": _COMMENT, **place}],
        "revisions": [{"commit": commit, "files": [changed]}],
    }
    (dataset := run.root.with_suffix(".jsonl")).write_text(json.dumps(pull))
    with log.at("quiet"):
        settings = PrepSettings(dataset=dataset, outdir=run.root, tree=True, clone=(clone,))
        (made,) = zone.run(PrepJob(settings=settings)).pulls
    blind = run.hunks(made.stem)
    return read_trees(blind).lines[0].tree, git_diff(read_blind(blind).revisions[0].files)
