import pytest

from evalkit.persona.prep import zone
from evalkit.persona.records.jobs import PrepJob
from evalkit.persona.records.targets import parse_repository
from tests.support.github import GitHubStandIn


@pytest.fixture
def github():
    with GitHubStandIn() as stand_in:
        yield stand_in


@pytest.fixture
def prepare(github, tmp_path):
    def run(*prs, repo="acme/api", **changes):
        settings = {"outdir": tmp_path, "reviewer": "alice", "github_url": github.url, **changes}
        return zone.run(PrepJob(repository=parse_repository(None, repo), prs=prs, **settings))

    return run
