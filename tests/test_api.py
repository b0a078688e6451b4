import inspect
import json

import pytest

from evalkit import api
from evalkit.bench.ratings.verdicts import write_verdicts
from tests.support.verdicts import simulated

ROW = {"trait": "slop", "question": 1, "model_a": "a", "model_b": "b", "winner": "A"}


def test_the_released_surface_stands():
    first = "EvalkitError IndexScore Rating Ratings mean_features rate text_features"
    runs = "BenchResult ComparisonResult PersonaResult bench_run compare load_run persona_eval"
    assert sorted(api.__all__) == sorted(f"{first} {runs} study StudyResult review_diff DiffResult".split())
    defaults = {name: given.default for name, given in inspect.signature(api.rate).parameters.items()}
    assert list(defaults)[:2] == ["verdicts", "anchor"]
    assert list(defaults.items())[2:5] == [("resamples", 1000), ("seed", 0), ("resample", None)]
    fields = "traits indices verdicts redraws warnings anchor resample resamples seed"
    assert set(fields.split()) <= {*api.Ratings.model_fields, *api.Ratings.model_computed_fields}


def test_dicts_and_a_file_give_the_same_ratings_and_nothing_is_printed(tmp_path, capfd):
    rows = simulated({"a": 1000, "b": 1300}, 8, trait="slop")
    write_verdicts(tmp_path / "v.csv", rows)
    found = api.rate((row._asdict() for row in rows), anchor="a")
    assert found == api.rate(tmp_path / "v.csv", anchor="a") == api.rate(str(tmp_path / "v.csv"), anchor="a")
    assert found.traits["slop"]["a"] == api.Rating(elo=1000, low=1000, high=1000)
    assert found.indices["slop"]["b"].score == 100
    assert found.warnings
    assert capfd.readouterr() == ("", "")


def test_features_of_one_text_of_dicts_and_of_a_file_agree(tmp_path):
    row = {"model": "m", "response": "**Hi**, it's me!"}
    (tmp_path / "a.jsonl").write_text(json.dumps(row))
    one = api.text_features(row["response"])
    assert (one["words"], one["bold"], one["contractions"]) == (3, 1, 1)
    assert api.mean_features([row]) == api.mean_features(tmp_path / "a.jsonl") == {"m": one}


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: api.rate("absent.csv", anchor="a"), "cannot read absent.csv"),
        (lambda: api.rate([], anchor="a"), "holds no verdicts"),
        (lambda: api.rate(None, anchor="a"), "holds no rows"),
        (lambda: api.rate([("a", "b")], anchor="a"), "row 1 is a tuple"),
        (
            lambda: api.rate([ROW, ROW | {"model_b": float("nan")}], anchor="a"),
            "row 2 has no text for model_b",
        ),
        (lambda: api.rate([ROW | {"winner": "C"}], anchor="a"), 'row 1: the winner "C"'),
        (lambda: api.rate([ROW], anchor="z"), 'anchor "z"'),
        (lambda: api.rate([ROW], anchor="a", seed=-1), "seed is -1"),
        (lambda: api.rate([ROW], anchor="a", resamples=1e3), "whole numbers"),
        (lambda: api.rate([ROW], anchor="a", resamples=10**6), "over the limit"),
        (lambda: api.rate([ROW], anchor="a", resample="judges"), "verdicts or questions"),
        (lambda: api.text_features(b"x"), "Give a string"),
        (lambda: api.text_features("x" * 2**21), "over the limit"),
        (lambda: api.mean_features([{"model": "m"}]), "row 1 has no text for response"),
        (lambda: api.mean_features("x" * 400), "File name too long"),
    ],
)
def test_all_bad_input_raises_the_one_exception(call, cause):
    with pytest.raises(api.EvalkitError, match=cause):
        call()
