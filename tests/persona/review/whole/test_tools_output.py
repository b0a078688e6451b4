"""Two findings, as each tool or model writes them. Both must keep their place, their concern and no more."""

import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.models.model import CallFailed, Output, Reply
from evalkit.persona.records.findings import Changes
from evalkit.persona.records.lines import FilePatch
from evalkit.persona.review.whole.parse_findings import read_findings

A, B = "store/load.py", "store/cache.py"
FILES = A, B, "api/main.py", "web/main.py", "app/(shop)/[id]/page.tsx"
CHANGES = Changes([FilePatch(path=path, patch="") for path in FILES])
BOTH = (A, 12, "It leaks."), (B, 40, "It hangs.")


def read(printed, **reply):
    text = printed if isinstance(printed, str) else json.dumps(printed, indent=1)
    return CHANGES.placed_together(read_findings(Reply(text=text, **reply), CHANGES))


def each(make):
    return [make(*finding) for finding in BOTH]


def lines(template, between="\n"):
    """Fill in a template once for each finding: `{p}` is its path, `{n}` its line, and `{t}` its text."""
    return between.join(template.format(p=p, n=n, t=t, i=i) for i, (p, n, t) in enumerate(BOTH, 1))


def jsonl(*values):
    return "\n".join(map(json.dumps, values))


def sarif(results=(), **run):
    return {"version": "2.1.0", "runs": [{"tool": {"driver": {}}, "results": list(results), **run}]}


def at(uri, line=1, **file):
    return [{"physicalLocation": {"artifactLocation": {"uri": uri, **file}, "region": {"startLine": line}}}]


def notified(level, text, **note):
    notes = [{"level": level, "message": {"text": text}, **note}]
    return sarif(invocations=[{"executionSuccessful": True, "toolConfigurationNotifications": notes}])


def cargo(text, *spans):
    return {"reason": "compiler-message", "package_id": "c", "message": {"message": text, "spans": spans}}


OURS = each(lambda p, n, t: {"path": p, "line": n, "body": t})
CARGO_END = {"reason": "compiler-artifact", "package_id": "c"}, {"reason": "build-finished", "success": True}

