"""The keys of finished calls are in users' caches. If one changes, they pay for that call again."""

from dataclasses import fields, replace

import pytest

from evalkit.models.call_cache import call_key
from evalkit.models.model import Identity, Request

MODEL = Identity(name="any", fingerprint="frozen", isolation="sandboxed")
FULL = Request(
    "prompt",
    files={"a": "b"},
    max_tokens=300,
    schema={"type": "object"},
    greedy=True,
    temperature=0.5,
    seed=7,
    as_linter=True,
    tree="c711",
    repeat=2,
)


@pytest.mark.parametrize(
    ("model", "request_", "key"),
    [
        (MODEL, Request("prompt"), "88514cbf9067a6559ebb48e8a1203435cd2f3175d198de5311fb22e0aa1a637c"),
        (MODEL, FULL, "90e9423af66c7aa50a916816ee33db0a59ec1ac4f65d6470248ee183d9e2c27c"),
        (
            MODEL.replace(call_rules=("pipefail",)),
            FULL,
            "fc868f609a9ce93c4cb78fbb4bae8cb5928ddb83de1ea2399df71174deaddb65",
        ),
    ],
)
def test_a_key_is_the_one_that_994453c_made(model, request_, key):
    assert call_key(model, request_) == key


def test_every_field_of_a_request_is_in_the_key_unless_it_cannot_change_an_answer():
    left_out = {
        field.name
        for field in fields(Request)
        if call_key(MODEL, replace(FULL, **{field.name: "changed"})) == call_key(MODEL, FULL)
    }
    assert left_out == {"firm", "shared", "derived_files"}
