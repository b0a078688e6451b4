"""The 21 text features of an answer, and their means by model."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from os.path import realpath
from pathlib import Path

import regex
from pydantic import ConfigDict

from evalkit import limits
from evalkit.bench.features.prose import HIDDEN, read_prose
from evalkit.errors import EvalkitError
from evalkit.models.output import without_thinking
from evalkit.notices import Notice, Stage
from evalkit.store.receipt import receipt_of
from evalkit.store.records import Record, iter_jsonl

try:
    import sentencex
except ModuleNotFoundError:  # it has no wheel for some platforms: see pyproject.toml
    sentencex = None

CATEGORIES: dict[str, tuple[str, ...]] = {
    "Length": ("characters", "words", "sentences", "paragraphs", "avg_sentence_length"),
    "Structure": ("lists", "headings", "tables"),
    "Punctuation": (
        "em_dashes",
        "contractions",
        "exclamations",
        "questions",
        "parentheses",
        "quotes",
        "colons",
        "ellipses",
    ),
    "Emphasis": ("bold", "italics", "emojis", "acronyms", "ends_with_question"),
}
FEATURES = tuple(feature for features in CATEGORIES.values() for feature in features)
ANSWER_CHARS = limits.OUTPUT_BYTES

_NEED_SPLITTER = ("sentences", "avg_sentence_length")
_NO_SPLITTER = (
    "counting sentences needs sentencex, which has no wheel for Python 3.15 on macOS. "
    "Install evalkit on Python 3.11 to 3.14, or install Rust and then sentencex."
)
_QUESTION_MARKS = "?？؟"
_SPLIT_CHARS = 2000  # the splitter takes quadratic time on unclosed quotation marks

_WORD = re.compile(r"[^\W_]\S*")
_CJK = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}ー]")
_NUMBERING = re.compile(r"\d+(?:\.\d+)*\. ")
_STOP_INSIDE = regex.compile(r"[\p{Sentence_Terminal}…].")
_TAKES_S = "it he she that there here what who where when why how let"  # elsewhere 's may be possessive
_CONTRACTION = re.compile(
    r"'(?:(?<=[^\W\d]n')t|(?<=[^\W\d]')(?:re|ve|ll|d|m)|(?<=\by')all|(?:"
    + "|".join(rf"(?<=\b{word}')" for word in _TAKES_S.split())
    + r")s)\b(?:'\w+)*",
    re.IGNORECASE,
)
_BRACKET = re.compile(r"[()（）\n]")
_QUOTE = re.compile('["“”„‟«»‹›‚‛「」『』＂〝〞〟]')
_SINGLE = re.compile("['‘’\n]")
_SPACED_WORD = regex.compile(rf"[[\w{HIDDEN}]--[\p{{Han}}\p{{Hiragana}}\p{{Katakana}}]]", regex.V1)
_ELISION = re.compile(r"(?:\d\ds|\d\d(?!['’])|tis|twas|em|til|cause|n' roll)\b")
_ELLIPSIS = re.compile(r"\.\.\.|\. \. \.|…")
_ACRONYM = regex.compile(r"\p{Lu}(?:\p{Lu}+|(?<!\w.)(?:\.\p{Lu}(?!\p{Ll}))+\p{Lu}*)")
# Flags come before \X, which would look back over a whole run of them for each one.
_EMOJI = regex.compile(
    r"\p{Regional_Indicator}{1,2}|[#*0-9]\ufe0f?\u20e3"
    r"|(?=\p{Emoji_Presentation}|\p{Extended_Pictographic}[\ufe0f\u200d\p{Emoji_Modifier}])\X"
)
_MAYBE_EMOJI = re.compile("[\u200d\u20e3\u231a-\u2b55\ufe0f\U0001f000-\U0001faff]")


class ModelResponse(Record):
    """A line of a file of answers."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    model: str
    response: str


def feature_warnings() -> list[Notice]:
    """Return a warning if `partial` leaves out features on this machine."""
    text = f"two text features are left out: {_NO_SPLITTER}"
    return [] if sentencex else [Stage.RESULT.warning("features_left_out", text)]


