"""A study for a terminal, a page, Markdown and a spreadsheet."""
