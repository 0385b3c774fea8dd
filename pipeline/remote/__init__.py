"""Carries a task to a host, and its runs back.

`agent`, `depot`, `jobs`, `slurm` and `replicas` run on the host; the other modules run here.
"""
