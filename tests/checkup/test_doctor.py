import os
import platform
import sys

import pytest

from evalkit.checkup import doctor
from evalkit.isolation import platforms
from tests.support.cli import evalkit, evalkit_json
from tests.support.llama import demo_gguf
from tests.support.sandboxes import needs


@pytest.fixture
def no_engine(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/dead.sock")


def by_name(checkup):
    return {finding.name: finding for finding in checkup.findings}


@pytest.mark.docker
@pytest.mark.llama
def test_a_working_machine_is_reported_and_no_key_is_shown():
    backends = "bwrap", "unshare", "docker"
    for backend in backends:
        needs(backend)
    demo_gguf()
    found = evalkit_json("doctor", env={"GH_TOKEN": "hush-hush", "OPENAI_API_KEY": "hush-hush"})
    findings = {finding["name"]: finding for finding in found["findings"]}
    assert found["sandbox"] == "bwrap"
    assert all(findings[name]["ok"] for name in (*backends, "llama.cpp", "GitHub token", "OpenAI key"))
    assert "ANTHROPIC_API_KEY" in findings["Anthropic key"]["remedy"]
    assert "uses none" not in findings["vector instructions"]["detail"]
    assert "hush" not in str(found)


@pytest.mark.usefixtures("no_engine")
def test_each_gap_comes_with_its_remedy(tmp_path):
    for name in ("bwrap", "llama-server"):
        (tmp_path / name).write_text("#!/bin/sh\nprintf 'broken \\033[31m' >&2\nexit 1\n")
        (tmp_path / name).chmod(0o755)
    said = evalkit("doctor", env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}).stdout
    for sign in (
        "--sandbox docker",
        "dead.sock is not running",
        "Install llama.cpp again",
        "No sandbox works",
    ):
        assert sign in said
    assert "\x1b" not in said


@pytest.mark.usefixtures("no_engine")
def test_macos_is_pointed_to_docker_desktop_and_ollama(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    findings = by_name(doctor.examine())
    assert "ollama:" in findings["system"].remedy
    assert "Docker Desktop" in findings["docker"].remedy
    assert not findings["bwrap"].ok


def test_wsl_1_is_told_to_upgrade_and_wsl_2_to_turn_on_the_integration(monkeypatch, tmp_path):
    monkeypatch.setattr(platform, "release", lambda: "4.4.0-19041-Microsoft")
    assert "wsl --set-version" in platforms.namespace_remedy(tmp_path)
    monkeypatch.setattr(platform, "release", lambda: "5.15.153.1-microsoft-standard-WSL2")
    assert "wsl --set-version" not in platforms.namespace_remedy(tmp_path)
    assert "WSL integration" in platforms.engine_remedy()


def test_instructions_that_the_cpu_has_and_the_build_lacks_are_named():
    built = "system_info: n_threads = 2 | CPU : SSE3 = 1 | AVX = 1 | AVX2 = 0 | AVX512_VNNI = 1 |"
    slow = doctor.vector_finding(built, ["pni", "avx", "avx2", "avx512f"])
    assert (slow.ok, slow.detail) == (False, "llama.cpp uses SSE3, AVX; this CPU also has AVX2, AVX512")
    assert doctor.vector_finding(built, ["pni", "avx"]).ok
