"""The Invoke task that takes its flags from a dataclass, and turns failures into exit statuses."""

import errno
import signal
import sys
import threading
from collections.abc import Callable
from dataclasses import fields
from typing import Any, NoReturn

from invoke.context import Context
from invoke.parser.argument import Argument
from invoke.tasks import Task

from pipeline.model.errors import InputError, SqldynoError
from pipeline.tasks.flags import Hosted
from pipeline.tasks.terminal import Terminal

# Takes the flags and a place for progress; returns the exit status, where that may not be 0.
Action = Callable[[Any, Terminal], int | None]


class FlagTask(Task[Callable[..., None]]):
    def __init__(self, action: Action, flags: type) -> None:
        def body(context: Context, **values: Any) -> None:
            dry = context.config.run.dry
            if status := run(self._anywhere, self.asked(values), Terminal(), dry):
                sys.exit(status)

        body.__name__, body.__doc__ = action.__name__, action.__doc__
        super().__init__(body, positional=())
        self.action, self.flags = action, flags

    def asked(self, values: dict[str, Any]) -> Any:
        return self.flags(**{k: tuple(v) if isinstance(v, list) else v for k, v in values.items()})

    def _anywhere(self, asked: Any, terminal: Terminal) -> int | None:
        """The one place that decides whether a task runs here or on a host."""
        if isinstance(asked, Hosted):
            from pipeline.tasks import submission

            if (status := submission.carry(self.name, asked, terminal)) is not None:
                return status
        return self.action(asked, terminal)

    def get_arguments(self, ignore_unknown_help: bool | None = None) -> list[Argument]:
        kinds: dict[object, type] = {None: str, False: bool, (): list}
        return [
            Argument(
                name=field.name.replace("_", "-"),
                attr_name=field.name if "_" in field.name else None,
                kind=kinds[field.default],
                default=[] if field.default == () else field.default,
                help=field.metadata["help"],
            )
            for field in fields(self.flags)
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
    except KeyboardInterrupt:
        failure = SqldynoError("Interrupted.")
    except BrokenPipeError:
        return terminal.reader_left()
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        failure = SqldynoError(
            f"{error.filename or 'The system'}: {error.strerror or error}.",
            "Free space with `sqldyno clean`, or move state with SQLDYNO_HOME."
            if full
            else "Check that path and its permissions. SQLDYNO_HOME moves sqldyno's own files.",
        )
    except SqldynoError as error:
        failure = error
    finally:
        terminal.status("")
    return terminal.failure(failure, flags.json or getattr(flags, "format", None) == "json")
