"""Times a coupling training step and batched sampling against the same model in PyTorch, once the two agree.

python -m benchmarks.coupling [--width=128] [--layers=2] [--batch=32]
"""

import functools
import os
import time
from collections.abc import Callable, Mapping

import numpy as np
from absl import app, flags
from tabulate import tabulate

from audit_jax import config

_WIDTH = flags.DEFINE_integer("width", 128, "The model's width.")
_LAYERS = flags.DEFINE_integer("layers", 2, "Its layers.")
_BATCH = flags.DEFINE_integer("batch", 32, "Rows in a training step. Sampling takes four times as many.")
_WARM_STEPS, _STEPS, _ROUNDS = 120, 10, 5


def main(_: list[str]) -> None:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    from audit_jax.coupling import network as networks
    from audit_jax.coupling.corpus import Corpus, learn_tokenizer
    from audit_jax.coupling.inference import Runner
    from audit_jax.coupling.objective import Batch
    from audit_jax.coupling.optimizer import fresh_optimizer, update
    from audit_jax.coupling.row_layout import VariantArrays
    from audit_jax.coupling.variants import VARIANTS
    from audit_jax.settings import code
    from benchmarks.coupling_peer import Peer

    settings, size, rng = config.coupling("code", 0.0, 1), _BATCH.value, np.random.default_rng(0)
    settings.model.width, settings.model.layers = _WIDTH.value, _LAYERS.value
    setting, variant = code.make(settings.data, 0), VariantArrays.of(VARIANTS["consistency"])
    corpus = Corpus.of(setting, learn_tokenizer(setting), settings.model.context)
    arch = networks.architecture(settings.model, None, corpus.vocabulary)
    network = networks.initial(arch, corpus.layout, False, "float32", 0)
    optimizer = fresh_optimizer(network)
    rows = rng.choice(corpus.rows("train"), (_WARM_STEPS, size))
    batches = [Batch(corpus.tokens[chosen], corpus.places[chosen], np.ones(size, np.float32)) for chosen in rows]

    def ours(batch: Batch, rate: float = 0) -> np.ndarray:
        nonlocal network, optimizer
        network, optimizer, terms = update(network, optimizer, batch, variant, np.float32(rate), size)
        return np.asarray(terms)[:2]

    for batch in batches:  # so that explanations end where a trained model's do
        ours(batch, 0.25 / arch.width)
    peer = Peer(network)
    steps = {"audit_jax": ours, "PyTorch": peer.stepper(False), "torch.compile": peer.stepper(True)}
    for step in steps.values():
        np.testing.assert_allclose(step(batches[0]), ours(batches[0]), rtol=1e-3)
    calls = {name: lambda step=step: list(map(step, batches[:_STEPS])) for name, step in steps.items()}
    table = _race(f"a training step of {size} rows", calls, _STEPS)

    runner, tokens = Runner(network, variant, 2 * size), corpus.tokens[rng.choice(corpus.rows("test"), 4 * size)]
    greedy = runner.generate(tokens, None)[:, corpus.layout.prose : corpus.layout.claims]
    if (agreed := (greedy == peer.explain(tokens, False)).all(axis=1).mean()) < 0.95:
        raise SystemExit(f"Only {agreed:.0%} of the greedy explanations agree, so the times would not be comparable.")
    calls = {"audit_jax": functools.partial(runner.generate, tokens, rng)} | {
        f"generate, {cache} cache": functools.partial(peer.explain, tokens, True, cache)
        for cache in ("dynamic", "static")
    }
    table += _race(f"sampling {len(tokens)} rows", calls, 1)
    print(tabulate(table, [f"{arch.layers} layers of width {arch.width}", "", "ms", "against ours"], "github"))


def _race(what: str, calls: Mapping[str, Callable[[], object]], units: int) -> list[list[str]]:
    """Interleaved. The fastest round counts, so the one that compiles does not."""
    best = dict.fromkeys(calls, np.inf)
    for name in list(calls) * _ROUNDS:
        time.sleep(0.3)  # until the other library's threads stop spinning
        start = time.perf_counter()
        calls[name]()
        best[name] = min(best[name], (time.perf_counter() - start) / units)
    return [[what, name, f"{1e3 * took:.0f}", f"{took / best['audit_jax']:.2f}x"] for name, took in best.items()]


if __name__ == "__main__":
    app.run(main)
