"""Meet a missing key, file or sandbox now, not after hours of another model's calls."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from evalkit.models.model import Model, ModelSettings
from evalkit.models.spec import ModelSpec

Opener = Callable[[ModelSpec, ModelSettings], AbstractContextManager[Model]]


def preflight(spec: ModelSpec, opener: Opener, settings: ModelSettings) -> None:
    """It makes no call, so a wrong key still shows only at the first one."""
    if spec.kind == "llama":  # opening one hashes all of its weights
        from evalkit.models.llama_files import model_files
        from evalkit.models.llama_header import read_header

        read_header(model_files(spec.target)[0])
    else:
        with opener(spec, settings):
            pass
