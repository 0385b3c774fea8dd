"""`doctor`: what this machine lacks."""

from pipeline.tasks.common.flags import HostFlags, JsonFlags
from pipeline.tasks.common.task import task
from pipeline.tasks.common.terminal import Terminal


class DoctorFlags(HostFlags, JsonFlags):
    pass


@task(DoctorFlags)
def doctor(asked: DoctorFlags, terminal: Terminal) -> int:
    """Say what is missing, and which machine settings add noise."""
    from pipeline.workflows import doctor

    found = doctor.examine()
    terminal.answer(asked.json, found, doctor.describe(found))
    return 0 if found["ready"] else 1
