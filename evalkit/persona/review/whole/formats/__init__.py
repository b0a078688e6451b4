"""The forms in which reviewers and linters print their findings. `parse_findings` chooses among them."""
