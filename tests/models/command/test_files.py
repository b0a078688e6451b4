"""The files and programs that a command line names."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.bundled import ROOT
from evalkit.errors import EvalkitError, IntegrityError
from evalkit.isolation.bwrap.installs import find_program
from evalkit.models.command import files as command_files
from evalkit.models.command.line import rewrite
from evalkit.models.command.shell import open_host_command, open_sandboxed_command
from evalkit.models.model import CallFailed, ModelSettings, Request
from tests.support.sandboxes import needs

BASE_PYTHON = Path(sys.executable).resolve()


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    folder = tmp_path / "zebra corp"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path / "home"


def write(path, text, mode=0o644):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


def on_path(monkeypatch, folder):
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


def sandboxed(command, backend="bwrap", **settings):
    return open_sandboxed_command(command, ModelSettings(sandbox=needs(backend, **settings)))


def on_host(command):
    return open_host_command(command, ModelSettings())


def answer(opening, files=None):
    with opening as model:
        return model(Request("", files or {})).text


def fingerprint(opening):
    with opening as model:
        return model.identity.fingerprint


NAMINGS = [
    "cat notes.txt",
    "cat ./notes.txt",
    'cat "$PWD/notes.txt"',
    "cat ~/notes.txt",
    "cat <notes.txt",
    "true;cat notes.txt|cat",
    "sh -c 'cat notes.txt'",
    """bash -ec "cat 'notes.txt'" """,
    'sh -c "cat notes.txt$NOTHING_X" 2>/dev/null || sh -c "cat notes.txt $NOTHING_X"',
    "echo noted | grep --file=notes.txt",
    'echo "$(cat notes.txt)"',
    "cat $(true) notes.txt",
    "FILE=notes.txt sh -c 'cat \"$FILE\"'",
    "env A=1 timeout 60 ./show notes.txt",
    "sh 'my scripts/show.sh' notes.txt",
]


@pytest.mark.parametrize("command", NAMINGS)
def test_a_named_file_gets_in_and_its_folder_is_not_shown(command, project, home, monkeypatch):
    monkeypatch.setenv("PWD", str(project))
    write("notes.txt", "noted\n")
    write(home / "notes.txt", "noted\n")
    write("show", '#!/bin/sh\ncat "$1"', 0o755)
    write("my scripts/show.sh", 'cat "$1"')
    assert answer(on_host(command)) == "noted\n"
    text = answer(sandboxed(f"{command}; cat /proc/self/mountinfo /proc/1/cmdline"))
    assert text.startswith("noted\n")
    assert "zebra" not in text


@pytest.mark.docker
def test_under_docker_named_files_get_in_and_programs_are_the_images(monkeypatch):
    monkeypatch.setattr(command_files, "SMALL_BYTES", 100)
    write(
        "model.py",
        "#!/usr/bin/env python3\nimport sys; print(sys.prefix, len(open(sys.argv[1]).read()))",
        0o700,
    )
    write("weights", "w" * 101, 0o600)
    assert answer(sandboxed("./model.py weights", "docker")) == "/usr 101\n"


def test_a_large_named_file_is_mounted(monkeypatch):
    monkeypatch.setattr(command_files, "SMALL_BYTES", 4)
    write("weights", "large")
    assert answer(sandboxed("cat weights weights")) == "largelarge"


def test_the_calls_own_persona_is_not_swapped_for_the_unscrubbed_one():
    write("persona.md", "real names")
    command = "cat persona.md ./persona.md /work/persona.md; grep -r 'real names' /evalkit; true"
    assert answer(sandboxed(command), {"persona.md": "scrubbed "}) == "scrubbed " * 3


def test_redirect_targets_and_the_hosts_settings_stay_outside():
    write("out.txt", "old")
    assert answer(sandboxed("echo new >>out.txt; cat out.txt")) == "new\n"
    assert Path("out.txt").read_text() == "old"
    assert answer(sandboxed("cut -d: -f1 /etc/passwd")) == "nobody\n"


def test_a_sibling_import_needs_a_mount_and_the_error_says_so():
    write("model/main.py", "import sibling")
    write("model/sibling.py", "print('imported')")
    with pytest.raises(EvalkitError, match=r"(?s)No module named 'sibling'.*--mount"):
        answer(sandboxed("python3 model/main.py"))
    for command in ("python3 model/main.py", "cd model && python3 main.py"):
        assert answer(sandboxed(command, mounts=(Path("model"),))) == "imported\n"


@pytest.mark.parametrize(
    "command",
    [
        "cat run/truth/a.jsonl",
        "sh -c 'x --data=link'",
        "cat <hard",
        "grep -r . run/truth/",
        "cd run; cat truth/a.jsonl",
    ],
)
def test_naming_the_truth_is_an_integrity_error(command):
    truth = write("run/truth/a.jsonl", "{}")
    Path("link").symlink_to(truth)
    Path("hard").hardlink_to(truth)
    with pytest.raises(IntegrityError, match="may not see"), sandboxed(command, protected=(truth.parent,)):
        pass


def test_a_model_on_evalkits_own_interpreter_works_and_sees_no_truth():
    truth = ROOT / "truth" / "example"
    assert any(truth.iterdir())
    script = f"import os, pydantic; print(os.path.exists({str(truth)!r}))"
    assert answer(sandboxed(f'{sys.executable} -c "{script}"')) == "False\n"


@pytest.mark.parametrize("kind", ["--symlinks", "--copies"])
def test_a_venv_brings_its_packages_and_base_but_not_the_project_around_it(kind, project, monkeypatch):
    subprocess.run([BASE_PYTHON, "-m", "venv", "--without-pip", kind, "."], check=True)
    write(next(project.glob("lib/python*/site-packages")) / "own.py", "print('own')")
    write("source.c", "the project")
    script = "import own, os, sys; print('source.c' in os.listdir(sys.prefix))"
    write("bin/tool", f"#!/bin/sh\n'''exec' \"{project}/bin/python\" \"$0\"\n' '''\n{script}", 0o755)
    assert answer(sandboxed(f'bin/python -c "{script}"')) == "own\nFalse\n"
    on_path(monkeypatch, project / "bin")
    assert answer(sandboxed("true | tool")) == "own\nFalse\n"


@pytest.mark.parametrize("program", [f"{BASE_PYTHON} -c 'print(1)'", "/bin/sh -c 'echo 1'"])
def test_a_version_managers_shim_gives_way_to_the_real_program(program, home, monkeypatch):
    real, arguments = program.split(" ", 1)
    write(home / ".pyenv/shims/mypython", "#!/bin/sh\nexit 9", 0o755)
    write(home / ".pyenv/bin/pyenv", f"#!/bin/sh\necho {real}", 0o755)
    on_path(monkeypatch, home / ".pyenv/shims")
    assert answer(sandboxed(f"mypython {arguments}")) == "1\n"


def test_a_conda_prefix_brings_its_libraries_but_not_its_other_environments(home, monkeypatch):
    write(home / "conda/conda-meta/history", "")
    write(home / "conda/envs/other/secret", "")
    write(home / "conda/share/data", "data\n")
    write(home / "conda/bin/tool", '#!/bin/sh\ncd "${0%/bin/*}"; cat share/data; ls', 0o755)
    on_path(monkeypatch, home / "conda/bin")
    assert answer(sandboxed("tool")) == "data\nbin\nshare\n"


def test_local_bin_brings_user_packages_and_never_local_share(home, monkeypatch):
    version = "python{}.{}".format(*sys.version_info)
    write(home / f".local/lib/{version}/site-packages/own.py", "print('own')")
    write(home / ".local/share/keyrings/login", "")
    script = f"#!{BASE_PYTHON}\nimport own, os; print(sorted(os.listdir('{home}/.local')))"
    write(home / ".local/bin/tool", script, 0o755)
    on_path(monkeypatch, home / ".local/bin")
    assert answer(sandboxed("tool")) == "own\n['bin', 'lib']\n"


def test_an_nvm_like_prefix_brings_its_interpreter_and_modules(home, monkeypatch):
    prefix = home / ".nvm/versions/node/v20"
    write(prefix / "etc/npmrc", "token")
    write(prefix / "lib/node_modules/tool/data", "data\n")
    script = f'#!/usr/bin/env mynode\ncat "$(dirname "$(realpath "$0")")/data"; ls {prefix}'
    write(prefix / "lib/node_modules/tool/cli.js", script, 0o755)
    (prefix / "bin").mkdir()
    shutil.copy("/bin/sh", prefix / "bin/mynode")
    (prefix / "bin/tool").symlink_to("../lib/node_modules/tool/cli.js")
    on_path(monkeypatch, prefix / "bin")
    assert answer(sandboxed("tool")) == "data\nbin\nlib\n"


def test_a_program_that_stands_alone_comes_without_its_neighbours(home, monkeypatch):
    write(home / ".cargo/credentials", "token")
    write(home / ".cargo/lib/source.rs", "")
    (home / ".cargo/bin").mkdir()
    shutil.copy("/bin/sh", home / ".cargo/bin/tool")
    on_path(monkeypatch, home / ".cargo/bin")
    assert answer(sandboxed("tool -c 'echo ran; grep -c carg[o] /proc/self/mountinfo; true'")) == "ran\n0\n"


def test_a_script_without_its_x_bit_is_named_as_such():
    write("model.sh", "#!/bin/sh\necho hi")
    with pytest.raises(EvalkitError, match="Permission denied"):
        answer(on_host("./model.sh"))


@pytest.mark.parametrize("opener", [sandboxed, on_host])
@pytest.mark.parametrize("changed", ["model", "sub/main.py", "prompt.txt", "bin/tool"])
def test_the_fingerprint_is_stable_until_a_named_file_changes(opener, changed, project, monkeypatch):
    for name in ("model", "bin/tool"):
        write(name, "#!/bin/sh\n#1", 0o755)
    for name in ("sub/main.py", "prompt.txt"):
        write(name, "#1")
    on_path(monkeypatch, project / "bin")
    command = "./model --prompt=prompt.txt | tool; cd sub && sh main.py"
    before = fingerprint(opener(command))
    Path(changed).touch()
    assert fingerprint(opener(command)) == before
    Path(changed).write_text(Path(changed).read_text().replace("#1", "#2"))
    assert fingerprint(opener(command)) != before


@pytest.mark.parametrize("small_bytes", [100, 1])
def test_the_fingerprint_follows_mounted_files_but_not_their_bytecode(small_bytes, monkeypatch):
    monkeypatch.setattr(command_files, "SMALL_BYTES", small_bytes)
    write("model/deep/sibling.py", "one")
    before = fingerprint(sandboxed("true", mounts=(Path("model"),)))
    write("model/__pycache__/sibling.pyc", "")
    assert fingerprint(sandboxed("true", mounts=(Path("model"),))) == before
    write("model/deep/sibling.py", "three")
    assert fingerprint(sandboxed("true", mounts=(Path("model"),))) != before


def test_the_fingerprint_follows_the_command_and_the_backend():
    openings = [sandboxed("cat"), sandboxed("cat -"), sandboxed("cat", "unshare"), on_host("cat")]
    assert len(set(map(fingerprint, openings))) == 4


@pytest.mark.parametrize(
    ("command", "log"),
    [
        ("cat >>notes.txt; echo x >>notes.txt; wc -l <notes.txt", "notes.txt"),
        ("echo x | tee -a notes.txt", "notes.txt"),
        ("sh judge.sh ./calls.txt", "calls.txt"),
        ("sh judge.sh ./judge.log", "judge.log"),
        ("sh judge.sh ./tally", "tally"),
    ],
)
def test_a_judge_that_keeps_a_log_stays_the_same_judge(command, log):
    write("judge.sh", 'echo x >>"$1"; echo verdict')
    before = fingerprint(on_host(command))
    for _ in range(2):
        answer(on_host(command))
        assert fingerprint(on_host(command)) == before
    assert Path(log).read_text() == "x\nx\n"


def test_on_the_host_scratch_files_and_words_that_only_look_like_folders_stay_as_they_are():
    Path("run").mkdir()
    assert answer(on_host("echo run . >scratch; cat scratch")) == "run .\n"
    assert not Path("scratch").exists()


@given(st.text("ab /.~$'\"\\|&;<>()#=-\n`", max_size=30))
def test_any_command_line_is_read_and_stays_the_same_if_nothing_is_replaced(command):
    assert rewrite(command, lambda word: None) == command


def test_a_word_too_long_for_a_path_is_just_a_word():
    assert answer(sandboxed(f"echo {'x' * 5000} | wc -c")) == "5001\n"


def test_a_syntax_error_is_the_shells_to_report():
    with pytest.raises(CallFailed, match=r"(?i)unterminated|unexpected"):
        answer(sandboxed("echo 'open"))


def test_a_version_manager_that_is_not_on_the_path_is_never_run(tmp_path):
    write(tmp_path / "theirs/shims/tool", "#!/bin/sh", 0o755)
    write(tmp_path / "theirs/bin/theirs", f"#!/bin/sh\ntouch {tmp_path}/ran", 0o755)
    assert find_program(str(tmp_path / "theirs/shims/tool")) == tmp_path / "theirs/shims/tool"
    assert not (tmp_path / "ran").exists()
