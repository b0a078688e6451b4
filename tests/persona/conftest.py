import pytest

from evalkit.persona.pipeline import job_builder
from evalkit.persona.prep import zone
from evalkit.persona.settings import PersonaSettings
from tests.support.github import GitHubStandIn


@pytest.fixture
def github():
    with GitHubStandIn() as stand_in:
        yield stand_in


@pytest.fixture
def prepare(github, tmp_path):
    def run(*prs, repo="acme/api", **changes):
        usual = {"outdir": tmp_path, "reviewer": "alice", "github_url": github.url}
        settings = PersonaSettings(repo=repo, prs=",".join(map(str, prs)) or None, **usual | changes)
        return zone.run(job_builder.prep_job(settings))

    return run
