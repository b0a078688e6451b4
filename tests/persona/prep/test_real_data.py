import re

import pytest

from evalkit.persona.pipeline.job_builder import prep_job
from evalkit.persona.prep import zone
from evalkit.persona.records.blind import read_blind
from evalkit.persona.records.layout import PersonaFolder
from evalkit.persona.settings import PersonaSettings
from tests.support.github import EVALUATION_SET, REAL_REPO, REAL_REVIEWER, GitHubStandIn

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def github():
    with GitHubStandIn().add_real_data() as stand_in:
        yield stand_in


def prepare(github, outdir, **choice):
    source = {"repo": REAL_REPO, "reviewer": REAL_REVIEWER, "github_url": github.url}
    return zone.run(prep_job(PersonaSettings(outdir=outdir, **source, **choice)))


def test_the_evaluation_set_is_61_hunks_that_name_no_project_or_person(github, tmp_path):
    prepared = prepare(github, tmp_path, last=10)
    assert tuple(pull.pr for pull in prepared.pulls) == EVALUATION_SET
    assert [pull.comments for pull in prepared.pulls] == [4, 3, 3, 4, 22, 6, 6, 3, 6, 4]
    hunks = [
        hunk for pull in prepared.pulls for hunk in read_blind(PersonaFolder(tmp_path).hunks(pull.stem)).hunks
    ]
    assert len(hunks) == 61
    text = "\n".join(f"{hunk.path}\n{hunk.diff_hunk}" for hunk in hunks)
    assert not re.findall(r"(?i)secp|bitcoin|reviewer.?[a-h]\b|person.?\d|0123456789ABCDEF", text)


def test_all_140_pull_requests_go_through(github, tmp_path):
    prepared = prepare(github, tmp_path, prs=" ".join(str(number) for _, number in sorted(github.pulls)))
    assert len(prepared.pulls) + len(prepared.skipped) == 140
    assert sum(pull.comments for pull in prepared.pulls if 808 <= pull.pr <= 1645) == 467
    assert 1719 in prepared.skipped
