"""The real llama.cpp and the demo model."""

from evalkit.errors import EvalkitError
from evalkit.models.llama_files import model_files
from evalkit.models.llama_install import find_or_install_server
from tests.support.machine import missing


def demo_gguf():
    """Installs llama.cpp and fetches the model, the first time."""
    try:
        find_or_install_server()
        return model_files("demo")[0]
    except EvalkitError as cause:
        missing(str(cause))
