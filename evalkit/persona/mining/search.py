"""Going through a history's leads on all cores. Each outcome is stored as it comes, so a search resumes."""

import os
import re
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import ValidationError

from evalkit import __version__
from evalkit.logs import log
from evalkit.persona.mining.bugs import Outcome, examine
from evalkit.persona.mining.drops import Drop, NoTwin
from evalkit.persona.mining.history import History, Node
from evalkit.persona.mining.leads import Lead, find_leads
from evalkit.persona.mining.links import Links
from evalkit.persona.mining.repository import Repository
from evalkit.persona.mining.wanted import Wanted
from evalkit.persona.sources.pulls import Pull
from evalkit.progress import progress
from evalkit.store.cache import Cache
from evalkit.store.digests import digest

# Raise it whenever a lead may get another outcome. What an interrupted search stored is then not reused.
VERSION = 1

_MOST_WORKERS = 6  # more would wait for each other in Python, and each needs memory
_AHEAD = 4  # leads for each worker that may be begun before the oldest is taken
_CHANGED = re.compile(r"^[-+].*", re.MULTILINE)


class Bug(NamedTuple):
    """A bug that was found. Its diffs stay in the state, since those of all bugs may not fit in memory."""

    key: str  # of its outcome, in the state
    lead: Lead
    culprit: Node
    no_twin: NoTwin | None
    twin_chars: int
    marks: frozenset[str]  # it shares one of these with each copy of its fix


@dataclass
class Found:
    """The result of a search."""

    history: History
    bugs: list[Bug] = field(default_factory=list)  # the newest fix first
    dropped: Counter[Drop] = field(default_factory=Counter)
    examined: int = 0  # the leads whose diffs were asked for
    failure: str | None = None  # the first error of git's


def search(repository: Repository, wanted: Wanted, state: Cache) -> Found:
    """Return the wanted bugs. The result does not depend on the number of cores, or on what `state` holds."""
    log.info(f"Reading the history of {repository.name}.")
    links = Links(repository)
    history, leads = links.history, find_leads(links, wanted)
    found = Found(history)
    total = sum(isinstance(lead, Lead) for lead in leads)
    log.info(f"Commits: {len(history.nodes):,}. Possible fixes to examine: {total:,}.")

    def key_of(lead: Lead) -> str:
        pair = lead.fix.id, lead.culprit and lead.culprit.id, lead.evidence
        return digest(VERSION, __version__, repository.name, repository.head, wanted.since, *pair)

    def outcome_of(lead: Lead | Drop) -> Outcome:
        if isinstance(lead, Drop):
            return Outcome(drop=lead)
        return _remembered(state, key_of(lead), lambda: examine(repository, history, lead, wanted))

    places: dict[str, int] = {}  # where in the list the bug with each mark stands
    with progress("Fixes", total) as advance, closing(_in_parallel(outcome_of, leads)) as outcomes:
        for lead, outcome in zip(leads, outcomes, strict=True):
            if outcome.drop:
                found.dropped[outcome.drop] += 1
            if isinstance(lead, Drop):
                continue
            advance()
            log.debug("examined", fix=lead.fix.id[:12], outcome=outcome.drop or lead.evidence)
            found.examined += 1
            found.failure = found.failure or outcome.failure
            if outcome.pull:
                _add(found, places, _bug(history, key_of(lead), lead, outcome.pull, outcome.no_twin))
                if len(found.bugs) == wanted.last:
                    break
    return found


def stored_pull(state: Cache, bug: Bug) -> Pull:
    """Return the bug's culprit, with this bug as its only comment."""
    pull = Outcome.model_validate_json(state.get(bug.key) or b"").pull
    assert pull
    return pull


def patch_mark(culprit: Node, patch: str) -> str:
    """Return what a fix has in common with its cherry-picks, also where the culprit was cherry-picked."""
    return digest(culprit.subject, culprit.authored, _CHANGED.findall(patch) or patch)


def _bug(history: History, key: str, lead: Lead, pull: Pull, no_twin: NoTwin | None) -> Bug:
    culprit, fix = history.by_id[pull.revisions[0].commit], lead.fix
    # The second mark is for a copy whose lines had to be adapted.
    marks = (
        patch_mark(culprit, pull.comments[0].fix_patch or ""),
        digest(culprit.id, fix.subject, fix.authored),
    )
    twin_chars = sum(len(file.filename) + len(file.patch) for file in pull.comments[0].repaired or ())
    return Bug(key, lead, culprit, no_twin, twin_chars, frozenset(marks))


def _add(found: Found, places: dict[str, int], bug: Bug) -> None:
    """Add a bug. Of a fix and its copy the older one stays, unless only the newer names its culprit."""
    place = min((places[mark] for mark in bug.marks if mark in places), default=len(found.bugs))
    places.update(dict.fromkeys(bug.marks, place))
    if place == len(found.bugs):
        found.bugs.append(bug)
        return
    found.dropped[Drop.DUPLICATE] += 1
    newer = found.bugs[place]
    kept = newer if newer.lead.culprit and not bug.lead.culprit else bug
    found.bugs[place] = kept._replace(marks=newer.marks | bug.marks)


def _remembered(state: Cache, key: str, work: Callable[[], Outcome]) -> Outcome:
    """Return the stored outcome, or work it out. A failure is tried again, as git may have been killed."""
    if stored := state.get(key):
        with suppress(ValidationError):
            outcome = Outcome.model_validate_json(stored)
            if outcome.drop is not Drop.UNREADABLE and outcome.no_twin is not NoTwin.UNREADABLE:
                return outcome
        state.drop(key, stored)
    outcome = work()
    state.keep(key, outcome.model_dump_json())
    return outcome


def _in_parallel(work: Callable[[Lead | Drop], Outcome], leads: Iterable[Lead | Drop]) -> Generator[Outcome]:
    """Yield each lead's outcome, in order. Threads are enough, since the work is mostly git's."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = min(cores + 1, _MOST_WORKERS)
    pool, begun = ThreadPoolExecutor(workers), deque[Future[Outcome]]()
    try:
        for lead in leads:
            begun.append(pool.submit(work, lead))
            if len(begun) >= workers * _AHEAD:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
