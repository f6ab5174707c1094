"""SIGTERM, a scheduler's notice that the job is about to be killed, as an exception."""

import contextlib
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

_asked = threading.Event()


class Stopped(BaseException):
    """Like KeyboardInterrupt, it passes through `except Exception` and runs every `finally` on its way."""


def listen() -> None:
    """From now on, SIGTERM raises Stopped in the main thread."""
    report = sys.unraisablehook

    def again(unraisable: Any) -> None:
        """Python drops an exception that lands in a finalizer, or in JAX's hook on the garbage collector."""
        if unraisable.exc_type is Stopped:
            threading.Timer(0.05, signal.pthread_kill, (threading.main_thread().ident, signal.SIGTERM)).start()
        else:
            report(unraisable)

    sys.unraisablehook = again
    signal.signal(signal.SIGTERM, _stop)


def asked() -> bool:
    """Whether Stopped has been raised. A library may have turned it into another exception."""
    return _asked.is_set()


@contextlib.contextmanager
def deferred() -> Iterator[Callable[[], bool]]:
    """Holds a stop until the block ends. Yields a function that tells whether one is waiting."""
    waiting = threading.Event()
    if threading.current_thread() is not threading.main_thread():  # signals never interrupt other threads
        yield waiting.is_set
        return
    outer = signal.signal(signal.SIGTERM, lambda *_: waiting.set())
    try:
        yield waiting.is_set
    finally:
        signal.signal(signal.SIGTERM, outer)
    if waiting.is_set():
        if not callable(outer):
            raise Stopped
        outer(signal.SIGTERM, None)


def _stop(*_: object) -> None:
    _asked.set()
    raise Stopped