JSON = {
    "a title and a body": each(lambda p, n, t: {"title": t, "body": "Mend it.", "file": p, "line": n}),
    "an explanation": each(lambda p, n, t: {"issue": "Bad", "explanation": t, "File": p, "LineNumber": n}),
    "the line in the path": each(lambda p, n, t: {"file": f"{p}:{n}-{n + 2}", "body": t}),
    "a location as text": each(lambda p, n, t: {"location": f"{p}#L{n}", "body": t}),
    "the place in the body": each(lambda p, n, t: {"body": f"{p}:{n}: {t}"}),
    "a location in words": each(lambda p, n, t: {"file": p, "location": f"f(), line {n}", "body": t}),
    "a report with a size": {"summary": "Hm.", "lines": 120, "findings": OURS},
    "a key of its own": each(
        lambda p, n, t: {
            "file": p,
            "line": n,
            "title": "Bad",
            "scenario": f"Run it. {t}",
            "code": "a b c leaks",
        }
    ),
    "several lines": each(lambda p, n, t: {"path": p, "line": f"{n}, {n + 3}", "body": t}),
    "lines in words": each(lambda p, n, t: {"path": p, "lines": f"lines {n} to {n + 3}", "body": t}),
    "a line and a column": each(lambda p, n, t: {"path": p, "line": f"{n}:3", "body": t}),
    "a range": each(lambda p, n, t: {"path": p, "line_range": {"start": n, "end": n + 1}, "body": t}),
    "short paths": each(lambda p, n, t: {"path": p.removeprefix("store/"), "line": n, "body": t}),
    "by file": {p: [{"line": n, "message": t}] for p, n, t in BOTH},
    "two lists": {"summary": "Hm.", "findings": OURS[:1], "nits": OURS[1:], "suggestions": ["Smile."]},
    "bandit": {
        "errors": [{"filename": "./old.py", "reason": "syntax error while parsing AST from file"}],
        "metrics": {A: {"loc": 4}},
        "results": each(
            lambda p, n, t: {"filename": p, "issue_text": t, "line_number": n, "line_range": [n]}
        ),
    },
    "cargo": jsonl(
        *each(
            lambda p, n, t: cargo(
                t,
                {"file_name": "x.rs", "line_start": 1},
                {"file_name": p, "line_start": n, "is_primary": True},
            )
        ),
        cargo("aborting due to 2 previous errors"),
        {"reason": "build-finished", "success": False},
    ),
    "Code Climate": each(lambda p, n, t: {"description": t, "location": {"path": p, "lines": {"begin": n}}}),
    "gitleaks": each(
        lambda p, n, t: {"Description": t, "File": p, "StartLine": n, "Entropy": 0, "Message": "leaks, hangs"}
    ),
    "golangci-lint": json.dumps(
        {
            "Issues": each(lambda p, n, t: {"FromLinter": "x", "Text": t, "Pos": {"Filename": p, "Line": n}}),
            "Report": {"Warnings": [{"Tag": "runner", "Text": "old"}], "Linters": [{"Name": "x"}]},
        }
    )
    + "\n2 issues:\n* x: 2\n",
    "hadolint": each(
        lambda p, n, t: {"code": "DL3008", "file": p, "level": "error", "line": n, "message": t}
    ),
    "PR-Agent": {
        "review": {
            "security_concerns": "No",
            "key_issues_to_review": each(
                lambda p, n, t: {
                    "relevant_file": f"{p}\n",
                    "issue_header": "Possible Bug\n",
                    "issue_content": t,
                    "start_line": n,
                    "end_line": n,
                }
            ),
        },
        "usage": {"total_tokens": 9},
    },
    "PHPStan": {"files": {p: {"errors": 1, "messages": [{"message": t, "line": n}]} for p, n, t in BOTH}},
    "pyright, which counts from 0": {
        "generalDiagnostics": each(
            lambda p, n, t: {"file": p, "message": t, "range": {"start": {"line": n - 1, "character": 0}}}
        ),
        "summary": {"errorCount": 2},
    },
    "RuboCop": {
        "files": [
            {"path": "ok.rb", "offenses": []},
            *each(
                lambda p, n, t: {
                    "path": p,
                    "offenses": [{"cop_name": "x", "message": t, "location": {"line": n}}],
                }
            ),
        ]
    },
    "semgrep": {
        "results": each(lambda p, n, t: {"path": p, "start": {"line": n}, "extra": {"message": t}}),
        "errors": [{"level": "warn", "message": "Syntax error", "path": A}],
    },
    "trivy": {
        "ArtifactName": ".",
        "Results": [
            {"Target": "go.mod", "Class": "lang-pkgs"},
            *each(
                lambda p, n, t: {
                    "Target": p,
                    "Class": "config",
                    "Misconfigurations": [
                        {"Title": t, "Message": "Set it.", "CauseMetadata": {"StartLine": n}}
                    ],
                }
            ),
        ],
    },
    "SARIF with bases": sarif(
        each(lambda p, n, t: {"message": {"text": t}, "locations": at(p[6:], n, uriBaseId="S")}),
        originalUriBaseIds={"S": {"uri": "store/", "uriBaseId": "R"}, "R": {"uri": "file:///ci/"}},
    ),
    "SARIF by ruleIndex": sarif(
        [{"ruleIndex": i, "message": {"id": "m"}, "locations": at(p, n)} for i, (p, n, _) in enumerate(BOTH)],
        tool={"driver": {"rules": each(lambda p, n, t: {"messageStrings": {"m": {"text": t}}})}},
    ),
    "claude": {"type": "result", "is_error": False, "result": lines("- {p}:{n}: {t}")},
    "after notes": f"- api/main.py:3 is in order.\n\nSo: {json.dumps({'findings': OURS})}",
    "and another linter": f"{B}:40:1: It hangs.\n{json.dumps(OURS[:1])}",
}

