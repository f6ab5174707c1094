"""Ctrl-C, and SIGTERM, a scheduler's notice that the job is about to be killed, as exceptions that can't get lost."""

import contextlib
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

_REMINDER_SECONDS = 0.1
_asked: list[int] = []


class Stopped(BaseException):
    """Like KeyboardInterrupt, it passes through `except Exception` and runs every `finally` on its way."""


_EXCEPTIONS: dict[int, type[BaseException]] = {signal.SIGINT: KeyboardInterrupt, signal.SIGTERM: Stopped}


def listen() -> None:
    """From now on, SIGTERM raises Stopped in the main thread, and Ctrl-C raises KeyboardInterrupt.

    Python drops an exception that lands in a finalizer or in JAX's hook on the garbage collector, and libraries drop
    some while they are imported. So it is raised again and again, whenever it is no longer on its way up.
    """
    report = sys.unraisablehook
    sys.unraisablehook = lambda lost: None if lost.exc_type in _EXCEPTIONS.values() else report(lost)
    signal.signal(signal.SIGTERM, _stop)
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:  # as it is in a script's background jobs
        signal.signal(signal.SIGINT, _stop)


def answer() -> int | None:
    """The signal that asked for a stop, if any. The caller must then exit, since its exception is raised no more."""
    if _asked:
        signal.signal(signal.SIGALRM, lambda *_: None)
    return _asked[0] if _asked else None


@contextlib.contextmanager
def deferred(number: int = signal.SIGTERM) -> Iterator[Callable[[], bool]]:
    """Holds a stop by this signal until the block ends. Yields a function that tells whether one is waiting."""
    waiting = threading.Event()
    if threading.current_thread() is not threading.main_thread():  # signals never interrupt other threads
        yield waiting.is_set
        return
    outer = signal.signal(number, lambda *_: waiting.set())
    try:
        yield waiting.is_set
    finally:
        signal.signal(number, outer)
    if waiting.is_set() and outer is not signal.SIG_IGN:
        if not callable(outer):
            raise _EXCEPTIONS[number]
        outer(number, None)


def _stop(number: int, _: Any) -> None:
    _asked.append(number)
    signal.signal(signal.SIGALRM, _remind)
    signal.setitimer(signal.ITIMER_REAL, _REMINDER_SECONDS, _REMINDER_SECONDS)
    raise _EXCEPTIONS[number]


def _remind(*_: object) -> None:
    """Leaves the main thread alone while it is clearing up after the stop."""
    handled = sys.exception()
    while handled and not isinstance(handled, (*_EXCEPTIONS.values(), GeneratorExit)):
        handled = handled.__context__
    if not handled:
        raise _EXCEPTIONS[_asked[0]]
