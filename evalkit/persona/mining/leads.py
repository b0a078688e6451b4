"""Choosing, from messages and the graph alone, the pairs of commits whose diffs are worth reading."""

from collections.abc import Iterator
from typing import NamedTuple

from evalkit.persona.mining.drops import Drop
from evalkit.persona.mining.history import History, Node
from evalkit.persona.mining.links import Links
from evalkit.persona.mining.wanted import Wanted
from evalkit.persona.records.lines import Evidence


class Lead(NamedTuple):
    """A fix that may give a bug."""

    fix: Node
    evidence: Evidence
    culprit: Node | None = None  # None where blame is to find it


def find_leads(links: Links, wanted: Wanted) -> list[Lead | Drop]:
    """Return the leads, the newest fix first. Where one is ruled out already, its reason stands for it."""
    fixes = [links.history.by_id[commit] for commit in links.claims]
    fixes.sort(key=lambda fix: (fix.committed, fix.position), reverse=True)
    return [lead for fix in fixes if fix.committed >= wanted.since for lead in _leads(links, fix, wanted)]


def ruled_out(history: History, culprit: Node, fix: Node, wanted: Wanted) -> Drop | None:
    """Return the reason why this pair is no wanted bug, if there is one."""
    if history.written_at(culprit) < wanted.since:
        return Drop.BEFORE_SINCE
    return None if history.shipped(culprit, fix) else Drop.NEVER_SHIPPED


def _leads(links: Links, fix: Node, wanted: Wanted) -> Iterator[Lead | Drop]:
    claims = links.claims[fix.id]
    named = links.resolve(fix, claims.named if "named" in wanted.evidence else ())
    reverted = links.resolve(fix, claims.reverted if "revert" in wanted.evidence else ())
    found = dict.fromkeys((*named, *reverted))
    for link in found:
        if link not in named and not claims.gives_defect:
            yield Drop.REVERT_WITHOUT_DEFECT
        elif link.drop or not link.culprit:
            yield link.drop or Drop.UNKNOWN_CULPRIT
        elif _repeats_a_commit(links, fix, link.culprit):
            yield Drop.DUPLICATE
        else:
            lead = Lead(fix, "named" if link in named else "revert", link.culprit)
            yield ruled_out(links.history, link.culprit, fix, wanted) or lead
    is_settled = any(link.drop in (None, Drop.NEVER_SHIPPED) for link in found)
    if "blame" in wanted.evidence and claims.is_fix and len(fix.parents) == 1 and not is_settled:
        # A pull request's title may name the culprit where its commits do not.
        is_named = "named" in wanted.evidence and fix.merged_by and _named_by(links, fix.merged_by)
        yield Drop.DUPLICATE if is_named else Lead(fix, "blame")


def _repeats_a_commit(links: Links, fix: Node, culprit: Node) -> bool:
    """Return whether the fix is a merge that brings a commit which names the same culprit."""
    return any(culprit in _named_by(links, node) for node in links.history.brought_by(fix))


def _named_by(links: Links, node: Node) -> set[Node]:
    named = links.claims[node.id].named if node.id in links.claims else ()
    return {link.culprit for link in links.resolve(node, named) if link.culprit and not link.drop}
