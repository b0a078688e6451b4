"""Engines and settings as laptops have them."""

import base64
import json
import platform
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from evalkit.checkup.audit import whole_audit
from evalkit.errors import IntegrityError
from evalkit.isolation.docker import view
from evalkit.isolation.docker.engine import open_engine, staging_folder
from evalkit.isolation.docker.images import shipped_image
from evalkit.store import home
from tests.support.sandboxes import needs

BASE = "registry.example/debian"


@pytest.fixture
def engine(tmp_path, monkeypatch):
    """It has the images in `images`, and keeps the logins that came with each build."""
    version = {"ApiVersion": "1.44", "KernelVersion": platform.release(), "Components": [{"Name": "Engine"}]}
    state = SimpleNamespace(version=version, images=set(), logins=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path.endswith("/version"):
                return self.reply(200, version)
            found = state.logins or any(name in self.path for name in state.images)
            return self.reply(200, {"Id": "sha256:1"}) if found else self.reply(404, {"message": "none"})

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            state.logins.append(json.loads(base64.urlsafe_b64decode(self.headers["X-Registry-Config"])))
            self.reply(200, {"stream": "built"})

        def reply(self, status, body):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
        monkeypatch.setenv("EVALKIT_BASE_IMAGE", BASE)
        monkeypatch.setenv("PATH", str(tmp_path))
        yield state
        server.shutdown()


def credential_helper(folder, name, script):
    (program := folder / f"docker-credential-{name}").write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)


def build(folder, settings):
    (folder / "config.json").write_text(json.dumps(settings))
    with open_engine() as client:
        return shipped_image(client, "reviewer")


@pytest.mark.parametrize("name", ["gone", "failing", "babbling"])
@pytest.mark.parametrize("key", ["credsStore", "credHelpers"])
def test_a_broken_credential_helper_does_not_stop_a_build(engine, tmp_path, capsys, key, name):
    credential_helper(tmp_path, "failing", "echo locked; exit 1")
    credential_helper(tmp_path, "babbling", "echo hello")
    assert build(tmp_path, {key: name if key == "credsStore" else {"registry.example": name}}) == "sha256:1"
    assert [any(sent.values()) for sent in engine.logins] == [False]
    assert f"Pulling {BASE} without a login" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("images", "sent"), [((), {"registry.example": "sesame"}), ([BASE], {})], ids=["absent", "present"]
)
def test_a_build_gets_a_login_only_for_a_base_that_it_must_pull(engine, tmp_path, images, sent):
    credential_helper(tmp_path, "good", """echo '{"Username": "me", "Secret": "sesame"}'""")
    engine.images.update(images)
    build(tmp_path, {"credHelpers": {"registry.example": "good", "other.example": "gone"}})
    assert {name: login["Password"] for name, login in engine.logins[0].items() if login} == sent


@pytest.mark.parametrize("entry", ["text", {"auth": "not base64"}])
def test_damaged_settings_are_not_taken_for_a_stopped_engine(engine, tmp_path, entry):
    with pytest.raises(IntegrityError, match=rf"settings in {tmp_path}/config.json cannot be read"):
        build(tmp_path, {"auths": {"registry.example": entry}})


def test_podman_is_named_as_unsupported(engine):
    engine.version["Components"] = [{"Name": "Podman Engine"}]
    with pytest.raises(IntegrityError, match=r"Podman.*not support.*--sandbox bwrap"), open_engine():
        pass


def test_only_an_engine_in_a_virtual_machine_gets_its_files_under_the_cache(engine, monkeypatch):
    with open_engine() as client:
        assert staging_folder(client) is None
        engine.version["KernelVersion"] = "another"
        assert staging_folder(client) == home.cache_home() / "staging"
        monkeypatch.setenv("EVALKIT_CACHE", "/dev/null/cache")
        assert staging_folder(client) is None


@pytest.mark.docker
def test_an_engine_in_a_virtual_machine_mounts_nothing_from_the_temporary_folder(tmp_path, monkeypatch):
    settings, sources, bind = needs("docker"), set(), view.bind
    monkeypatch.setattr(platform, "release", lambda: "another")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(view, "bind", lambda mount: sources.add(mount.source) or bind(mount))
    assert whole_audit(settings).isolated
    assert [source for source in sources if source.is_relative_to(tmp_path)] == []
    staged = {source.relative_to(home.staging()) for source in sources if home.staging() in source.parents}
    assert {path.parts[0].split("-")[1] for path in staged} == {"audit", "docker", "trees"}
    assert list(home.staging().iterdir()) == []
