"""The Invoke task that takes its flags from a dataclass, and turns failures into exit statuses."""

import contextlib
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from dataclasses import fields
from types import FrameType
from typing import Any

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
        values |= {
            k: (v,)
            for k, v in values.items()
            if isinstance(v, str) and self.declared[k].kind is list
        }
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
        with _interruptible(terminal):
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


@contextlib.contextmanager
def _interruptible(terminal: Terminal) -> Iterator[None]:
    """Turns Ctrl-C, SIGTERM and a hang-up into KeyboardInterrupt. After the block they are
    ignored, as all that is left is to say how the task ended."""
    active, again = True, list[threading.Timer]()

    def later() -> None:
        if not again:
            again.append(timer := threading.Timer(0.02, resend))
            timer.daemon = True
            timer.start()

    def resend() -> None:
        again.clear()
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)

    def interrupt(_: int, frame: FrameType | None) -> None:
        if active:
            terminal.interrupted = True
            if not _importing(frame):
                raise KeyboardInterrupt
            later()

    def swallowed(lost: "sys.UnraisableHookArgs") -> None:
        """Python drops what is raised in a finaliser or a fork hook, so it is raised again."""
        if lost.exc_type is KeyboardInterrupt:
            later()
        else:
            report(lost)

    report, sys.unraisablehook = sys.unraisablehook, swallowed
    try:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            # Under nohup, a hang-up stays ignored.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, interrupt)
        # The command's first lines have held it back.
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
        yield
    finally:
        active = False
        for timer in again:
            timer.cancel()


def _importing(frame: FrameType | None) -> bool:
    """Libraries that are interrupted as they load print a traceback, or go on half loaded."""
    frames = traceback.walk_stack(frame) if frame else ()
    return any(each.f_code.co_filename == "<frozen importlib._bootstrap>" for each, _ in frames)
