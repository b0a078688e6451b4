"""The whole audit: the sandbox, and then the tree and the gateway that an agent gets in it."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from evalkit.isolation.audit.checks import Audit, audit
from evalkit.isolation.sandbox import SandboxSettings
from evalkit.logs import log
from evalkit.persona.audit.gateway import check_gateway
from evalkit.persona.audit.tree import check_trees


def whole_audit(settings: SandboxSettings) -> Audit:
    found = audit(settings)
    if not found.isolated:
        return found  # the probe would stop the rest
    settings, checks = settings.model_copy(update={"backend": found.sandbox}), [*found.checks]
    with TemporaryDirectory(prefix="evalkit-") as name:
        Path(name).chmod(0o755)  # so that permissions cannot do the sandbox's work
        if shutil.which("git"):
            checks += check_trees(settings, Path(name))
        else:
            log.warning("The checks of --tree are left out: git is not installed.")
        checks += check_gateway(settings, Path(name))
    return Audit.of(found.sandbox, checks)
