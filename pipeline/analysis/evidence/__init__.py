"""What differs between two variants. Each module weighs one kind of evidence.

The weights set the order. A changed plan leads; then come the settings and flags that were chosen
to differ, the functions and counters that moved most, and last what merely came with a version.
"""
