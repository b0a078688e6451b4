"""A real Ollama from conda-forge, on loopback. Run as a module, this installs it."""

import socket
import subprocess
from contextlib import contextmanager, suppress

import httpx

from evalkit.errors import EvalkitError
from evalkit.isolation import conda
from tests.support.machine import marked, missing
from tests.support.sandboxes import eventually

PINNED = "ollama ==0.24.0 cpu*"
# Ollama does not read a GGUF's own template.
_MODELFILE = '''FROM {gguf}
TEMPLATE """{{{{ range .Messages }}}}<|im_start|>{{{{ .Role }}}}
{{{{ .Content }}}}<|im_end|>
{{{{ end }}}}<|im_start|>assistant
"""
PARAMETER num_thread 1
'''


@contextmanager
def real_ollama(gguf, name, home):
    """Yields its address. Its models lie in `home`/models."""
    marked("llama")
    try:
        program = conda.install(PINNED) / "bin" / "ollama"
    except EvalkitError as cause:
        missing(str(cause))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    env = {
        "HOME": str(home),
        "OLLAMA_MODELS": str(home / "models"),
        "OLLAMA_HOST": url,
        "OLLAMA_NO_CLOUD": "1",
    }
    env["HTTPS_PROXY"] = "http://127.0.0.1:9"  # whatever it still looks up meets a closed port

    def answers():
        with suppress(httpx.TransportError):
            return httpx.get(url, trust_env=False).is_success

    (home / "Modelfile").write_text(_MODELFILE.format(gguf=gguf))
    with subprocess.Popen(
        [program, "serve"], env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as server:
        try:
            eventually(answers)
            subprocess.run([program, "create", name], env=env, cwd=home, capture_output=True, check=True)
            yield url
        finally:
            server.terminate()


if __name__ == "__main__":
    conda.install(PINNED)
