"""`evalkit doctor`"""

from evalkit.cli import options


def command(as_json: options.Json = False, verbose: options.Verbose = False) -> None:
    """Show what this machine can run, and the remedy for what it cannot.

    It installs nothing, builds nothing and never shows a key.

    \b
    Example:
      evalkit doctor
    """
    from evalkit.doctor import examine
    from evalkit.report.machine.doctor import print_checkup

    checkup = examine()
    if as_json:
        options.print_json(checkup)
    else:
        print_checkup(checkup)
