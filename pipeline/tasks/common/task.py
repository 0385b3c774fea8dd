"""The Invoke task that takes its flags from a dataclass, and turns failures into exit statuses."""

import signal
import sys
import threading
from collections.abc import Callable
from dataclasses import fields
from typing import Any, NoReturn

from invoke.context import Context
from invoke.parser.argument import Argument
from invoke.tasks import Task

from pipeline.model.errors import InputError, SqldynoError, from_os_error
from pipeline.model.flags import declared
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


def _interrupt_on_signals(terminal: Terminal) -> None:
    def interrupt(*_: object) -> NoReturn:
        terminal.interrupted = True
        raise KeyboardInterrupt

    def swallowed(lost: "sys.UnraisableHookArgs") -> None:
        """Python drops what is raised in a finaliser or a fork hook, so it is raised again."""
        if lost.exc_type is KeyboardInterrupt:
            main = threading.main_thread().ident
            again = threading.Timer(0.1, signal.pthread_kill, (main, signal.SIGINT))
            again.daemon = True
            again.start()
        else:
            report(lost)

    report, sys.unraisablehook = sys.unraisablehook, swallowed
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Under nohup, a hang-up stays ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, interrupt)


def run(action: Action, flags: Any, terminal: Terminal, dry: bool = False) -> int | None:
    from pipeline.workflows.leftovers import sweep

    _interrupt_on_signals(terminal)
    try:
        if dry:
            raise InputError("--dry would not stop this task.", "`bench --plan` previews a run.")
        sweep()
        return action(flags, terminal)
    except KeyboardInterrupt as stop:
        failure = SqldynoError(str(stop) or "Interrupted.")
    except BrokenPipeError:
        return terminal.reader_left()
    except OSError as error:
        failure = from_os_error(error)
    except SqldynoError as error:
        failure = error
    finally:
        terminal.status("")
    return terminal.failure(failure, flags.json or getattr(flags, "format", None) == "json")
