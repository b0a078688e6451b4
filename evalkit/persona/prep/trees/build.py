"""Each commented revision's tree: made once, checked against the comments, and named in the blind files."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime

from pydantic import Field

from evalkit import limits
from evalkit.notices import Notice, Stage
from evalkit.persona.prep.repairs import Repair
from evalkit.persona.prep.reuse import SCRUBBING, CommentedCommit, Manifest
from evalkit.persona.prep.scrub.files import FileScrubber, NoFileScrubber
from evalkit.persona.prep.trees.find_phrases import PhraseFinder
from evalkit.persona.prep.trees.origins import Origins
from evalkit.persona.prep.trees.scrubbed import Withheld, repaired_files, scrubbed_files
from evalkit.persona.records.layout import PersonaFolder, trees_of
from evalkit.persona.records.leaks import check_tree, own_phrases
from evalkit.persona.records.lines import BlindTree, Truth
from evalkit.persona.records.targets import Repository
from evalkit.persona.settings import PrepSettings
from evalkit.store.digests import digest
from evalkit.store.records import Record, parse, write_jsonl
from evalkit.store.trees import File, TreeStore, open_trees

_WITHHELD: dict[Withheld, str] = {
    "links": "Links left out of a tree, as they lead outside it",
    "huge": f"Files of a tree replaced by a note, being over {limits.TREE_FILE_BYTES // limits.MIB} MiB",
    "binary": "Binary files of a tree replaced by a note, as they hold a name that is scrubbed",
}


class _BuiltTree(Record):
    """What the store remembers of a commit's tree."""

    tree: str | None = None  # None if the commit was not found
    made_at: datetime | None = None
    withheld: dict[Withheld, int] = Field(default_factory=dict)
    asked_github: bool = False


