"""From BENCH.toml to frozen answers and verdicts."""
