"""What a command that was killed could not undo itself. Every command begins with this."""

from pipeline.system import paths, scratch, tuner


def sweep() -> None:
    tuner.restore_orphaned()
    scratch.sweep()
    if any(paths.home().glob("servers/*")):
        from pipeline import servers

        servers.left_up()  # it removes the folders of servers that never came up
