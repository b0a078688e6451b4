"""`evalkit bench questions`"""

from typing import Annotated

from typer import Option

from evalkit.cli import output
from evalkit.errors import UsageError


def command(
    traits: Annotated[
        list[str] | None,
        Option("--trait", metavar="TRAIT", help="Only this trait's questions. Repeat for more."),
    ] = None,
    number: Annotated[
        int,
        Option(
            "--set",
            min=1,
            max=2,
            metavar="N",
            help="Which bundled set. 2 is longer and subtler, for today's models.",
        ),
    ] = 1,
    kinds: Annotated[
        list[str] | None,
        Option(
            "--kind",
            metavar="KIND",
            help="Only this kind: opening, neutral, or pressure for the conversations. Repeat for more.",
        ),
    ] = None,
    as_json: Annotated[
        bool, Option("--json", help="Print one JSON object, with the traits' definitions too.")
    ] = False,
    verbose: output.Verbose = False,
) -> None:
    """Print the bundled questions as JSONL: id, trait, kind and question.

    Each set has 30 for each of 30 traits, all model-written. Half give an opening for their
    trait, and half are neutral. A private set in the same form can replace or join them.
    Four traits also have conversations, with followups, which only --kind pressure lists.

    \b
    Example:
      evalkit bench questions --set 2 --trait humorous
    """
    from pydantic import RootModel

    from evalkit.bench.questions import KINDS, bundled_questions, definitions, known_trait
    from evalkit.names import nearest

    kinds = [kind.strip().lower() for kind in kinds or ()]
    if unknown := [kind for kind in kinds if kind not in KINDS]:
        raise UsageError(f'--kind: "{unknown[0][:80]}" is not a kind. {nearest(unknown[0], KINDS)}')
    wanted = {
        trait: definitions()[trait] for trait in (known_trait(t, "--trait") for t in traits or definitions())
    }
    bundled = bundled_questions(number, kinds)
    if not (questions := [question for question in bundled if question.trait in wanted]):
        served = ", ".join(dict.fromkeys(question.trait for question in bundled))
        raise UsageError(f"there are questions of that kind only for {served}.")
    if as_json:
        output.print_json(RootModel({"traits": wanted, "questions": [q.model_dump() for q in questions]}))
    else:
        print(*(question.model_dump_json() for question in questions), sep="\n")
