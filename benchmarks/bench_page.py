"""How long Chromium takes to load the page for 50 models and 30 traits, beside the first release's page.

python benchmarks/bench_page.py

Both pages show one made-up run, with 45,000 verdicts and 145 MB of answers. Only today's has style control.
"""

import os
import random
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from example_time import CHECKOUT, install_release

sys.path.insert(0, str(CHECKOUT))

from evalkit.bench.run.results import Example
from evalkit.report.pages import write_report
from evalkit.store.records import write_json
from tests.support.browser import chromium
from tests.support.report_records import bench_run, keep_evidence, style_control

MODELS, QUESTIONS, ROUNDS = 50, 30, 9
EXAMPLE_CHARS = 600  # as the release cuts them
WORDS = ("a", "the", "plan", "needs", "more", "water", "before", "winter", "and", "careful", "measuring")
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"


def answer(model: str, question: str) -> str:
    """About 3,000 characters, with the Markdown that chat models use."""
    draw = random.Random(f"{model} {question}")

    def words(count: int) -> str:
        return " ".join(draw.choices(WORDS, k=count))

    items = "".join(f"- **{words(2)}**: {words(14)}\n" for _ in range(5))
    return "".join(f"## {words(3)}\n\n{words(70)}.\n\n{items}\n```\n{words(15)}\n```\n\n" for _ in range(3))


def write_run(folder: Path) -> None:
    run = bench_run(MODELS)
    examples, seen = defaultdict(list), set()
    for one in keep_evidence(folder, run, QUESTIONS, answer):
        roles = {(one.trait, one.model_a, one.winner == "A"), (one.trait, one.model_b, one.winner == "B")}
        if one.winner != "tie" and roles - seen:  # the release keeps a win and a loss of each model
            seen |= roles
            a, b = (answer(model, one.question)[:EXAMPLE_CHARS] for model in (one.model_a, one.model_b))
            examples[one.trait].append(Example(**one.model_dump(), answer_a=a, answer_b=b))
    run = run.replace(examples=dict(examples), style=style_control(run))
    write_json(folder / "run.json", run)
    start = time.perf_counter()
    write_report(folder, run)
    pages = [path.stat().st_size for path in folder.glob("*/*.html")]
    print(
        f"answers: {(folder / 'responses.jsonl').stat().st_size / 1e6:.0f} MB. Written in "
        f"{time.perf_counter() - start:.0f} s, with {len(pages)} linked pages of {sum(pages) / 1e6:.0f} MB"
    )


def write_released_page(evalkit: Path, record: Path, folder: Path) -> None:
    folder.mkdir()
    (folder / "run.json").write_bytes(record.read_bytes())
    # With the checkout on PYTHONPATH, both sides would run it.
    subprocess.run([evalkit, "report", folder], check=True, env=os.environ | {"PYTHONPATH": ""})


def seconds(browser, path: Path) -> float:
    """From the start of navigation to the first frame after the load event."""
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.goto(path.as_uri())
        return page.evaluate(PAINTED) / 1000


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        root = Path(scratch)
        write_run(root / "now")
        write_released_page(install_release(root / "release"), root / "now" / "run.json", root / "then")
        pages = [root / side / "report.html" for side in ("then", "now")]
        with chromium() as browser:
            times = [[seconds(browser, page) for page in pages] for _ in range(ROUNDS + 1)][1:]
        then, now = map(median, zip(*times, strict=True))
        old, new = (page.stat().st_size / 1e6 for page in pages)
        print(
            f"{now:.2f} s ({new:.1f} MB), the release {then:.2f} s ({old:.1f} MB); "
            f"ratio {now / then:.2f} (target: at most 1.5)"
        )
