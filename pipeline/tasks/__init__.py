"""A module for each command: its flags, one call, and printing.

They import late, inside their functions, to keep `--list` and `--help` quick.
"""
