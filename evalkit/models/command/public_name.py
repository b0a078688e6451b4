"""How a command is named where others will read it: by its program and a digest.

Any other word of a command line may be a secret, so nothing here looks for one. What is not known to be safe
is left out.
"""

import re
from pathlib import PurePosixPath

from evalkit.store.digests import digest
from evalkit.variables import PROVIDERS

_MODEL = rf"(?:{'|'.join(('llama', *PROVIDERS))}):"
# The stored names of all that is no command. A form that is missing here is hidden like a command.
_TOOL = rf"tool:[\w.-]+(?: with {_MODEL}\S+)?\Z"
_NO_COMMAND = re.compile(
    rf"{_MODEL}|{_TOOL}|overlap\Z|(?:a vote of|posted by|findings in|saved answers in) |\Z"
)
_AGENT = re.compile(rf"(?P<line>.*?)(?P<gateway> with {_MODEL}\S+)?", re.DOTALL)  # see Identity.full_name
_PUBLIC = re.compile(r"(?:[\w.+-]+ )?\[command [0-9a-f]{8}\]")

# Only words whose end is certain are stepped over. After any other, the program's name is left out too.
_WORD = r"""(?:[\w@%+=:,./~*?-]|\$\w+|\$\{\w+\}|'[^']*'|"[^"\\$`]*"|"\$\w+")*+"""
_PROGRAM = re.compile(
    rf"""\s*(?:(?:env\ +|export\ +)?\w+={_WORD}\ *(?:;|&&|\s)\s* | cd\ +{_WORD}\ *(?:;|&&)\s*)*+
    (?P<quote>["']?)(?P<path>[\w./~][\w./~+-]*)(?P=quote)(?=[\s;|&<>]|\Z)""",
    re.VERBOSE,
)


def public_name(name: str) -> str:
    """Return the stored name of a reviewer or a judge as a shared file may hold it.

    A command becomes `python3 [command 1a2b3c4d]`. Any other name stays, as does one that is public already.
    """
    if _NO_COMMAND.match(name) or not (parts := _AGENT.fullmatch(name)) or _PUBLIC.fullmatch(parts["line"]):
        return name
    found = _PROGRAM.match(line := parts["line"])
    program = PurePosixPath(found["path"]).name.strip("~") if found else ""
    return f"{program} [command {digest(line)[:8]}]{parts['gateway'] or ''}".lstrip()
