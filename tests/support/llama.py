"""The real llama.cpp and the demo model."""

import runpy

from evalkit.errors import EvalkitError
from evalkit.models.llama.files import model_files
from evalkit.models.llama.install import find_or_install_server
from tests.support.machine import CHECKOUT, marked, missing


def demo_gguf():
    """Installs llama.cpp and fetches the model, the first time."""
    marked("llama")
    try:
        find_or_install_server()
        return model_files("demo")[0]
    except EvalkitError as cause:
        missing(str(cause))


def bare_server(gguf, *flags):
    """The benchmark's llama-server outside any sandbox. By path, as benchmarks/ is no package."""
    return runpy.run_path(str(CHECKOUT / "benchmarks/llama_throughput.py"))["bare_server"](gguf, *flags)
