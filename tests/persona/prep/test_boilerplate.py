import pytest

from evalkit.persona.prep.boilerplate import without_boilerplate

POINT = "**The file leaks.**\n\nClose it."


@pytest.mark.parametrize(
    "body",
    [
        f"_⚠️ Potential issue_ | _🟠 Major_\r\n\r\n{POINT}\r\n\r\n<!-- an id -->",
        f"<details>\n<summary>Analysis</summary>\n\n<details>é\n\n```\n</details>\n```\n</details>\n"
        f"more\n</details>\n\n{POINT}\n\n<DETAILS><summary>Prompt</summary>Fix it.</DETAILS>",
        f"<details></details>\n<!-- state\n\n`x` <details> -->\n{POINT}",
        f"![high](https://example.com/high.svg)\n\n{POINT}\n\n[![Fix](https://example.com/b.svg)](https://example.com)",
        f'{POINT}\n\n<a href="/fix"><picture><source srcset="d"><img src="l"></picture></a>&nbsp;',
        f"<sub><sub>![P1 Badge](https://example.com/p1)</sub></sub>  {POINT}\n\nUseful? React with 👍 / 👎.",
        f"[//]: # (an id)\n{POINT}\n\n<!-- a -->",
        f"**Medium Severity**\n\n{POINT}\n\n✅ Addressed in commit abc1234",
        f"[nitpick] {POINT}",
        f"<details open>\n<summary>Details</summary>\n\n{POINT}\n</details>",
        '<DETAILS class="a" OPEN=""><summary>**The file leaks.**</summary>\n\nClose it.</DETAILS>',
        f"<details open><details><summary>🤖 Prompt for AI</summary>Fix it.</details>{POINT}</details>",
        '<details title="open"><summary><b>**The file leaks.**</b></summary>Hidden.</details>\n\nClose it.',
        f"{POINT}\n<details><summary>📝 Committable suggestion</summary>\n\n```\nx\n```\n</details>",
        f"{POINT}\n<details><summary>Tools</summary><details open><summary>X</summary>x</details></details>",
        f"<details>\n\n```\n```sh\nx\n```\n```\n</details>\n\n{POINT}",
    ],
)
def test_only_the_finding_is_left(body):
    assert without_boilerplate(body) == POINT


@pytest.mark.parametrize(
    "body",
    [
        "Ünclosed `<details>` and `<!--` here. Return List<String> if a < b.",
        "Write:\n\n```html\n<!-- note -->\n<img src=x>\n<details>\n```\n\nThen test it.",
        "Wrap it in a <details> element, and close the <!-- comment.",
        "List<A> should be List<P>, and Promise<Source> leaks. Use a <div> or an <a>.",
        "The <summary> of this method is stale.",
        "_Never_ call `x[0](y)` twice. See [the guide](https://example.com).",
    ],
)
def test_code_and_ordinary_markdown_stay(body):
    assert without_boilerplate(body) == body


@pytest.mark.parametrize("title", ["Possible deadlock in flush", "Wrong context", "Why is this unchecked?"])
def test_a_collapsed_section_s_title_stays_as_github_shows_it(title):
    assert without_boilerplate(f"<details>\n<summary>{title}</summary>\n\nHidden.\n</details>") == title
