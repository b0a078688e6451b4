import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from evalkit.errors import EvalkitError
from evalkit.models.llama.files import choose_gguf, model_files
from evalkit.models.llama.install import find_server, install_paths, libraries

NAMES = ["README.md", "m-BF16.gguf", "m-Q4_K_M.gguf", "m-Q4_K.gguf", "m-Q8_0.gguf", "mmproj-Q8_0.gguf"]
PARTS = [f"q8/m-Q8_0-0000{n}-of-00002.gguf" for n in (1, 2)]
HUB = {"acme/split": [*PARTS, "m-Q2_K.gguf"], "acme/plain": ["README.md"]}


@pytest.mark.parametrize(
    ("names", "wanted", "chosen"),
    [
        (NAMES, "", "m-Q8_0.gguf"),
        (NAMES, "m-BF16.gguf", "m-BF16.gguf"),
        (NAMES, "q4_k", "m-Q4_K.gguf"),
        (NAMES, "F16", None),
        (NAMES, "README.md", None),
        (PARTS[::-1], "", PARTS[0]),
        (
            ["eagle3-m-Q8_0.gguf", "m-mxfp4.gguf", "MTP/mtp-m-Q8_0.gguf", "m-dflash-Q8_0.gguf"],
            "",
            "m-mxfp4.gguf",
        ),
        (["m-MTP-Q4_K_M.gguf", "mtp-m-Q8_0.gguf"], "", "m-MTP-Q4_K_M.gguf"),
        (["mmproj-Q8_0.gguf", "odd.gguf"], "", "odd.gguf"),
    ],
)
def test_a_gguf_is_chosen_by_name_or_else_for_a_cpu(names, wanted, chosen):
    assert choose_gguf(names, wanted) == chosen


@pytest.mark.parametrize("target", ["absent.gguf", ".", "/"])
def test_a_missing_file_is_named(target):
    with pytest.raises(EvalkitError, match="no model file"):
        model_files(target)


class Hub(BaseHTTPRequestHandler):
    """Each file holds its own name."""

    def do_GET(self):
        repo, _, name = self.path.removeprefix("/api/models").lstrip("/").partition(f"/resolve/{'a' * 40}/")
        listing = {"id": repo, "sha": "a" * 40, "siblings": [{"rfilename": n} for n in HUB.get(repo, ())]}
        content = (name or json.dumps(listing)).encode()
        self.send_response(200 if repo in HUB else 404)
        self.send_header("Content-Length", len(content))
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("X-Repo-Commit", "a" * 40)
        self.end_headers()
        self.wfile.write(content if self.command == "GET" else b"")

    do_HEAD = do_GET


@pytest.mark.slow
def test_a_repository_is_fetched_once_and_its_faults_are_explained(tmp_path):
    script = """
import sys
from evalkit.models.llama.files import EvalkitError, model_files
for target in sys.argv[1:]:
    try:
        print(*(file.read_text() for file in model_files(target)))
    except EvalkitError as error:
        print(error)
"""

    def fetch(*targets):  # in a process of its own, since the hub's client reads its address on import
        env = {"EVALKIT_CACHE": tmp_path, "HF_HOME": tmp_path, "HF_ENDPOINT": address}
        argv = [sys.executable, "-c", script, *targets]
        return subprocess.check_output(argv, env=env, text=True).splitlines()

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        address = f"http://127.0.0.1:{hub.server_port}"
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        split, wrong, plain, absent = fetch(
            "hf:acme/split", "hf:acme/split/x.gguf", "hf:acme/plain", "hf:a/b"
        )
        hub.shutdown()
    assert [split] == [" ".join(PARTS)] == fetch("hf:acme/split")
    assert "Name one of" in wrong
    assert "has no GGUF" in plain
    assert "could not get a/b" in absent


@pytest.mark.parametrize("folder", ["bin", "lib"])
def test_the_users_own_server_comes_first_with_its_libraries(folder, tmp_path, monkeypatch):
    server, library = tmp_path / "bin" / "llama-server", tmp_path / folder / "libllama.so"
    for path in (server, library):
        path.parent.mkdir(exist_ok=True)
        path.touch(0o755)
    monkeypatch.setenv("PATH", f"{server.parent}:{os.environ['PATH']}")
    assert find_server() == server
    assert libraries(server) == [library]
    assert install_paths(server) == ([server.parent] if folder == "bin" else [server, library.parent])
