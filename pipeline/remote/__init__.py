"""Carries a plan to a host, and its runs back.

`cleanup`, `host_files`, `jobs`, `slurm` and `source_copies` run on the host.
"""
