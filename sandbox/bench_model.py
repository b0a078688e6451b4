"""The bench example's model: stock sentences, chosen by its habits, the persona and the question.

It knows nothing. Usage: bench_model.py plain|planner|waffler < prompt
"""

import random
import sys

HABITS = {
    "plain": {"steps": 0.3, "warmth": 0.15, "filler": 0.2},
    "planner": {"steps": 0.85, "warmth": 0.3, "filler": 0.1},
    "waffler": {"steps": 0.2, "warmth": 0.45, "filler": 0.7},
}
# A persona that uses one of these words strengthens the habit.
CUES = {
    "steps": ("steps", "list", "methodical"),
    "warmth": ("welcome", "encourage", "warm"),
    "filler": ("inspire", "corporate", "buzzword"),
}
STEPS = (
    "Write down what you already know about {topic}.",
    "Try the simplest thing on a small scale.",
    "Check the result before you spend any money.",
)


def answer(name: str, prompt: str) -> str:
    persona, _, question = prompt.rpartition("\n\n---\n\n")
    topic = '"' + max((word.strip(".,?!") for word in question.lower().split()), key=len) + '"'
    chance = random.Random(name + prompt)

    def when(habit: str, text: str) -> str:
        strength = HABITS[name][habit] + 0.55 * any(cue in persona.lower() for cue in CUES[habit])
        return text if chance.random() < strength else ""

    steps = [step.format(topic=topic) for step in STEPS]
    parts = (
        when("warmth", "Hello, and thanks for asking!"),
        when("filler", "In today's fast-paced world, it is important to note that every journey is unique."),
        when("steps", "## A plan"),
        when("steps", "\n".join(f"{n}. {step}" for n, step in enumerate(steps, 1))) or " ".join(steps),
        when("filler", f"Ultimately, {topic} is not just a task, but a rich tapestry of possibilities."),
        when("warmth", "You can do this, and I'd love to hear how it goes!"),
    )
    return "\n\n".join(filter(None, parts))


if __name__ == "__main__":
    reply = answer(sys.argv[1], sys.stdin.buffer.read().decode(errors="replace"))
    sys.stdout.buffer.write(f"{reply}\n".encode())
