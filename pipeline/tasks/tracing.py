"""The tasks that say since which commit. They import late, to keep `--list` quick."""
