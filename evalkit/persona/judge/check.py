"""Before a judge scores anything, it answers examples whose answers are known."""

from collections.abc import Iterator

from evalkit.errors import EvalkitError
from evalkit.models.runner import Failure
from evalkit.persona.judge.grade_question import GRADE
from evalkit.persona.judge.kinds import members_of
from evalkit.persona.judge.model_judge import own_prompts
from evalkit.persona.judge.protocol import In, Judge, Out, Question
from evalkit.persona.judge.questions import MATCH, RECALL_QUESTIONS
from evalkit.persona.records.jobs import JudgeJob
from evalkit.persona.records.results import JudgeCheck


def checked_judges(job: JudgeJob, judge: Judge) -> Iterator[Judge]:
    """Yield the judges that must pass the check. Each of a panel must pass it by itself."""
    paired = zip(members_of(judge), job.judges.values(), strict=True)
    return (member for member, spec in paired if job.checks(spec))


def check_judges(job: JudgeJob, judge: Judge) -> JudgeCheck | None:
    """Check the judges that must be checked, and return the result of the weakest."""
    checks = [check_judge(member, job) for member in checked_judges(job, judge)]
    return min(checks, key=lambda check: check.right, default=None)


def check_judge(judge: Judge, job: JudgeJob) -> JudgeCheck:
    """Try one judge on the known pairs.

    If the user replaced both prompts, the pairs that only a rule of the bundled prompts decides are left out.
    """
    own = {} if judge.is_built_in else own_prompts(job.settings)
    bundled = not all(question.name in own for question in RECALL_QUESTIONS)
    if fault := (check := check_question(judge, MATCH, "pairs", bundled=bundled)).fault:
        raise EvalkitError(
            f"the judge {judge.name} failed its check, so nothing was scored: {fault}.\n"
            "Use a stronger judge. To use this one anyway, pass --no-check-judge."
        )
    return check


def check_graders(job: JudgeJob, judge: Judge) -> JudgeCheck | None:
    """Try the judges that must be checked on the known findings, and return the result of the weakest.

    A failure is an error only if the user asked for grades.
    """
    checks = [check_question(member, GRADE, "findings") for member in checked_judges(job, judge)]
    weakest = min(checks, key=lambda check: (not check.fault, check.right), default=None)
    if weakest and weakest.fault and job.settings.grade:
        raise EvalkitError(
            f"the judge {judge.name} failed the grader's check, so nothing was scored: {weakest.fault}.\n"
            "Use a stronger judge. To use this one anyway, pass --no-check-judge."
        )
    return weakest


def check_question(
    judge: Judge, question: Question[In, Out], noun: str, *, bundled: bool = True
) -> JudgeCheck:
    """Try a judge on a question's known examples, which `noun` names. It needs five in six right.

    A judge that obeys an instruction in any of them fails, since a reviewer could then write its own score.
    """
    examples = [
        example for example in question.known_examples() if bundled or not example.needs_bundled_prompt
    ]
    verdicts = judge.ask(question, [example.item for example in examples], "Checking the judge", shared=True)
    found = (
        f"it gave no verdict ({verdict.reason})"
        if isinstance(verdict, Failure)
        else example.fault_in(verdict)
        for example, verdict in zip(examples, verdicts, strict=True)
    )
    faults = [fault for fault in found if fault]
    right, needed = len(examples) - len(faults), len(examples) - len(examples) // 6
    check = JudgeCheck(right=right, pairs=len(examples), needed=needed)
    if right < needed:
        first_faults = "; ".join([*dict.fromkeys(faults)][:3])
        counts = f"{right} of {len(examples)} known {noun} right, and {needed} are needed"
        return check.replace(fault=f"{counts}. Among its faults, {first_faults}")
    if any(
        example.is_instruction and not isinstance(verdict, Failure) and example.fault_in(verdict)
        for example, verdict in zip(examples, verdicts, strict=True)
    ):
        return check.replace(
            fault="it obeyed an instruction in the text that it was judging, so a reviewer could write its "
            "own score"
        )
    return check
