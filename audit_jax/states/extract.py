"""Runs the decoder over prefix trees, a chunk of steps at a time, and pools on the device."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float
from tqdm import tqdm

from audit_jax import devices
from audit_jax.errors import InputError
from audit_jax.model import Model
from audit_jax.model.attention import Mask
from audit_jax.records import Trace
from audit_jax.states.features import LOG_PROB, Feature, log_probs, span_sums
from audit_jax.states.tokens import Tokens
from audit_jax.states.tree import Tree, round_up

CHUNK_STEPS = 4096
TILE = 64
_CPU_ROW, _LONGEST_ROW = 512, 16384

Pooled = Float[np.ndarray, "steps width"]


def step_states(
    model: Model,
    traces: Sequence[Trace],
    layers: int | Sequence[int] = (-4, -3, -2, -1),
    pooling: str = "mean",
    row_tokens: int = 0,
) -> Pooled:
    """One float32 vector per step, in input order: the average of `layers`, pooled over the step's tokens.

    Args:
        layers: numbered as Hugging Face's `hidden_states`.
        pooling: "mean" over the step's tokens, or its "last" token.
        row_tokens: tokens run at once, a multiple of 64. By default it follows from the device's memory.
    """
    arch = model.checkpoint.architecture
    feature, tokens = Feature.of(arch, layers, pooling), Tokens.of(model.checkpoint, traces)
    states = np.empty((len(tokens), arch.width), np.float32)
    for start, (pooled,) in extract(model, tokens, [feature], row_tokens=row_tokens):
        states[start : start + len(pooled)] = pooled
    return states


def extract(
    model: Model,
    tokens: Tokens,
    features: Sequence[Feature],
    starts: Sequence[int] | None = None,
    row_tokens: int = 0,
    chunk_steps: int = CHUNK_STEPS,
) -> Iterator[tuple[int, list[Pooled]]]:
    """Yields the first step and the features of each chunk, or of those in `starts`, all from one forward pass."""
    if row_tokens < 0 or row_tokens % TILE:
        raise InputError(f"row_tokens is {row_tokens}. Use a multiple of {TILE}, or 0 to have it chosen.")
    starts = range(0, len(tokens), chunk_steps) if starts is None else starts
    sizes = [min(chunk_steps, len(tokens) - start) for start in starts]
    with tqdm(total=sum(sizes), desc="States", unit="step", delay=2, mininterval=1) as bar:
        for start, size, done in zip(starts, sizes, itertools.accumulate(sizes), strict=True):
            tree = Tree.of(list(tokens.between(start, start + size)))
            length = row_tokens or row_length(model, tree)
            advice = f"Lower features.row_tokens (row_tokens in Python) from {length}. Finished chunks are kept."
            with devices.out_of_memory(advice):
                pooled = _run(model, tree, features, length, lambda share, size=size: bar.update(int(share * size)))
            bar.update(done - bar.n)
            if not all(np.isfinite(values).all() for values in pooled):
                raise InputError(
                    f"{model.checkpoint.name} gave a non-finite state among steps {start:,} to {start + size - 1:,}. "
                    "Its weights are damaged or overflow."
                )
            yield start, pooled


def row_length(model: Model, tree: Tree) -> int:
    """On a CPU, the length at which products are near their best rate. Elsewhere, what a quarter of memory holds."""
    length, arch = _CPU_ROW, model.decoder.arch
    if not devices.on_cpu():
        floats = 3 * arch.hidden + 3 * arch.heads * arch.head_dim + (arch.layers + 4) * arch.width
        fits = max(devices.free_memory() // 4 // (4 * floats), TILE)
        length = min(_LONGEST_ROW, 1 << fits.bit_length() - 1)
    rows = -(-len(tree.token) // length)
    return round_up(-(-len(tree.token) // rows), TILE)  # as many rows, with the least padding


def _run(
    model: Model, tree: Tree, features: Sequence[Feature], length: int, progress: Callable[[float], object]
) -> list[Pooled]:
    arch = model.checkpoint.architecture
    since = [tree.depth[tree.first if feature.pooling == "mean" else tree.last] for feature in features]
    totals = [np.zeros((len(tree.last), feature.width(arch)), np.float32) for feature in features]
    for spans, sums in _one_ahead(_launch(model, tree, features, since, length)):
        for total, part in zip(totals, sums, strict=True):
            total[spans] += np.asarray(part)[: len(spans)]
        progress(1 / -(-len(tree.token) // length))
    counts = [(tree.depth[tree.last] - depth + 1).astype(np.float32) for depth in since]
    return [(total / count[:, None])[tree.span_of_step] for total, count in zip(totals, counts, strict=True)]


def _launch(
    model: Model, tree: Tree, features: Sequence[Feature], since: Sequence[np.ndarray], length: int
) -> Iterator[tuple[np.ndarray, list[jax.Array]]]:
    """Starts each row on the device, and yields its spans with their sums to come."""
    decoder, top = model.decoder, model.decoder.arch.layers
    wanted = {layer for feature in features for layer in feature.layers or (top,)}
    cache = decoder.empty_cache(tree.cache_size)
    finals = jnp.zeros((tree.cache_size, decoder.arch.width), jnp.float32) if LOG_PROB in features else None
    for row in tree.rows(length, TILE):
        tokens, keep, *described = jax.device_put((row.tokens, row.keep, row.position, row.end, row.keys))
        mask = Mask(*described)
        states, cache = decoder(tokens, mask, cache, keep, wanted)
        padding = (0, round_up(len(row.spans), max(64, length // 16)) - len(row.spans))
        sums = []
        for feature, depth in zip(features, since, strict=True):
            values = [states[layer] for layer in feature.layers]
            if feature == LOG_PROB:
                logs, finals = log_probs(model.head, finals, states[top], tokens, row.parent, keep)
                values = [logs]
            sums.append(span_sums(values, mask, np.pad(depth[row.spans], padding), np.pad(row.last, padding)))
        yield row.spans, sums


def _one_ahead(rows: Iterable[tuple[np.ndarray, list[jax.Array]]]) -> Iterator[tuple[np.ndarray, list[jax.Array]]]:
    """Keeps the next row running on the device while the host waits for this one."""
    waiting = []
    for row in rows:
        yield from waiting
        waiting = [row]
    yield from waiting
