"""`dataset mine`: a clone's shipped bugs, in a file that a team can correct."""

import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from evalkit import limits
from evalkit.errors import EvalkitError
from evalkit.models.usage import CallCounts
from evalkit.notices import Notice, Stage, announce
from evalkit.persona.authoring.dataset_builder import present_in, with_triage
from evalkit.persona.judge.kinds import preflight_judges
from evalkit.persona.mining.drops import REASONS, Drop, NoTwin
from evalkit.persona.mining.repository import Repository, open_repository, unreadable
from evalkit.persona.mining.search import Bug, Found, patch_mark, search, stored_pull
from evalkit.persona.mining.wanted import EVIDENCE, Wanted
from evalkit.persona.mining.writing import add_bugs, change_key, lines_of
from evalkit.persona.records.jobs import JudgeJob
from evalkit.persona.records.lines import Evidence
from evalkit.persona.sources.pulls import Pull
from evalkit.store.answer_files import CACHE_SUFFIX
from evalkit.store.cache import Cache, open_cache
from evalkit.store.locks import file_lock
from evalkit.store.records import RecordWithNotices

_MOST_UNREADABLE = 0.1  # the share of leads that git may fail on. With more, the dataset would be skewed
_TWINS_CHARS = limits.DATASET_LINE_CHARS // 4  # in one line, whose JSON must stay within the limit


class MinedDataset(RecordWithNotices):
    """What `dataset mine --json` prints. The counts of bugs are of those that were added."""

    out: Path
    repo: str
    commits: int  # all that lead to the head
    bugs: int
    changes: int  # their culprits
    by_evidence: dict[Evidence, int]
    twins: int
    dropped: dict[Drop, int]
    without_twin: dict[NoTwin, int]
    already_there: int
    triaged: int
    calls: CallCounts
    cost: float | None


def mine_dataset(
    clone: Path, out: Path, wanted: Wanted, judge: JudgeJob | None = None, *, append: bool = False
) -> MinedDataset:
    """Write the clone's shipped bugs to `out`. With a `judge`, each bug's triage is stored too."""
    # A kill or a failing judge must not cost what was found, so that stays until the file is written.
    parts = out.with_name(f".{out.name}.parts")
    with open_repository(clone) as repository, file_lock(out):
        is_started = bool(present_in(out, append))
        if judge:
            preflight_judges(judge)
        with open_cache(parts / f"mining{CACHE_SUFFIX}") as state:
            found = search(repository, wanted, state)
            if refusal := _refusal(repository, wanted, found, is_started):
                shutil.rmtree(parts, ignore_errors=True)
                raise EvalkitError(refusal)
            notices = announce(_notices(repository, wanted, found))
            culprits = [_with_room_for_twins(bugs) for bugs in _new_by_culprit(out, found)]
            pulls, triaged, spent = with_triage(lambda: (_joined(state, bugs) for bugs in culprits), judge)
            if culprits:
                add_bugs(out, pulls)
        shutil.rmtree(parts, ignore_errors=True)
    new = [bug for bugs in culprits for bug in bugs]
    without_twin = Counter(bug.no_twin for bug in new if bug.no_twin)
    return MinedDataset(
        out=out,
        repo=repository.name,
        commits=len(found.history.nodes),
        bugs=len(new),
        changes=len(culprits),
        by_evidence={kind: sum(bug.lead.evidence == kind for bug in new) for kind in EVIDENCE},
        twins=len(new) - without_twin.total(),
        dropped={why: found.dropped[why] for why in Drop if why in found.dropped},
        without_twin={why: without_twin[why] for why in NoTwin if why in without_twin},
        already_there=len(found.bugs) - len(new),
        triaged=triaged,
        notices=notices,
        **dict(spent),
    )


def _new_by_culprit(out: Path, found: Found) -> list[list[Bug]]:
    """Group the bugs that `out` lacks. Culprits with a line come first, and the rest from the oldest."""
    lines, pairs, marks = dict[str, int](), set[tuple[str, str]](), set[str]()
    for pull in (pull for _, pull in lines_of(out) if pull and pull.change):
        lines.setdefault(change_key(pull.change), len(lines))
        pairs.update((change_key(pull.change), change_key(bug.fix)) for bug in pull.comments)
        if culprit := found.history.by_id.get(pull.change or ""):
            marks.update(patch_mark(culprit, bug.fix_patch) for bug in pull.comments if bug.fix_patch)

    def order(bug: Bug) -> tuple[int, ...]:
        culprit, fix = bug.culprit, bug.lead.fix
        line = lines.get(change_key(culprit.id), len(lines))
        return line, culprit.committed, culprit.position, fix.committed, fix.position

    groups: dict[str, list[Bug]] = {}
    for bug in sorted(found.bugs, key=order):
        if (change_key(bug.culprit.id), change_key(bug.lead.fix.id)) not in pairs and not bug.marks & marks:
            groups.setdefault(bug.culprit.id, []).append(bug)
    return list(groups.values())


def _with_room_for_twins(bugs: Iterable[Bug]) -> list[Bug]:
    """Return a culprit's bugs, without the twins that would make its line too long. Each is a whole diff."""
    kept, room = [], _TWINS_CHARS
    for bug in bugs:
        room -= bug.twin_chars
        kept.append(bug._replace(no_twin=NoTwin.OVER_LIMIT) if room < 0 and not bug.no_twin else bug)
    return kept


def _joined(state: Cache, bugs: Sequence[Bug]) -> Pull:
    """Return one culprit with all its bugs."""
    comments, people = [], dict[str, None]()
    for bug in bugs:
        pull = stored_pull(state, bug)
        comments.append(pull.comments[0].replace(repaired=None) if bug.no_twin else pull.comments[0])
        people.update(dict.fromkeys(pull.people))
    return pull.replace(comments=tuple(comments), people=tuple(people))


def _refusal(repository: Repository, wanted: Wanted, found: Found, is_started: bool) -> str | None:
    """Return the reason to write nothing, if there is one. To add nothing to a started file is no fault."""
    failed = found.dropped[Drop.UNREADABLE]
    if found.failure and (not found.bugs or failed > found.examined * _MOST_UNREADABLE):
        return unreadable(repository, found.failure)
    if found.bugs or is_started:
        return None
    reasons = "".join(f"\n  {REASONS[why]}: {count:,}" for why, count in found.dropped.most_common())
    steps = ["give an earlier --since"] if wanted.since else []
    steps += ["leave out --evidence"] if wanted.evidence != EVIDENCE else []
    steps += ["name culprits in your fixes' messages, with a line `Fixes: COMMIT`"]
    return (
        f"no usable fix was found in the history of {repository.path} (commits: {len(found.history.nodes):,})"
        + (f". What was left out:{reasons}\n" if reasons else ": no message names a culprit or a fix. ")
        + f"To get some, {', or '.join(steps)}. For a dataset of review comments, see: evalkit dataset build"
    )


def _notices(repository: Repository, wanted: Wanted, found: Found) -> Iterator[Notice]:
    if found.failure:
        left_out = f"Possible bugs that were left out for that: {found.dropped[Drop.UNREADABLE]:,}."
        yield Stage.PREP.warning("unreadable_commits", f"{unreadable(repository, found.failure)} {left_out}")
    if wanted.last and len(found.bugs) < wanted.last:
        yield Stage.PREP.warning(
            "too_few_bugs",
            f"--last {wanted.last} asks for more bugs than the {len(found.bugs)} that were found.",
        )
