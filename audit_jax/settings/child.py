"""Runs an outside program that answers line by line.

The standard library has no time limit on reading one line, short of asyncio, whose loop can't run in a notebook's. So a
thread moves the program's output to a queue, on which the caller waits with a limit.
"""

import contextlib
import os
import queue
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from typing import IO, Any, Self

from audit_jax.errors import InputError


class Child:
    """Runs a command within a `with` block, and kills it and its descendants when the block ends.

    For each line of output, the pair (child, line) is put on the queue `received`, which children may share. An empty
    line marks the end.
    """

    def __init__(self, command: Sequence[str], received: queue.SimpleQueue[Any] | None = None) -> None:
        self._command, self._received = command, received or queue.SimpleQueue()

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as cleanup:
            self._log = cleanup.enter_context(tempfile.TemporaryFile())
            try:
                self._process: Any = subprocess.Popen(
                    self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log, process_group=0
                )
            except OSError as error:
                raise InputError(f"{self._command[0]} can't be run ({error.strerror}). Install it again.") from None
            cleanup.callback(self._kill)
            threading.Thread(target=self._read, args=[self._process.stdout], daemon=True).start()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def send(self, line: str) -> None:
        """Writes a line. Leave only a few unanswered, since a full pipe would block the caller."""
        with contextlib.suppress(BrokenPipeError):  # A program that has died shows by the end of its output.
            os.write(self._process.stdin.fileno(), f"{line}\n".encode())

    def lines(self, seconds: float) -> Iterator[str]:
        """Yields the output of a child that shares no queue. Raises TimeoutError after `seconds` of silence."""
        try:
            yield from iter(lambda: self._received.get(timeout=seconds)[1], "")
        except queue.Empty:
            raise TimeoutError from None

    def status(self) -> int | None:
        """Returns the exit status once the output has ended, or None if the program still runs a second later."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            return self._process.wait(1)

    def exit_report(self) -> str:
        """Describes the exit status and the end of the program's error output, for a message."""
        status = self.status()
        self._log.seek(0)
        said = " ".join(self._log.read().decode(errors="replace").split())[-400:]
        return f"exit status {status}: {said or 'no message'}"

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            for line in pipe:
                self._received.put((self, line.decode(errors="replace")))
        self._received.put((self, ""))

    def _kill(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS gives the second for a dead group
            os.killpg(self._process.pid, signal.SIGKILL)  # the program may be a script that started another
        self._process.wait()
        self._process.stdin.close()
