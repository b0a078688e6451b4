"""Where the shipped files are: `sandbox/`, `images/`, `personas/` and the example."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent

# A wheel carries them inside the package; in a checkout they stand beside it.
ROOT = PACKAGE / "_bundled" if (PACKAGE / "_bundled").is_dir() else PACKAGE.parent
