"""The machine: child processes, the queue, folders, settings and facts."""
