"""The tasks that take in users' own files. They import late, to keep `--list` quick."""
