"""What a team writes before it evaluates: a persona, and a dataset."""
