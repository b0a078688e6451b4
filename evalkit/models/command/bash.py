"""Running a command line with bash, so that a program which fails early in a pipeline shows.

`pipefail` would do that, but it also changes what the line does: `if cat | grep -q x` would fail at random.
"""

import re
from dataclasses import replace

from evalkit.isolation.host import KILLED
from evalkit.isolation.sandbox import CallResult

_MARK = b"\nevalkit-pipeline: "
# Before each command and at exit, these traps note the exit codes of the last pipeline's earlier programs.
_PIPELINE_TRAPS = (
    '_evalkit() { while (($# > 1)); do case $1 in 0|141) ;; *) _evalkit_failed+=" $1";; '
    "esac; shift; done; }; "
    "_evalkit_failed=; "
    'trap \'_evalkit "${PIPESTATUS[@]}"; '
    '[[ -z $_evalkit_failed ]] || printf "\\nevalkit-pipeline: %s" "${_evalkit_failed::200}" >&2\' EXIT; '
    "trap '_evalkit \"${PIPESTATUS[@]}\"' DEBUG; "
)
_EITHER_SHELL = 'if command -v bash >/dev/null; then exec bash --norc -c "$1"; else exec /bin/sh -c "$2"; fi'
_ONE_PROGRAM = re.compile(r"(?!(?:echo|printf|source|time|type|test|kill|\.) )[\w./][\w./ :,@+-]*")
_PIPE = re.compile(r"(?<!\|)\|(?!\|)")
_ONLY_IN_BASH = re.compile(r"\[\[|\(\(|&>|<<<|[<>]\(|\$'|\$RANDOM|\becho -e|\bsource |\[ [^]]* == ")
_BROKEN_PIPE = re.compile(rb"Broken ?pipe|EPIPE", re.IGNORECASE)
_CRASH = re.compile(
    rb"^(?:Traceback \(most recent call last\):|[\w.]+(?:Error|Exception)(?::.*)?\s*\Z)", re.MULTILINE
)


def shell_argv(line: str, *, has_bash: bool) -> list[str]:
    """Return the argv that runs `line`. Without `has_bash`, each call looks for bash and falls back to sh."""
    if _ONE_PROGRAM.fullmatch(line):
        return ["/bin/sh", "-c", line]  # any shell only starts it, and sh is the quickest
    with_traps = _PIPELINE_TRAPS + line if _PIPE.search(line) else line
    if has_bash:
        return ["bash", "--norc", "-c", with_traps]
    return ["/bin/sh", "-c", _EITHER_SHELL, "sh", with_traps, line]


def call_rules(line: str) -> tuple[str, ...]:
    """Return what to add to the cache keys of `line`: a mark, if it has a pipe or needs bash.

    The first release ran every line with sh, and may have stored the failure of such a line as its answer.
    """
    return ("bash",) if _PIPE.search(line) or _ONLY_IN_BASH.search(line) else ()


def shows_crash(stream: bytes) -> bool:
    """Return whether the output ends in a traceback or an exception's message."""
    return bool(_CRASH.search(stream[-8000:]))


def with_pipeline_failure(outcome: CallResult) -> CallResult:
    """Return `outcome` as a failure if a program early in a pipeline failed.

    A reader that stops early is no failure. Nor is exit 1 in silence, which is how grep finds nothing.
    """
    stderr, marked, codes = outcome.stderr.rpartition(_MARK)
    if not marked:
        return outcome
    failed = {int(code) for code in codes.split() if code.isdigit() and len(code) < 4}
    if _BROKEN_PIPE.search(stderr):
        failed -= {1, 120}  # Python's and Node's codes for it
    elif not (stderr.strip() or shows_crash(outcome.stdout)):
        failed -= {1}
    if outcome.exit_code or not failed:
        return replace(outcome, stderr=stderr)
    code = KILLED if KILLED in failed else max(failed)
    return CallResult(outcome.stdout, stderr, code, "memory" if code == KILLED else None)
