"""The example's reviewer: a baseline that follows fixed rules. It is not a language model.

It reads the prompt on stdin. A rule applies when the persona mentions its topic, and fires on the last
lines of the hunk. It needs only the standard library of any Python 3.
"""

from __future__ import annotations

import re
import sys

LINES_READ = 2

# For each topic, as a persona might name it: a pattern in the code, and what to say.
RULES = {
    "": [
        (r"^\s*print\(", "This print looks left over from debugging. Remove it, or use the logger."),
        (r"\bTODO\b", "Resolve this TODO before merging, or track it in an issue."),
    ],
    r"secur|inject|secret": [
        (
            r"f\"(SELECT|UPDATE|DELETE|INSERT)",
            "Building SQL from a string allows injection. Bind parameters.",
        ),
        (r"shell=True", "With shell=True the input can inject a command. Pass a list of arguments."),
        (
            r"(?i)(key|secret|password) = \"",
            "A secret is committed in the source. Read it from the environment.",
        ),
        (
            r"log\w*\.\w+\(.*(token|password)",
            "This writes a credential to the log in plain text. Leave it out.",
        ),
        (r"\b(md5|sha1)\(", "This hash is too weak and too fast for passwords. Use a salted, slow one."),
        (r"\brandom\.", "The random module is predictable. Use the secrets module for anything guessable."),
        (r"verify=False", "This turns off TLS certificate verification. Keep it on."),
        (r"pickle\.load|\beval\(", "Loading untrusted input this way can run arbitrary code. Use JSON."),
    ],
    r"error|fail|exception": [
        (
            r"except( Exception)?:",
            "This catches every exception and hides real errors. Catch the specific one.",
        ),
        (r"requests\.\w+\((?!.*timeout)", "This request has no timeout, so it can hang for ever."),
        (r"while True", "This loop can retry for ever. Limit the attempts and back off."),
        (r"\w\[0\]", "If the result is empty, taking its first item raises. Handle the empty case."),
        (r"/ len\(", "This divides by zero when the list is empty."),
    ],
    r"resource|leak": [
        (r"= open\(", "The file is never closed, so the handle leaks. Use a with block."),
        (r"def .*=(\[\]|\{\})", "A mutable default argument is shared between calls. Default to None."),
    ],
    r"time zone|timezone": [
        (r"datetime\.now\(\)", "This is naive local time. Pass a timezone, such as UTC.")
    ],
    r"naming|\bnames?\b": [
        (r"^\s*([a-z]|tmp|data\d?) = ", "This variable's name says nothing. Rename it after what it holds."),
        (r"def (do|handle|process)\w*\(", "The function's name is vague. Rename it to say what it does."),
    ],
    r"constant|magic": [(r"[*<>] \d{2,}|\* 0\.\d", "This is a magic number. Give it a named constant.")],
    r"docstring|document": [(r"^def [a-z]\w*\(.*:$", "This public function needs a docstring.")],
    r"import": [(r"import \*", "A wildcard import hides where names come from. Import them explicitly.")],
}


def section(prompt: str, tag: str) -> str:
    found = re.search(f"^<{tag}>$(.*?)^</{tag}>$", prompt, re.MULTILINE | re.DOTALL)
    return found.group(1) if found else ""


def review(prompt: str) -> str:
    persona = section(prompt, "persona")
    lines = [line[1:] for line in section(prompt, "hunk").splitlines()[-LINES_READ:] if line.startswith("+")]
    remarks = [
        f"- {remark}"
        for topic, rules in RULES.items()
        if re.search(topic, persona, re.IGNORECASE)
        for pattern, remark in rules
        if any(re.search(pattern, line) for line in lines)
    ]
    return "\n".join(remarks) or "(clean)"


if __name__ == "__main__":
    print(review(sys.stdin.buffer.read().decode(errors="replace")))
