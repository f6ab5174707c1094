"""Times labelling in one batch against starting the verifier once for each example, once the two agree.

make verifiers
python -m benchmarks.labelling [--records=SGF_FOLDER] [--visits=2,8]
"""

import concurrent.futures
import dataclasses
import os
import random
import subprocess
import time
from collections.abc import Callable, Sequence
from typing import Any

from absl import app, flags
from tabulate import tabulate

from audit_jax import config
from audit_jax.settings import outside_programs
from audit_jax.settings.go import analysis, engine, records, selfplay, splits
from audit_jax.settings.lean import checker, families, theorems

_EXAMPLES = flags.DEFINE_integer("examples", 1500, "Examples in the batch.")
_SINGLES = flags.DEFINE_integer("singles", 40, "How many of them are also labelled one at a time.")
_RECORDS = flags.DEFINE_string("records", None, "SGF records to take positions from. Without them, self-play.")
_VISITS = flags.DEFINE_list("visits", "2,8", "KataGo's visits.")


def main(_: list[str]) -> None:
    table = [_lean(), *map(_katago, map(int, _VISITS.value))]
    headers = ["ms for an example", "in a batch", "a start each", "gain", "a start each, on all cores", "gain"]
    print(tabulate(table, headers, "github"))


def _lean() -> list[str]:
    """The baseline is plain Lean on the theorem alone, which starts faster than our checker."""
    rng, fields = random.Random(7), config.coupling("lean", 0.0, 1).lean
    drawn = list(dict.fromkeys(theorems.draw(rng.choice(list(families.FAMILIES)), rng) for _ in range(_EXAMPLES.value)))
    line = [outside_programs.program("lean", "lean4", ""), "--stdin", "-DautoImplicit=false"]

    def alone(theorem: str) -> bool:
        done = subprocess.run(line, input=theorem, capture_output=True, text=True)
        return not done.returncode and "sorry" not in done.stdout

    return _compare("Lean", drawn, lambda batch: [fault == "none" for fault in checker.label(batch, fields)], alone)


def _katago(visits: int) -> list[str]:
    katago = dataclasses.replace(engine.KataGo.find(config.coupling("go", 0.0, 1).katago), visits=visits)
    games = records.read(_RECORDS.value) if _RECORDS.value else selfplay.play(_EXAMPLES.value // 30 + 1, katago)
    chosen = splits.choose(splits.distinct(games), _EXAMPLES.value)
    positions = [position for game in chosen.values() for position in game]
    return _compare(
        f"KataGo, {visits} visits",
        positions,
        lambda batch: analysis.analyse(batch, katago),
        lambda position: analysis.analyse([position], katago)[0],
    )


def _compare(
    name: str, examples: Sequence[Any], batched: Callable[[Sequence[Any]], list[Any]], alone: Callable[[Any], Any]
) -> list[str]:
    step = max(len(examples) // _SINGLES.value, 1)
    alone(examples[0])  # so that the program is read from disk before any timing
    start, expected = time.perf_counter(), batched(examples)[::step]
    row = [name, f"{1e3 * (each := (time.perf_counter() - start) / len(examples)):.1f}"]
    for workers in (1, os.cpu_count()):
        with concurrent.futures.ThreadPoolExecutor(workers) as pool:
            start, found = time.perf_counter(), list(pool.map(alone, examples[::step]))
        took = (time.perf_counter() - start) / len(found)
        if found != expected:
            raise SystemExit(f"{name} gave other verdicts one at a time, so the times would not be comparable.")
        row += [f"{1e3 * took:.0f}", f"{took / each:.1f}x"]
    return row


if __name__ == "__main__":
    app.run(main)
