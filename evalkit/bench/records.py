"""The base class of the bench's results."""

from pydantic import computed_field, model_validator

from evalkit.bench.upgrade import add_notices
from evalkit.notices import texts
from evalkit.store.records import RecordWithNotices


class RecordWithWarnings(RecordWithNotices):
    """A result with notices whose `warnings` is a list, as the bench's API has always returned it."""

    _upgrade_warnings = model_validator(mode="before")(add_notices)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def warnings(self) -> list[str]:  # type: ignore[override]
        return list(texts(self.notices, "warning"))
