"""Read the findings in what a reviewer printed. What cannot be read is a failed call, never zero findings."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from evalkit.models.envelopes import without_envelope
from evalkit.models.model import CallFailed, Reply
from evalkit.models.output import is_blank, without_escapes, without_thinking
from evalkit.persona.records.findings import Changes, Finding
from evalkit.persona.records.silence import says_nothing
from evalkit.persona.review.whole.formats.json_report import JsonObject, JsonReader
from evalkit.persona.review.whole.formats.places import Unreadable, places_in
from evalkit.persona.review.whole.formats.written_review import Written, findings_in_text
from evalkit.persona.review.whole.formats.xml_report import findings_in_xml

# What linters say of a file that they were told to read and did not find.
_NO_FILE = re.compile(r"No such file or directory|No module named \S+ \(fatal\)")

_JSON_START = re.compile(r'\{\s*+"|\[\s*+\{|(?:^|(?<=:))[ \t]*+\[\s*+\](?=[ \t]*+$)', re.MULTILINE)
_OUR_KEY = re.compile(r'"(?:findings|comments|diagnostics|results|runs|path|file|body|message)"\s*+:', re.I)
_PLACE_KEY = re.compile(r'"(?:path|\w*file\w*|runs|findings|comments|issues)"', re.IGNORECASE)
# An empty list under one of these keys is an answer. Under another, amid prose, it may be quoted code.
_ANSWER_KEY = re.compile(r'"(?:findings|comments|runs|diagnostics|Issues|key_issues_to_review)"')
_STRING_OR_COMMA = re.compile(r'"(?:[^"\\]++|\\.)*+"?|,(?=\s*+[}\]])', re.DOTALL)
_ESCAPE = re.compile(r'\\(?:(["\\/bfnrt]|u[0-9a-fA-F]{4})|)')
_MOST_BROKEN = 200  # broken JSON values that are skipped; each costs a pass over the text
_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=JsonObject)


def read_findings(reply: Reply, changes: Changes, clean: Collection[str] = ()) -> list[Finding]:
    """Return the findings in a reply, or raise CallFailed. `clean` lists more answers that mean none.

    `report/sharing.py` knows how these messages quote the answer, and takes that out.
    """
    text = without_envelope(reply.text)
    try:
        found = _read(text, changes, clean, reply.cut_off)
        _require_clear_paths(found, changes)
    except (Unreadable, RecursionError) as cause:
        raise CallFailed(_why_unreadable(cause, text, reply)) from None
    if found and all(_NO_FILE.search(finding.body) and (finding.line or 1) == 1 for finding in found):
        raise CallFailed(
            f"the linter found no file: {found[0].body[:200]!r}. "
            "The repository is in repo/, under --tree, where the commit was found."
        )
    if not found and reply.output and _has_findings(reply.output.stderr.decode(errors="replace"), changes):
        raise CallFailed("the command printed its findings on stderr. Add 2>&1 to it.")
    if reply.complaint and not found:
        raise CallFailed(reply.complaint)
    return found


def _why_unreadable(cause: Exception, text: str, reply: Reply) -> str:
    why = cause if isinstance(cause, Unreadable) else "it nests too deeply"
    quote = cause.quote if isinstance(cause, Unreadable) else ""
    if reply.cut_off:
        why, quote = "it was cut off by the token limit; raise --max-tokens", ""
    says, starts = (" ".join(part[:1000].split())[:200] for part in (quote, text))
    shown = f"It says: {says!r}. " if says else ""
    message = f"no findings can be read from the answer ({why}). {shown}It starts: {starts!r}"
    return f"{message}. Also, {reply.complaint}" if reply.complaint else message


def _require_clear_paths(findings: Collection[Finding], changes: Changes) -> None:
    if unclear := changes.unclear_path(findings):
        raise Unreadable(
            "a path fits several files of the diff; print paths from the repository's root", unclear
        )


def _has_findings(log: str, changes: Changes) -> bool:
    """Return whether a log has a linter's lines on files of the diff, as those of cargo and go vet do."""
    with suppress(Unreadable, RecursionError):
        written = findings_in_text(_unix_lines(without_escapes(log)), changes, ())
        return any(changes.has(finding.path or "") for finding in written.by_linter)
    return False


