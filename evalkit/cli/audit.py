"""`evalkit audit`"""

from evalkit.cli import options
from evalkit.cli.specs import takes
from evalkit.errors import IntegrityError
from evalkit.spec import Spec


@takes(Spec, "sandbox probe")
def command(
    spec: Spec,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Try to get out of the sandbox, and show that each attempt works without it.

    It does the same with an agent's --tree and --gateway.
    It aims only at listeners, files and containers of its own, and at addresses given with --probe.
    It exits 70 if an attempt gets through.

    \b
    Example:
      evalkit audit --sandbox docker
    """
    from evalkit.flows.audit import whole_audit
    from evalkit.isolation.sandbox import SandboxSettings
    from evalkit.report.machine.audit import print_audit

    found = whole_audit(SandboxSettings.of(spec))
    if as_json:
        options.print_json(found)
    else:
        print_audit(found)
    if not found.isolated:
        failed = ", ".join(check.name for check in found.checks if not check.held)
        raise IntegrityError(
            f"the {found.sandbox} sandbox did not hold: {failed}. "
            "Trust no result from it, and try another --sandbox."
        )
