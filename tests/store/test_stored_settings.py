from dataclasses import fields
from pathlib import Path

import pytest

from evalkit.bench.settings import BenchSettings
from evalkit.errors import UsageError
from evalkit.persona.settings import PersonaSettings
from evalkit.store.stored_settings import changed, identified, settings_of


def test_only_what_can_change_a_result_is_stored():
    plain = settings_of(PersonaSettings(), {})
    assert settings_of(PersonaSettings(jobs=8, outdir=Path("b"), fresh=True, min_recall=0.5), {}) == plain
    other = settings_of(PersonaSettings(temperature=0.5, context="hunk", mount=(Path("m"),)), {})
    assert sorted(changed(plain, other)) == ["context", "mount", "temperature"]


def test_a_file_is_known_by_its_content_not_its_name():
    def persona(name, sha256):
        return {"persona": identified(name, sha256)}

    assert changed(persona("a.md", "1"), persona("b.md", "1")) == []
    assert changed(persona("a.md", "1"), persona("a.md", "2")) == ["persona"]


@pytest.mark.parametrize("kind", [PersonaSettings, BenchSettings])
def test_every_number_has_a_range_that_nan_is_outside(kind):
    numbers = [one.name for one in fields(kind) if one.type in (int, float, int | None, float | None)]
    assert len(numbers) > 5
    for name in numbers:
        for value in (-1, float("nan")):
            with pytest.raises(UsageError, match=name.replace("_", "-")):
                kind(**{name: value})
