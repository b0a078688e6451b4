"""The audit's and the doctor's findings, for people."""
