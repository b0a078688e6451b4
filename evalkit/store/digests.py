"""SHA-256 of values and files. Stored digests depend on these, so they may not change."""

import hashlib
import json
from pathlib import Path


def digest(*parts: object) -> str:
    """Return the digest of JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
