"""The tasks that look after the machine. They import late, to keep `--list` quick."""

from pipeline.model.units import format_size
from pipeline.tasks import flags
from pipeline.tasks.task import task
from pipeline.tasks.terminal import Terminal


@task(flags.Doctor)
def doctor(asked: flags.Doctor, terminal: Terminal) -> int:
    """Say what is missing, and which machine settings add noise."""
    from pipeline.workflows import doctor

    found = doctor.examine()
    terminal.answer(asked.json, found, doctor.describe(found))
    return 0 if found["ready"] else 1


@task(flags.Clean)
def clean(asked: flags.Clean, terminal: Terminal) -> None:
    """Free the caches that are named, or all of them. Results stay unless --run names them."""
    from pipeline.remote import cleanup
    from pipeline.workflows import clean

    caches = [name for name in clean.CACHES if getattr(asked, name)]
    freed = clean.clean(caches, asked.run, terminal, skip_queue=asked.no_queue)
    freed |= cleanup.tidy(sources="sources" in freed)
    text = "\n".join(f"{name}: freed {format_size(size)}" for name, size in freed.items())
    terminal.answer(asked.json, {"freed_bytes": freed}, text)
