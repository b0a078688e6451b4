"""Reading a lead's diffs, to turn it into a dataset's record of one bug."""

from evalkit.persona.mining.blame import blame
from evalkit.persona.mining.changes import Change, DiffTooLarge, fix_patch, read_change
from evalkit.persona.mining.commits import NAME_CHARS, names_of, read_commits
from evalkit.persona.mining.drops import Drop, NoTwin
from evalkit.persona.mining.history import History
from evalkit.persona.mining.leads import Lead, ruled_out
from evalkit.persona.mining.messages import without_trailers
from evalkit.persona.mining.places import find_place
from evalkit.persona.mining.repository import Repository
from evalkit.persona.mining.twins import make_twin
from evalkit.persona.mining.wanted import Wanted
from evalkit.persona.sources.pulls import ChangedFile, Comment, Pull, Revision
from evalkit.store.git import GitFailed
from evalkit.store.records import Record


class Outcome(Record):
    """What became of a lead: a culprit with one bug, or the reason why there is none."""

    pull: Pull | None = None
    drop: Drop | None = None
    no_twin: NoTwin | None = None
    failure: str | None = None  # what git said, if it failed


def examine(repository: Repository, history: History, lead: Lead, wanted: Wanted) -> Outcome:
    """Return the lead's bug with its diffs, its place and its twin, or the reason why it has none."""
    try:
        return _examined(repository, history, lead, wanted)
    except DiffTooLarge:
        return Outcome(drop=Drop.OVER_LIMIT)
    except GitFailed as cause:
        return Outcome(drop=Drop.UNREADABLE, failure=str(cause))


def _examined(repository: Repository, history: History, lead: Lead, wanted: Wanted) -> Outcome:
    repair = read_change(repository, lead.fix.parents[0], lead.fix.id)
    if culprit := lead.culprit:
        change = read_change(repository, next(iter(culprit.parents), None), culprit.id)
    else:
        if isinstance(blamed := blame(repository, history, lead.fix, repair), Drop):
            return Outcome(drop=blamed)
        culprit, change = blamed
        if drop := ruled_out(history, culprit, lead.fix, wanted):
            return Outcome(drop=drop)
    if not (any(file.patch for file in change) and repair):
        return Outcome(drop=Drop.NO_TEXT)

    twin = make_twin(repository, culprit, change, lead.fix, repair)
    place = find_place(change, repair)
    brought, fixed = read_commits(repository, "--no-walk=unsorted", culprit.id, lead.fix.id)
    bug = Comment(
        origin="bug",
        body=without_trailers(fixed.message),
        fix=fixed.id,
        fix_patch=fix_patch(repair),
        created_at=fixed.date,
        commit=brought.id,
        path=place.path if place else "",
        line=place.line if place else None,
        evidence=lead.evidence,
        repaired=None if isinstance(twin, NoTwin) else _files(twin),
    )
    authors = (name for commit in (brought, fixed) for name in names_of(commit.author, commit.email))
    pull = Pull(
        repo=repository.name,
        change=brought.id,
        author=brought.author[:NAME_CHARS],
        title=brought.subject,
        description=without_trailers(brought.message).partition("\n")[2].strip() or None,
        created_at=brought.date,
        people=tuple(dict.fromkeys(name for name in authors if name != brought.author)),
        comments=(bug,),
        revisions=(Revision(commit=brought.id, files=_files(change)),),
    )
    return Outcome(pull=pull, no_twin=twin if isinstance(twin, NoTwin) else None)


def _files(change: Change) -> tuple[ChangedFile, ...]:
    return tuple(ChangedFile(filename=file.filename, patch=file.patch) for file in change)
