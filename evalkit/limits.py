"""Sizes past which input is refused. All lie well above real use; docs/reference.md lists them."""

import sys

MIB = 1024 * 1024

FILE_BYTES = 256 * MIB
SMALL_FILE_BYTES = 1 * MIB  # personas, prompts and BENCH.toml
PRESET_SCRIPT_CHARS = 10_000  # each script of a tool's preset; together they must fit in one argument
LINE_CHARS = 16 * MIB
DATASET_BYTES = 4096 * MIB  # it is read a line at a time
DATASET_LINE_CHARS = 64 * MIB
OWN_BYTES = sys.maxsize - 1  # no limit: evalkit reads any file that it wrote
HUNK_CHARS = 1 * MIB
OUTPUT_BYTES = 1 * MIB  # the output of one model call
REPORT_BYTES = 32 * MIB  # a tool's report; SARIF spends a kilobyte on each finding
FAILED_OUTPUT_BYTES = 4 * MIB  # what is kept of a failed call's stdout, and of its stderr
TREE_FILES = 100_000
TREE_BYTES = 2048 * MIB
TREE_FILE_BYTES = 32 * MIB  # a larger file is replaced by a note
MINED_DIFF_BYTES = 4 * MIB  # the diff of a fix or of its culprit
REQUEST_BYTES = 8 * MIB  # one request from an agent to the gateway
EXCHANGE_BYTES = 32 * MIB  # one review's requests and answers, with repeated parts counted once
