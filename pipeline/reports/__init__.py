"""A run and its verdicts as text."""
