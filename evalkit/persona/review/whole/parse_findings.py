"""Read the findings in what a reviewer printed. What cannot be read is a failed call, never zero findings."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

from evalkit.models.model import CallFailed, Reply
from evalkit.models.output import is_blank, without_escapes, without_thinking
from evalkit.persona.records.findings import BODY_CHARS, Changes, Finding
from evalkit.persona.records.silence import says_nothing
from evalkit.persona.review.whole.finding_formats import Unreadable, findings_in

_LINE = re.compile(
    r"""^[ \t]*+(?P<bullet>[-*•]\ ++|\d{1,3}[.)]\ ++)?+(?:[*]*+\[\w{1,12}\][*]*+\ ++)?+[*`]*+
    (?P<path>(?:file:|[A-Za-z]:(?=[\\/]))?+[^:"{}\n`*]{1,500}+)[*`]*+
    :(?P<line>\d{1,9}+)(?:-(?P<end>\d{1,9}+))?+(?::\d{1,9}+(?:[-:]\d{1,9}+)*+(?=[:*` ]|$))?+
    [*`]*+[: \xa0](?:\*\*(?=\ )|`(?=\ ))?+[ \t\xa0]*+(?:[-–—]\ ++)?+(?P<body>\S.*)""",
    re.MULTILINE | re.VERBOSE,
)
# The form that rustc, clippy and ruff print by default: a message, then an arrow to its place.
_ARROW = re.compile(
    r"^(?P<body>\S.*+)\n *+--> (?P<path>[^:\n]{1,500}+):(?P<line>\d{1,9})(?P<end>)(?::\d++)?$", re.MULTILINE
)
_LIKE_A_PATH = re.compile(r"(?=\S*+$)(?!\[).*(?:[/\\]|\.[A-Za-z])")
_HOST = re.compile(r"[\w.-]+\.(?:com|net|org|io|ai|dev|cloud|local|internal):|[\w.-]+:(?:443|8080|11434)$")
_ASIDES = "note:", "help:"  # a compiler's remarks on the finding before
_RUNS_ON = re.compile(r"(?:\n {2,}+(?![-*•] |\d{1,3}[.)] |[^\s:]++:\d)\S.*+)++")  # the rest of a list item
# What linters say of a file that they were told to read and did not find.
_NO_FILE = re.compile(r"No such file or directory|No module named \S+ \(fatal\)")

_JSON_START = re.compile(r'\{\s*+"|\[\s*+\{|(?:^|(?<=:))[ \t]*+\[\s*+\](?=\s*+$)', re.MULTILINE)
_OUR_KEY = re.compile(r'"(?:findings|comments|diagnostics|results|runs|path|file|body|message)"\s*+:')
_PLACE_KEY = re.compile(r'"(?:path|file\w*|runs|findings)"')
_EMPTY_KEY = re.compile(r'"(?:findings|comments|runs|diagnostics)"')
_STRING_OR_COMMA = re.compile(r'"(?:[^"\\]++|\\.)*+"?|,(?=\s*+[}\]])', re.DOTALL)
_ESCAPE = re.compile(r'\\(?:(["\\/bfnrt]|u[0-9a-fA-F]{4})|)')
_MOST_BROKEN = 200  # broken JSON values that are skipped; each costs a pass over the text
_DECODER = json.JSONDecoder(strict=False)


def read_findings(reply: Reply, changes: Changes, clean: Collection[str] = ()) -> list[Finding]:
    """Return the findings in a reply, or raise CallFailed. `clean` lists more answers that mean none."""
    try:
        found = _read(without_escapes(reply.text).lstrip("\ufeff"), changes, clean, reply.cut_off)
    except (Unreadable, RecursionError) as cause:
        why = "it was cut off by the token limit; raise --max-tokens" if reply.cut_off else cause
        start = " ".join(reply.text[:1000].split())[:200]
        raise CallFailed(
            reply.complaint or f"no findings can be read from the answer ({why}). It starts: {start!r}"
        ) from None
    if found and all(_NO_FILE.search(finding.body) and (finding.line or 1) == 1 for finding in found):
        raise CallFailed(
            f"the linter found no file: {found[0].body[:200]!r}. "
            "The repository is in repo/, under --tree, where the commit was found."
        )
    if reply.complaint and not found:
        raise CallFailed(reply.complaint)
    return found


def _read(text: str, changes: Changes, clean: Collection[str], cut_off: bool) -> list[Finding]:
    if is_blank(text):
        return []
    with suppress(ValueError, RecursionError):
        if (whole := findings_in(_DECODER.decode(text))) is not None:
            return whole
    if is_blank(text := without_thinking(text).strip().replace("\r\n", "\n").replace("\r", "\n")):
        raise Unreadable("the model only thought; raise --max-tokens")
    if says_nothing(text, clean):
        return []
    # In a cut-off answer the last line is not whole.
    lines = list(_lines(text.rpartition("\n")[0] if cut_off else text, changes))
    try:
        lists = list(_in_json(text, cut_off=cut_off, amid_lines=bool(lines)))
    except Unreadable:
        lists = list(_in_json(_mended(text), cut_off=cut_off, amid_lines=bool(lines)))
    found = [finding for findings in lists for finding in findings]
    # Beside lines on the diff's files, JSON that is on none of them is quoted code.
    if lines and not any(finding.path and changes.has(finding.path) for finding in found):
        found = lines if not found or any(changes.has(line.path or "") for line in lines) else found
    if not (found or (lists and not cut_off)):
        raise Unreadable("it is not JSON, SARIF, rdjson or path:line: text")
    return found


def _lines(text: str, changes: Changes) -> Iterator[Finding]:
    """Yield the findings that are written as lines of text, such as `path:line: message`."""
    arrows = list(_ARROW.finditer(text)) if "--> " in text else []
    for found in sorted([*arrows, *_LINE.finditer(text)], key=lambda found: found.start()):
        path, line, body = found["path"], int(found["line"]) or None, found["body"].strip()
        is_path = changes.has(path) or (_LIKE_A_PATH.match(path) and not _HOST.match(f"{path}:{line}"))
        if is_path and not body.startswith(_ASIDES):
            if found.groupdict().get("bullet") and (more := _RUNS_ON.match(text, found.end())):
                body += more[0]
            end = int(found["end"]) if found["end"] and line else None
            yield Finding(path=path, line=line, end_line=end, body=body[:BODY_CHARS])


def _in_json(text: str, *, cut_off: bool, amid_lines: bool) -> Iterable[list[Finding]]:
    """Yield the findings of each JSON value in a text that is about findings.

    `amid_lines` says that the text also has a linter's lines. An indented value is then quoted code.
    """
    position, broken = 0, 0
    while found := _JSON_START.search(text, position):
        start, position = found.start() + len(found[0]) - len(found[0].lstrip()), found.start() + 1
        if amid_lines and text[start - 1 : start] not in ("", "\n"):
            continue
        try:
            value, position = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as cause:
            # A cut-off list still has whole findings inside. Any other fault could hide some.
            if (broken := broken + 1) > _MOST_BROKEN or (
                not cut_off and _OUR_KEY.search(text, start, cause.pos)
            ):
                raise Unreadable(f"its JSON is broken at line {cause.lineno}: {cause.msg}") from None
        except (ValueError, RecursionError):
            raise Unreadable("its JSON nests too deeply, or holds an endless number") from None
        else:
            if amid_lines and isinstance(value, dict) and not _PLACE_KEY.search(text, start, position):
                continue
            findings = findings_in(value)
            # In prose, an empty list under another key than the prompt's is more likely quoted code.
            if findings or (
                findings is not None and (value == [] or _EMPTY_KEY.search(text, start, position))
            ):
                yield findings


def _mended(text: str) -> str:
    """Repair the two slips in JSON that lose nothing: a trailing comma, and a lone backslash."""

    def mend(found: re.Match[str]) -> str:
        return (
            ""
            if found[0] == ","
            else _ESCAPE.sub(lambda escape: escape[0] if escape[1] else "\\\\", found[0])
        )

    start = found.start() if (found := _JSON_START.search(text)) else 0
    return text[:start] + _STRING_OR_COMMA.sub(mend, text[start:])
