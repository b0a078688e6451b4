"""A model's reasoning is not its answer."""

import re

_LEADING_THOUGHT = re.compile(r"\s*+<(think(?:ing)?)>.*?(?:</\1>|\Z)\s*", re.IGNORECASE | re.DOTALL)


def without_thinking(text: str) -> str:
    """An answer without the reasoning that opens it. An answer that only mentions a tag is whole."""
    if thought := _LEADING_THOUGHT.match(text):
        return text[thought.end() :]
    # Some chat templates open the tag themselves, so that the model only closes it.
    before, closed, after = text.partition("\n</think>\n")
    return after.lstrip() if closed and "<think>" not in before else text
