"""The tasks that look after jobs on other machines. They import late, to keep `--list` quick."""
