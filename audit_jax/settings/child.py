"""A child process that trades lines. Threads do the reading and writing, so that no pipe can hold up the caller."""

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
    """A context manager. It puts itself and each line that it prints on `received`, and an empty line at the end."""

    def __init__(self, command: Sequence[str], received: queue.SimpleQueue[Any] | None = None) -> None:
        self._command, self._received, self._sent = command, received or queue.SimpleQueue(), queue.SimpleQueue[bytes]()

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as cleanup:
            self._log = cleanup.enter_context(tempfile.TemporaryFile())
            try:
                self._process = subprocess.Popen(
                    self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log, process_group=0
                )
            except OSError as error:
                raise InputError(f"{self._command[0]} can't be run ({error.strerror}). Install it again.") from None
            cleanup.callback(self._kill)
            threading.Thread(target=self._write, args=[self._process.stdin], daemon=True).start()
            threading.Thread(target=self._read, args=[self._process.stdout], daemon=True).start()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def send(self, line: str) -> None:
        self._sent.put(f"{line}\n".encode())

    def lines(self, seconds: float) -> Iterator[str]:
        """The output of a child with a queue of its own. Raises TimeoutError after `seconds` of silence."""
        try:
            yield from iter(lambda: self._received.get(timeout=seconds)[1], "")
        except queue.Empty:
            raise TimeoutError from None

    def status(self) -> int | None:
        """Once its output has ended. None if it still runs a second later."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            return self._process.wait(1)

    def last_words(self) -> str:
        status = self.status()
        self._log.seek(0)
        said = " ".join(self._log.read().decode(errors="replace").split())[-400:]
        return f"exit status {status}: {said or 'no message'}"

    def _write(self, pipe: IO[bytes]) -> None:
        with contextlib.suppress(BrokenPipeError), pipe:
            for line in iter(self._sent.get, b""):
                pipe.write(line)
                pipe.flush()

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            for line in pipe:
                self._received.put((self, line.decode(errors="replace")))
        self._received.put((self, ""))

    def _kill(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS gives the second for a dead group
            os.killpg(self._process.pid, signal.SIGKILL)  # the program may be a script that started another
        self._process.wait()
        self._sent.put(b"")
