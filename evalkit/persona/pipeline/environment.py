"""The environment variables that each zone's process gets, and no others."""

import os
from collections.abc import Collection
from fnmatch import fnmatchcase

from evalkit.models.spec import ModelSpec, key_variables
from evalkit.variables import PROVIDER_VARIABLES

_EVERY_ZONE = """
    PATH HOME USER LOGNAME TMPDIR TZ LANG LC_* XDG_* TERM COLORTERM COLUMNS NO_COLOR FORCE_COLOR EVALKIT_*
    PYTHON* LD_LIBRARY_PATH OPENBLAS_* SSL_CERT_* *_CA_BUNDLE *_PROXY *_proxy
"""
_GITHUB = "GH_* GITHUB_* DBUS_SESSION_BUS_ADDRESS"  # gh may keep its token in a keyring
_MODELS = "DOCKER_* HF_* RAY_* CUDA_* PYENV_* WSL_* OLLAMA_MODELS"
_RUN = "ORG REPO REVIEWER PR PRS PERSONA OUTDIR REVIEW_CMD JUDGE_CMD PWD OLDPWD"


def _matching(patterns: str) -> dict[str, str]:
    wanted = patterns.split()
    return {
        name: value for name, value in os.environ.items() if any(fnmatchcase(name, one) for one in wanted)
    }


def _for_model(model: ModelSpec) -> dict[str, str]:
    shared = _matching(f"{_EVERY_ZONE} {_MODELS}")
    return _without(shared, PROVIDER_VARIABLES) | _matching(" ".join(key_variables(model)))


def _for_host_command() -> dict[str, str]:
    """Nobody knows what the user's own program needs, so it loses only what it must not have."""
    return _without(dict(os.environ), _matching(f"GH_* GITHUB_* {_RUN}"))


def _without(variables: dict[str, str], names: Collection[str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if name not in names}


def for_prep() -> dict[str, str]:
    return _matching(f"{_EVERY_ZONE} {_GITHUB}")


def for_review(reviewer: ModelSpec, *judges: ModelSpec) -> dict[str, str]:
    if reviewer.kind != "broker":
        return _for_model(reviewer)
    theirs = [name for judge in judges for name in key_variables(judge) if name not in reviewer.target]
    return _without(_for_host_command(), theirs)


def for_judge(*judges: ModelSpec) -> dict[str, str]:
    each = (_for_host_command() if judge.kind == "command" else _for_model(judge) for judge in judges)
    return {name: value for variables in each for name, value in variables.items()}
