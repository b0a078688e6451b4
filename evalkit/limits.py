"""Sizes past which input is refused. All lie well above real use; docs/reference.md lists them."""

import sys

MIB = 1024 * 1024

FILE_BYTES = 256 * MIB
SMALL_FILE_BYTES = 1 * MIB  # personas, prompts and BENCH.toml
LINE_CHARS = 16 * MIB
DATASET_BYTES = 4096 * MIB  # it is read a line at a time
DATASET_LINE_CHARS = 64 * MIB
OWN_BYTES = sys.maxsize - 1  # whatever evalkit wrote, it reads
HUNK_CHARS = 1 * MIB
OUTPUT_BYTES = 1 * MIB  # of one model call
REPORT_BYTES = 32 * MIB  # of a tool's findings: SARIF spends a kilobyte on one
TREE_FILES = 100_000
TREE_BYTES = 2048 * MIB
TREE_FILE_BYTES = 32 * MIB  # a larger one is replaced by a note
REQUEST_BYTES = 8 * MIB  # of an agent to the gateway
EXCHANGE_BYTES = 32 * MIB  # of all that is new in one review's requests, and their answers
