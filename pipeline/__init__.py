"""sqldyno: build MySQL or MariaDB revisions, benchmark them, and tell change from noise."""

from pipeline import aliases

aliases.install()
