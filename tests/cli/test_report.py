import json
import sys

import pytest

from evalkit.errors import EvalkitError, IntegrityError
from evalkit.flows.stored import read_stored_run
from evalkit.isolation.guard import Guard
from evalkit.persona.compare.history import remember_run
from evalkit.report.pages import write_report
from evalkit.store.home import history
from evalkit.store.records import write_json
from tests.support.cli import evalkit
from tests.support.report_records import bench_run, persona_run


@pytest.fixture
def folder(tmp_path):
    write_json(tmp_path / "a run" / "run.json", persona_run())
    return tmp_path / "a run"


def test_it_writes_the_page_prints_its_path_and_opens_it(folder, tmp_path):
    opener = tmp_path / "opener.py"
    opener.write_text("import sys; open(sys.argv[0] + '.out', 'w').write(sys.argv[1])")
    done = evalkit("report", folder, "--open", env={"BROWSER": f"{sys.executable} {opener} %s"})
    assert done.stdout == f"{folder / 'report.html'}\n"
    assert "body-1." in (folder / "report.html").read_text(encoding="utf-8")
    assert (tmp_path / "opener.py.out").read_text() == (folder / "report.html").as_uri()


def test_with_no_browser_it_says_so_and_keeps_the_page(folder):
    env = dict.fromkeys(("BROWSER", "DISPLAY", "WAYLAND_DISPLAY", "TERM", "PATH"), "")
    assert "found no browser" in evalkit("report", folder, "--open", env=env, expect=1).stderr
    assert (folder / "report.html").is_file()


def test_a_run_in_the_history_is_found_by_its_id():
    remember_run(persona_run(run="ab12cd34"))
    assert evalkit("report", "ab12").stdout.strip() == str(history() / "ab12cd34" / "report.html")


def test_markdown_goes_to_stdout_for_either_evaluation(folder):
    assert evalkit("report", folder, "--format", "markdown").stdout.startswith(
        "## Persona eval: recall 29–43%"
    )
    write_json(folder / "run.json", bench_run())
    assert evalkit("report", folder, "--format", "markdown").stdout.startswith(
        "## Personality bench: 3 models"
    )
    assert not (folder / "report.html").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"kind": "persona", "version": 2}', "newer evalkit"),
        ('{"kind": "duel"}', 'unknown kind "duel"'),
        ('{"kind": "pers', "Invalid JSON"),
    ],
)
def test_a_bad_record_names_the_cause_and_leaves_the_old_page(folder, content, cause):
    (folder / "report.html").write_text("old")
    (folder / "run.json").write_text(content)
    assert cause in evalkit("report", folder, expect=1).stderr
    assert (folder / "report.html").read_text() == "old"


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda run: run["models"].pop("model-2"), 'no "model-2" under "models"'),
        (lambda run: run["examples"]["slop"][0].update(model_a="other"), 'no "other" under "models"'),
        (lambda run: run["traits"].pop("slop"), 'no "slop" under "traits"'),
        (lambda run: run["ratings"]["verdicts"].clear(), "no count of verdicts"),
        (lambda run: run["ratings"]["traits"]["slop"]["model-1"].update(elo=float("nan")), "finite number"),
        (lambda run: run["diagnostics"]["one"].update(tie=float("inf")), "finite number"),
    ],
)
def test_a_bench_record_that_was_edited_out_of_shape_names_the_cause(folder, edit, cause):
    run = bench_run(3, ["direct", "slop"]).model_dump(mode="json")
    edit(run)
    (folder / "run.json").write_text(json.dumps(run))
    with pytest.raises(EvalkitError, match=cause):
        read_stored_run(folder)


def test_a_copy_of_a_report_cannot_be_mounted(folder, tmp_path):
    shared = tmp_path / "model"
    shared.mkdir()
    Guard([]).check_mount(shared)
    write_report(folder, persona_run()).rename(shared / "notes.html")
    with pytest.raises(IntegrityError, match="a report"):
        Guard([]).check_mount(shared)
