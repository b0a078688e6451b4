"""The base class of the bench's results."""

from typing import Self

from pydantic import Field, model_validator

from evalkit.bench.upgrade import add_notices
from evalkit.notices import Notice, texts
from evalkit.store.records import Record


class RecordWithWarnings(Record):
    """A result with notices, whose `warnings` always lists the texts of those that are warnings.

    Unlike in `RecordWithNotices`, `warnings` is a field and a list, since the released API has it so.
    """

    notices: tuple[Notice, ...] = ()
    warnings: list[str] = Field(default_factory=list)

    _upgrade_warnings = model_validator(mode="before")(add_notices)

    @model_validator(mode="after")
    def _list_warnings(self) -> Self:
        self.warnings[:] = texts(self.notices, "warning")
        return self

    def replace(self, **changes: object) -> Self:
        """Return a copy with these fields changed. To change its warnings, change `notices`."""
        if "warnings" in changes and "notices" not in changes:
            raise TypeError(f"the warnings of a {type(self).__name__} follow from its notices")
        copy = super().replace(**changes)
        return copy.model_copy(update={"warnings": list(texts(copy.notices, "warning"))})

    def adding(self, *notices: Notice) -> Self:
        """Return a copy that also has these notices. One that it has already is not repeated."""
        return self.replace(notices=tuple(dict.fromkeys((*self.notices, *notices))))
