"""Times each config through the command line, and each call of the Python API, on a small and a large input.

python -m benchmarks.interfaces --gsm8k=FOLDER --fever=FOLDER --records=SGF_FOLDER [CONFIG ... | api]

The audits use a two-layer model, and coupling trains one variant for one epoch, so that all else shows. Caches
start empty. A config whose data or verifier is missing is reported as failed.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from absl import app, flags

import audit_jax
from audit_jax import formats
from audit_jax.worlds import synthetic
from benchmarks.stages import timed, tiny_model

_GSM8K = flags.DEFINE_string("gsm8k", "", "GSM8K's folder.")
_FEVER = flags.DEFINE_string("fever", "", "FEVER's folder.")
_RECORDS = flags.DEFINE_string("records", "", "SGF records. Without them, self-play.")
SIZES = ("small", "large")


def main(argv: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"TQDM_DISABLE": "1", "HF_HOME": os.path.expanduser(os.getenv("HF_HOME", "~/.cache/huggingface"))}
        folder, model = Path(scratch), tiny_model(f"{scratch}/model")
        _write_inputs(folder)
        os.environ["XDG_CACHE_HOME"], cases = scratch, _cases(folder, model)
        print("| case | seconds | peak GB so far |\n| --- | --- | --- |", flush=True)
        for name in argv[1:] or (*cases, "api"):
            for index, size in enumerate(SIZES):
                if name == "api":
                    _api(folder, model, size)
                else:
                    shared, field, *values = cases[name]
                    _command(name, folder / f"{name}-{size}", shared | dict(zip(field, values[index], strict=True)))


def _cases(folder: Path, model: Path) -> dict[str, tuple[Any, ...]]:
    """For each config: the fields that both sizes share, those that differ, and their values at each size."""
    probing = {"model.name": model, "features.layers": "(-2,-1)", "seeds": "(0,)"}
    coupling = {"variants": "consistency", "training.epochs": 1}
    pairs, small = ["data.pairs"], ["90,30,30"]
    traces, scores, own = ([folder / f"{name}-{size}.jsonl" for size in SIZES] for name in ("traces", "scores", "own"))
    validity = ("quickstart", "arith_mini", "logic_mini", "arith_scale", "logic_scale")
    return {name: (probing, pairs, ["40,20,20"], ["1100,150,150"]) for name in validity} | {
        "gsm8k": (probing | {"data.path": _GSM8K.value}, pairs, ["40,20,20"], ["1100,150,150"]),
        "world": (probing | {"data.path": "examples/own_world.py"}, pairs, ["40,20,20"], ["1100,150,150"]),
        "edits": ({}, ["data.path"], *([folder / f"sums-{size}.jsonl"] for size in SIZES)),
        "traces": (probing, ["data.path"], *zip(traces, strict=True)),
        "external": ({}, ["data.path", "scores"], *zip(traces, scores, strict=True)),
        "score": ({"verifier": folder / "traces-small"}, ["data.path"], *zip(traces, strict=True)),
        "coupling_synthetic": (coupling, ["data.examples"], small, ["20000,1000,2000"]),
        "coupling_code": (coupling, ["data.examples"], small, ["9000,500,1000"]),
        "coupling_lean": (coupling, ["data.examples"], small, ["7000,500,1000"]),
        "coupling_go": (coupling | {"data.path": _RECORDS.value}, ["data.examples"], small, ["5000,500,1000"]),
        "coupling_fever": (coupling | {"data.path": _FEVER.value}, ["data.examples"], small, ["5000,1000,1200"]),
        "coupling_own": (coupling, ["data.path"], *zip(own, strict=True)),
    }


def _write_inputs(folder: Path) -> None:
    """270 and 18,000 traces with made-up scores, and as many coupling examples made from them."""
    for size, pairs in zip(SIZES, ((25, 10, 10), (2400, 300, 300)), strict=True):
        traces = synthetic.generate("logic", pairs, ("AB",) * 3, 11).traces
        formats.write_traces(folder / f"traces-{size}.jsonl", traces)
        sums = synthetic.generate("arithmetic", pairs, ("AB",) * 3, 11).traces
        formats.write_traces(folder / f"sums-{size}.jsonl", sums)
        scores = {"length": [[len(step) / 100 for step in trace.steps] for trace in traces]}
        formats.write_scores(folder / f"scores-{size}.jsonl", traces, scores)
        examples = (
            {"input": f"{t.id} {t.steps[0]}", "explanation": " ".join(t.steps[-2:]), "claims": {"right": t.outcome}}
            for t in traces
        )
        (folder / f"own-{size}.jsonl").write_text("".join(json.dumps(example) + "\n" for example in examples))


def _command(name: str, workdir: Path, fields: dict[str, Any]) -> None:
    line = [sys.executable, "-m", "audit_jax.main", f"--config=configs/{name}.py", f"--workdir={workdir}"]
    start = time.perf_counter()
    done = subprocess.run(line + [f"--config.{key}={value}" for key, value in fields.items()], capture_output=True)
    took = f"failed: {done.stderr.decode()[-200:]}" if done.returncode else f"{time.perf_counter() - start:.1f}"
    print(f"| {workdir.name} | {took} | |", flush=True)


def _api(folder: Path, path: Path, size: str) -> None:
    """The small case comes first, and so pays for imports. It needs the run of `traces`."""
    with timed(f"read_traces, {size}"):
        traces = audit_jax.read_traces(folder / f"traces-{size}.jsonl")
    sums = audit_jax.read_traces(folder / f"sums-{size}.jsonl")
    with timed(f"make_edits, {size}"):
        audit_jax.make_edits(sums)
    with timed(f"load_model, {size}"):
        model = audit_jax.load_model(path)
    with timed(f"step_states, {size}"):
        states = audit_jax.step_states(model, traces, (-2, -1))
    with timed(f"fit, {size}"):
        scorer = audit_jax.fit(traces, states)
    with timed(f"audit, {size}"):
        audit_jax.audit(traces, scorer(states))
    with timed(f"load_verifier, {size}"):
        verifier = audit_jax.load_verifier(folder / "traces-small")
    with timed(f"verifier.score, {size}"):
        verifier.score(traces)


if __name__ == "__main__":
    app.run(main)