TEXT = {
    "tsc": lines("{p}({n},3): error TS2322: Bad type.\n  {t}"),
    "tsc --pretty": lines("{p}:{n}:3 - error TS1: {t}\n\n{n} x = y\n   ~\n\n") + f"Found 2 errors in {A}:12",
    "Maven": lines("[ERROR] /ci/{p}:[{n},3] {t}"),
    "pyright": lines("/ci/{p}\n  /ci/{p}:{n}:5 - error: {t}") + "\n2 errors, 0 warnings, 0 informations",
    "ESLint": lines("\n/ci/{p}\n  {n}:5  error  {t}  no-undef") + "\n\n✖ 2 problems (2 errors, 0 warnings)",
    "with source lines": lines("{p}:{n}:1: E1 {t}\nleaks = hangs\n^^^"),
    "shellcheck": lines("\nIn {p} line {n}:\necho $1\n     ^-- SC2086 (info): {t}\n\nDid you mean:\necho\n"),
    "shellcheck's notes": lines("{p}:{n}:6: note: {t} [SC2086]"),
    "bandit": lines(
        ">> Issue: [B1:x] {t}\n   Severity: Low\n   Location: {p}:{n}:0\n1\tleaks, hangs\n\n----"
    ),
    "GitHub annotations": lines("::warning title=x,file={p},line={n},col=1::First%0A{t}"),
    "Checkstyle": "<?xml version='1.0'?>\n<checkstyle>"
    + lines("<file name='{p}'><error line='{n}' message='{t}'/></file>")
    + "</checkstyle>",
    "JUnit": "<testsuites>"
    + lines(
        "<testsuite name='{p}'><testcase name='{p}:{n}:2'><failure message='{t}'/></testcase></testsuite>"
    )
    + "</testsuites>",
    "Codex": "It leaks and hangs.\n\nFull review comments:\n\n"
    + lines("- [P1] Mend — /ci/{p}:{n}-{n}\n  {t}\n"),
    "CodeRabbit": "Reviewing\n\n"
    + lines("=====\nFile: {p}\nLine: {n} to 50\nType: potential_issue\n\nComment:\nMend it.\n\n{t}\n")
    + "\nReview completed ✔",
    "Gemini CLI": "# Change summary: adds a store\n\n"
    + lines("## File: {p}\n### L{n}: [HIGH] Mend it.\n\n{t}\n\nSuggested change:\n```\n- a\n+ b\n```\n"),
    "an explanation below": "Two things:\n\n" + lines("{i}. **{p}:{n}** — Resources\n\n   {t}\n"),
    "an unindented explanation": lines("{i}. **{p}:{n}** — Resources\n\n{t}\n"),
    "an explanation on the next line": lines("{p}:{n}: Resources\n{t}"),
    "a paragraph below a line": lines("{p}:{n}: Resources\n\n{t}\n"),
    "only the place on a line": lines("{p}:{n}\n{t}"),
    "a title above the place": lines("{t}\n{p}:{n}\nMend it.\n"),
    "a bold place": lines("**`{p}:{n}`**\n\n{t}\n"),
    "a bold title": lines("**{i}. {t}** (`{p}:{n}`)\nMend it.\n"),
    "a numbered title": lines("{i}. **{t}**\n\n`{p}:{n}` is wrong.\n"),
    "one item in another form": f"- `{A}:12` - It leaks.\n- **HIGH — {B}:40 — Locks.** It hangs.",
    "places in words": f"- In {A}, line 12: It leaks.\n- It hangs. See line 40 of `{B}`.",
    "file and line apart": lines("- `{p}`: {t} That is on line {n}."),
    "links": lines("- [x.py:{n}](https://github.com/o/r/blob/0ab/{p}#L{n}-L50): {t}"),
    "a link below": "Found 2 issues:\n\n" + lines("{i}. {t}\n\nhttps://github.com/o/r/blob/0ab/{p}#L{n}\n"),
    "sub-items": lines("{i}. **Resources**\n   - **File:** `{p}`\n   - **Line:** {n}\n   - **Issue:** {t}"),
    "headings with places": "# Review\n\n" + lines("## {i}. Resources (`{p}:{n}`)\n\n{t}\n"),
    "headings with fields": "## Findings\n"
    + lines("### {t}\n\n- **Location:** `{p}:{n}`\n- **Fix:** Mend.\n"),
    "headings with prose": lines("### {t}\n\nThe code at `{p}:{n}` is wrong.\n"),
    "headings for severity": lines("### [critical]\n**File**: {p}\n**Line(s)**: {n}\n**Issue**: {t}\n"),
    "headings for files": lines("## `{p}`\n\n- Line {n}: {t}\n"),
    "sections": lines("<details>\n<summary>{t}</summary>\n\n**File:** {p}:{n}\n\n</details>\n"),
    "a field that goes on": lines("- File: {p}:{n} — {t}"),
    "top-level headings": lines("# {t}\nAt {p}:{n} it is wrong."),
    "open questions": lines("**{t}**\n{p} @ {n}\n") + "\n**Open questions**\n- Is it shared?",
    "YAML": "findings:\n" + lines("- path: {p}\n  line: {n}\n  body: {t}"),
    "a table": "| # | File | Line | Issue |\n|---|---|---|---|\n" + lines("| {i} | `{p}` | {n} | {t} |"),
    "a table with places": "Severity | Where | What\n--- | --- | ---\n" + lines("High | {p}:{n} | {t}"),
    "a table and details": "| Where | What |\n|-|-|\n"
    + lines("| {p}:{n} | Bad |")
    + lines("\n\n### {p}:{n}\n{t}"),
    "all in a fence": "Here they are:\n```\n" + lines("{p}:{n}: {t}") + "\n```",
    "praise and a recap": "## Strengths\n- api/main.py:3 is neat.\n\n## Issues\n"
    + lines("- {p}:{n}: {t}")
    + f"\n\n## Security\nNo issues found.\n\n## Summary\n- Mend {A}:12 first.\n- Then merge.",
    "a line that is fine": "- api/main.py:3: Looks good.\n" + lines("- {p}:{n}: {t}"),
    "quoted output": f"- {A}:12: It leaks.\n  ```\n  api/main.py:3: in run\n  ```\n- {B}:40: It hangs.",
    "a quoted empty list": f"- {A}:12: It leaks.\n- {B}:40: It hangs. Return:\n```json\n[]\n```",
}
FORMS = {f"JSON: {name}": printed for name, printed in JSON.items()} | TEXT


