"""`evalkit bench questions`"""

from typing import Annotated

from typer import Option

from evalkit.cli import output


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
    as_json: Annotated[
        bool, Option("--json", help="Print one JSON object, with the traits' definitions too.")
    ] = False,
    verbose: output.Verbose = False,
) -> None:
    """Print the bundled questions as JSONL: id, trait, kind and question.

    Each set has 30 for each of 30 traits, all model-written. Half give an opening for their
    trait, and half are neutral. A private set in the same form can replace them.

    \b
    Example:
      evalkit bench questions --set 2 --trait humorous
    """
    from pydantic import RootModel

    from evalkit.bench.questions import SETS, definitions, known_trait, read_questions

    wanted = {
        trait: definitions()[trait] for trait in (known_trait(t, "--trait") for t in traits or definitions())
    }
    questions = [question for question in read_questions(SETS[number]) if question.trait in wanted]
    if as_json:
        output.print_json(RootModel({"traits": wanted, "questions": [q.model_dump() for q in questions]}))
    else:
        print(*(question.model_dump_json() for question in questions), sep="\n")
