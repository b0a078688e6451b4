"""Flags that `bench run` and `bench rate` share."""

from typing import Annotated, Literal

from typer import Option

Seed = Annotated[int, Option("--seed", min=0, help="The same seed gives the same random draws.")]
Resamples = Annotated[
    int, Option("--resamples", min=0, max=100_000, help="Refits behind the intervals; 0 for none.")
]
Resample = Annotated[
    Literal["verdicts", "questions"],
    Option("--resample", help="verdicts describes these questions; questions allows for new ones."),
]
