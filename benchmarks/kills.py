"""Kills runs with SIGKILL at random moments, runs each again, and compares it with an unbroken run.

python -m benchmarks.kills [RUNS]

To keep each run to seconds, the model is tiny, and jobs are forked from a process that has done the imports and share
one cache of compiled programs.
"""

import collections
import itertools
import multiprocessing
import os
import random
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

# Each stage begins when its file appears.
STAGES = {
    "data and model": ".",
    "first chunk": "seed0/states",
    "later chunks": "seed0/states/*/c/0/*",
    "traces and fit": "seed0/states/*/manifest.json",
    "saving scorers": "seed0/scorers",
    "scores and metrics": "seed0/scorers/arrays.json",
    "results and report": "seed0/results.json",
    "writing the page": "tables",
}
_PATIENCE = 300
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["benchmarks.preload"])


class Job:
    """The command line, in a process of its own."""

    def __init__(self, arguments: Sequence[str], environment: Mapping[str, str], log: Path) -> None:
        self._log = log
        self.process = _FORKS.Process(target=_command, args=(list(arguments), {**os.environ, **environment}, log))
        self.process.start()

    def reach(self, folder: Path, pattern: str) -> None:
        """Waits until the job has written such a file."""
        deadline = time.monotonic() + _PATIENCE
        while pattern != "." and not any(folder.glob(pattern)):
            if not (self.process.is_alive() or any(folder.glob(pattern))) or time.monotonic() > deadline:
                raise AssertionError(f"The job never wrote {pattern}:\n{self.end(0)}")
            time.sleep(0.002)

    def end(self, patience: float = _PATIENCE) -> tuple[int | None, str]:
        """The exit status and all that was printed. A job that outlasts `patience` is killed."""
        self.process.join(patience)
        if self.process.is_alive():
            self.process.kill()
            self.process.join()
        return self.process.exitcode, self._log.read_text() if self._log.exists() else ""


def _command(arguments: list[str], environment: dict[str, str], log: Path) -> None:
    os.environ.update(environment)
    multiprocessing.set_start_method("fork", force=True)  # or a kill would leak the semaphore of the progress bar
    with log.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    import jax

    from audit_jax import main

    jax.config.update("jax_platforms", os.environ.get("JAX_PLATFORMS"))
    jax.config.update("jax_compilation_cache_dir", os.environ["PROGRAMS"])
    jax.config.update("jax_persistent_cache_min_compile_time_secs", float(os.environ["KEEP_PROGRAMS_PAST"]))
    sys.argv = ["audit-jax", *arguments]
    main.command()


class Bench:
    """One small config, and its unbroken run in `whole`."""

    def __init__(self, model: Path, folder: Path) -> None:
        self._folder, self._logs = folder, itertools.count()
        fields = {"model.name": model, "model.dtype": "float32", "data.pairs": (6, 3, 3), "scorers.l2": "(0.1,)"}
        fields |= {"features.chunk_steps": 36, "features.row_tokens": 128, "resamples": 100}
        self.arguments = ["--config=configs/quickstart.py", *(f"--config.{k}={v}" for k, v in fields.items())]
        self.environment = {"PROGRAMS": str(folder / "programs"), "KEEP_PROGRAMS_PAST": "inf", "JAX_PLATFORMS": "cpu"}
        self.whole = self.run(folder / "whole", KEEP_PROGRAMS_PAST="0")  # no job that is killed writes programs
        self._seconds: dict[str, float] = {}

    def start(self, workdir: Path, *arguments: str, **environment: str) -> Job:
        line = [*self.arguments, f"--workdir={workdir}", *arguments]
        return Job(line, self.environment | environment, self._folder / f"{next(self._logs)}.log")

    def run(self, workdir: Path, *arguments: str, **environment: str) -> Path:
        status, output = self.start(workdir, *arguments, **environment).end()
        assert status == 0, output
        return workdir

    def kill_and_resume(self, workdir: Path, stage: str, rng: random.Random) -> str:
        """Kills a run at a random moment of `stage`, and returns the stage that it had reached by then."""
        longest = self._durations()[stage]
        for attempt in itertools.count():
            job = self.start(workdir)
            job.reach(workdir, STAGES[stage])
            status, output = job.end(rng.uniform(0, longest / 2**attempt))
            if status != 0:
                break
            shutil.rmtree(workdir)  # it finished first
        assert status == -9, output
        reached = [name for name, pattern in STAGES.items() if pattern == "." or any(workdir.glob(pattern))][-1]
        before = chunks(workdir)
        self.run(workdir)
        assert before.items() <= chunks(workdir).items(), "A finished chunk was written again."
        self.require_same(workdir)
        return reached

    def require_same(self, workdir: Path) -> None:
        found, expected = dict(_contents(workdir)), dict(_contents(self.whole))
        differing = [name for name in found.keys() | expected.keys() if found.get(name) != expected.get(name)]
        assert not differing, f"{workdir} differs from the unbroken run in {sorted(differing)}."

    def _durations(self) -> dict[str, float]:
        if not self._seconds:
            job, times = self.start(workdir := self._folder / "timed"), []
            for pattern in (*STAGES.values(), "report.html"):
                job.reach(workdir, pattern)
                times.append(time.monotonic())
            job.end()
            self._seconds = {stage: b - a for stage, (a, b) in zip(STAGES, itertools.pairwise(times), strict=True)}
        return self._seconds


def chunks(workdir: Path) -> dict[Path, int]:
    """When each finished chunk was written."""
    return {path: path.stat().st_mtime_ns for path in workdir.glob("seed*/states/*/c/*/0")}


def _contents(workdir: Path) -> Iterator[tuple[str, object]]:
    """Every file's bytes. orbax's files hold times and random names, so the scorers are compared once loaded."""
    from audit_jax.scorers import saving

    scorers, about, _ = saving.load(workdir / "seed0/scorers")
    yield "scorers", ({m: ([a.tolist() for a in s.params.values()], s.l2) for m, s in scorers.items()}, about)
    yield "entries in scorers/", len(list(workdir.glob("seed0/scorers/*")))
    for path in workdir.rglob("*"):
        name = path.relative_to(workdir).as_posix()
        is_orbax = name.startswith(("seed0/scorers/", "seed0/fits/", "seed0/checksums.json"))
        if path.is_file() and not is_orbax and path.name != ".lock":
            yield name, path.read_bytes()


def main(runs: int) -> None:
    from tests import checkpoints

    reached, rng = collections.Counter(), random.Random(0)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = scratch
        bench = Bench(checkpoints.write(Path(scratch, "model")), Path(scratch))
        for run, stage in zip(range(runs), itertools.cycle(STAGES)):
            reached[stage := bench.kill_and_resume(Path(scratch, f"run{run}"), stage, rng)] += 1
            print(f"Run {run + 1}: killed in {stage}, and ended as the unbroken run did.", flush=True)
    print(f"\nAll {runs} runs match.", *(f"{reached[stage]:3} killed in {stage}" for stage in STAGES), sep="\n")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 50)
