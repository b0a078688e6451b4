import os
import signal
import socket
import ssl
from pathlib import Path
from shutil import which
from tempfile import mkdtemp

import pytest
from hypothesis import HealthCheck, settings

from evalkit.logs import log
from evalkit.store.home import downloads
from tests.support import machine

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C and hands that on, so the commands under test would never get one.
signal.signal(signal.SIGINT, signal.default_int_handler)

DOWNLOADS = downloads()

log.level = "normal"  # as under the command

# Otherwise each process that imports numpy starts a thread for each core, and they spin while they wait.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

USER_SETTINGS = """
ORG REPO REVIEWER PR PRS PERSONA OUTDIR REVIEW_CMD JUDGE_CMD EVAL_SANDBOXED EVAL_FS_SANDBOXED GITHUB_API_URL
GH_HOST GH_TOKEN GITHUB_TOKEN GH_ENTERPRISE_TOKEN GITHUB_ENTERPRISE_TOKEN OPENAI_API_KEY OPENAI_BASE_URL
ANTHROPIC_API_KEY ANTHROPIC_BASE_URL OLLAMA_HOST OLLAMA_API_KEY EVALKIT_ALLOW NO_COLOR FORCE_COLOR
"""


@pytest.fixture(scope="session")
def closed_url():
    """An address on loopback that refuses every connection. Its port is held, so nothing else can take it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture(autouse=True, scope="session")
def no_user_settings(closed_url):
    for name in USER_SETTINGS.split():
        os.environ.pop(name, None)
    # A test that forgets its stand-in meets a closed port on loopback, not GitHub.
    os.environ["GITHUB_API_URL"] = closed_url


def _new_cache(tmp_path_factory):
    (caches := tmp_path_factory.getbasetemp() / "caches").mkdir(exist_ok=True)
    cache = Path(mkdtemp(dir=caches))  # pytest's own mktemp lists the whole folder each time
    DOWNLOADS.mkdir(parents=True, exist_ok=True)
    (cache / "downloads").symlink_to(DOWNLOADS)
    (templates := caches / "templates").mkdir(exist_ok=True)
    (cache / "templates").symlink_to(templates)
    return str(cache)


@pytest.fixture(autouse=True, scope="session")
def cache_for_wider_fixtures(tmp_path_factory):
    os.environ["EVALKIT_CACHE"] = _new_cache(tmp_path_factory)


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    """Each test has its own verdicts and history. Only downloads and compiled templates are shared."""
    monkeypatch.setenv("EVALKIT_CACHE", _new_cache(tmp_path_factory))


@pytest.fixture(autouse=True)
def own_share_of_cores(request):
    """llama.cpp takes a thread for each core, and they spin while another test holds one of them up."""
    worker = os.environ.get("PYTEST_XDIST_WORKER", "").removeprefix("gw")
    if not (worker and request.node.get_closest_marker("llama") and hasattr(os, "sched_setaffinity")):
        yield
        return
    cores, workers = sorted(os.sched_getaffinity(0)), int(os.environ["PYTEST_XDIST_WORKER_COUNT"])
    os.sched_setaffinity(0, cores[int(worker) % workers :: workers] or cores)
    yield
    os.sched_setaffinity(0, cores)


@pytest.fixture(autouse=True)
def certificates_on_demand(request, monkeypatch):
    """Each HTTP client reads a file of certificates whole, and a folder only when it needs one."""
    downloads_things = any(map(request.node.get_closest_marker, ("llama", "docker"))) or not which("bwrap")
    if not downloads_things and (folder := ssl.get_default_verify_paths().capath):
        monkeypatch.delenv("SSL_CERT_FILE", raising=False)
        monkeypatch.setenv("SSL_CERT_DIR", folder)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    machine.marks = {mark.name for mark in item.iter_markers()}
