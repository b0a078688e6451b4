"""The keys under which tools put their findings in JSON. To read a new tool, add a row to `TOOLS`.

A key is compared without regard to case, `_` and `-`, so `file_path` also stands for `filePath`. A dot leads
into an object, or into a list's primary item. Where a field lists several keys, spaces part them.
"""

from typing import NamedTuple


class Keys(NamedTuple):
    """One tool's keys. A field that is left empty takes its keys from `USUAL`."""

    tool: str
    known_by: str = (
        ""  # a key that only this tool's objects have. Without it, only `lists` and `silent` count
    )
    lists: str = ""  # each holds findings, or files with findings
    path: str = ""  # the first of these that has a value counts; likewise for `line` and `end`
    line: str = ""
    end: str = ""
    text: str = ""  # all of these that have a value are joined
    first_line: int = 1  # the number that the tool gives to a file's first line
    silent: str = ""  # an object with such a `key` or `key=value`, and without a finding, means none


USUAL = Keys(
    "a model, and most tools",
    lists="findings comments diagnostics results issues messages review_comments annotations",
    path="path file file_name file_path new_path location.path location.file location.file_path "
    "code_location.absolute_file_path location",
    line="start_line line_start line line_number line_no new_line lines line_range line_numbers "
    "location.start_line location.line location.lines location.range.start.line location.start.line "
    "location.row location.positions.begin.line start.line code_location.line_range range start",
    end="end_line line_end location.end_line location.range.end.line location.end.line end_location.row "
    "location.positions.end.line end.line end line",
    text="title headline summary issue problem concern finding body message message.text comment text "
    "description what why explanation detail details rationale reason impact suggestion recommendation",
)

TOOLS = (
    Keys("bandit", "issue_text", line="line_number", end="line_range", text="issue_text"),
    Keys("cargo", "package_id", path="message.spans.file_name", line="message.spans.line_start",
         end="message.spans.line_end", text="message.message", silent="package_id"),
    Keys("cargo's last line", silent="reason=build-finished"),
    Keys("CodeRabbit", "codegen_instructions", text="comment codegen_instructions",
         silent="status=review_completed"),
    Keys("gitleaks", "entropy", text="description"),  # its `Message` is the commit's
    Keys("golangci-lint", "from_linter", path="pos.filename", line="pos.line", end="line_range.to"),
    Keys("markdownlint", "rule_names", text="rule_description error_detail"),
    Keys("PR-Agent", "issue_content", lists="key_issues_to_review", path="relevant_file",
         text="issue_header issue_content"),
    Keys("PR-Agent's improve", "suggestion_content", lists="code_suggestions", path="relevant_file",
         line="relevant_lines_start", end="relevant_lines_end",
         text="one_sentence_summary suggestion_content"),
    Keys("tflint", "range.filename", path="range.filename", line="range.start.line", end="range.end.line"),
    Keys("pyright", "range.start.character", lists="general_diagnostics", line="range.start.line",
         end="range.end.line", first_line=0),
    Keys("RuboCop", "cop_name", lists="offenses", end="location.last_line"),
    Keys("rustc", "spans", path="spans.file_name", line="spans.line_start", end="spans.line_end",
         silent="spans"),
    Keys("semgrep", "extra.message", text="extra.message"),
    Keys("stylelint", "errored", path="source", silent="errored"),
    Keys("trivy's files", "class", lists="misconfigurations secrets vulnerabilities", path="target path file",
         silent="class=lang-pkgs class=os-pkgs class=config class=secret"),
    Keys("trivy's checks", "cause_metadata", line="cause_metadata.start_line", end="cause_metadata.end_line",
         silent="artifact_name"),
)  # fmt: skip

# A sentence under a key that is not listed joins a finding's text, unless the key has one of these in it.
NO_SENTENCES = (
    "code snippet source context evidence fix replace hunk patch diff line path file location match"
)

# These hold a report, or findings beside those of the main list. Whatever else they hold is passed over.
MORE_FINDINGS = (
    "review result data output report files errors warnings problems violations bugs concerns nits "
    "nitpicks suggestions items critical high medium low major minor"
)
# What stands under these is no finding, though it may look like one.
NO_FINDINGS = (
    "suppressed suppressed_messages ignored skipped dismissed resolved fixed checked strengths positives "
    "paths files_reviewed reviewed_files changed_files time"
)
