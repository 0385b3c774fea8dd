"""What Invoke's completion scripts offer. Its own answer has task names where a value belongs."""

from collections.abc import Sequence

from invoke.collection import Collection

from pipeline.system import paths
from pipeline.tasks.common.command_line import named_task


def candidates(words: Sequence[str], tasks: Collection) -> list[str]:
    """For the words after the program's name. The shell keeps those that fit, or else offers files.

    The scripts do not say whether a space follows the last word, so a whole one counts as finished.
    """
    if not (name := named_task(words, tasks)):
        return [*tasks.task_names, "--help", "--list", "--version"]
    arguments = {f"--{each.names[0]}": each for each in tasks[name].get_arguments()}
    with_value = {flag for flag, argument in arguments.items() if argument.takes_value}
    *before, last = words
    if last in with_value:
        return _values(last)
    if before and before[-1] in with_value and last not in (values := _values(before[-1])):
        return [value for value in values if value.startswith(last)]
    return [*arguments, "--help"]


def _values(flag: str) -> list[str]:
    match flag:
        case "--experiment":
            return [*paths.named("experiments", ".toml")]
        case "--profile":
            return [*paths.named("build_profiles", ".toml")]
        case "--template":
            return [*paths.named("server_templates", ".cnf.j2")]
        case "--suite":
            from pipeline import suites

            return [*suites.BUILT_IN, *paths.named("scenarios", ".toml")]
        case "--run":
            return ["last", *(folder.name for folder in paths.home().glob("runs/[!.]*"))]
    return []
