"""Real names: --no-scrub, the way back from stand-ins, and files that an earlier release scrubbed."""

import json

import pytest

from evalkit.errors import IntegrityError
from evalkit.persona.pipeline.job_builder import prep_job
from evalkit.persona.prep import zone
from evalkit.persona.prep.scrub.names import Names
from evalkit.persona.prep.scrub.scrubber import Scrubber
from evalkit.persona.records.real_names import RealNames
from evalkit.persona.records.stand_ins import word_for
from evalkit.persona.settings import PersonaSettings
from tests.support.cli import evalkit, evalkit_json
from tests.support.datasets import pull, remark, write_dataset
from tests.support.runs import SENTENCE, YES

PATCH = "@@ -0,0 +1,3 @@\n+import acme_labs\n+top = max(rows)  # cc @max\n+run('acme-labs', AcmeLabs)"
PATH = "acme_labs/load.py"


@pytest.fixture
def dataset(tmp_path):
    revisions = [{"commit": "c1", "files": [{"filename": PATH, "patch": PATCH}]}]
    comments = [remark(f"{SENTENCE} in AcmeLabs, @carol.", path=PATH, line=3)]
    return write_dataset(tmp_path, pull(1, comments, "acme-labs/api", author="max", revisions=revisions))


def prepare(dataset, **settings):
    """Return whether the files were reused, and all that a reviewer may see."""
    outdir = dataset.parent / "run"
    [prepared] = zone.run(prep_job(PersonaSettings(dataset=dataset, outdir=outdir, **settings))).pulls
    return prepared.reused, "".join(path.read_text() for path in (outdir / "blind").iterdir())


@pytest.mark.parametrize("task", ["hunk", "pr"])
def test_files_prepared_one_way_never_serve_the_other(dataset, task):
    for no_scrub, reused in [(False, False), (True, False), (True, True), (False, False), (False, True)]:
        was_reused, shown = prepare(dataset, task=task, no_scrub=no_scrub)
        assert (was_reused, "acme_labs" in shown, "real names" in shown) == (reused, no_scrub, no_scrub)


def test_no_scrub_keeps_the_persona_s_names_and_the_leak_checks(dataset, tmp_path):
    persona = tmp_path / "mine.md"
    persona.write_text("Ask @carol about it.")
    assert "@carol" in prepare(dataset, no_scrub=True, persona=persona)[1]
    persona.write_text(f"{SENTENCE} in AcmeLabs, @carol.")
    with pytest.raises(IntegrityError):
        prepare(dataset, no_scrub=True, persona=persona)


@pytest.mark.parametrize(("builtin", "reused"), [("max", True), (word_for("max"), False)])
def test_an_earlier_release_s_files_are_reused_unless_it_changed_their_code(dataset, builtin, reused):
    prepare(dataset)
    manifest, hunks = (
        dataset.parent / "run" / at for at in ("truth/api-1.prep.json", "blind/api-1.hunks.jsonl")
    )
    stored = json.loads(manifest.read_text())
    manifest.write_text(json.dumps({key: stored[key] for key in stored.keys() - {"scrubbing", "real_names"}}))
    hunks.write_text(hunks.read_text().replace("max(rows)", f"{builtin}(rows)"))
    was_reused, shown = prepare(dataset)
    assert (was_reused, f"{word_for('max')}(" in shown) == (reused, False)


def test_known_lines_are_restored_exactly_and_other_text_word_by_word():
    scrub = Scrubber(Names(owners=("acme-labs",), repos=("api",), prs=(1201,), people=("max",)))
    patch = f"{PATCH}\n+# https://github.com/acme-labs/api/pull/1201, by carol@initech.test"
    scrubbed, path = scrub.patch(PATH, patch), scrub.path(PATH)
    table = RealNames.of(scrub.changed)
    assert (table.restored(scrubbed), table.restored(path)) == (patch, PATH)
    review = "Use AcmeLabsClient in acme_labs/save.py, @max, and write to carol@initech.test."
    assert table.restored(scrub.prose(review)) == review


@pytest.mark.slow
def test_a_user_reads_real_names_and_the_judge_s_labels_keep_stand_ins(dataset, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stand_in = word_for("acme-labs")
    flags = "persona-eval", "--dataset", dataset, "--judge-cmd", YES, "--controls", "none", "--review-cmd"
    evalkit(*flags, "grep -o '[a-z]*/load.py' | sed 's/^/Close /'", "--outdir", "a")
    summary = evalkit_json(*flags, "echo '(clean)'", "--outdir", "b", "--no-scrub")
    assert (summary["settings"]["no_scrub"], "--no-scrub" in "".join(summary["notes"])) == (True, True)
    receipts = [json.loads((tmp_path / run / "run.json").read_text())["receipts"][0] for run in "ab"]
    assert [receipt.get("no_scrub") for receipt in receipts] == [None, True]
    evalkit("baseline", "a", "--out", "a.json")
    pages = [
        (tmp_path / "a/report.html").read_text(),
        evalkit("compare", "b", "a").stdout,
        evalkit("compare", "a", "b", "--json").stdout,
        evalkit("compare", "a.json", "b").stdout,
    ]
    assert [(PATH in page, stand_in in page.lower()) for page in pages] == [(True, False)] * len(pages)
    assert "Close acme_labs/load" in pages[0]
    evalkit("pairs", "a", "--out", "labels.jsonl")
    assert f"Close {stand_in}/load" in (tmp_path / "labels.jsonl").read_text()
    assert "acme" not in (tmp_path / "a.json").read_text().replace("acme-labs/api", "")
