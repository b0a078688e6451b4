"""Each commented revision's tree: made once, checked against the comments, and named in the blind files."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime

from pydantic import Field

from evalkit import limits
from evalkit.notices import Notice, Stage
from evalkit.persona.prep.reuse import Commented, Manifest
from evalkit.persona.prep.scrub.files import FileScrubber
from evalkit.persona.prep.trees.find_phrases import PhraseFinder
from evalkit.persona.prep.trees.origins import Origins
from evalkit.persona.prep.trees.scrubbed import Withheld, scrubbed_files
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


class _Made(Record):
    """What the store remembers of a commit."""

    tree: str | None = None  # none: it was gone
    made_at: datetime | None = None
    withheld: dict[Withheld, int] = Field(default_factory=dict)
    asked_github: bool = False


class TreeBuilder:
    def __init__(
        self, settings: PrepSettings, folder: PersonaFolder, store: TreeStore, origins: Origins
    ) -> None:
        self._settings, self._folder, self._store, self.origins = settings, folder, store, origins
        self._withheld = Counter[Withheld]()  # the most of any one tree
        self._gone: list[str] = []

    def add_trees(self, stem: str, manifest: Manifest, truths: Sequence[Truth]) -> list[Truth]:
        """Returns the truth as it now stands: with each comment's tree, and its phrases that stood there."""
        by_id, trees = {truth.id: truth for truth in truths}, []
        for revision in manifest.commits or ():
            on_it = [by_id[id_] for id_ in revision.written if id_ in by_id]
            search = PhraseFinder(phrase for truth in on_it for phrase in own_phrases(truth))
            made = self._made(manifest, revision, on_it, search)
            if not made.tree:
                self._gone.append(f"{manifest.repo}#{manifest.pr} at {revision.commit[:7]}")
                by_id |= {truth.id: truth.replace(tree=None) for truth in on_it}
                continue
            self._withheld |= Counter(made.withheld)
            trees.append(
                BlindTree(tree=made.tree, ids=list(revision.ids), decoy_ids=list(revision.decoy_ids))
            )
            for truth in on_it:
                found, written = search.found & own_phrases(truth), revision.written[truth.id]
                if written and made.made_at and made.made_at > written:
                    check_tree(stem, revision.commit, truth, found)
                prior = tuple(sorted({*truth.prior_runs, *found}))
                by_id[truth.id] = truth.replace(prior_runs=prior, tree=made.tree)
        if (updated := list(by_id.values())) != list(truths):
            write_jsonl(self._folder.truth(stem), updated)
        write_jsonl(trees_of(self._folder.hunks(stem)), trees)
        return updated

    def _made(
        self, manifest: Manifest, revision: Commented, truths: Sequence[Truth], search: PhraseFinder
    ) -> _Made:
        """`search` has read the tree by the end, unless it did so for these comments before."""
        from_clone = bool(self.origins.clones)
        key = digest(manifest.repo.lower(), revision.commit, manifest.names.model_dump(), from_clone)
        noted = None if self._settings.refresh else self._store.noted(key)
        before = parse(noted, _Made, str(self._folder.trees)) if noted else _Made()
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
                files = scrubbed_files(found, FileScrubber(manifest.names), withheld, what)
                tree = self._store.add(_searched(files, search))
                made = _Made(tree=tree, made_at=found.made_at, withheld=withheld)
            else:
                made = _Made(asked_github=before.asked_github or self.origins.asks_github)
        self._store.note(key, made.model_dump_json())
        return made

    def notices(self) -> Iterator[Notice]:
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
