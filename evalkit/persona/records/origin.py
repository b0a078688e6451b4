"""Where a pull request's code comes from, as far as a sandbox's guard must know it."""

from pathlib import Path

from evalkit.isolation.code_under_test import CodeUnderTest, folder_digest, repo_digest
from evalkit.persona.records.layout import PersonaFolder, stem_of
from evalkit.store.records import Record, read_json


class _ManifestPart(Record):
    """The keys of prep's manifest that say where the code comes from."""

    repo: str
    commit_ids: tuple[str, ...] = ()


def origin_of(blind: Path) -> CodeUnderTest:
    """Return a blind file's commits and a digest of its repository's name, if its manifest is at hand.

    Whoever starts the review zone calls this, so that the zone itself reads nothing of `truth/`.
    """
    path = PersonaFolder(blind.absolute().parent.parent).manifest(stem_of(blind))
    try:
        path.open("rb").close()
    except OSError:  # the truth may be kept from the user who reviews
        return CodeUnderTest()
    manifest = read_json(path, _ManifestPart)
    return CodeUnderTest(
        repo_sha256=repo_digest(manifest.repo),
        folder_sha256=folder_digest(manifest.repo),
        commits=manifest.commit_ids,
    )
