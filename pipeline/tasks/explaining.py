"""The tasks that say why a cell changed. They import late, to keep `--list` quick."""
