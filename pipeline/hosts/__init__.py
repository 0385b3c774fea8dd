"""Reaches another machine over ssh, installs sqldyno there, and calls its functions.

`agent` and `installed` run on that machine.
"""