@pytest.mark.parametrize("form", FORMS)
def test_each_finding_keeps_its_place_and_its_own_concern(form):
    found = read(FORMS[form])
    assert [(f.path, f.line, "leaks" in f.body, "hangs" in f.body) for f in found] == [
        (A, 12, True, False),
        (B, 40, False, True),
    ]


@pytest.mark.parametrize(
    "form",
    ["full", "concise", "grouped", "json", "json-lines", "junit", "github", "gitlab", "azure", "sarif"],
)
def test_ruff_is_read_in_every_format(form, tmp_path):
    (tmp_path / "store").mkdir()
    (tmp_path / A).write_text("x = 1\nimport os\n")
    argv = [
        sys.executable,
        "-m",
        "ruff",
        "check",
        "--isolated",
        "-n",
        "--select=F",
        f"--output-format={form}",
    ]
    (found,) = read(subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True).stdout)
    assert (found.path, found.line) == (A, 2)
    assert "`os` imported but unused" in found.body


@pytest.mark.parametrize(
    ("text", "second"),
    [
        (f"- {A}:12: It leaks.\n- No test covers this.", (None, "No test covers this.")),
        (f"- {A}:12: It leaks.\n- `{B}` has no test.", (B, f"`{B}` has no test.")),
        (f"### Leak at {A}:12\nClose it.\n### No test\nAdd one.", (None, "No test\nAdd one.")),
        (f"## Major\n- {A}:12: It leaks.\n## Minor\n- Add a test.", (None, "Add a test.")),
        (f"{A}:12: error: It leaks.\n\n{B}: error: Found twice.", (B, f"{B}: error: Found twice.")),
        (f"{A}:12: error: It leaks.\n{B}: error: Found twice.", (B, f"{B}: error: Found twice.")),
    ],
)
def test_a_finding_without_a_line_is_kept_beside_the_others(text, second):
    assert [(found.path, found.body) for found in read(text)][1:] == [second]


def test_one_concern_at_several_places_is_said_at_each():
    found = read(f"### Handles leak\n\n- {A}:12: in load\n- {B}:40: in evict")
    assert [finding.body for finding in found] == ["Handles leak\n\nin load", "Handles leak\n\nin evict"]


def test_a_path_may_have_brackets_and_a_text_may_open_with_a_number():
    (found,) = read(f"- {FILES[-1]}:7 - 500 retries are too many.")
    assert (found.path, found.lines, found.body) == (FILES[-1], (7, 7), "500 retries are too many.")


def test_coderabbit_s_events_give_a_finding_for_a_file():
    finding = {"type": "finding", "fileName": A, "codegenInstructions": "It leaks.", "suggestions": ["x"]}
    (found,) = read(jsonl({"type": "status", "message": "Reviewing"}, finding, {"type": "complete"}))
    assert (found.path, found.body) == (A, "It leaks.")


NOTES = f"- `{A}:12` - closed by the caller.\n- `{B}:40` - the same order everywhere.\n"


