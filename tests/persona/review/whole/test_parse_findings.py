import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.models.model import CallFailed, Reply
from evalkit.persona.records.findings import Changes
from evalkit.persona.records.lines import FilePatch
from evalkit.persona.review.whole.parse_findings import read_findings

CHANGES = Changes([FilePatch(path=path, patch="") for path in ("src/a.py", "Makefile", "docs/my notes.md")])
ONE = {"path": "src/a.py", "line": 3, "body": "It leaks."}
TWO = {"path": "Makefile", "line": 7, "body": "Wrong flag."}
BOTH = [tuple(ONE.values()), tuple(TWO.values())]


def read(text, **reply):
    found = read_findings(Reply(text=text, **reply), CHANGES, ["fine by me"])
    return [(one.path and CHANGES.named(one.path), one.line, one.body) for one in found]


def sarif(*results, **run):
    return json.dumps({"version": "2.1.0", "runs": [{"tool": {"driver": {}}, "results": results, **run}]})


def result(path, line, body, **more):
    place = {"artifactLocation": {"uri": path}, "region": {"startLine": line}}
    return {"message": {"text": body}, "locations": [{"physicalLocation": place}], **more}


def diagnostic(path, line, body):
    return {"message": body, "location": {"path": path, "range": {"start": {"line": line, "column": 2}}}}


FORMS = {
    "a list": json.dumps([ONE, TWO]),
    "indented, with a BOM and CRLF": "\ufeff"
    + json.dumps({"findings": [ONE, TWO]}, indent=2).replace("\n", "\r\n"),
    "under comments": json.dumps({"summary": "Fine.", "comments": [ONE, TWO]}),
    "JSONL": f"{json.dumps(ONE)}\n\n{json.dumps(TWO)}",
    "in a fence": f"Sure [really]:\n```json\n{json.dumps([ONE, TWO], indent=1)}\n```\nBye {{name}}.",
    "amid prose": f'I saw {{"retries": 3}} and {{"x": y}}. So: {json.dumps({"findings": [ONE, TWO]})} Done.',
    "after thinking": f"<think>{json.dumps([TWO])}</think>{json.dumps([ONE, TWO])}",
    "repeated in prose": f"src/a.py:3: It leaks.\n{json.dumps([ONE, TWO])}",
    "with a last comma": f"[{json.dumps(ONE)}, {json.dumps(TWO)},]",
    "lines as text": json.dumps([ONE | {"line": "3-5"}, TWO | {"line": "L7"}]),
    "SARIF": sarif(result("file:///work/x/src/a.py", 3, "It leaks."), result(*TWO.values())),
    "rdjson": json.dumps({"source": {"name": "x"}, "diagnostics": [diagnostic(*one) for one in BOTH]}),
    "rdjsonl": "\n".join(json.dumps(diagnostic(*one)) for one in BOTH),
    "ruff's JSON": json.dumps(
        [{"filename": f"/tmp/{p}", "location": {"row": n}, "message": b} for p, n, b in BOTH]
    ),
    "ESLint's JSON": json.dumps(
        [{"filePath": "/w/b.js", "messages": []}]
        + [{"filePath": f"/w/{p}", "messages": [{"line": n, "message": b}]} for p, n, b in BOTH]
    ),
    "lines": "b/src/a.py:3:14: It leaks.\r\n./Makefile:7: Wrong flag.\r\nFound 2 errors.",
    "coloured lines": "\x1b[1msrc/a.py\x1b[0m:3:1: It leaks.\nC:\\work\\Makefile:7:Wrong flag.",
    "bullets": "Findings:\n- `src/a.py:3`: It leaks.\n2. **Makefile:7:** Wrong flag.",
    "lines that quote code": 'src/a.py:3: It leaks.\n  3 | x = {"path": y}\n  []\nMakefile:7: Wrong flag.',
    "and a fix": 'src/a.py:3: It leaks.\nMakefile:7: Wrong flag.\n```\n{"code": 400, "body": "x"}\n```',
    "notes": "src/a.py:3:1: It leaks.\n/usr/include/a.h:9:1: note: here\nMakefile:7: Wrong flag.",
    "labelled bullets": "- [P1] src/a.py:3 - It leaks.\n- Makefile:7: Wrong flag.",
    "mixed": "It leaks.\n --> src/a.py:3:1\nnote: here\n --> src/a.py:1:1\nMakefile:7: Wrong flag.",
    "other keys": json.dumps(
        [
            {"description": "It leaks.", "location": {"path": "src/a.py", "lines": {"begin": 3}}},
            {"body": "Wrong flag.", "code_location": {"absolute_file_path": "/w/Makefile"}, "line": [7, 8]},
        ]
    ),
    "arrows": 'It leaks.\n --> src/a.py:3:1\n  |\n3 | x = {"body": "y"}\n\nWrong flag.\n --> Makefile:7:1\n',
}


@pytest.mark.parametrize("form", FORMS)
def test_findings_are_read_as_tools_print_them(form):
    assert read(FORMS[form]) == BOTH


@pytest.mark.parametrize(
    "text",
    [
        *("", " \n", "[]", "```json\n[]\n```", '{"findings": []}', "(clean)", "LGTM!", "Fine by me."),
        *("All checks passed!", "Success: no issues found in 3 source files", '{"source": {"name": "x"}}'),
        'I read it all.\n{"summary": "Good.", "findings": []}',
        "<think>Hmm.</think>\nMy findings: []",
        sarif(),
        sarif(result(*ONE.values(), suppressions=[{"kind": "inSource"}]), result(*TWO.values(), kind="pass")),
    ],
)
def test_these_mean_no_finding(text):
    assert read(text) == []


