"""The example's reviewer for a whole pull request. It is not a language model.

It reads pull.json and persona.md in its folder, applies the rules of the script that it is given to every
added line, and prints `path:line: text`.
"""

from __future__ import annotations

import json
import re
import runpy
import sys
from collections.abc import Iterator
from pathlib import Path


def added_lines(patch: str) -> Iterator[tuple[int, str]]:
    number = 1
    for line in patch.split("\n"):
        header = re.match(r"@@ -\S+ \+(\d+)", line)
        if header:
            number = int(header.group(1))
        elif not line.startswith(("-", "\\")):
            if line.startswith("+"):
                yield number, line[1:]
            number += 1


def main(script: str) -> None:
    persona = Path("persona.md").read_text(encoding="utf-8") if Path("persona.md").exists() else ""
    topics = runpy.run_path(script)["RULES"]
    rules = [rule for topic in topics if re.search(topic, persona, re.IGNORECASE) for rule in topics[topic]]
    for file in json.loads(Path("pull.json").read_text(encoding="utf-8"))["files"]:
        for number, line in added_lines(file["patch"]):
            for pattern, remark in rules:
                if re.search(pattern, line):
                    print(f"{file['path']}:{number}: {remark}")


if __name__ == "__main__":
    main(sys.argv[1])
