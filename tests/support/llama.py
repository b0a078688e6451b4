"""The real llama.cpp and the demo model."""

import runpy
import struct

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


def with_template(source, target, template):
    """Copy a GGUF with another chat template. The gguf package would take seconds to read its tokens."""
    key = b"tokenizer.chat_template" + struct.pack("<I", gguf.GGUFValueType.STRING)
    head, _, rest = source.read_bytes().partition(key)
    (size,) = struct.unpack_from("<Q", rest)
    # An empty comment keeps the header's length as it was, modulo the alignment of the tensors.
    padding = (size - len(template.encode()) - len("{##}")) % gguf.GGUF_DEFAULT_ALIGNMENT
    text = template.encode() + b"{#%b#}" % (b" " * padding)
    target.write_bytes(b"".join([head, key, struct.pack("<Q", len(text)), text, rest[8 + size :]]))


def split_gguf(source, target, part_bytes):
    reader = gguf.GGUFReader(source)
    writer = gguf.GGUFWriter(target, "llama", split_max_size=part_bytes)
    for name, field in reader.fields.items():
        if not name.startswith("GGUF.") and name != "general.architecture":
            writer.add_key_value(
                name, field.contents(), field.types[0], field.types[-1] if len(field.types) > 1 else None
            )
    for tensor in reader.tensors:
        writer.add_tensor(tensor.name, tensor.data, raw_dtype=tensor.tensor_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
