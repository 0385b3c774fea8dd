"""Invoke tasks: read flags, call one function, print."""
