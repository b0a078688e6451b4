"""What the script of label.html works from."""

from typing import TYPE_CHECKING

from evalkit.terminal import visible

if TYPE_CHECKING:  # it brings the judge's code
    from evalkit.persona.labels.texts import ItemTexts

_LONG_TEXTS = ("code", "comment", "fix_patch", "review", "finding")


def page_data(texts: "ItemTexts") -> dict[str, object]:
    """Return the items and the diffs. A long text is stored once, and an item has its index in `texts`."""
    indices: dict[str, int] = {}

    def stored(name: str, value: object) -> object:
        if not isinstance(value, str):
            return value
        return indices.setdefault(value, len(indices)) if name in _LONG_TEXTS else _shown(value)

    items = [{name: stored(name, value) for name, value in item if value is not None} for item in texts.items]
    return {
        "items": items,
        "long": _LONG_TEXTS,
        "texts": list(map(_shown, indices)),
        "diffs": {
            _shown(key): [[_shown(file.path), _shown(file.patch)] for file in files]
            for key, files in texts.diffs.items()
        },
    }


def _shown(text: str) -> str:
    return visible(text.replace("\r\n", "\n"))
