"""The clone that the user works in: where its parts lie, its settings, and where its branch began.

Only `git rev-parse`, `git for-each-ref` and `git config` run in the clone itself. They write nothing, and
start no hook, filter or other program. Of a hook's GIT_* variables, only the name of the index is used.
"""

import os
from dataclasses import dataclass
from pathlib import Path

from evalkit.errors import EvalkitError, UsageError
from evalkit.persona.mining.repository import Repository
from evalkit.store.git import GitFailed, git, git_environment

# These say how to read a file of the work tree. None of them names a program.
_READING = ("autocrlf", "eol", "filemode", "symlinks", "ignorecase", "precomposeunicode", "checkstat")
_OWN_FILES = {"excludesfile": "ignore", "attributesfile": "attributes"}  # with the names of their defaults
_WANTED = rf"^(core\.({'|'.join((*_READING, *_OWN_FILES))})|user\.(name|email)|init\.defaultbranch)$"
_USUAL_BRANCHES = ("main", "master")


@dataclass(frozen=True)
class Clone:
    """A work tree with its git folder."""

    root: Path
    own: Path  # the git folder of this work tree
    history: Path  # the git folder that it shares with linked work trees
    hashing: str
    config: dict[str, str]  # a few harmless keys, from the clone's settings and the user's

    @classmethod
    def around(cls, folder: Path) -> "Clone":
        """Return the clone that `folder` lies in. Its root is where .git is, whatever its settings say."""
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder. To name a branch or a commit, pass --base {folder}.")
        start = folder.resolve()
        root = next((place for place in (start, *start.parents) if (place / ".git").exists()), None)
        if root is None:
            raise EvalkitError(f"{start} is not in a git work tree. Run review-diff in a clone, or name one.")
        try:
            hashing, own, history = (
                _ask(root, "rev-parse", question)
                for question in ("--show-object-format", "--absolute-git-dir", "--git-common-dir")
            )
            return cls(root, Path(own), (root / history).resolve(), hashing, _read_config(root))
        except GitFailed as cause:
            raise EvalkitError(
                f"git cannot open the clone {root} ({cause}). Try `git status` in it."
            ) from None

    @property
    def index(self) -> Path:
        """The index. While `git commit --all` runs a hook, that is a draft beside the usual one."""
        drafted = (self.root / os.environ.get("GIT_INDEX_FILE", "")).resolve()
        return drafted if drafted.parent == self.own and drafted.is_file() else self.own / "index"

    @property
    def reading_options(self) -> list[str]:
        """The options with which another repository reads this work tree as the user's own git does."""
        usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "git"
        values = {name: self.config[f"core.{name}"] for name in _READING if f"core.{name}" in self.config}
        values |= {
            name: self.config.get(f"core.{name}", str(usual / end)) for name, end in _OWN_FILES.items()
        }
        return [word for name, value in values.items() for word in ("-c", f"core.{name}={value}")]

    def commit(self, name: str) -> str | None:
        """Return the id of the commit that a branch, a tag or a revision names, if there is one."""
        if name.startswith(("-", ":")) or "\0" in name:  # git would take an option, or read the index
            return None
        try:
            found = _ask(self.root, "rev-parse", "--quiet", "--verify", f"{name}^{{commit}}")
        except GitFailed:
            return None
        return found if found.isalnum() else None

    @property
    def is_shallow(self) -> bool:
        return (self.history / "shallow").is_file()

    def default_branch(self) -> str | None:
        """Return the full name of the branch that changes are merged into, if that can be told."""
        refs = _ask(self.root, "for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes").split(
            "\n"
        )
        names = (*_USUAL_BRANCHES, self.config.get("init.defaultbranch"))
        likely = [
            *(f"refs/remotes/origin/{name}" for name in ("HEAD", *names)),
            *(ref for ref in refs if ref.startswith("refs/remotes/") and ref.endswith("/HEAD")),
            *(f"refs/heads/{name}" for name in names),
            # The only branch of a clone of one branch is the one under review.
            *(refs if len(refs) == 1 and refs[0].startswith("refs/heads/") and not self.is_shallow else ()),
        ]
        return next((ref for ref in likely if ref in refs), None)


def find_base(clone: Clone, repository: Repository, named: str | None) -> str | None:
    """Return the commit at which the branch left `named`, or else the default branch.

    It is None in a repository without a commit, where every file is new.
    """
    if not repository.head and named in (None, "HEAD"):
        return None
    deepen = "Fetch the whole history: `git fetch --unshallow`, or `fetch-depth: 0` in GitHub Actions."
    if (name := clone.default_branch() if named is None else named) is None:
        raise UsageError(
            f"{clone.root} has no default branch to compare with: neither origin/HEAD, main nor master. "
            "Name one with --base, or pass --base HEAD to review only what is not committed."
            + (f" The clone is shallow. {deepen}" if clone.is_shallow else "")
        )
    if (other := clone.commit(name)) is None:
        remedy = f"The clone is shallow. {deepen}" if clone.is_shallow else "Check the name, or fetch it."
        raise UsageError(f"--base {name} names no commit of {clone.root}. {remedy}")
    if not repository.head:
        return other
    # While a merge is being committed, the branch already has what it brings.
    heads = filter(
        None, (repository.head, (clone.own / "MERGE_HEAD").exists() and clone.commit("MERGE_HEAD"))
    )
    if found := git(repository.ours, "merge-base", other, *map(str, heads), may_say_no=True):
        return found.decode().strip()
    # A CI service checks out a merge without its parents. The commit itself still names them.
    header = git(repository.ours, "cat-file", "commit", repository.head).partition(b"\n\n")[0]
    if f"parent {other}".encode() in header.split(b"\n"):
        return other
    remedy = f"The clone is shallow. {deepen}" if clone.is_shallow else "Name another with --base."
    raise EvalkitError(f"HEAD and {name} have no commit in common, so the change has no start. {remedy}")


def _ask(root: Path, *words: str, env: dict[str, str] | None = None) -> str:
    """Ask git in the clone. With its folder named, git also answers for another user's, as in a container."""
    found = git(root, "--git-dir=.git", *words, may_say_no=True, env=env)
    return os.fsdecode(found).removesuffix("\n")


def _read_config(root: Path) -> dict[str, str]:
    """Read the wanted keys as the user's own git would, since the files that it ignores depend on them."""
    env = {name: value for name, value in git_environment().items() if not name.startswith("GIT_CONFIG_")}
    env |= {
        name: value
        for name, value in os.environ.items()
        if name in ("HOME", "XDG_CONFIG_HOME") or name.startswith("GIT_CONFIG_")
    }
    entries = _ask(root, "config", "-z", "--get-regexp", _WANTED, env=env).split("\0")[:-1]
    config = {
        key: value if has_value else "true" for key, has_value, value in (e.partition("\n") for e in entries)
    }
    for key in config.keys() & {f"core.{name}" for name in _OWN_FILES}:
        config[key] = _ask(root, "config", "--type=path", "--get", key, env=env)  # with ~ expanded
    return config
