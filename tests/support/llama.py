"""The real llama.cpp and the demo model."""

import runpy

import gguf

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


def copy_gguf(source, target, template=None, **splitting):
    reader = gguf.GGUFReader(source)
    writer = gguf.GGUFWriter(target, "llama", **splitting)
    for name, field in reader.fields.items():
        if not name.startswith("GGUF.") and name != "general.architecture":
            value = template if template and name == "tokenizer.chat_template" else field.contents()
            writer.add_key_value(
                name, value, field.types[0], field.types[-1] if len(field.types) > 1 else None
            )
    for tensor in reader.tensors:
        writer.add_tensor(tensor.name, tensor.data, raw_dtype=tensor.tensor_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
