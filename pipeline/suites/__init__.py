"""Families of workloads, behind one protocol."""
