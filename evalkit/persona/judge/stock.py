"""The stock words and concerns that reviewers use about any code, from `stock.toml`."""

import tomllib
from pathlib import Path

_STOCK = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))

CONCERNS: list[str] = _STOCK["concerns"]
WORDS: list[str] = _STOCK["words"].split()
COMMON: list[str] = _STOCK["common"].split()
