"""Read findings from JSON: our own shape, SARIF 2.1, rdjson, and the shapes of some linters."""

import re
from collections.abc import Iterator
from typing import Any

from evalkit.persona.records.findings import BODY_CHARS, Finding

_LISTS = "findings", "comments", "diagnostics", "results", "issues", "messages"
_PATHS = (
    "path",
    "file",
    "filename",
    "file_path",
    "filePath",
    "location.path",
    "location.file",
    "code_location.absolute_file_path",
)
_STARTS = (
    "start_line",
    "startLine",
    "line_start",
    "line",
    "line_number",
    "lineNumber",
    "location.line",
    "location.range.start.line",
    "location.row",
    "start.line",
    "code_location.line_range.start",
    "location.lines.begin",
    "location.positions.begin.line",
)
_ENDS = "end_line", "endLine", "line_end", "location.range.end.line", "end_location.row", "end.line", "line"
_BODIES = "body", "message", "comment", "text", "description", "extra.message"
_FAILED = re.compile(r"[45]\d\d|error|failed|failure")
_NUMBERS = re.compile(r"L?(\d{1,9})(?:\.0)?(?: *[-–] *L?(\d{1,9}))?")


class Unreadable(Exception):
    """An answer from which no findings can be read. The message says why."""


def findings_in(value: Any) -> list[Finding] | None:
    """Return the findings in a JSON value, or None if the value is about something else."""
    if isinstance(value, dict):
        if _is_failure(value):
            raise Unreadable("it reports an error")
        if isinstance(value.get("runs"), list):
            return _in_sarif(value["runs"])
        if value.keys() in ({"source"}, {"source", "severity"}):  # rdjson leaves an empty list out
            return []
        if not (_lists(value) or (_first(value, _BODIES) and (_first(value, _PATHS) or "body" in value))):
            if _first(value, _PATHS) and _first(value, _STARTS):
                raise Unreadable("a finding has no body")
            return None
        return list(_flattened(value, None))
    if not isinstance(value, list) or (value and not any(map(_is_ours, value))):
        return None
    return [finding for item in value for finding in _flattened(item, None)]


def _is_failure(item: dict[str, Any]) -> bool:
    """Return whether an object reports an error. A linter's "failed" that comes with findings is none."""
    status = str(_first(item, ("status", "statusCode", "status_code", "code"))).lower()
    failed = (
        item.get("error") or item.get("errors") or item.get("success") is False or _FAILED.fullmatch(status)
    )
    return bool(failed and not any(_lists(item)) and not _first(item, _STARTS))


def _holds_a_finding(value: Any) -> bool:
    if isinstance(value, dict):
        return bool(_first(value, _BODIES) and _first(value, _PATHS)) or any(
            map(_holds_a_finding, value.values())
        )
    return isinstance(value, list) and any(map(_holds_a_finding, value))


def _is_ours(item: Any) -> bool:
    return isinstance(item, dict) and bool(_lists(item) or _first(item, (*_BODIES, *_PATHS)))


def _lists(item: dict[str, Any]) -> list[list[Any]]:
    return [item[key] for key in _LISTS if isinstance(item.get(key), list)]


def _flattened(item: Any, path: object) -> Iterator[Finding]:
    """Yield the findings in an object and in its lists. An outer object may name the file for all of them."""
    if not isinstance(item, dict):
        raise Unreadable("a finding is not an object")
    path = _first(item, _PATHS) or path
    is_one = _first(item, _BODIES) and _first(item, _STARTS)
    if not is_one and (lists := _lists(item)):
        if not any(lists) and any(map(_holds_a_finding, item.values())):
            raise Unreadable("its findings stand under an unknown key")
        yield from (finding for items in lists for inner in items for finding in _flattened(inner, path))
    else:
        yield _finding(path, _first(item, _STARTS), _first(item, _ENDS), _first(item, _BODIES))


def _first(item: Any, names: tuple[str, ...]) -> Any:
    """Return the value of the first of these keys that has one. A dot in a key leads into an object."""
    for name in names:
        value = item
        for step in name.split("."):
            value = value.get(step) if isinstance(value, dict) else None
        if value:
            return value
    return None


def _finding(path: object, start: object, end: object, body: object) -> Finding:
    if not (isinstance(body, str) and body.strip()):
        raise Unreadable("a finding has no body")
    if not isinstance(path, str | None):
        raise Unreadable("a finding's path is not text")
    start, end = (start[0], start[-1]) if isinstance(start, list) else (start, end)
    found = (
        _NUMBERS.fullmatch(str(bound).strip())
        for bound in (start, end)
        if isinstance(bound, str | int | float)
    )
    lines = [int(number) for match in found if match for number in match.groups() if number and int(number)]
    return Finding(
        path=_text(path.strip()[:4096]) or None if path else None,
        line=min(lines, default=None),
        end_line=max(lines) if len(set(lines)) > 1 else None,
        body=_text(body.strip()[:BODY_CHARS]),
    )


def _text(text: str) -> str:
    """Return a text that can be stored. JSON can spell half of a surrogate pair, which is replaced."""
    return text.encode(errors="replace").decode()


def _in_sarif(runs: list[Any]) -> list[Finding]:
    try:
        return [finding for run in runs for finding in _in_run(run)]
    except (LookupError, TypeError, AttributeError):
        raise Unreadable("it is not whole SARIF") from None


def _in_run(run: Any) -> Iterator[Finding]:
    """Yield the findings of one SARIF run. A run without a list of results has failed."""
    failed = any(
        invocation.get("executionSuccessful") is False for invocation in run.get("invocations") or ()
    )
    if run.get("results") is None or (failed and not run["results"]):
        raise Unreadable("its SARIF says that the tool failed")
    rules = {rule.get("id"): rule for rule in _first(run, ("tool.driver.rules",)) or ()}
    for result in run["results"]:
        statuses = [suppression.get("status", "accepted") for suppression in result.get("suppressions") or ()]
        is_gone = "accepted" in statuses or result.get("baselineState") == "absent"
        if is_gone or result.get("kind") in ("pass", "notApplicable"):
            continue
        place = (result.get("locations") or [{}])[0].get("physicalLocation") or {}
        file, region = place.get("artifactLocation") or {}, place.get("region") or {}
        if "uri" not in file and "index" in file:
            file = run["artifacts"][file["index"]]["location"]
        text = _message(result["message"], rules.get(result.get("ruleId"), {}))
        yield _finding(file.get("uri"), region.get("startLine"), region.get("endLine"), text)


def _message(message: Any, rule: Any) -> Any:
    text = message.get("text") or message.get("markdown") or rule["messageStrings"][message["id"]]["text"]
    for index, argument in enumerate((message.get("arguments") or ())[:20]):
        text = text.replace(f"{{{index}}}", argument)[:BODY_CHARS]
    return text
