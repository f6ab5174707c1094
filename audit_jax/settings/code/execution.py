"""Runs programs at several input sizes, in a subprocess with limits on time and memory."""

import dataclasses
import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from audit_jax.errors import InputError
from audit_jax.settings.code.growth import DOUBLING, STEPPING
from audit_jax.settings.code.syntax import Syntax, refusal

STEP_BUDGET = 20_000
CPU_SECONDS = 60
MEMORY_BYTES = 512 * 2**20
_WALL_PER_CPU_SECOND = 20  # A busy machine must not change the outcome.


@dataclasses.dataclass(frozen=True)
class Runs:
    """Sums up a program's runs. `steps` and `peak` (of memory) are the worst counts over the inputs of each size."""

    sizes: list[int]
    steps: list[int]
    peak: list[int]
    recurses: bool
    branches: bool
    gives_container: bool
    sorts: bool


def measure(programs: Sequence[Syntax], seconds: int = CPU_SECONDS, memory: int = MEMORY_BYTES) -> list[Runs]:
    """Runs the programs, within limits that are for all of them together. Raises InputError if any run fails."""
    job = {
        "programs": [(program.source, program.takes_list) for program in programs],
        "ladders": (DOUBLING, STEPPING),
        "budget": STEP_BUDGET,
        "seconds": seconds,
        "memory": memory,
    }
    line = [sys.executable, "-I", "-S", str(Path(__file__).with_name("worker.py"))]
    try:
        done = subprocess.run(
            line, input=json.dumps(job), capture_output=True, text=True, timeout=seconds * _WALL_PER_CPU_SECOND
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"The programs could not be measured: {error}. Try again on a quieter machine.") from None
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or f"it was stopped by signal {-done.returncode}"
        raise InputError(
            f"The subprocess that measures programs failed: {cause}. "
            f"It needs to be allowed {seconds} s of processor time and {memory // 2**20} MiB of memory."
        )
    replies = json.loads(done.stdout)
    for program, reply in zip(programs, replies, strict=True):
        if "error" in reply:
            raise refusal(program.source, reply["error"])
    return [Runs(**reply) for reply in replies]
