"""The hosts of one job. They exchange short notes, and never arrays: each computes alone, on its own devices.

jax.distributed aborts its process when a peer is late or lost, so it runs in a child process, which is
`distributed_process`. The job itself stays a single-host JAX program, which can finish its write and say why it stops.
"""

import contextlib
import json
import os
import select
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from audit_jax.errors import InputError

CLUSTERS = {"slurm": "slurm", "tpu": "gcetpu"}  # to JAX's names
_KEPT = "Finished chunks are kept: run the same command again, on any number of hosts."


class Team:
    """The hosts as this one sees them. `child` is its jax.distributed process, and is None if it works alone."""

    def __init__(self, child: "subprocess.Popen[str] | None" = None, index: int = 0, count: int = 1) -> None:
        self._child, self.index, self.count = child, index, count

    def meet(self, note: Any = None) -> list[Any]:
        """Waits for every host for as long as all are alive, and returns their notes in order."""
        if self._child is None:
            return [note]
        reply = _say(self._child, json.dumps(note))
        if reply is None:
            raise self._lost()
        return reply

    def require_same(self, value: Any, what: str) -> None:
        values = self.meet(value)
        if others := [host for host, theirs in enumerate(values) if theirs != values[0]]:
            self.leave()
            raise InputError(f"Hosts 0 and {others[0]} differ in {what}. Give every host the same command and files.")

    def require_alive(self) -> None:
        if self._child is not None and self._child.poll() is not None:
            raise self._lost()

    def leave(self) -> None:
        """Leaves after the last meeting. Host 0 serves the replies, so it waits until all hosts have theirs."""
        if self._child is not None:
            _say(self._child, "")
            self._child = None

    def _lost(self) -> InputError:
        return InputError(f"Host {self.index} lost contact with another host, whose own log may say why. {_KEPT}")


team = Team()


def options(
    coordinator: str | None, count: int | None, index: int | None, cluster: str | None
) -> dict[str, Any] | None:
    """Returns the options for jax.distributed, or None for one host. Only --cluster lets JAX look for a cluster."""
    if (coordinator, count, index) == (None, None, None):
        return {"cluster_detection_method": CLUSTERS[cluster]} if cluster else None
    if cluster or coordinator is None or count is None or index is None:
        raise InputError("Give all of --coordinator=HOST:PORT, --hosts=N and --host=I, or else --cluster alone.")
    name, _, port = coordinator.rpartition(":")
    if not name or not port.isdecimal() or not 0 < int(port) < 2**16:
        raise InputError(f"--coordinator is {coordinator!r}. Give host 0's name and a free port, as in node1:8476.")
    if not 0 <= index < count:
        raise InputError(f"--host is {index} and --hosts is {count}. Hosts are numbered from 0.")
    return {
        "coordinator_address": coordinator,
        "num_processes": count,
        "process_id": index,
        "cluster_detection_method": "deactivate",
        # JAX would listen on every interface.
        "coordinator_bind_address": coordinator if name in ("localhost", "127.0.0.1", "[::1]") else None,
    }


@contextlib.contextmanager
def joined(given: dict[str, Any] | None, timeout: int) -> Iterator[Team]:
    """Sets `team` for the block. `timeout` is the seconds that a host may take to arrive, or stay silent."""
    global team
    if given is None:
        yield team
        return
    # gRPC would send the hosts' traffic to a web proxy.
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    environment |= {"JAX_PLATFORMS": "cpu", "JAX_ENABLE_PREEMPTION_SERVICE": "0"}
    limits = dict.fromkeys(("initialization_timeout", "heartbeat_timeout_seconds", "shutdown_timeout_seconds"), timeout)
    line = [sys.executable, "-P", str(Path(__file__).with_name("distributed_process.py")), json.dumps(given | limits)]
    child = subprocess.Popen(
        line, env=environment, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    try:
        assert child.stdout
        late = not select.select([child.stdout], [], [], timeout)[0]
        if late or not (arrived := child.stdout.readline()):
            raise InputError(f"{_absence(given, timeout, late)} {_KEPT}")
        index, count, chips = json.loads(arrived)
        _use_local_chips_only(chips)
        team = Team(child, index, count)
        yield team
    finally:
        team = Team()
        child.kill()
        child.wait()


def _use_local_chips_only(chips: str | None) -> None:
    """The TPU runtime would otherwise span the whole slice. It has an older and a newer name for each setting."""
    for unit in ("HOST", "PROCESS"):
        os.environ[f"TPU_{unit}_BOUNDS"] = "1,1,1"
        if chips:
            os.environ.setdefault(f"TPU_CHIPS_PER_{unit}_BOUNDS", chips)


def _absence(given: dict[str, Any], timeout: int, late: bool) -> str:
    place = f" at {given['coordinator_address']}" if "coordinator_address" in given else ""
    if late:
        return f"Not every host arrived{place} within {timeout} s. Start them all, or raise --host_timeout."
    if place:
        return f"The hosts could not meet{place}. Check that all have started, and that the port is free on host 0."
    return "The hosts could not meet. --cluster=slurm needs srun, and --cluster=tpu every worker of a Cloud TPU VM."


def _say(child: "subprocess.Popen[str]", line: str) -> Any:
    """Sends a line to the child, and returns its reply, or None if it has ended."""
    assert child.stdin and child.stdout
    with contextlib.suppress(BrokenPipeError):
        print(line, file=child.stdin, flush=True)
    reply = child.stdout.readline()
    return json.loads(reply) if reply.endswith("\n") else None
