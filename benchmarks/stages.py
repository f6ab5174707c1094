"""Times every stage but the forward pass, and checks how time and memory grow. Each case has a process of its own.

python -m benchmarks.stages [CASE ...]

The last case, past-memory, writes 27 GB of states, and runs only if it is named.
"""

import concurrent.futures
import contextlib
import dataclasses
import io
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from absl import app

from audit_jax import Trace, config, formats
from audit_jax.data.pool import Pool
from audit_jax.worlds import synthetic
from benchmarks.extraction import peak_gigabytes

WIDTH, CHUNK = 2560, 4096


@contextlib.contextmanager
def timed(what: str) -> Iterator[None]:
    start = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        yield
    print(f"| {what} | {time.perf_counter() - start:.2f} | {peak_gigabytes():.2f} |", flush=True)


def arith_scale(size: float = 1, edits: bool = False) -> synthetic.Dataset:
    return synthetic.generate("arithmetic", [round(size * n) for n in (4800, 480, 480)], ("AB", "AB", "ABC"), 3, edits)


def fake_states(pool: Pool, width: int) -> Iterator[np.ndarray]:
    """Correlated like hidden states, with variances that fall as a power law, and a weak trace of each label."""
    rng = np.random.default_rng(0)
    mixing = (rng.normal(size=(width, width)) * np.arange(1, width + 1)[:, None] ** -0.6).astype(np.float32)
    for steps in np.split(np.arange(len(pool.label)), range(CHUNK, len(pool.label), CHUNK)):
        latent = rng.random((len(steps), width), np.float32) * 12**0.5
        latent[:, 20:220] += 0.1 * pool.label[steps, None]
        latent[:, 200:400] += 0.05 * pool.outcome[pool.trace[steps], None]
        yield latent @ mixing


def tiny_model(folder: str) -> Path:
    """Two layers of width 128 with SmolLM2's tokenizer and a context of 32,768, made in another process."""
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
        worker.submit(_write_tiny_model, folder).result()
    return Path(folder)


