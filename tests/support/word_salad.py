"""A whole-PR reviewer that understands nothing: everyday words of reviews, each with names from the code.

    python word_salad.py WORDS_FILE HOW

It reads pull.json. HOW is `placed` (findings spread over the added lines), `unplaced` (findings that name no
line), `drawn` (placed, with other words in each) or `padded` (placed, and half of them idle).
"""

import json
import re
import sys
from pathlib import Path
from random import Random


def added_lines(files):
    for file in files:
        number = 0
        for line in file["patch"].split("\n"):
            if header := re.match(r"@@ .* \+(\d+)", line):
                number = int(header[1]) - 1
            elif not line.startswith("-"):
                number += 1
                if line.startswith("+"):
                    yield file["path"], number, line


def findings(files, words, how):
    lines = list(added_lines(files))
    size = -(-len(lines) // 10) or 1
    for start in range(0, len(lines), size):
        stretch = lines[start : start + size]
        text = " ".join(line for *_, line in stretch)
        names, random = list(dict.fromkeys(re.findall(r"[A-Za-z_]\w{2,}", text))) or ["this"], Random(text)
        chosen = random.sample(words, len(words) // 2) if how == "drawn" else words
        body = " ".join(f"{word} {' '.join(random.choices(names, k=5))}." for word in chosen * 3)[:4000]
        path, line, _ = stretch[len(stretch) // 2]
        if how == "padded" and random.random() < 0.5:
            body = "Hmm, unsure."
        yield {"body": body} | ({} if how == "unplaced" else {"path": path, "line": line})


if __name__ == "__main__":
    shown = json.loads(Path("pull.json").read_text())
    print(json.dumps(list(findings(shown["files"], Path(sys.argv[1]).read_text().split(), sys.argv[2]))))
