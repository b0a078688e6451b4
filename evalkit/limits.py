"""Sizes past which input is refused. All lie well above real use; docs/reference.md lists them."""

MIB = 1024 * 1024

FILE_BYTES = 256 * MIB
SMALL_FILE_BYTES = 1 * MIB  # personas, prompts and BENCH.toml
LINE_CHARS = 16 * MIB
HUNK_CHARS = 1 * MIB
OUTPUT_BYTES = 1 * MIB  # of one model call
