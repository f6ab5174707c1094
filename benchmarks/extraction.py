"""Times extraction against PyTorch peers: interleaved, on the same traces, cores and dtype, once the states agree.

make benchmark ARGS="--processbench=FOLDER"

Each contender lives in a process of its own, so that its start-up and peak memory are its own. Only one runs at a time.
"""

import concurrent.futures
import functools
import multiprocessing
import os
import resource
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from absl import app, flags
from tabulate import tabulate

from audit_jax import Trace, read_traces
from audit_jax.config import SMALL_MODEL
from audit_jax.worlds.synthetic import generate
from benchmarks.contenders import CONTENDERS, Extractor

_MODEL = flags.DEFINE_string("model", SMALL_MODEL, "A hub name or a folder.")
_DTYPES = flags.DEFINE_list("dtypes", "bfloat16,float32", "The precisions to compare in.")
_PEERS = flags.DEFINE_list("peers", "hf_eager,hf_compile,nnsight", "The peers to run.")
_PAIRS = flags.DEFINE_integer("pairs", 6, "World pairs in each domain, of six traces each. Take 500 on a GPU.")
_BATCHES = flags.DEFINE_list("batches", "1,4,12", "The peers' batch sizes to choose from. Take 16,64,256 on a GPU.")
_ROUNDS = flags.DEFINE_integer("rounds", 2, "Timed rounds. The fastest counts.")
_PROCESSBENCH = flags.DEFINE_string("processbench", None, "A folder with ProcessBench's gsm8k.json and math.json.")
_SCALE = flags.DEFINE_bool("scale", False, "Also time audit_jax alone on all of arith_scale.")

_TOLERANCE = {"float32": 1e-4, "bfloat16": 5e-2}
OURS = "audit_jax"


def main(_: list[str]) -> None:
    os.environ |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "TQDM_DISABLE": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
    sets = {name: generate(name, (_PAIRS.value, 0, 0), ("AB",) * 3, 7).traces for name in ("arithmetic", "logic")}
    if _PROCESSBENCH.value:
        both = [t for part in ("gsm8k", "math") for t in read_traces(Path(_PROCESSBENCH.value) / f"{part}.json")]
        sets["processbench"] = both[:: len(both) // (2 * _PAIRS.value)][: 2 * _PAIRS.value]
    for dtype in _DTYPES.value:
        with tempfile.TemporaryDirectory() as cache:
            os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache  # a first start, for every contender
            _compare(dtype, sets)


def _compare(dtype: str, sets: dict[str, list[Trace]]) -> None:
    spawn = multiprocessing.get_context("spawn")
    workers = {name: concurrent.futures.ProcessPoolExecutor(1, spawn) for name in (OURS, *_PEERS.value)}

    def ask(name: str, job: Callable[..., Any], *arguments: Any) -> Any:
        return workers[name].submit(job, *arguments).result()

    def run(name: str, traces: Sequence[Trace], batch: int) -> tuple[float, np.ndarray]:
        return ask(name, _timed, name, _MODEL.value, dtype, traces, batch)

    batches, rows = sorted(map(int, _BATCHES.value)), []
    start_up = {name: run(name, sets["arithmetic"][:2], 2)[0] for name in workers}
    for name in _PEERS.value if 1 in batches else ():
        run(name, sets["arithmetic"][:1], 1)  # torch.compile makes a second graph for a batch of one
    rate = ask(OURS, _matrix_rate, _MODEL.value, dtype)
    for label, traces in sets.items():
        expected, best = run(OURS, traces, 0)[1], {OURS: 0}
        sample = traces[: batches[-1]]
        for name in _PEERS.value:
            trials = {batch: run(name, sample, batch) for batch in batches}
            best[name] = min(trials, key=lambda batch, trials=trials: trials[batch][0])
            _require_agreement(name, trials[best[name]][1], expected, dtype)
        seconds = dict.fromkeys(workers, np.inf)
        for name in list(workers) * _ROUNDS.value:
            took, states = run(name, traces, best[name])
            _require_agreement(name, states, expected, dtype)
            seconds[name] = min(seconds[name], took)
        tokens, nodes, flops = ask(OURS, _work, _MODEL.value, traces)
        for name, took in seconds.items():
            run_tokens = nodes if name == OURS else tokens
            share, behind = f"{run_tokens * flops / took / rate:.0%}", f"{took / seconds[OURS]:.2f}x"
            rows.append([label, name, best[name] or "", run_tokens, f"{took:.2f}", behind, share])
    print(f"\n{_MODEL.value}, {dtype}. Matrix products alone: {rate / 1e9:.0f} GFLOP/s.\n")
    print(tabulate(rows, ["traces", "", "batch", "tokens run", "seconds", "against ours", "of matrix rate"], "github"))
    costs = [[name, f"{start_up[name]:.1f}", f"{ask(name, peak_gigabytes):.2f}"] for name in workers]
    print(f"\n{tabulate(costs, ['', 'start-up, s', 'peak host memory, GB'], 'github')}", flush=True)
    if _SCALE.value:
        scale = generate("arithmetic", (4800, 480, 480), ("AB", "AB", "ABC"), 0).traces
        print(f"\narith_scale: {run(OURS, scale, 0)[0]:.0f} s")
    for worker in workers.values():
        worker.shutdown()


def _require_agreement(name: str, found: np.ndarray, expected: np.ndarray, dtype: str) -> None:
    expected = expected[: len(found)]
    if not (error := np.linalg.norm(found - expected) / np.linalg.norm(expected)) < _TOLERANCE[dtype]:
        raise SystemExit(f"{name}'s states differ from ours by {error:.1e}, so the times would not be comparable.")


@functools.cache
def _extractor(name: str, model: str, dtype: str) -> Extractor:
    return CONTENDERS[name](model, dtype)


def _timed(name: str, model: str, dtype: str, traces: Sequence[Trace], batch: int) -> tuple[float, np.ndarray]:
    """Tokenizing and pooling are included; so, in the first call, are imports, loading and compiling."""
    start = time.perf_counter()
    states = _extractor(name, model, dtype)(traces, batch)
    return time.perf_counter() - start, states


def _work(model: str, traces: Sequence[Trace]) -> tuple[int, int, int]:
    """The tokens, the prefix tree's nodes, and the floating-point operations of one token's matrix products."""
    from audit_jax.model.checkpoint import Checkpoint
    from audit_jax.model.loading import Model
    from audit_jax.states.tokens import Tokens
    from audit_jax.states.tree import Tree

    checkpoint = Checkpoint(model)
    tokens, arch = Tokens.of(Model(checkpoint), traces), checkpoint.architecture
    sequences = list(tokens.between(0, len(tokens)))
    return sum(len(ids) for ids, _ in sequences), len(Tree.of(sequences).token), 2 * arch.layers * arch.layer_parameters


def _matrix_rate(model: str, dtype: str) -> float:
    """The best rate of the model's widest product, run alone."""
    import jax

    from audit_jax.model.checkpoint import Checkpoint
    from audit_jax.runtime.devices import on_cpu
    from audit_jax.runtime.products import product

    arch, rows, times = Checkpoint(model).architecture, 1024 if on_cpu() else 16384, []
    x, w = (jax.random.normal(jax.random.key(0), (size, arch.width), dtype) for size in (rows, arch.hidden))
    multiply = jax.jit(functools.partial(product, "tw,hw->th"))
    for _ in range(30):
        start = time.perf_counter()
        multiply(x, w).block_until_ready()
        times.append(time.perf_counter() - start)
    return 2 * rows * arch.width * arch.hidden / min(times)


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


if __name__ == "__main__":
    app.run(main)