def _unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _read(text: str, changes: Changes, clean: Collection[str], cut_off: bool) -> list[Finding]:
    if is_blank(text := without_escapes(text).lstrip("\ufeff")):
        return []
    with suppress(ValueError):
        if (whole := _in_whole_json(_DECODER.decode(text), changes)) is not None:
            return whole
        if not says_nothing(text, clean):
            raise Unreadable("it is JSON, but has no findings under a key that evalkit knows")
    if is_blank(text := _unix_lines(without_thinking(text)).strip("\n")):
        raise Unreadable("the model only thought; raise --max-tokens")
    if says_nothing(text, clean):
        return []
    if (in_xml := findings_in_xml(text, changes)) is not None:
        return in_xml
    return _in_text_and_json(text, changes, clean, cut_off)


def _in_whole_json(value: object, changes: Changes) -> list[Finding] | None:
    reader = JsonReader(changes)
    found = reader.findings_in(value)
    if reader.failure and not found:
        raise reader.failure
    return found


def _in_text_and_json(text: str, changes: Changes, clean: Collection[str], cut_off: bool) -> list[Finding]:
    """Read an answer that may have both. Its JSON is the answer, and its prose is then only notes."""
    written, fault = Written([], [], is_clean=False), None
    try:
        # In a cut-off answer the last line is not whole.
        written = findings_in_text(text.rpartition("\n")[0] if cut_off else text, changes, clean)
    except Unreadable as cause:
        fault = cause
    reader, amid_lines = JsonReader(changes), bool(written.findings or fault)
    try:
        values = list(_in_json(text, reader, changes, cut_off=cut_off, amid_lines=amid_lines))
    except Unreadable:
        values = list(_in_json(_mended(text), reader, changes, cut_off=cut_off, amid_lines=amid_lines))
    found = [finding for value in values for finding in value.findings]
    # Beside findings on the diff's files, JSON that is on none of them is quoted code.
    is_quoted = _on_the_diff(written.findings, changes) and not _on_the_diff(found, changes)
    if (found and not is_quoted) or (any(value.is_answer for value in values) and not cut_off):
        taken = {(changes.named(finding.path or ""), finding.line) for finding in found}
        # Another linter may have run in the same command.
        found += [
            line for line in written.by_linter if (changes.named(line.path or ""), line.line) not in taken
        ]
    elif fault:
        raise fault
    elif written.findings:
        return written.findings
    elif cut_off or not written.is_clean:
        raise reader.failure or Unreadable(
            "it has no JSON or XML with findings, and no text that gives a file and a line"
        )
    if reader.failure and not found:
        raise reader.failure
    return found


def _on_the_diff(findings: Collection[Finding], changes: Changes) -> bool:
    return any(finding.path and changes.has(finding.path) for finding in findings)


class _Value(NamedTuple):
    """A JSON value amid text that is about findings."""

    findings: list[Finding]
    is_answer: bool  # it is surely not code that a finding quotes


def _in_json(
    text: str, reader: JsonReader, changes: Changes, *, cut_off: bool, amid_lines: bool
) -> Iterator[_Value]:
    """Yield each JSON value in a text that is about findings.

    `amid_lines` says that the text also names lines. A value that is part of such a remark is quoted code.
    """
    position, broken = 0, 0
    is_stream = text.startswith("{") and text.rstrip().endswith("}")
    while found := _JSON_START.search(text, position):
        start, position = found.start() + len(found[0]) - len(found[0].lstrip()), found.start() + 1
        if amid_lines and _is_in_a_remark(text, start, changes):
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
            if (findings := reader.findings_in(value)) is not None:
                has_key = bool(_ANSWER_KEY.search(text, start, position))
                is_last = not text[position : position + 100].strip("` \n")
                is_empty = (value == [] or has_key) and (is_last or not amid_lines)
                is_ours = isinstance(value, dict) and "findings" in value
                yield _Value(findings, is_ours or is_stream or (is_empty and not findings))


def _is_in_a_remark(text: str, start: int, changes: Changes) -> bool:
    """Return whether the JSON at `start` is indented, or follows a place in the same sentence."""
    earlier, _, line = text[max(start - 2000, 0) : start].rpartition("\n")
    if line:
        is_announced = line.rstrip().endswith(":") and not line[0].isspace()
        return not is_announced or any(places_in(line, changes))
    above = re.sub(r"\n```\w*\Z", "", earlier).rstrip().rpartition("\n")[2]
    return above.endswith(":") and any(places_in(above, changes))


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
