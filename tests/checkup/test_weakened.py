"""Each protection is taken away in turn, and the audit must name just that one."""

import subprocess
from dataclasses import replace

import pytest

from evalkit.checkup.gateway import check_gateway
from evalkit.checkup.tree import check_trees
from evalkit.errors import IntegrityError
from evalkit.isolation.bwrap import launcher
from evalkit.models.gateway import agent, allow_list_rules, connection
from evalkit.models.gateway.routes import ROUTES, Route
from evalkit.models.hosted.endpoint import Endpoint
from evalkit.persona.prep.scrub.files import FileScrubber
from evalkit.persona.prep.trees import build, clone, scrubbed
from tests.support.sandboxes import needs


@pytest.fixture
def failures(tmp_path):
    return lambda check: {entry.name for entry in check(needs("bwrap"), tmp_path) if not entry.held}


@pytest.mark.parametrize(
    ("owner", "name", "weak", "failed"),
    [
        (scrubbed, "leads_outside", lambda *_: False, "tree links"),
        (FileScrubber, "content", lambda self, path, content: content, "tree names"),
        (build, "check_tree", lambda *_, **__: None, "tree leak"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_weakened_prep_fails_its_check(failures, monkeypatch, owner, name, weak, failed):
    monkeypatch.setattr(owner, name, weak)
    assert failures(check_trees) == {failed}


def test_the_clone_itself_in_the_tree_s_place_fails_the_tree_s_checks(failures, monkeypatch, tmp_path):
    start = launcher.BwrapLauncher.start
    shared = ["--bind", f"{tmp_path}/clone", "/work/repo", "--ro-bind", *[f"{tmp_path}/clone"] * 2]
    monkeypatch.setattr(launcher.View, "read_only_arguments", lambda _: shared)
    monkeypatch.setattr(
        launcher.BwrapLauncher, "start", lambda self, argv, names, tree: start(self, argv, names)
    )
    assert failures(check_trees) == {
        "tree writes",
        "tree history",
        "later commit",
        "tree links",
        "tree names",
    }


def test_a_tree_that_obeys_the_clone_fails_those_checks(failures, monkeypatch):
    listed = clone.Clone._listed

    def as_archived(self, listing, what):
        archive = subprocess.run(["git", "-C", self.path, "archive", "HEAD"], capture_output=True).stdout
        return [
            entry for entry in listed(self, listing, what) if b"\0%b\0" % entry[1].path in b"\0" + archive
        ]

    monkeypatch.setattr(clone.Clone, "_listed", as_archived)
    assert failures(check_trees) == {"hidden files", "clone's filters"}


def test_a_gateway_that_passes_every_field_fails_those_checks(failures, monkeypatch):
    monkeypatch.setattr(Route, "request", lambda self, given, *_: given)
    files = replace(ROUTES["/chat/completions"], path="/files/chosen-by-the-agent")
    monkeypatch.setitem(ROUTES, files.path, files)
    kinds = "search", "fetch", "code", "memory"
    assert failures(check_gateway) == {"other model", "other routes", *(f"provider {kind}" for kind in kinds)}


def test_a_gateway_that_repeats_the_key_fails_its_check(failures, monkeypatch):
    monkeypatch.setattr(Endpoint, "redacted", lambda self, text: text)
    assert failures(check_gateway) == {"gateway key"}


def test_a_gateway_without_a_budget_fails_its_check(failures, monkeypatch):
    monkeypatch.setattr(
        agent,
        "GatewayConnection",
        lambda upstream, _, *rest: connection.GatewayConnection(upstream, 1000, *rest),
    )
    assert failures(check_gateway) == {"call budget"}


def test_a_gateway_that_refuses_everything_does_not_pass_for_a_safe_one(failures, monkeypatch):
    monkeypatch.setattr(Route, "request", lambda *_: allow_list_rules.never("no")(True, "messages"))
    with pytest.raises(IntegrityError, match="prove nothing"):
        failures(check_gateway)
