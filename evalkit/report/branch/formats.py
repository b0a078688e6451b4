"""A review of a clone's changes in each of its formats.

Whoever wrote the code may have steered the reviewer's words. So each format keeps them as text for the
program that reads it: a terminal, a CI service, a viewer of SARIF, or a forge that renders Markdown.
"""

import json
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from evalkit import __version__
from evalkit.persona.branch.results import DiffReview, PlacedFinding
from evalkit.report.branch.wording import FAILED, about
from evalkit.terminal import inert, one_line, visible

_TOOL, _RULE = "evalkit", "review"
_SARIF_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
# What Markdown on a forge acts on: HTML, mentions, links, images, references, suggestions, slash commands.
_ACTIVE_MARKDOWN = re.compile(r"[<@]|&#?\w+;|\][(\[:]|://|www\.|```|~~~|[#!]\d|^[ \t]*/", re.MULTILINE)

Json = dict[str, Any]


def as_text(review: DiffReview) -> str:
    """Return the review for a terminal. A finding's text is indented, so it cannot pass for our own lines."""
    blocks = [
        "\n".join([one_line(_place(finding)), *(f"    {line}" for line in _body(finding).splitlines())])
        for finding in review.findings
    ]
    return inert("\n\n".join([*blocks, "\n".join(map(one_line, about(review)))]))


def as_json(review: DiffReview) -> str:
    return _dumped(review.model_dump(mode="json"))


def as_github(review: DiffReview) -> str:
    """Return workflow commands, which GitHub Actions shows as annotations."""
    lines = [
        _workflow_command(
            "warning", _body(finding), file=finding.path, line=finding.line, endLine=finding.end_line
        )
        for finding in review.findings
    ]
    summary = "\n".join(map(one_line, about(review)))
    return "\n".join([*lines, _workflow_command("error" if review.error else "notice", summary)])


def as_sarif(review: DiffReview) -> str:
    """Return a SARIF 2.1.0 log. A failed review has no `results`, since an empty list means a clean one."""
    rule = {
        "id": _RULE,
        "shortDescription": {"text": "A finding of the reviewer"},
        "fullDescription": {"text": _sarif_text(" ".join(map(one_line, about(review))))},
    }
    invocation: Json = {"executionSuccessful": not review.error}
    run: Json = {
        "tool": {"driver": {"name": _TOOL, "version": __version__, "rules": [rule]}},
        "invocations": [invocation],
        "properties": {"measured": review.measured and review.measured.model_dump(mode="json")},
    }
    if review.error:
        invocation["toolExecutionNotifications"] = [{"level": "error", "message": {"text": FAILED}}]
    else:
        run["results"] = [_sarif_result(finding, review.files[0]) for finding in review.findings]
    return _dumped({"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]})


def as_rdjson(review: DiffReview) -> str:
    """Return reviewdog's format. It has no place for the measured figures."""
    failure = [{"message": FAILED, "severity": "ERROR"}] if review.error else []
    diagnostics = [*failure, *map(_diagnostic, review.findings)]
    return _dumped({"source": {"name": _TOOL}, "severity": "WARNING", "diagnostics": diagnostics})


FORMATS: dict[str, Callable[[DiffReview], str]] = {
    "text": as_text,
    "json": as_json,
    "sarif": as_sarif,
    "rdjson": as_rdjson,
    "github": as_github,
}


def _place(finding: PlacedFinding) -> str:
    if not (finding.path and finding.line):
        return finding.path or "The change as a whole"
    return f"{finding.path}:{finding.line}" + (
        f"-{finding.end_line}" if finding.end_line != finding.line else ""
    )


def _body(finding: PlacedFinding) -> str:
    return visible(finding.body.replace("\r\n", "\n"))


def _dumped(value: Json) -> str:
    """Return JSON in ASCII, so that no control character in a text reaches a terminal."""
    return inert(json.dumps(value, indent=2))


def _workflow_command(level: str, message: str, **properties: object) -> str:
    def escaped(text: str, reserved: str = "") -> str:
        return inert(re.sub(f"[%\r\n\u2028\u2029{reserved}]", lambda found: quote(found[0], safe=""), text))

    given = {name: visible(str(value)) for name, value in properties.items() if value} | {"title": _TOOL}
    listed = ",".join(f"{name}={escaped(value, ':,')}" for name, value in given.items())
    return f"::{level} {listed}::{escaped(message)}"


def _sarif_result(finding: PlacedFinding, first_file: str) -> Json:
    """Return a result. GitHub refuses one without a location, so that goes to the first changed file."""
    place: Json = {"artifactLocation": {"uri": quote(finding.path or first_file), "uriBaseId": "%SRCROOT%"}}
    if finding.line:
        place["region"] = {"startLine": finding.line, "endLine": finding.end_line}
    text = _body(finding) if finding.path else f"{_place(finding)}: {_body(finding)}"
    return {
        "ruleId": _RULE,
        "level": "warning",
        "message": {"text": _sarif_text(text)},
        "locations": [{"physicalLocation": place}],
    }


def _sarif_text(text: str) -> str:
    """Escape what SARIF reads in a plain message: `{0}` is a placeholder, and `[text](target)` a link."""
    text = text.replace("{", "{{").replace("}", "}}")
    return re.sub(r"[\\\[\]]", r"\\\g<0>", text) if "](" in text else text


def _diagnostic(finding: PlacedFinding) -> Json:
    """Return a diagnostic. reviewdog posts it as Markdown, so a text that would act there is fenced."""
    text = inert(_body(finding))
    if _ACTIVE_MARKDOWN.search(text):
        fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
        text = f"\n{fence}text\n{text}\n{fence}"
    lines = {"range": {"start": {"line": finding.line}, "end": {"line": finding.end_line}}}
    location = {"location": {"path": finding.path, **(lines if finding.line else {})}}
    return {"message": text, **(location if finding.path else {})}
