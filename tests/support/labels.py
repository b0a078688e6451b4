"""A person who labels the made-up pull requests of `whole.py` rightly."""

import re

from evalkit import api
from evalkit.flows.labelling import apply_labels, write_label_page
from tests.support.runs import write_lines


def right_label(item):
    """Return the line that the page would save. `item` is as `evalkit label --json` lists it."""
    if item["question"] == "grade":
        return {"id": item["id"], "grade": re.search(r"\[(\w+)\]", item["finding"])[1]}
    label = {"id": item["id"], "substantive": "thanks" not in item["comment"]}
    if item["question"] == "match":
        said, found = (set(re.findall(r"bug\d+", item[text])) for text in ("comment", "review"))
        label["match"] = bool(said & found)
    return label


def items_of(folder):
    """Return a run's items to match and to grade, and then those to triage."""
    listed = write_label_page(str(folder)).model_dump()
    return [*listed["items"], *listed["triage"]]


def applied(folder, labels):
    apply_labels(folder, write_lines(folder.parent / "labels.jsonl", labels))
    return api.load_run(folder)
