"""What a commit message says: whether it fixes a defect, and which commits it holds responsible."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_I = re.IGNORECASE

_DEFECT = re.compile(
    r"\b(?:bug(?:s|gy|fix)?|reg+res+(?:ions?|ed|es)|br(?:eaks?|eaking|eakage|oke|oken)|crash\w*|panic\w*"
    r"|seg(?:fault\w*|mentation)|(?:dead|live)lock\w*|hang(?:s|ing)?|freez(?:e|es|ing)|leak\w*|races?"
    r"|(?:over|under)(?:flow|run)\w*|corrupt\w*|incorrect\w*|wrong\w*|fail(?:s|ed|ing|ures?)|faulty|defects?"
    r"|use.after.free|double.free|out.of.(?:bounds|range)|off.by.one|infinite (?:loop|recursion)"
    r"|(?:null|nil)[ -](?:pointer|ptr|deref\w*)|uninitiali[sz]ed|vulnerab\w+|data loss"
    r"|(?:not|n't|no longer|stopped) work\w*"
    r"|(?:caus|rais|throw|trigger)\w* (?:\S+ ){0,3}\W?\w*(?:issue|problem|error|exception)s?)\b",
    _I,
)
_FIX = re.compile(r"(?<![a-z])(?:bug|hot)?fix(?:e[sd]|ing|up)?(?![a-z])", _I)
_FIX_FIRST = re.compile(r"^(?:this )?fix(?:es)?\b", _I | re.MULTILINE)
_REPAIR = re.compile(
    r"(?:^|[:\]] )(?:correct(?:s|ed|ly)?|repair\w*|restore[sd]?|unbreak|properly|add missing)\b", _I
)
_NO_BEHAVIOUR = re.compile(
    r"\b(?:docs?|documentation|docstrings?|readme|changelog|man ?pages?|comments?|typos?|spelling"
    r"|grammar|wording|rst|tests?|testing|ci|lint\w*|flake8|pep ?8|mypy|pyright|typing|type (?:hint|check)\w*"
    r"|annotations?|(?:code|coding) style|indent\w*|white ?space|formatting|warnings?|coverage|nits?"
    r"|examples?|merge conflicts?)\b",
    _I,
)

# A commit's id or a pull request's number, alone or in its address, with the subject that may follow an id.
_REFERENCE = re.compile(
    r"(?:https?://[^\s/]+/(?P<project>\S{1,200}?)/(?:-/)?"
    r"(?:commits?/(?:\?id=)?(?P<linked_id>[0-9a-f]{7,64})|(?:pull|merge_requests)/(?P<linked_pull>\d{1,9}))"
    r"|(?<![\w/@#.-])(?P<id>[0-9a-f]{6,64})"
    r"|(?:(?<![\w/])[#!]|\b(?:PR|MR|GH|pull request)[ -]?[#!]?)(?P<pull>\d{1,9}))\b",
    _I,
)
_SUBJECT = re.compile(
    r"""[`:,]?\s*(?:\(\s*["“'](?P<both>.{1,300}?)["”']\s*\)|["“](?P<quotes>.{1,300}?)["”]"""
    r"""|\((?P<brackets>(?:[^()]|\([^()]*\)){1,300}?)(?:, \d{4}-\d\d-\d\d)?\))""",
    re.DOTALL,
)
_FILLER = (
    r"(?:(?:the|my|our|a|previous|earlier|recent|commits?|changes?(?:\s+in)?|patch|PR|pull request)\s+)*"
)
_OPENING = rf"[\s:]*{_FILLER}[\s:(`\[<]*$"
_LABEL = re.compile(
    r"^[ \t*-]*(?:fix(?:es)?|(?:regressed|introduced|broken|caused)[- ](?:by|in)(?=:)|regression-of)\b"
    + _OPENING,
    _I | re.MULTILINE,
)
_BLAMING = re.compile(
    r"\b(?:(?:reg+res+(?:ions?|ed)|broke|broken|breakage|bugs?|fallout)\s+(?:from|in|by|since|with|after|of)"
    rf"|bisected\s+to|fix(?:e[sd]|up)?(?:\s+for)?(?=\s+(?:commit\s+)?[0-9a-f]*$)){_OPENING}",
    _I,
)
_ORIGIN = re.compile(rf"\b(?:(?:re-?)?introduced|caused)\s+(?:in|by|with|via){_OPENING}", _I)
_BARE_ORIGIN = re.compile(r"^\W*(?:(?:this|it)\s+(?:was|is|got)\s+)?(?:\w+ly\s+)?(?:introduced|caused)\b", _I)
_TROUBLE = re.compile(r"(?:issue|problem|error|exception|mistake|oversight|typo)s?\b", _I)
_SINCE = re.compile(rf"\bsince{_OPENING}", _I)
_BLAMED = re.compile(
    r"[`)\],]*\s+(?:(?:has|had|which|\w+ly)\s+)*(?:broke|breaks|regressed"
    r"|(?:(?:re-?)?introduce[ds]|cause[ds])\s+(?P<what>(?:\S+\s+){0,3}\S+))",
    _I,
)
_AND = re.compile(rf"[\s,)`]*(?:and\s+|&\s*)?{_FILLER}[(`]*", _I)
_SENTENCE_END = re.compile(r"[.!?]\s|\n\s*\n")
_REVERTS = re.compile(rf"\breverts?{_OPENING}", _I)
_REVERT_SUBJECT = re.compile(r"""revert:?\s+["“](?P<subject>.+)["”]""", _I)
_QUOTED = re.compile(r"""["“][^\n]*["”]""")

_TRAILER = re.compile(
    r"\s*(?:[a-z]+(?:-[a-z]+){0,4}-(?:by|id|on|to)|changelog-\w+|fixes|fixed|closes|resolves|implements|cc|link"
    r"|refs?|references?|see-also|(?:introduced|broken|regressed)-in|regression-of) ?:"
    r"|\s*\(cherry[ -]picked from |\s*-{3,}\s*$|see merge request ",
    _I,
)
_LAST_TRAILER = re.compile(r"[A-Z]\w*(?:-\w+)+: |[A-Za-z]+: +\S+$")


class Mention(NamedTuple):
    """A commit or a pull request, as a message refers to it."""

    id: str = ""  # it may be abbreviated
    subject: str = ""
    pull: int | None = None
    project: str = ""  # the repository's path, if the mention is an address


class Claims(NamedTuple):
    """All that mining takes from one message."""

    named: tuple[Mention, ...]
    reverted: tuple[Mention, ...]
    gives_defect: bool  # as a revert, it says what was wrong
    is_fix: bool  # its subject says that it repairs behaviour


def read_claims(message: str) -> Claims:
    """Return what the message says. Lines such as `Fixes: ID` outrank the prose around them."""
    subject = message.partition("\n")[0]
    labelled, in_prose, reverted = list[Mention](), list[Mention](), list[Mention]()
    # The subject of a reverted commit speaks for that commit, so nothing in it counts here.
    revert = _REVERT_SUBJECT.match(subject)
    group, last_end = None, 0
    for mention, start, end in _mentions(message, revert.end() if revert else 0):
        before = message[max(start - 200, 0) : start]
        if group is not None and _AND.fullmatch(message, last_end, start):
            pass  # "A and B": what was said of the first holds for this one
        elif _REVERTS.search(before):
            group = reverted
        elif _is_labelled(mention, before):
            group = labelled
        else:
            group = in_prose if _is_blamed(mention, before, message[end : end + 200]) else None
        if group is not None:
            group.append(mention)
        last_end = end
    if revert:
        only = reverted[0] if len(reverted) == 1 else Mention()
        reverted = reverted if len(reverted) > 1 else [only._replace(subject=revert["subject"])]
    is_reapplied = revert and _REVERT_SUBJECT.match(revert["subject"])
    own_words = _QUOTED.sub("", without_trailers(message)) if reverted and not is_reapplied else ""
    return Claims(
        named=tuple(dict.fromkeys(labelled or in_prose)),
        reverted=tuple(dict.fromkeys(reverted)),
        gives_defect=any(pattern.search(own_words) for pattern in (_DEFECT, _FIX_FIRST)),
        is_fix=not revert and says_fix(subject),
    )


def says_fix(subject: str) -> bool:
    """Return whether a subject says that it repairs something other than docs, tests or lint."""
    repairs = _FIX.search(subject) or _DEFECT.search(subject) or _REPAIR.search(subject)
    return bool(repairs) and not _NO_BEHAVIOUR.search(subject)


def without_trailers(message: str) -> str:
    """Return the message without `Fixes:`, `Signed-off-by:` and the like, wherever they stand."""
    subject, *lines = message.split("\n")
    kept, trailer = list[str](), ""
    for line in lines:
        is_wrapped = line[:1].isspace() or trailer.count('("') > trailer.count('")')
        if _TRAILER.match(line):
            trailer = line
        elif trailer and is_wrapped and line.strip():
            trailer += line
        else:
            kept.append(line.rstrip())
            trailer = ""
    while kept and (not kept[-1] or _LAST_TRAILER.match(kept[-1])):
        kept.pop()
    return re.sub(r"\n{3,}", "\n\n", "\n".join([subject, *kept]))


def _mentions(message: str, start: int) -> Iterator[tuple[Mention, int, int]]:
    """Yield each mention with its start and its end. One inside a quoted subject does not count."""
    end = start
    while found := _REFERENCE.search(message, end):
        end, project = found.end(), found["project"] or ""
        if number := found["pull"] or found["linked_pull"]:
            yield Mention(pull=int(number), project=project), found.start(), end
            continue
        if quoted := _SUBJECT.match(message, end):
            subject, end = quoted["both"] or quoted["quotes"] or quoted["brackets"], quoted.end()
        else:
            subject = message[end : end + 300].partition("\n")[0].strip(' :("')
        commit = (found["id"] or found["linked_id"]).lower()
        yield Mention(commit, subject, project=project), found.start(), end


def _is_labelled(mention: Mention, before: str) -> bool:
    """Return whether a line starts by naming this culprit. `Fixes #12` closes an issue, and names none."""
    label = _LABEL.search(before, before.rfind("\n", 0, len(before.rstrip())) + 1)
    if not label or label.end() < len(before):
        return False
    return not (_FIX.search(label[0]) and (mention.pull or _is_number(mention)))


def _is_blamed(mention: Mention, before: str, after: str) -> bool:
    """Return whether the sentence around a mention says that it brought a defect."""
    lead, rest = _SENTENCE_END.split(before)[-1], _SENTENCE_END.split(after)[0]
    if blaming := _BLAMING.search(lead):
        return not (_FIX.match(blaming[0]) and (mention.pull or _is_number(mention)))
    if blamed := _BLAMED.match(rest):
        return not blamed["what"] or bool(_DEFECT.search(blamed[0]) or _TROUBLE.search(blamed[0]))
    if _ORIGIN.search(lead):  # a helper is introduced too
        return any(pattern.search(lead) for pattern in (_DEFECT, _TROUBLE, _FIX, _BARE_ORIGIN))
    return bool(_SINCE.search(lead) and _DEFECT.search(f"{lead} {rest}"))


def _is_number(mention: Mention) -> bool:
    """Return whether a mention is more likely a tracker's number than the start of an id."""
    return mention.id.isdecimal() and len(mention.id) < 7
