"""Turns Ctrl-C, SIGTERM and a hang-up into KeyboardInterrupt, where a task can answer it."""

import contextlib
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from types import FrameType

from pipeline.tasks.common.terminal import Terminal


@contextlib.contextmanager
def raised(terminal: Terminal) -> Iterator[None]:
    """After the block they are ignored, as all that is left is to say how the task ended."""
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
