"""Samples in; verdicts and warnings out. No I/O."""
