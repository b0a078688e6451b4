"""Compiled templates, kept in the cache: compiling them takes longer than rendering a page."""

from contextlib import suppress
from pathlib import Path

import jinja2
from jinja2.bccache import Bucket

from evalkit.store import home


class CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """A cache of compiled templates that never fails a page.

    Jinja notices a changed template, but not changed options. So the cache's file names include the time at
    which `configured_by`, the file that sets the options, was last changed.
    """

    def __init__(self, configured_by: Path) -> None:
        made = f"{jinja2.__version__}-{configured_by.stat().st_mtime_ns}"
        super().__init__(str(home.templates()), f"%s-{made}.cache")

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(Exception):  # a damaged file can raise anything, and is then compiled anew
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):  # the cache may be full or read-only
            Path(self.directory).mkdir(parents=True, exist_ok=True)
            super().dump_bytecode(bucket)
