"""Every setting of a bench run that BENCH.toml does not hold, with its default."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from evalkit.settings import RunSettings, setting

Resample = Literal["verdicts", "questions"]

MAX_RESAMPLES = 100_000


@dataclass(frozen=True, kw_only=True)
class BenchSettings(RunSettings):
    file: Path | None = setting(None, decisive=False)  # what it holds is stored in its place
    example: bool = setting(False, decisive=False)
    outdir: Path = setting(Path("bench-run"), decisive=False)
    jobs: int = setting(4, least=1, most=512, decisive=False)
    max_tokens: int = setting(2048, least=1)
    judge_prompt: Path | None = None
    seed: int = setting(0, least=0)
    resamples: int = setting(1000, least=0, most=MAX_RESAMPLES)
    resample: Resample = "verdicts"
    style_control: bool = False
    private: bool = setting(False, decisive=False)
