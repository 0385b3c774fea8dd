"""What differs between two variants. Each module weighs one kind of evidence.

The weights set the order. A changed plan leads, and a wait that makes up most of the change. Then
come the settings and flags that were chosen to differ, the call paths, functions and counters that
moved most, and last what merely came with a version.
"""
