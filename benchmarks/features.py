"""All 21 features beside markdown-it-py with pysbd, which only parse and split sentences.

    python benchmarks/features.py [RESPONSES.jsonl ...]

Needs the `benchmarks` extra. The default is the 1,500 real answers in ../shared/data/bench/responses.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import pysbd
from markdown_it import MarkdownIt

from evalkit.bench.features.counts import read_responses, text_features

REAL_ANSWERS = Path(__file__).resolve().parents[2] / "shared" / "data" / "bench" / "responses"

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
SPLITTER = pysbd.Segmenter(language="en", clean=False)


def peer_sentences(answer: str) -> int:
    """The splitter sees prose only, a block at a time: code and long texts are what slow it most."""
    blocks = (
        "".join(
            " " if "break" in child.type else child.content
            for child in token.children
            if child.type != "code_inline"
        )
        for token in PARSER.parse(answer)
        if token.children
    )
    return sum(len(SPLITTER.segment(block)) for block in blocks)


def main() -> None:
    paths = list(map(Path, sys.argv[1:])) or sorted(
        set(REAL_ANSWERS.glob("*.jsonl")) - {REAL_ANSWERS / "questions.jsonl"}
    )
    if not paths:
        sys.exit(f"{REAL_ANSWERS} is absent. Name JSONL files with model and response.")
    answers = [answer for _, answer in read_responses(paths)]

    def timed(name: str, sentences: Callable[[str], float]) -> float:
        start = time.process_time()
        found = sum(map(sentences, answers))
        seconds = time.process_time() - start
        print(f"  {name:28}{seconds:7.2f} s, {found:,} sentences", flush=True)
        return seconds

    print(f"{len(answers):,} answers (CPU time)")
    ours = timed("evalkit, 21 features", lambda answer: text_features(answer)["sentences"])
    theirs = timed("markdown-it-py with pysbd", peer_sentences)
    print(f"  evalkit is {theirs / ours:.1f}x faster (target 10x)")


if __name__ == "__main__":
    main()
