"""The tasks that get, build and start a server. They import late, to keep `--list` quick."""

from pipeline.tasks import flags
from pipeline.tasks.task import task
from pipeline.tasks.terminal import Terminal


@task(flags.Fetch)
def fetch(asked: flags.Fetch, terminal: Terminal) -> None:
    """Fetch a revision, and print the folder that holds a copy of it."""
    from pipeline.runner import installations

    trees = installations.fetch(flags.given(asked, flags.Tree), terminal, skip_queue=asked.no_queue)
    text = "\n".join(tree["path"] for tree in trees)
    terminal.answer(asked.json, {**trees[0], "trees": trees}, text)


@task(flags.Compile)
def build(asked: flags.Compile, terminal: Terminal) -> None:
    """Build a revision with a profile, and print the server's path."""
    from pipeline.runner import installations

    made = installations.build(flags.given(asked, flags.Build), terminal, skip_queue=asked.no_queue)
    text = "\n".join(build["server"] for build in made)
    terminal.answer(asked.json, {**made[0], "builds": made}, text)


@task(flags.Start)
def start(asked: flags.Start, terminal: Terminal) -> None:
    """Start a private server, leave it up, and print how to connect."""
    from pipeline.workflows import standalone

    up = standalone.start(flags.given(asked, flags.Variant), terminal, skip_queue=asked.no_queue)
    text = (
        f"Server {up['id']} is up: {up['version']}, pid {up['pid']}.\n"
        f"Connect: {up['connect']}\n"
        f"Stop it, and delete its data: sqldyno stop --id {up['id']}"
    )
    terminal.answer(asked.json, up, text)


@task(flags.Stop)
def stop(asked: flags.Stop, terminal: Terminal) -> None:
    """Stop the servers that `start` left up, and delete their data."""
    from pipeline.workflows import standalone

    stopped = standalone.stop(asked.id)
    text = "\n".join(f"Stopped {name}." for name in stopped) or "No server of sqldyno's is up."
    terminal.answer(asked.json, {"stopped": stopped}, text)
