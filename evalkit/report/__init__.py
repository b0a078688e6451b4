"""Results for people: terminal, HTML and Markdown."""