@pytest.mark.parametrize(
    "printed",
    [
        NOTES + '\n```json\n{"findings": []}\n```\nThat is all.',
        NOTES + '\nResult: {"findings": []}',
        NOTES + "\n```json\n[]\n```",
        '{"findings": []}\n\n' + NOTES,
        f"What I checked:\n\n{NOTES}\nNo issues found.",
        "0 issues.",
        '{"Issues": null, "Report": {"Linters": []}}\n0 issues.',
        "\n------\nYour code has been rated at 10.00/10\n",
        "0 errors, 0 warnings, 0 informations ",
        "Inspecting 3 files\n...\n\n3 files inspected, no offenses detected",
        "Test results:\n\tNo issues identified.\n\nCode scanned:\nFiles skipped (0):",
        "<checkstyle version='5.0'></checkstyle>",
        "<testsuites><testsuite name='x'><testcase name='ok'/></testsuite></testsuites>",
        {"results": [], "errors": [{"level": "warn", "message": "Timeout", "path": A}]},
        {"SchemaVersion": 2, "ArtifactName": "."},
        {"review": {"key_issues_to_review": [], "security_concerns": "No"}},
        [{"filePath": A, "messages": [], "suppressedMessages": [{"line": 1, "message": "x"}]}],
        jsonl(*CARGO_END),
        {"runs": [{"invocations": [{"executionSuccessful": True}]}]},
        notified("warning", "Timeout"),
        notified("error", "syntax error", locations=at("old.py")),
    ],
    ids=lambda printed: str(printed)[-40:],
)
def test_a_clean_run_has_no_finding(printed):
    assert read(printed) == []


@pytest.mark.parametrize(
    ("printed", "cause"),
    [
        (notified("error", "No such file or directory", locations=at("missing")), "of its own.*No such file"),
        (notified("error", "syntax error", locations=at(A)), "of its own.*syntax error"),
        (
            {"errors": [{"filename": "x", "reason": "No such file"}], "results": []},
            "of its own.*No such file",
        ),
        ({"errors": [{"level": "error", "message": "Bad rule"}], "results": OURS}, "of its own.*Bad rule"),
        ({"Issues": [], "Report": {"Error": "no go files"}}, "reports an error.*no go files"),
        ("level=error msg=timeout\n0 issues.", "no text that gives a file"),
        (jsonl(CARGO_END[0], {"reason": "build-finished", "success": False}), "reports an error"),
        (jsonl(OURS[0], {"type": "error", "message": "rate limit"}), "reports an error.*rate limit"),
        ({"verdict": "fine", "score": 3}, "it is JSON, but"),
        ({"findings": OURS[:1], "afterthoughts": OURS[1:]}, "unknown key.*afterthoughts"),
        ([{"spot": A, "body": "It leaks."}], "file stands under an unknown key.*spot"),
        ([{"path": A, "at_line": 12, "body": "It leaks."}], "line stands under an unknown key.*at_line"),
        ([{"path": A, "line": "@@ -1,2 +3,4 @@", "body": "It leaks."}], "line is not a number"),
        ([{"path": "main.py", "line": 1, "body": "It leaks."}], "fits several files.*main.py"),
        (f"- {A}:12: It leaks.\n\nBesides, {B}:40 hangs.", "names a line outside.*Besides"),
        (f"I read {A}:12, and it is in order.", "names a line outside"),
        (NOTES + "\nNo issues found.", "then says that it found nothing"),
        ("Changes:\n- adds a store\n- drops the cache", "no text that gives a file"),
        ("<checkstyle><file name='a'>", "XML is broken"),
        ("<?xml version='1.0'?><results/>", "it is XML, but"),
        (
            {"type": "result", "subtype": "error_max_turns", "is_error": True},
            "did not finish.*error_max_turns",
        ),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_what_cannot_be_read_fails_with_its_true_cause(printed, cause):
    with pytest.raises(CallFailed, match=cause):
        read(printed)


def test_exit_1_does_not_hide_why_the_answer_cannot_be_read():
    with pytest.raises(CallFailed, match=r"it is JSON, but.*exit code 1"):
        read({"hits": 3}, complaint="exit code 1")


def test_findings_on_stderr_are_not_a_clean_review():
    assert read("", output=Output(b"", f"Checking {A}\n".encode())) == []
    with pytest.raises(CallFailed, match="2>&1"):
        read("", output=Output(b"", f"warning: unused\n --> {A}:2:9\n".encode()))


_PIECES = (
    "\n",
    "\n\n",
    "- ",
    "  ",
    "1. ",
    "## ",
    "**",
    "```",
    "File: ",
    "Line 3",
    A,
    f"{B}:4",
    ": ",
    "|-|",
    "Issues",
)


@given(st.lists(st.sampled_from([*_PIECES, "It leaks."]), max_size=25).map("".join))
def test_any_text_is_findings_or_a_failed_call(text):
    try:
        assert all(finding.body.strip() for finding in read(text))
    except CallFailed as failure:
        assert "no findings can be read" in str(failure)  # noqa: PT017
