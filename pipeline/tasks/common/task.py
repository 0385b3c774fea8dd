"""The Invoke task that takes its flags from a dataclass, and turns failures into exit statuses."""

import sys
from collections.abc import Callable
from dataclasses import fields
from typing import Any

from invoke.context import Context
from invoke.parser.argument import Argument
from invoke.tasks import Task

from pipeline.model.errors import InputError, SqldynoError, from_os_error
from pipeline.model.flags import declared
from pipeline.tasks.common import interrupts
from pipeline.tasks.common.flags import HostFlags, PlanFlags
from pipeline.tasks.common.terminal import Terminal

# Takes the flags and a place for progress; returns the exit status, where that may not be 0.
Action = Callable[[Any, Terminal], int | None]
_ABSENT = (None, False, ())


class FlagTask(Task[Callable[..., None]]):
    def __init__(self, action: Action, flags: type) -> None:
        def body(context: Context, **values: Any) -> None:
            dry = context.config.run.dry
            if status := run(self._anywhere, self.asked(values), Terminal(), dry):
                sys.exit(status)

        # Python has a use of its own for the name `import`.
        body.__name__, body.__doc__ = action.__name__.removesuffix("_"), action.__doc__
        super().__init__(body, positional=())
        self.action, self.flags = action, flags
        takes = [flags.takes] if issubclass(flags, PlanFlags) else []
        self._settings, self.declared = declared(*takes), declared(*takes, flags)

    def asked(self, values: dict[str, Any]) -> Any:
        """The task's flags, from their values as Invoke parsed them."""
        values = {k: tuple(v) if isinstance(v, list) else v for k, v in values.items()}
        given = {k: v for k, v in values.items() if k in self._settings and v not in _ABSENT}
        own = {each.name for each in fields(self.flags)}
        return self.flags(**{k: v for k, v in (values | {"settings": given}).items() if k in own})

    def _anywhere(self, asked: Any, terminal: Terminal) -> int | None:
        """The one place that decides whether a task runs here or on a host."""
        if isinstance(asked, HostFlags):
            from pipeline.tasks.common import submission

            if (status := submission.submit(self.name, asked, terminal)) is not None:
                return status
        return self.action(asked, terminal)

    def get_arguments(self, ignore_unknown_help: bool | None = None) -> list[Argument]:
        return [
            Argument(
                name=name.replace("_", "-"),
                attr_name=name if "_" in name else None,
                kind=flag.kind,
                default=None if flag.kind is str else flag.kind(),
                help=flag.help,
            )
            for name, flag in self.declared.items()
        ]


def task(flags: type) -> Callable[[Action], FlagTask]:
    return lambda action: FlagTask(action, flags)


def run(action: Action, flags: Any, terminal: Terminal, dry: bool = False) -> int | None:
    from pipeline.workflows.leftovers import sweep

    try:
        with interrupts.raised(terminal):
            if dry:
                remedy = "`bench --plan` previews a run."
                raise InputError("--dry would not stop this task.", remedy)
            sweep()
            return action(flags, terminal)
    except KeyboardInterrupt as stop:
        failure = SqldynoError(str(stop) or "Interrupted.")
    except SqldynoError as error:
        failure = error
    except Exception as error:
        if terminal.interrupted:  # a library has wrapped it in an exception of its own
            failure = SqldynoError("Interrupted.")
        elif isinstance(error, BrokenPipeError):  # as with --output /dev/stdout
            return 1
        elif isinstance(error, OSError):
            failure = from_os_error(error)
        else:
            raise
    finally:
        terminal.status("")
    return terminal.failure(failure, flags.json or getattr(flags, "format", None) == "json")
