"""Real agents and linters by name. Each is a preset: a TOML file in presets/, or one of the user's."""
