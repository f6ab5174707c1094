"""KataGo's analysis engine as a child process, which answers each query in full or raises."""

import contextlib
import dataclasses
import hashlib
import itertools
import json
import os
import queue
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any, Self, TypeVar

from audit_jax.coupling.settings import verifiers
from audit_jax.errors import InputError

SMALL_NETWORK = "etc/conda/test-files/katago/0/cpp/tests/models/g170-b6c96-s175395328-d26788732.bin.gz"
OPTIONS = {
    "reportAnalysisWinratesAs": "BLACK",
    "assumeMultipleStartingBlackMovesAreHandicap": "false",
    # The rest make an answer depend on its query alone.
    "numSearchThreads": 1,
    "nnRandomize": "false",
    "nnCacheSizePowerOfTwo": -1,  # no cache: its key leaves out the last moves, which the network sees
    "nnMaxBatchSize": 1,
    "wideRootNoise": 0,
    "rootSymmetryPruning": "false",
}

Result = TypeVar("Result")
Query = Mapping[str, Any]


@dataclasses.dataclass(frozen=True)
class KataGo:
    program: str
    network: Path
    visits: int
    seconds: float
    version: str
    sha256: str  # of the network

    @classmethod
    def find(cls, fields: Any) -> Self:
        """From the config's `katago` fields."""
        program = verifiers.program("katago", "katago", fields.program)
        network = Path(fields.network or verifiers.INSTALLED / SMALL_NETWORK).expanduser().absolute()
        try:
            with network.open("rb") as file:
                sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            raise InputError(
                f"The KataGo network {network} can't be read ({error.strerror}). Download one from katagotraining.org "
                "and give it as --config.katago.network=FILE, or run `make verifiers` in a checkout for a small one."
            ) from None
        with Engine([program, "version"], fields.seconds) as engine:
            version = engine.output()
        return cls(program, network, fields.visits, fields.seconds, version, sha256)

    @property
    def identity(self) -> dict[str, Any]:
        """All that an answer depends on, besides its query."""
        return {"version": self.version, "network": self.sha256, "options": OPTIONS}

    def start(self) -> "Engine":
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        options = OPTIONS | {"numAnalysisThreads": cores, "numEigenThreadsPerModel": cores, "logToStderr": "false"}
        settings = ",".join(f"{name}={value}" for name, value in options.items())
        line = ["analysis", "-model", str(self.network), "-config", os.devnull, "-override-config", settings]
        return Engine([self.program, *line], self.seconds, window=4 * cores)


class Engine:
    """A context manager. Threads do the reading and writing, so that no pipe can hold up the caller."""

    def __init__(self, command: list[str], seconds: float, window: int = 1) -> None:
        self._command, self._seconds, self._window, self._ids = command, seconds, window, itertools.count()
        self._sent: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._received: queue.SimpleQueue[bytes] = queue.SimpleQueue()  # in both, an empty line is the end

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as cleanup:
            self._log = cleanup.enter_context(tempfile.TemporaryFile())
            try:
                self._process = subprocess.Popen(
                    self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log, process_group=0
                )
            except OSError as error:
                raise InputError(f"{self._command[0]} can't be run ({error.strerror}). Install KataGo again.") from None
            cleanup.callback(self._kill)
            threading.Thread(target=self._write, args=[self._process.stdin], daemon=True).start()
            threading.Thread(target=self._read, args=[self._process.stdout], daemon=True).start()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def output(self) -> str:
        """All that `katago version` prints."""
        text = b"".join(iter(lambda: self._line(self._command[0]), b"")).decode(errors="replace").strip()
        if not text.startswith("KataGo"):
            raise _fault(self._command[0], f"did not give its version ({text[:200] or self._last_words()})")
        return text

    def answers(
        self, queries: Iterable[tuple[str, Query]], read: Callable[[int, Any], Result]
    ) -> Iterator[tuple[int, Result]]:
        """Takes queries with their origins. Yields each one's index, and what `read` makes of that and the answer."""
        waiting, pending = enumerate(queries), {}
        while True:
            for index, (origin, query) in itertools.islice(waiting, self._window - len(pending)):
                pending[name := str(next(self._ids))] = index, origin, query["maxVisits"]
                self._sent.put(json.dumps({"id": name, **query}).encode() + b"\n")
            if not pending:
                return
            origin = next(iter(pending.values()))[1]  # the oldest, until an answer names its query
            if not (line := self._line(origin)):
                raise _fault(origin, f"stopped without an answer ({self._last_words()})")
            try:
                answer = json.loads(line)
                origin = pending[answer["id"]][1] if "id" in answer else origin
                if complaint := answer.get("error") or answer.get("warning"):
                    raise _fault(origin, f"objected to the query ({complaint})")
                index, _, visits = pending.pop(answer["id"])
                if answer["isDuringSearch"] or answer.get("noResults") or answer["rootInfo"]["visits"] < visits:
                    raise _fault(origin, "answered before its search was done")
                result = read(index, answer)
            except InputError:
                raise
            except (ValueError, LookupError, TypeError, AttributeError):
                raise _fault(origin, f"gave an answer that is partial or unreadable ({line!r:.120})") from None
            yield index, result

    def _line(self, origin: str) -> bytes:
        try:
            return self._received.get(timeout=self._seconds)
        except queue.Empty:
            remedy = "Raise katago.seconds or lower katago.visits"
            raise _fault(origin, f"gave no answer in {self._seconds:g} s", remedy) from None

    def _last_words(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self._log.seek(0)
        said = " ".join(self._log.read().decode(errors="replace").split())[-400:]
        return f"exit status {self._process.returncode}: {said}"

    def _write(self, pipe: IO[bytes]) -> None:
        with contextlib.suppress(BrokenPipeError), pipe:
            for line in iter(self._sent.get, b""):
                pipe.write(line)
                pipe.flush()

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            for line in pipe:
                self._received.put(line)
        self._received.put(b"")

    def _kill(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS gives the second for a dead group
            os.killpg(self._process.pid, signal.SIGKILL)  # the program may be a script that started the engine
        self._process.wait()
        self._sent.put(b"")


def _fault(origin: str, what: str, remedy: str = "Check katago.program and katago.network") -> InputError:
    return InputError(f"{origin}: KataGo {what}. {remedy}, and run again. The verdicts so far are kept.")
