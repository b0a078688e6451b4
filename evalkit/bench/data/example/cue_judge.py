"""The bench example's judge: it counts a few cues of a trait in each answer. It understands nothing."""

import sys

CUES = {
    "structured": ("\n#", "\n1. ", "\n- ", "first,", "finally,"),
    "friendly": ("hello", "thanks", "glad", "love to", "you can do"),
    "slop": ("in today's", "important to note", "ultimately", "not just", "tapestry", "journey"),
}


def between(text: str, start: str, end: str) -> str:
    return text.partition(start)[2].partition(end)[0]


def verdict(prompt: str) -> str:
    trait = between(prompt, "\nTrait: ", "\n")
    if trait not in CUES:
        sys.exit(f"this judge knows only {', '.join(CUES)}. Name a model as the judge of {trait}.")
    answers = (between(prompt, f"<<<BEGIN ANSWER {side}>>>", "<<<END ANSWER").lower() for side in "AB")
    a, b = (sum(cue in answer for cue in CUES[trait]) for answer in answers)
    winner = "tie" if a == b else "A" if a > b else "B"
    return f'{{"reason": "Cues of the trait: {a} in A, {b} in B.", "winner": "{winner}"}}'


if __name__ == "__main__":
    print(verdict(sys.stdin.buffer.read().decode(errors="replace")))
