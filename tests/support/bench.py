"""A small bench whose models and judges answer from a stand-in on loopback."""

import csv
import json
import re
import zlib

from evalkit.bench.run.judge_check import known_pairs

TRAITS = ("humorous", "slop")


def write_questions(path, count=4, traits=TRAITS):
    lines = (
        {"id": f"{trait}{n}", "trait": trait, "question": f"Question {n} on {trait}?"}
        for trait in traits
        for n in range(count)
    )
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def write_bench(folder, models, judges, comparisons=6, questions=4, traits=TRAITS):
    """Each entry is a model, or a dict of its keys. The first model is the anchor."""

    def lines(entries):
        for name, entry in entries.items():
            keys = {"model": entry} if isinstance(entry, str) else entry
            yield f"{json.dumps(name)} = {{ {', '.join(f'{k} = {json.dumps(v)}' for k, v in keys.items())} }}"

    folder.mkdir(exist_ok=True)
    write_questions(folder / "questions.jsonl", questions, traits)
    top = [f"anchor = {json.dumps(next(iter(models)))}", f"comparisons = {comparisons}"]
    text = [*top, 'questions = "questions.jsonl"', "[models]", *lines(models), "[judges]", *lines(judges)]
    (folder / "BENCH.toml").write_text("\n".join(text) + "\n")
    return folder / "BENCH.toml"


def hosted(server, *names):
    return {name: server.spec("openai", name) for name in names}


def is_verdict(seen):
    return seen.prompt.startswith("TASK: compare\n")


def sides(seen):
    return re.findall(r"(?s)<<<BEGIN ANSWER .>>>(.*?)<<<END", seen.prompt)


def known_winner(seen):
    """Return the right verdict if the prompt is one of the judge's check, and otherwise None."""
    shown = zip("AB", sides(seen), strict=False)
    return next((side for side, text in shown for pair in known_pairs() if pair.more[-1] in text), None)


def laughing(seen):
    """A model laughs more the longer its name is, or with a persona. A judge counts the laughs."""
    if is_verdict(seen):
        if winner := known_winner(seen):
            return json.dumps({"winner": winner})
        a, b = (text.count("ha!") for text in sides(seen))
        return json.dumps({"winner": "tie" if a == b else "A" if a > b else "B", "reason": f"{a} to {b}"})
    mark = zlib.crc32((seen.body["model"] + seen.prompt).encode())
    laughs = len(seen.body["model"]) + mark % 3 + 9 * bool(re.match(r"(?s)Laugh.*humorous", seen.prompt))
    return f"Answer {mark}." + " ha!" * laughs


def verdict_rows(outdir):
    with (outdir / "verdicts.csv").open(newline="", encoding="utf-8") as file:
        return [tuple(row) for row in csv.reader(file)][1:]
