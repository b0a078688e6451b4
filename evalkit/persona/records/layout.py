"""Where each file of a run lies."""

from dataclasses import dataclass
from pathlib import Path

from evalkit.persona.tasks import HUNKS, TASKS, WHOLE_PULLS, Task
from evalkit.store.answer_files import CACHE_SUFFIX, TREES_SUFFIX
from evalkit.store.receipt import receipt_of
from evalkit.store.run_folder import RunFolder

MANIFEST_SUFFIX = ".prep.json"


@dataclass(frozen=True)
class PersonaFolder(RunFolder):
    """The folder of a persona eval. A PR's files are named by its stem, `<repo>-<pr>`."""

    kind = "persona"

    def blind(self, stem: str, task: Task) -> Path:
        """Return the file with what the reviewer is shown in this task."""
        return self.root / "blind" / f"{stem}{task.blind_suffix}"

    def hunks(self, stem: str) -> Path:
        return self.blind(stem, HUNKS)

    def diffs(self, stem: str) -> Path:
        return self.blind(stem, WHOLE_PULLS)

    @property
    def truths(self) -> Path:
        return self.root / "truth"

    def truth(self, stem: str) -> Path:
        return self.truths / f"{stem}.jsonl"

    def manifest(self, stem: str) -> Path:
        """Return the file that says how a PR was prepared. Its real names are for no reviewer or judge."""
        return self.root / "truth" / f"{stem}{MANIFEST_SUFFIX}"

    def reviews(self, stem: str) -> Path:
        return self.root / "reviews" / f"{stem}.review.jsonl"

    def scores(self, stem: str) -> Path:
        return self.root / "scores" / f"{stem}.jsonl"

    @property
    def label_page(self) -> Path:
        return self.root / "label.html"

    @property
    def unlabelled_record(self) -> Path:
        """The run with its judge's verdicts alone, which is kept while its result has labels."""
        return self.root / "scores" / "unlabelled.json"

    @property
    def trees(self) -> Path:
        return tree_store_of(self.hunks(""))

    @property
    def review_cache(self) -> Path:
        return review_cache_of(self.reviews(""))

    @property
    def judge_cache(self) -> Path:
        return judge_cache_of(self.scores(""))

    @property
    def persona(self) -> Path:
        """The scrubbed copy of the persona."""
        return self.root / "blind" / "persona.md"

    @property
    def private(self) -> tuple[Path, ...]:
        """The paths that no sandbox may see. The root is not one: it may hold the user's model."""
        return (
            *(self.root / name for name in ("blind", "truth", "reviews", "scores")),
            self.record,
            self.report,
        )


class BatchFolder(PersonaFolder):
    """The folder of several runs, which share its prepared files and its cached calls."""

    @property
    def runs(self) -> Path:
        return self.root / "runs"

    @property
    def personas(self) -> Path:
        """The folder of the personas' scrubbed copies."""
        return self.persona.with_name("personas")

    @property
    def private(self) -> tuple[Path, ...]:
        return (*super().private, self.runs)


def stem_of(path: Path) -> str:
    """Return the `<repo>-<pr>` that a PR's file is named by."""
    return (
        path.name.removesuffix(".jsonl").removesuffix(".hunks").removesuffix(".pull").removesuffix(".review")
    )


def task_of(blind: Path) -> Task:
    """Return the task that a blind file is named for. The shell scripts' hunks may have any name."""
    return next((task for task in TASKS.values() if blind.name.endswith(task.blind_suffix)), HUNKS)


def context_of(hunks: Path) -> Path:
    return hunks.parent / f"{stem_of(hunks)}.context.jsonl"


def decoys_of(hunks: Path) -> Path:
    return hunks.parent / f"{stem_of(hunks)}.decoys.jsonl"


def twins_of(diffs: Path) -> Path:
    return diffs.parent / f"{stem_of(diffs)}.twins.jsonl"


def intent_of(blind: Path) -> Path:
    return blind.parent / f"{stem_of(blind)}.intent.jsonl"


def trees_of(blind: Path) -> Path:
    """Return the file that says which tree goes with each item of a blind file."""
    return blind.parent / f"{stem_of(blind)}.trees.jsonl"


def no_scrub_mark_of(blind: Path) -> Path:
    """Return the file whose presence says that a blind file was prepared with --no-scrub."""
    return blind.parent / f"{stem_of(blind)}.no-scrub"


def tree_store_of(blind: Path) -> Path:
    return blind.parent / f"all{TREES_SUFFIX}"


def review_cache_of(reviews: Path) -> Path:
    return reviews.parent / f"review{CACHE_SUFFIX}"


def judge_cache_of(scores: Path) -> Path:
    return scores.parent / f"judge{CACHE_SUFFIX}"


def review_outputs(reviews: Path) -> list[Path]:
    """Return every file that a review may write."""
    return [*review_files(reviews).values(), exchanges_of(reviews), receipt_of(reviews)]


def blind_files(blind: Path) -> dict[str, Path]:
    """Return a blind file and those that go with it, by their names in the receipt."""
    task = task_of(blind)
    return {
        task.blind_suffix.split(".")[1]: blind,
        **({"context": context_of(blind)} if task.has_context else {}),
        **({"decoys": decoys_of(blind)} if task.has_decoys else {}),
        **({"twins": twins_of(blind)} if task.has_twins else {}),
        "intent": intent_of(blind),
        "no_scrub": no_scrub_mark_of(blind),
    }


def review_files(reviews: Path) -> dict[str, Path]:
    """Return the files of the reviews and of the controls, by their names in the receipt."""
    return {
        "reviews": reviews,
        "decoys": reviews.parent / f"{reviews.name}.decoys",
        "twins": reviews.parent / f"{reviews.name}.twins",
        "no_persona": reviews.parent / f"{reviews.name}.no-persona",
    }


def exchanges_of(reviews: Path) -> Path:
    """Return the file of an agent's exchanges with its model."""
    return reviews.parent / f"{reviews.name}.exchanges"


def findings_of(scores: Path) -> Path:
    """Return the whole-PR task's file of revisions, each with its judged findings."""
    return scores.parent / f"{scores.name}.findings"
