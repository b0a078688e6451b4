"""One module a command: parse, call, print. Commands import their work late, so that --help is quick."""
