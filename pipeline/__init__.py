"""sqldyno: build MySQL or MariaDB revisions, benchmark them, and tell change from noise."""
