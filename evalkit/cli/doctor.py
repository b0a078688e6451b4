"""`evalkit doctor`"""

from evalkit.cli import output


def command(as_json: output.Json = False, verbose: output.Verbose = False) -> None:
    """Show what this machine can run, and the remedy for what it cannot.

    It installs nothing, builds nothing and never shows a key.

    \b
    Example:
      evalkit doctor
    """
    from evalkit.checkup.doctor import examine, print_checkup

    checkup = examine()
    if as_json:
        output.print_json(checkup)
    else:
        print_checkup(checkup)
