"""Read the findings in SARIF 2.1."""

import re
from collections.abc import Iterator
from typing import Any

from evalkit.persona.records.findings import BODY_CHARS, Changes, Finding
from evalkit.persona.review.whole.formats.places import Place, Unreadable, finding_at, read_lines

_MOST_BASES = 20  # in a chain, which may be a circle
_NOT_FOUND = re.compile(r"no such file|not found|does not exist", re.IGNORECASE)


def require_no_error(message: str, path: str | None, changes: Changes) -> None:
    """Raise Unreadable for a tool's own error, unless it only kept the tool from a file outside the diff.

    Most repositories have a file that some linter cannot parse.
    """
    if not path or changes.has(path) or _NOT_FOUND.search(message):
        raise Unreadable("the tool reports an error of its own", f"{path}: {message}" if path else message)


def findings_in_sarif(runs: list[Any], changes: Changes) -> list[Finding]:
    """Return the findings of all runs, without those that are suppressed, gone or passed."""
    try:
        return [finding for run in runs for finding in _in_run(run, changes)]
    except (LookupError, TypeError, AttributeError):
        raise Unreadable("it is not whole SARIF") from None


def _in_run(run: Any, changes: Changes) -> Iterator[Finding]:
    _require_success(run, changes)
    rules = {rule.get("id"): rule for tool in _components(run) for rule in tool.get("rules") or ()}
    for result in run.get("results") or ():
        statuses = [suppression.get("status", "accepted") for suppression in result.get("suppressions") or ()]
        is_gone = "accepted" in statuses or result.get("baselineState") == "absent"
        if not (is_gone or result.get("kind") in ("pass", "notApplicable")):
            yield finding_at(_place(result, run, changes), _message(result, run, rules))


def _require_success(run: Any, changes: Changes) -> None:
    """Refuse a run that failed. One without a list of results must say that it succeeded."""
    invocations = run.get("invocations") or ()
    for invocation in invocations:
        for kind in ("toolConfigurationNotifications", "toolExecutionNotifications"):
            for note in invocation.get(kind) or ():
                if note.get("level") == "error":
                    said = note.get("message", {}).get("text", "")
                    require_no_error(said, _place(note, run, changes).path, changes)
    outcomes = {invocation.get("executionSuccessful") for invocation in invocations}
    if False in outcomes and not run.get("results"):
        raise Unreadable("its SARIF says that the tool failed")
    if run.get("results") is None and True not in outcomes:
        raise Unreadable("its SARIF has no results, and does not say that the tool ran to its end")


def _components(run: Any) -> list[Any]:
    tool = run.get("tool") or {}
    return [tool.get("driver") or {}, *(tool.get("extensions") or ())]


def _place(result: Any, run: Any, changes: Changes) -> Place:
    physical = (result.get("locations") or [{}])[0].get("physicalLocation") or {}
    file, region = (
        physical.get("artifactLocation") or result.get("analysisTarget") or {},
        physical.get("region"),
    )
    if "uri" not in file and "index" in file:
        file = run["artifacts"][file["index"]]["location"]
    lines = read_lines([region.get("startLine"), region.get("endLine")]) if region else ()
    return Place(_path(file, run, changes) if file.get("uri") else None, lines)


def _path(file: Any, run: Any, changes: Changes) -> str:
    """Return a file's URI joined to its bases (section 3.4.4). A base that is not given is the root."""
    own: str = file["uri"]
    joined = own
    for _ in range(_MOST_BASES):
        file = (run.get("originalUriBaseIds") or {}).get(file.get("uriBaseId")) or {}
        if not file.get("uri") or re.match(r"/|[A-Za-z]+:", joined):
            break
        joined = f"{file['uri'].removesuffix('/')}/{joined}"
    # The root is not below the base, so `tests/a.py` under any base is not the diff's `a.py`.
    is_cut = changes.has(joined) and changes.named(joined).count("/") < own.removeprefix("./").count("/")
    return own if is_cut else joined


def _message(result: Any, run: Any, rules: dict[str, Any]) -> str:
    message = result["message"]
    if not (text := message.get("text") or message.get("markdown")):
        reference = result.get("rule") or {}
        component = _components(run)[1 + (reference.get("toolComponent") or {}).get("index", -1)]
        index = result.get("ruleIndex", reference.get("index", -1))
        rule = (
            component["rules"][index] if index >= 0 else rules.get(result.get("ruleId", reference.get("id")))
        )
        strings = (component.get("globalMessageStrings") or {}) | ((rule or {}).get("messageStrings") or {})
        text = strings[message["id"]]["text"]
    for index, argument in enumerate((message.get("arguments") or ())[:20]):
        text = text.replace(f"{{{index}}}", argument)[:BODY_CHARS]
    return str(text.strip())
