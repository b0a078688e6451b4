"""`evalkit tools`"""

from typing import Annotated

from typer import Argument

from evalkit.cli import output


def command(
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="Print this tool's preset, to copy and change.")
    ] = None,
    as_json: output.Json = False,
    verbose: output.Verbose = False,
) -> None:
    """List the agents and linters that --tool knows, and how to install each.

    It installs nothing, and runs none of them.

    \b
    Examples:
      evalkit tools
      evalkit tools semgrep > our-semgrep.toml
    """
    from evalkit.checkup.tools import list_tools, print_tools
    from evalkit.store.files import read_text
    from evalkit.terminal import inert, visible

    found = list_tools(name) if name else list_tools()
    if as_json:
        output.print_json(found)
    elif name:
        print(inert(visible(read_text(found.tools[0].preset))), end="")
    else:
        print_tools(found)