class TreeBuilder:
    """A builder that adds the scrubbed trees of pull requests to the run's store."""

    def __init__(
        self, settings: PrepSettings, folder: PersonaFolder, store: TreeStore, origins: Origins
    ) -> None:
        self._settings, self._folder, self._store, self.origins = settings, folder, store, origins
        self._withheld = Counter[Withheld]()  # for each reason, the largest count in any tree
        self._gone: list[str] = []

    def add_trees(self, stem: str, manifest: Manifest, truths: Sequence[Truth]) -> list[Truth]:
        """Build the trees of one PR, and return its updated truth.

        Each comment then names its tree, and notes its own phrases that stood in that tree.
        """
        by_id, trees = {truth.id: truth for truth in truths}, []
        for revision in manifest.commits or ():
            on_revision = [by_id[id_] for id_ in revision.written if id_ in by_id]
            search = PhraseFinder(phrase for truth in on_revision for phrase in own_phrases(truth))
            built = self._build(manifest, revision, on_revision, search)
            if not built.tree:
                self._gone.append(f"{manifest.repo}#{manifest.pr} at {revision.commit[:7]}")
                by_id |= {truth.id: truth.replace(tree=None) for truth in on_revision}
                continue
            self._withheld |= Counter(built.withheld)
            trees.append(
                BlindTree(tree=built.tree, ids=list(revision.ids), decoy_ids=list(revision.decoy_ids))
            )
            for id_, repairs in revision.repairs.items():
                if twin := self._twin_tree(manifest, revision.commit, built.tree, repairs):
                    trees.append(BlindTree(tree=twin, ids=[], decoy_ids=[], twin_ids=[id_]))
            for truth in on_revision:
                found, written = search.found & own_phrases(truth), revision.written[truth.id]
                prior = tuple(sorted({*truth.prior_runs, *found}))
                by_id[truth.id] = truth.replace(prior_runs=prior, tree=built.tree)
                if not (written and built.made_at and built.made_at <= written):
                    is_dated = bool(written and built.made_at)
                    check_tree(stem, revision.commit, by_id[truth.id], is_dated=is_dated)
        if (updated := list(by_id.values())) != list(truths):
            write_jsonl(self._folder.truth(stem), updated)
        write_jsonl(trees_of(self._folder.hunks(stem)), trees)
        return updated

    def _build(
        self, manifest: Manifest, revision: CommentedCommit, truths: Sequence[Truth], search: PhraseFinder
    ) -> _BuiltTree:
        """Build a commit's tree, or find it in the store.

        `search` reads the tree's files, unless they were searched for these comments before.
        """
        from_clone = bool(self.origins.clones)
        # A tree must be scrubbed as its diff was. The keys of earlier releases named no rules.
        rules = [SCRUBBING, manifest.purpose.no_scrub] if manifest.scrubbing == SCRUBBING else []
        key = digest(manifest.repo.lower(), revision.commit, manifest.names.model_dump(), from_clone, *rules)
        noted = None if self._settings.refresh else self._store.noted(key)
        before = parse(noted, _BuiltTree, str(self._folder.trees)) if noted else _BuiltTree()
        if before.tree:
            if any(truth.tree != before.tree for truth in truths):
                for file in self._store.files(before.tree):
                    search.read(file.path, file.content)
            return before
        what, withheld = f"the tree of {manifest.repo} at {revision.commit[:7]}", Counter[Withheld]()
        with self.origins.snapshot(
            manifest.repo, revision.commit, ask_github=not before.asked_github
        ) as found:
            if found:
                files = scrubbed_files(found, _scrubber(manifest), withheld, what)
                tree = self._store.add(_searched(files, search))
                built = _BuiltTree(tree=tree, made_at=found.made_at, withheld=withheld)
            else:
                built = _BuiltTree(asked_github=before.asked_github or self.origins.asks_github)
        self._store.note(key, built.model_dump_json())
        return built

    def _twin_tree(self, manifest: Manifest, commit: str, tree: str, repairs: Sequence[Repair]) -> str | None:
        """Return the culprit's `tree` with a twin's repairs made, or None if they do not fit it."""
        key = digest("twin", tree, [repair.model_dump() for repair in repairs])
        if not self._settings.refresh and (noted := self._store.noted(key)) is not None:
            return noted or None
        with self.origins.snapshot(manifest.repo, commit, ask_github=True) as found:
            files = found and repaired_files(found, _scrubber(manifest), repairs, self._store.files(tree))
            twin = self._store.add(files) if files else None
        self._store.note(key, twin or "")
        return twin

    def notices(self) -> Iterator[Notice]:
        """Say which files were withheld, and which commits were not found."""
        for why, count in self._withheld.items():
            yield Stage.PREP.note(f"tree_withheld_{why}", f"{_WITHHELD[why]}: up to {count:,}.")
        if self._gone:
            remedy = (
                "A private repository needs a token; --refresh asks GitHub again."
                if self.origins.asks_github
                else "A plain clone lacks most commits of pull requests. Get them with: "
                "git fetch origin '+refs/pull/*/head:refs/pull/*/head'"
            )
            more = f" and {len(self._gone) - 3:,} more" if len(self._gone) > 3 else ""
            yield Stage.PREP.note(
                "tree_gone", f"No tree was found for {', '.join(self._gone[:3])}{more}. {remedy}"
            )


def _scrubber(manifest: Manifest) -> FileScrubber:
    return (NoFileScrubber if manifest.purpose.no_scrub else FileScrubber)(manifest.names)


def _searched(files: Iterable[File], search: PhraseFinder) -> Iterator[File]:
    for file in files:
        search.read(file.path, file.content)
        yield file


@contextmanager
def open_tree_builder(
    settings: PrepSettings, folder: PersonaFolder, repository: Repository | None
) -> Iterator[TreeBuilder]:
    """Open the run's store of trees. `repository` is the one on GitHub that the pull requests come from."""
    with closing(Origins(settings, repository)) as origins, open_trees(folder.trees) as store:
        yield TreeBuilder(settings, folder, store, origins)
