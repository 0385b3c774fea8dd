"""The tasks that write reports. They import late, to keep `--list` quick."""
