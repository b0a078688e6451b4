import gzip
import io
import tarfile

import pytest

from evalkit import limits
from evalkit.errors import EvalkitError
from evalkit.persona.prep.trees.archive import open_archive
from tests.support.repos import Link, Repo, tarball

FINE = ("top/a.py", b"x = 1\n")


def read(packed):
    with open_archive(io.BytesIO(packed), "the archive") as found:
        return {
            entry.path: (entry.kind, text) for entry, text in zip(found.entries, found.contents, strict=True)
        }


def test_git_s_own_archive_is_read_with_its_kinds_and_odd_names(tmp_path):
    repo, long = Repo(tmp_path / "clone"), "deep/" * 40 + "é \n.txt"
    commit = repo.commit({"run": "#!/bin/sh\n", "docs/run": Link("../run"), long: "", "\udcff": b"\xff"})
    assert read(repo.tarball(commit)) == {
        b"run": ("program", b"#!/bin/sh\n"),
        b"docs/run": ("link", b"../run"),
        long.encode(): ("file", b""),
        b"\xff": ("file", b"\xff"),
    }


@pytest.mark.parametrize(
    ("members", "said"),
    [
        ([("top/../../escaped", b"")], "leads outside"),
        ([("/tmp/escaped", b"")], "leads outside"),
        ([("other/a.py", b"")], "leads outside"),
        ([("top/" + "x" * 300, b"")], "too long"),
        ([("top/link", tarfile.SYMTYPE, "/etc/passwd")], "the link 'link' leads outside"),
        ([("top/sub/link", tarfile.SYMTYPE, "../../truth")], "the link 'sub/link' leads outside"),
        ([("top/a/up", tarfile.SYMTYPE, ".."), ("top/b", tarfile.SYMTYPE, "a/up/..")], "the link 'b' leads"),
        ([("top/hard", tarfile.LNKTYPE, "/etc/passwd")], "hard link"),
        ([("top/pipe", tarfile.FIFOTYPE, "")], "a device or the like"),
    ],
)
def test_an_archive_that_leads_outside_is_refused(members, said):
    with pytest.raises(EvalkitError, match=said):
        read(tarball(FINE, *members))


def test_a_size_past_the_limit_is_refused_from_its_header_alone():
    huge = tarfile.TarInfo("top/zeros")
    huge.size = limits.TREE_BYTES + 1
    with pytest.raises(EvalkitError, match="more than 2,048 MiB"):
        read(gzip.compress(huge.tobuf()))


def test_a_header_that_asks_for_gigabytes_is_refused():
    header = tarfile.TarInfo("top/pax")
    header.type, header.size = tarfile.XHDTYPE, 2**32
    with pytest.raises(EvalkitError, match="header is too long"):
        read(gzip.compress(header.tobuf()))


@pytest.mark.parametrize("member", [(b"",), (tarfile.DIRTYPE, "")], ids=["files", "folders"])
def test_a_count_past_the_limit_is_refused(monkeypatch, member):
    monkeypatch.setattr(limits, "TREE_FILES", 10)
    members = [(f"top/{n}", *member) for n in range(11)]
    read(tarball(*members[:10]))
    with pytest.raises(EvalkitError, match="more than 10 files"):
        read(tarball(*members))


@pytest.mark.parametrize(
    "damaged", [tarball(FINE)[:-9], b"<html>Sign in</html>", b""], ids=["cut", "html", "empty"]
)
def test_what_is_no_whole_tarball_is_never_taken_for_a_small_tree(damaged):
    with pytest.raises(EvalkitError, match="no whole tarball"):
        read(damaged)