@pytest.mark.parametrize(
    "text",
    [
        "The file is never closed, I think.",
        "It returns [] where it should raise.",
        "12:30:45: the server is not up",
        "Error in config.py:3: unknown option",
        "http://localhost:8080: connection refused",
        '{"message": "Service Unavailable"}',
        '{"findings": [], "error": "out of credit"}',
        '{"status": "failed", "message": "rate limit exceeded", "findings": []}',
        '{"statusCode": 500, "body": "Internal Server Error"}',
        '{"status": 503, "path": "/v1/review", "message": "Try later"}',
        json.dumps({"second_pass": {"findings": [ONE]}, "comments": []}),
        'It should not return this:\n```json\n{"results": []}\n```',
        "api.example.com:443: connection refused",
        '["It leaks."]',
        json.dumps([ONE, "and more"]),
        json.dumps([ONE, {"path": "src/a.py", "line": 4}]),
        f'{json.dumps(ONE)}\n{{"path": "src/a.py", "line": 4}}',
        json.dumps([ONE, TWO])[:-20],
        f'{json.dumps(ONE)}\n{{"path": "a.py", "line": N, "body": "x"}}',
        json.dumps({"runs": [{"tool": {}}]}),
        sarif(invocations=[{"executionSuccessful": False}]),
        sarif({"locations": 3}),
        "<think>It leaks at src/a.py:3: or not",
        "[" * 100_000,
        '[{"a":' * 100_000,
        '{"a" ' * 100_000,
    ],
    ids=lambda text: text[:40],
)
def test_what_cannot_be_read_is_a_failed_call_that_quotes_its_start(text):
    with pytest.raises(CallFailed, match="no findings can be read") as failure:
        read(text)
    assert repr(" ".join(text.split())[:20])[1:-1] in str(failure.value)


def test_exit_1_succeeds_only_with_a_finding():
    assert read(FORMS["lines"], complaint="exit code 1") == BOTH
    for text in ("", "[]", "cannot open the configuration"):
        with pytest.raises(CallFailed, match="exit code 1"):
            read(text, complaint="exit code 1")


def test_a_linter_that_found_no_file_has_failed():
    with pytest.raises(CallFailed, match=r"in repo/, under --tree"):
        read("src/a.py:1:1: E902 No such file or directory (os error 2)", complaint="exit code 1")


def test_a_list_item_s_further_lines_belong_to_its_finding():
    assert (
        read("1. **src/a.py:3** - Leak\n   It is never closed.\n\nDone.")[0][2]
        == "Leak\n   It is never closed."
    )


def test_a_cut_off_answer_keeps_its_whole_findings():
    assert read(json.dumps({"findings": [ONE, TWO]})[:-20], cut_off=True) == BOTH[:1]
    assert read("src/a.py:3: It leaks.\nMakefile:7: Wro", cut_off=True) == BOTH[:1]
    with pytest.raises(CallFailed, match="--max-tokens"):
        read(json.dumps({"findings": [ONE]})[:-9], cut_off=True)


def test_a_place_may_be_absent_and_a_body_may_hold_anything():
    body = 'Use {"path": "b.py", "body": []} </think> \\d\u2028'.strip()
    assert read(json.dumps([{"body": body}, {"path": "src/a.py", "line": None, "body": "\ud800"}])) == [
        (None, None, body),
        ("src/a.py", None, "?"),
    ]
    assert read(r'[{"path": "src/a.py", "line": 3, "body": "Match \d, \"x\""}]')[0][2] == r'Match \d, "x"'
    assert read('docs/my notes.md:2: Write {"path": "x", "body": "y"}') == [
        ("docs/my notes.md", 2, 'Write {"path": "x", "body": "y"}')
    ]


def test_sarif_may_name_its_files_and_messages_elsewhere():
    place = {"artifactLocation": {"index": 0}, "region": {"startLine": 2}}
    found = {
        "ruleId": "R",
        "message": {"id": "m", "arguments": ["x"]},
        "locations": [{"physicalLocation": place}],
    }
    tool = {"driver": {"rules": [{"id": "R", "messageStrings": {"m": {"text": "Unused {0}."}}}]}}
    text = sarif(found, tool=tool, artifacts=[{"location": {"uri": "docs/my%20notes.md"}}])
    assert read(text) == [("docs/my notes.md", 2, "Unused x.")]


_KEYS = st.sampled_from(
    ["findings", "runs", "results", "path", "line", "body", "message", "locations", "tool"]
)
_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYS, inner, max_size=4),
)


@given(_VALUES, st.text('{}[]":, \\\na1./', max_size=12))
def test_any_output_is_findings_or_a_failed_call(value, noise):
    with suppress(CallFailed):
        assert all(body.strip() for *_, body in read(noise + json.dumps(value)))


@pytest.mark.parametrize(
    "text",
    [
        "src/a.py:3: It leaks.\rMakefile:7: Wrong flag.\r",
        "Checking 1/2\rsrc/a.py:3: It leaks.\nMakefile:7: Wrong flag.",
        "src/a.py:3:\xa0 It leaks.\nMakefile:7\xa0Wrong flag.",
    ],
)
def test_a_lone_carriage_return_or_a_no_break_space_loses_no_finding(text):
    assert read(text) == BOTH
