"""Why a kind of machine refuses a sandbox, and what its user can do."""

import platform
import sys
from pathlib import Path

KERNEL_SETTINGS = Path("/proc/sys")


def _setting(name: str) -> str | None:
    path = KERNEL_SETTINGS / name.replace(".", "/")
    return path.read_text().strip() if path.exists() else None


def wsl_version() -> int | None:
    """Return 1 or 2 under the Windows Subsystem for Linux, and None elsewhere."""
    release = platform.release()
    if release.endswith("-Microsoft"):
        return 1
    return 2 if "microsoft" in release.lower() else None


def namespace_remedy(bwrap: Path) -> str:
    """Return advice for a machine on which bwrap cannot make its namespaces."""
    if wsl_version() == 1:
        return "WSL 1 has no namespaces. In PowerShell, run: wsl --set-version DISTRIBUTION 2"
    if _setting("kernel.apparmor_restrict_unprivileged_userns") == "1":
        profile = f'abi <abi/4.0>, profile evalkit-bwrap "{bwrap.resolve()}" flags=(unconfined) {{ userns, }}'
        return (
            "AppArmor forbids user namespaces, as it does on Ubuntu since 24.04. Use --sandbox docker, or "
            f"allow them for bwrap alone:\n  echo '{profile}' | sudo tee /etc/apparmor.d/evalkit-bwrap\n"
            "  sudo apparmor_parser -r /etc/apparmor.d/evalkit-bwrap"
        )
    for name, allowing in (("kernel.unprivileged_userns_clone", 1), ("user.max_user_namespaces", 15000)):
        if _setting(name) == "0":
            return f"User namespaces are off. Use --sandbox docker, or run: sudo sysctl {name}={allowing}"
    return (
        "It needs user namespaces, which most containers forbid. Run evalkit outside the container, "
        "or use --sandbox docker."
    )


def engine_remedy() -> str:
    """Return advice for a machine on which Docker does not answer."""
    if sys.platform == "darwin":
        return "Install and start Docker Desktop or Colima."
    if wsl_version():
        return "Start Docker Desktop, and turn on its WSL integration for this distribution."
    return "Start it (sudo systemctl start docker), and check DOCKER_HOST and your Docker context."
