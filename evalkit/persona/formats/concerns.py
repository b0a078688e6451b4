"""The kinds of concern that triage sorts comments into."""

from typing import Literal, get_args

Kind = Literal[
    "correctness", "security", "performance", "design", "tests", "naming", "docs", "style", "other"
]

KINDS: tuple[Kind, ...] = get_args(Kind)
