"""Which calls a review makes, and in what order."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from evalkit.errors import EvalkitError
from evalkit.persona.formats.blind import Trees, blind_digests, read_blind, read_trees, require_unchanged
from evalkit.persona.formats.jobs import ReviewFiles, ReviewJob
from evalkit.persona.formats.layout import stem_of
from evalkit.persona.formats.lines import BlindHunk
from evalkit.persona.formats.sampling import control_sample, shuffled
from evalkit.persona.review.framing import Role, roles
from evalkit.persona.review.hunks.context import Context


@dataclass(frozen=True)
class Call:
    files: ReviewFiles
    role: Role
    hunk: BlindHunk
    revision: int  # its place in the context file; -1 for none
    tree: str | None


@dataclass(frozen=True)
class Plan:
    calls: list[Call]
    digests: dict[ReviewFiles, dict[str, str]]
    trees: dict[ReviewFiles, Trees]  # none without --tree

    def with_context(self, calls: Iterable[Call]) -> Iterator[tuple[Call, Context | None]]:
        """Context is read again a PR at a time: that of a whole run may not fit in memory."""
        for files, of_pull in groupby(calls, lambda call: call.files):
            revisions = read_blind(files.hunks).revisions
            require_unchanged(files.hunks, self.digests[files])
            for index, of_revision in groupby(of_pull, lambda call: call.revision):
                context = Context(revisions[index]) if index >= 0 else None
                yield from ((call, context) for call in of_revision)


def plan(job: ReviewJob) -> Plan:
    """Reads every blind file, so that a contaminated one stops the run before any call."""
    digests, trees = {}, {files: read_trees(files.hunks) for files in job.pulls if job.tree}
    calls, decoys = [], []
    for files in job.pulls:
        blind = read_blind(files.hunks)
        if not blind.hunks:
            raise EvalkitError(f"{files.hunks} has no hunks. Write it with: evalkit prep")
        digests[files] = blind_digests(files.hunks)
        own = trees.get(files, Trees())
        of_hunk = {id_: index for index, at in enumerate(blind.revisions) for id_ in at.ids}
        of_decoy = {id_: index for index, at in enumerate(blind.revisions) for id_ in at.decoy_ids}
        calls += [
            Call(files, role, hunk, of_hunk.get(hunk.id, -1), own.of(hunk.id))
            for role in roles(job)
            for hunk in blind.hunks
        ]
        decoys += [
            Call(files, "decoys", decoy, of_decoy.get(decoy.id, -1), own.of(decoy.id, decoy=True))
            for decoy in blind.decoys
        ]
    calls += control_sample(decoys, _name, job.controls)
    # Calls with one persona and one context stand together, as their prompts share that prefix. Among
    # them decoys are mixed in, so that a model with a memory cannot tell them by their turn.
    place = {files: index for index, files in enumerate(job.pulls)}

    def turn(call: Call) -> tuple[int, ...]:
        tree = trees[call.files].turn(call.tree) if trees else 0
        return call.role == "no_persona", place[call.files], call.revision, tree

    return Plan(sorted(shuffled(calls, _name), key=turn), digests, trees)


def _name(call: Call) -> object:
    return stem_of(call.files.hunks), call.role, call.hunk.id