def _write_tiny_model(folder: str) -> None:
    import transformers

    shape = {"hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 2, "head_dim": 32}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "vocab_size": 49152}
    transformers.Qwen3Model(transformers.Qwen3Config(**shape, **heads)).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(config.SMALL_MODEL).save_pretrained(folder)


def pipeline(size: float) -> None:
    from audit_jax.metrics.auditor import Auditor
    from audit_jax.model.checkpoint import Checkpoint
    from audit_jax.model.loading import Model
    from audit_jax.states.features import Feature
    from audit_jax.states.store import stored_states
    from audit_jax.states.tokens import Tokens
    from audit_jax.worlds import integrity

    with tempfile.TemporaryDirectory() as folder:
        model, of = Model(Checkpoint(str(tiny_model(folder)))), f"{size:g} x arith_scale"
        _ = model.decoder, model.checkpoint.tokenizer
        with timed(f"Generating, {of}"):
            dataset = arith_scale(size)
            pool = Pool.of(dataset.traces)
        with timed(f"Integrity checks, {of}"):
            integrity.require(integrity.run(dataset, pool))
        with timed(f"Tokenizing, {of}"):
            tokens = Tokens.of(model, pool.traces)
        with timed(f"Extracting and storing with a two-layer model, {of}"):
            (states,) = stored_states(model, tokens, [Feature((2,))], Path(folder, "states")).values()
        with timed(f"Reading the states, {of}"):
            scores = np.concatenate(
                [states[start : start + 4096][:, :5].copy() for start in range(0, len(tokens), 4096)]
            )
        with timed(f"All metrics of 5 scorers and the controls with 1,000 resamples, {of}"):
            Auditor(pool, "local_validity", 1000, 0).run(dict(zip("abcde", scores.T.astype(float), strict=True)))
        with timed(f"Generating with twins, {of}"):
            pool = Pool.of(arith_scale(size, edits=True).traces)
        with timed(f"The profile, its checks and all metrics, {of}"):
            noise = np.random.default_rng(0).random((5, len(pool.label)))
            Auditor(pool, "local_validity", 1000, 0).run(dict(zip("abcde", noise, strict=True)))


def fitting(size: float, streamed: bool = False, width: int = WIDTH) -> None:
    from audit_jax.runtime import devices
    from audit_jax.scorers.fit import METHODS, fit_all
    from audit_jax.states.store import StoredStates

    pool = Pool.of(arith_scale(size).traces)
    with tempfile.TemporaryDirectory() as folder:
        states = StoredStates(Path(folder), (len(pool.label), width), CHUNK)
        with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
            worker.submit(_store_fake_states, folder, size, width).result()
        if streamed:
            devices.free_memory = lambda: 0
        how = "streamed" if streamed else "from the store"
        with timed(f"Fitting four scorers at five L2 strengths, {how}, {pool.steps_in('train').sum():,} x {width:,}"):
            fit_all(pool, states, METHODS, pool.steps_in("train"), pool.steps_in("val"))


def _store_fake_states(folder: str, size: float, width: int) -> None:
    from audit_jax.states.store import StoredStates

    pool = Pool.of(arith_scale(size).traces)
    store = StoredStates(Path(folder), (len(pool.label), width), CHUNK)
    for index, states in enumerate(fake_states(pool, width)):
        store.write(index * CHUNK, states).result()


def against_scikit_learn(size: float, l2: float = 1e-3) -> None:
    """One scorer at one strength, which shares no work. scikit-learn's tolerance is tightened until it ties."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import log_loss
    from sklearn.preprocessing import StandardScaler

    from audit_jax import fit

    pool = Pool.of([trace for trace in arith_scale(size).traces if trace.split == "train"])
    states, of = np.concatenate(list(fake_states(pool, WIDTH))), f"{len(pool.label):,} x {WIDTH:,}"
    with timed(f"`fit`, one scorer at one L2 strength, {of}"):
        scorer = fit(pool.traces, states, l2=l2)
    with timed("scikit-learn: standardising"):
        scaler = StandardScaler(copy=False).fit(states)
    ours = log_loss(pool.label, scorer(states)) + l2 / 2 * np.sum((scorer.weights * scaler.scale_) ** 2)
    features = scaler.transform(states)
    for solver in ("newton-cholesky", "lbfgs"):
        for tolerance in (1e-4, 1e-5, 1e-6):
            with timed(f"scikit-learn: {solver}, tol={tolerance:g}"):
                model = LogisticRegression(C=1 / (l2 * len(states)), solver=solver, tol=tolerance, max_iter=5000)
                model.fit(features, pool.label)
            theirs = log_loss(pool.label, model.predict_proba(features).astype(float)[:, 1]) + l2 / 2 * np.sum(
                model.coef_**2
            )
            print(f"| ... its loss less ours: {theirs - ours:.1e} | | |", flush=True)
            if theirs < ours + 1e-6:
                break


def external(traces: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        made = synthetic.generate("arithmetic", (traces // 6 + 1, 0, 0), ("AB",) * 3, 3).traces[:traces]
        made, rng = [dataclasses.replace(trace, split=None) for trace in made], np.random.default_rng(0)
        settings = config.external()
        settings.data.path, settings.scores = f"{folder}/traces.jsonl", f"{folder}/scores.jsonl"
        formats.write_traces(settings.data.path, made)
        formats.write_scores(settings.scores, made, {"mine": [t.labels + rng.normal(size=7) for t in made]})
        del made
        with timed(f"The `external` config on {traces:,} unsplit traces, imports and page included"):
            from audit_jax import experiments

            experiments.run(settings, Path(folder, "run"))


def long_trace() -> None:
    from audit_jax import load_model, step_states

    with tempfile.TemporaryDirectory() as folder:
        model = load_model(tiny_model(folder))
        with timed("One trace of 30,000 tokens with a two-layer model"):
            step_states(model, [Trace("Count.", [f"{step:099}" for step in range(300)])], -1)


def one_trace() -> None:
    from audit_jax import load_model
    from audit_jax.scorers import kinds
    from audit_jax.scorers.scorer import Scorer
    from audit_jax.states.features import Feature
    from audit_jax.verifiers.probe import Probe
    from benchmarks.contenders import hf_eager

    scorer = Scorer(kinds.named("local_validity"), {"weights": np.ones(576), "bias": 0}, 1, 576)
    verifier = Probe(load_model(config.SMALL_MODEL), Feature((27, 28, 29, 30)), scorer, 0.5)
    peer = hf_eager(config.SMALL_MODEL, "bfloat16")
    for steps in (1, 10, 60):
        traces = [Trace("Add them up.", [f"Then {n} and {n + 3} make {2 * n + 3}." for n in range(10, 10 + steps)])]
        calls, times = {"`verifier.score`": verifier.score, "Hugging Face": lambda traces: peer(traces, 1)}, {}
        for name in list(calls) * 9:
            time.sleep(0.05)  # until the other library's threads stop spinning
            start = time.perf_counter()
            calls[name](traces)
            times.setdefault(name, []).append(time.perf_counter() - start)
        for name, own in times.items():
            print(f"| {name} on one trace of {steps} steps, median | {np.median(own):.3f} | |", flush=True)


CASES: dict[str, list[tuple[Callable[..., None], tuple[float, ...]]]] = {
    "pipeline": [(pipeline, (0.1,)), (pipeline, (1,))],
    "fitting": [(fitting, (0.1,)), (fitting, (1,))],
    "streaming": [(fitting, (0.1, True))],
    "scikit-learn": [(against_scikit_learn, (1,))],
    "external": [(external, (10_000,)), (external, (100_000,))],
    "long-trace": [(long_trace, ())],
    "one-trace": [(one_trace, ())],
    "tenfold": [(pipeline, (10,))],
    "tenfold-fitting": [(fitting, (size, False, 576)) for size in (1, 10)],
    "past-memory": [(fitting, (10,))],
}


def main(argv: list[str]) -> None:
    os.environ |= {"TQDM_DISABLE": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
    print("| stage | seconds | peak GB so far |\n| --- | --- | --- |", flush=True)
    for name in argv[1:] or list(CASES)[:-1]:
        for case, arguments in CASES[name]:
            with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
                worker.submit(case, *arguments).result()


if __name__ == "__main__":
    app.run(main)
