"""The bash around a preset's command. It gives the command what docs/tools.md promises."""

import shlex
from collections.abc import Mapping, Sequence

from evalkit.isolation.sandbox import TREE
from evalkit.models.tool import FUNCTION, SHOW_VERSION

CHANGED_FILES = "changed-files"  # in the call's folder: the paths, each ended by a zero byte

# A program's real folder comes first on PATH, so that `python3` is the one of its own venv.
_PROGRAMS = """
set -eo pipefail
for _program in "${@:2:$1}"; do
    _real=$(readlink -f -- "$_program")
    PATH=${_real%/*}:${_program%/*}:$PATH
done
shift $(($1 + 1))
"""
# Under Docker the tree belongs to another user, whose repositories git would not read.
_GIT_VARIABLES = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "safe.directory", "GIT_CONFIG_VALUE_0": "*"}
_NEEDS_TREE = f"""
[[ -d {TREE} ]] || {{ echo "error: there is no repository, as the commit was not found" >&2; exit 2; }}
"""
_CHANGED = """
changed=()
if [[ -f {listing} ]]; then
    while IFS= read -rd '' _path; do
        case $_path in {patterns}) ;; *) continue ;; esac
        [[ -L {tree}/$_path || ! -f {tree}/$_path ]] || changed+=("./$_path")
    done <{listing}
fi
"""
# A linter that is given no file would read all of them.
_NOTHING_TO_CHECK = f"[[ ${{#changed[@]}} != 0 || ! -f {CHANGED_FILES} ]] || {{ echo '[]'; exit; }}\n"


def script_of(
    command: str,
    show_version: str,
    variables: Mapping[str, str],
    suffixes: Sequence[str],
    *,
    needs_tree: bool,
) -> str:
    """Return the definition of the bash function that runs a tool. See `Tool.script`."""
    exports = (
        f"export {name}={shlex.quote(text)}\n" for name, text in {**_GIT_VARIABLES, **variables}.items()
    )
    patterns = "|".join(f"*{suffix}" for suffix in suffixes) or "*"
    return "".join(
        [
            f"{FUNCTION}() {{",
            _PROGRAMS,
            *exports,
            f"if [[ -e {SHOW_VERSION} ]]; then\n{show_version}\nexit\nfi",
            _NEEDS_TREE if needs_tree else "",
            _CHANGED.format(listing=CHANGED_FILES, tree=TREE, patterns=patterns),
            _NOTHING_TO_CHECK if needs_tree else "",
            f"{command}\n}}\n",
        ]
    )
