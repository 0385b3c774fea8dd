"""`convert`: old configuration files to profiles and experiments."""

from pipeline.model.flags import many
from pipeline.tasks.common.flags import JsonFlags
from pipeline.tasks.common.task import task
from pipeline.tasks.common.terminal import Terminal


class ConvertFlags(JsonFlags):
    path: tuple[str, ...] = many("A file, folder or quoted pattern of old configuration.")
    label: tuple[str, ...] = many("The name of the new files, for each --path.")


@task(ConvertFlags)
def convert(asked: ConvertFlags, terminal: Terminal) -> None:
    """Turn the old sql-bench runner's Perl files into a profile and an experiment."""
    from pipeline.workflows.importer import converter

    done = converter.convert(asked.path, asked.label)
    document = {
        "profiles": done.written("build_profiles"),
        "experiments": done.written("experiments"),
        "templates": done.written("server_templates"),
        "not_carried_over": done.not_carried_over,
        "notes": done.notes,
    }
    terminal.answer(asked.json, document, converter.describe(done))
