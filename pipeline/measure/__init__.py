"""Rounds, turns and probes in; samples out."""
