"""Runs KataGo's analysis engine. A query gets a complete answer, or else raises InputError."""

import contextlib
import dataclasses
import itertools
import json
import os
import queue
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from audit_jax.config.coupling_fields import KataGoConfig
from audit_jax.errors import InputError
from audit_jax.settings import outside_programs
from audit_jax.settings.child import Child
from audit_jax.storage import files

SMALL_NETWORK = "etc/conda/test-files/katago/0/cpp/tests/models/g170-b6c96-s175395328-d26788732.bin.gz"
OPTIONS = {
    "reportAnalysisWinratesAs": "BLACK",
    "assumeMultipleStartingBlackMovesAreHandicap": "false",
    "logToStderr": "false",
    # The rest make an answer depend on its query alone. Threads would share batches, which changes the rounding.
    "numAnalysisThreads": 1,
    "numSearchThreads": 1,
    "numEigenThreadsPerModel": 1,
    "nnMaxBatchSize": 1,
    "nnCacheSizePowerOfTwo": -1,  # none
    "nnRandomize": "false",
    "wideRootNoise": 0,
    "rootSymmetryPruning": "false",
}
_MAX_PROCESSES = 8
_QUEUED = 2  # for each process, so that it never waits for the next query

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
    def find(cls, config: KataGoConfig) -> Self:
        """Finds the program and the network that `config.katago` names, and checks that the program is KataGo."""
        program = outside_programs.program("katago", "katago", config.program)
        network = Path(config.network or outside_programs.INSTALLED / SMALL_NETWORK).expanduser().absolute()
        try:
            sha256 = files.sha256(network)
        except OSError as error:
            raise InputError(
                f"The KataGo network {network} can't be read ({error.strerror}). Download one from katagotraining.org "
                "and give it as --config.katago.network=FILE, or run `make verifiers` in a checkout for a small one."
            ) from None
        with Child([program, "version"]) as child:
            try:
                version = "".join(child.lines(config.seconds)).strip()
            except TimeoutError:
                raise _silence(program, config.seconds) from None
            if not version.startswith("KataGo"):
                raise _fault(program, f"did not give its version ({version[:200] or child.exit_report()})")
        return cls(program, network, config.visits, config.seconds, version, sha256)

    @property
    def identity(self) -> dict[str, Any]:
        """Everything that an answer depends on, besides its query."""
        return {"version": self.version, "network": self.sha256, "options": OPTIONS}

    @contextlib.contextmanager
    def start(self, jobs: int) -> Iterator["Engine"]:
        """Starts one process for each core, but no more than there are jobs."""
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        options, received = ",".join(f"{name}={value}" for name, value in OPTIONS.items()), queue.SimpleQueue()
        line = [self.program, "analysis", "-model", str(self.network), "-config", os.devnull, "-override-config"]
        with contextlib.ExitStack() as cleanup:
            count = min(cores, jobs, _MAX_PROCESSES)
            children = [cleanup.enter_context(Child([*line, options], received)) for _ in range(count)]
            yield Engine(children, received, self.seconds)


class _Asked(NamedTuple):
    number: int
    origin: str
    visits: int
    child: Child


@dataclasses.dataclass(frozen=True)
class Engine:
    children: Sequence[Child]
    received: queue.SimpleQueue[Any]
    seconds: float
    ids: Iterator[int] = dataclasses.field(default_factory=itertools.count)

    def answers(
        self, queries: Iterable[tuple[str, Query]], read: Callable[[int, Any], Result]
    ) -> Iterator[tuple[int, Result]]:
        """Sends (origin, query) pairs, and yields each query's index with `read(index, answer)`, in any order."""
        waiting, free, pending = enumerate(queries), [*self.children] * _QUEUED, dict[str, _Asked]()
        while True:
            for child, (index, (origin, query)) in zip(free, waiting, strict=False):
                pending[name := str(next(self.ids))] = _Asked(index, origin, query["maxVisits"], child)
                child.send(json.dumps({"id": name, **query}))
            if not pending:
                return
            origin = next(iter(pending.values())).origin
            try:
                child, line = self.received.get(timeout=self.seconds)
            except queue.Empty:
                raise _silence(origin, self.seconds) from None
            origin = next((asked.origin for asked in pending.values() if asked.child is child), origin)
            if not line:
                raise _fault(origin, f"stopped without an answer ({child.exit_report()})")
            try:
                answer = json.loads(line)
                origin = pending[answer["id"]].origin if "id" in answer else origin
                if complaint := answer.get("error") or answer.get("warning"):
                    raise _fault(origin, f"objected to the query ({complaint})")
                asked, free = pending.pop(answer["id"]), [child]
                if answer["isDuringSearch"] or answer.get("noResults") or answer["rootInfo"]["visits"] < asked.visits:
                    raise _fault(origin, "answered before its search was done")
                result = read(asked.number, answer)
            except InputError:
                raise
            except (ValueError, LookupError, TypeError, AttributeError):
                raise _fault(origin, f"gave a partial or impossible answer ({line.strip():.120})") from None
            yield asked.number, result


def _silence(origin: str, seconds: float) -> InputError:
    return _fault(origin, f"gave no answer in {seconds:g} s", "Raise katago.seconds")


def _fault(origin: str, what: str, remedy: str = "Check katago.program and katago.network") -> InputError:
    return InputError(f"{origin}: KataGo {what}. {remedy}, and run again. The verdicts so far are kept.")