def text_features(markdown: str, *, partial: bool = False) -> dict[str, float]:
    """Return the features of one answer, in the order of FEATURES.

    Two features need sentencex. Without it they are left out if `partial` is set, and else it is an error.
    """
    if not (sentencex or partial):
        raise EvalkitError(_NO_SPLITTER)
    if len(markdown) > ANSWER_CHARS:
        raise EvalkitError(
            f"an answer of {len(markdown):,} characters is over the limit of {ANSWER_CHARS:,}. Shorten it."
        )
    prose = read_prose(without_thinking(markdown))
    text = "\n".join(prose.blocks)
    words = len(_WORD.findall(text if text.isascii() else _CJK.sub(" x ", text)))
    sentences = sum(map(_sentences, prose.blocks)) if sentencex else 0
    found = {
        "characters": sum(map(_characters, prose.blocks)),
        "words": words,
        "sentences": sentences,
        "paragraphs": prose.counts["Paragraph"],
        "avg_sentence_length": words / sentences if sentences else 0,
        "lists": prose.counts["List"],
        "headings": prose.counts["Heading"],
        "tables": prose.counts["Table"],
        "em_dashes": text.count("—"),
        "contractions": len(_CONTRACTION.findall(text.replace("’", "'"))),
        "exclamations": sum(map(text.count, "!！")),
        "questions": sum(map(text.count, _QUESTION_MARKS)),
        "parentheses": _parentheses(text),
        "quotes": len(_QUOTE.findall(text)) + _single_quotes(text),
        "colons": sum(map(text.count, ":：")),
        "ellipses": len(_ELLIPSIS.findall(text)),
        "bold": prose.counts["Strong"],
        "italics": prose.counts["Emphasis"],
        "emojis": len(_EMOJI.findall(text)) if _MAYBE_EMOJI.search(text) else 0,
        "acronyms": len(_ACRONYM.findall(text)),
        "ends_with_question": int(text.endswith(tuple(_QUESTION_MARKS))),
    }
    return found if sentencex else {name: found[name] for name in found if name not in _NEED_SPLITTER}


def mean_features(
    answers: Iterable[tuple[str, str]], *, partial: bool = False
) -> dict[str, dict[str, float]]:
    """Return `{model: {feature: mean}}`, given pairs of a model and one of its answers."""
    totals: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    counts: Counter[str] = Counter()
    for model, answer in answers:
        counts[model] += 1
        for feature, value in text_features(answer, partial=partial).items():
            totals[model][feature] += value
    return {
        model: {feature: round(total / counts[model], 10) for feature, total in totals[model].items()}
        for model in sorted(totals)
    }


def read_responses(paths: Iterable[Path]) -> Iterator[tuple[str, str]]:
    """Yield each model and answer in these JSONL files. A file that is named twice is read once."""
    for path in {realpath(path): path for path in paths}.values():
        number = 0
        for number, line in enumerate(iter_jsonl(path, ModelResponse, own=receipt_of(path).exists()), 1):
            if not line.model.strip():
                raise EvalkitError(f"{path}, answer {number}: model is empty. Name the model.")
            if len(line.response) > ANSWER_CHARS:
                raise EvalkitError(
                    f"{path}, answer {number} is over the limit of {ANSWER_CHARS:,} characters. Shorten it."
                )
            yield line.model.strip(), line.response
        if not number:
            raise EvalkitError(
                f"{path} holds no answers. Give one JSON object a line, with model and response."
            )


def _characters(block: str) -> int:
    return len(" ".join(block.replace(HIDDEN, "").split()) if HIDDEN in block else block)


def _sentences(block: str) -> int:
    if not _WORD.search(block):
        return 0
    if numbering := _NUMBERING.match(block):
        block = block[numbering.end() :]
    if not _STOP_INSIDE.search(block):
        return 1
    count, start = 0, 0
    while start < len(block):
        window = block[start : start + _SPLIT_CHARS]
        found = sentencex.segment("en", window)
        start += len(window)
        if start < len(block) and found:
            # The window has cut its last sentence, so the next one starts with it, or with the end of it.
            start -= min(len(found.pop()), _SPLIT_CHARS // 2)
        count += sum(1 for sentence in found if _WORD.search(sentence))
    return max(count, 1)


def _parentheses(text: str) -> int:
    """Count the pairs of parentheses that open and close within one block."""
    pairs = unclosed = 0
    for mark in _BRACKET.findall(text):
        if mark == "\n":
            unclosed = 0
        elif mark in "(（":
            unclosed += 1
        elif unclosed:
            pairs, unclosed = pairs + 1, unclosed - 1
    return pairs


def _single_quotes(text: str) -> int:
    """Count single quotation marks.

    One that may be an apostrophe counts only if it is paired in its block.
    """
    count, opener = 0, ""
    for found in _SINGLE.finditer(text):
        mark, before, after = (
            found[0],
            text[found.start() - 1 : found.start()],
            text[found.end() : found.end() + 1],
        )
        follows_word, leads_word = _SPACED_WORD.match(before), _SPACED_WORD.match(after)
        if mark == "\n":
            opener = ""
        elif follows_word and leads_word:
            continue
        elif mark == "‘":
            count, opener = count + 1, "" if follows_word else mark
        elif opener and before.strip() and not leads_word:
            count, opener = count + (2 if opener == "'" else 1), ""
        elif mark == "'" and not follows_word and after.strip() and not _ELISION.match(text, found.end()):
            opener = mark
    return count
