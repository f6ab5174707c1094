"""Runs the decoder over prefix trees, a chunk of steps at a time, and pools on the device."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from tqdm import tqdm

from audit_jax import devices
from audit_jax.errors import InputError
from audit_jax.model import Model
from audit_jax.model.attention import Mask
from audit_jax.model.decoder import Cached, Decoder
from audit_jax.records import Trace
from audit_jax.states import lanes
from audit_jax.states.features import LOG_PROB, Feature, log_probs, span_sums
from audit_jax.states.tokens import Tokens
from audit_jax.states.tree import Tree, round_up

CHUNK_STEPS = 4096
TILE = 64
_CPU_ROW, _LONGEST_ROW = 512, 16384

Pooled = Float[np.ndarray, "steps width"]
Launched = tuple[list[Int[np.ndarray, " spans"]], list[Float[Array, "*devices spans width"]]]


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
            trees, span_of_step = lanes.split(list(tokens.between(start, start + size)), jax.local_device_count())
            length = row_tokens or row_length(model, max(trees, key=lambda tree: len(tree.token)))
            advice = f"Lower features.row_tokens (row_tokens in Python) from {length}. Finished chunks are kept."
            with devices.out_of_memory(advice):
                pooled = _run(model, trees, features, length, lambda share, size=size: bar.update(int(share * size)))
            bar.update(done - bar.n)
            if not all(np.isfinite(values).all() for values in pooled):
                raise InputError(
                    f"{model.checkpoint.name} gave a non-finite state among steps {start:,} to {start + size - 1:,}. "
                    "Its weights are damaged or overflow."
                )
            yield start, [values[span_of_step] for values in pooled]


def row_length(model: Model, tree: Tree) -> int:
    """On a CPU, the length at which products are near their best rate. Elsewhere, what a quarter of memory holds."""
    length, arch = _CPU_ROW, model.decoder.arch
    if not devices.on_cpu():
        floats = 3 * arch.hidden + 3 * arch.heads * arch.head_dim + (arch.layers + 4) * arch.width
        fits = max(devices.free_memory() // 4 // (4 * floats), TILE)
        length = min(_LONGEST_ROW, 1 << fits.bit_length() - 1)
    rows = -(-len(tree.token) // length)
    step = TILE if len(tree.token) > TILE else 16  # a tree smaller than a tile is one short tile
    return round_up(-(-len(tree.token) // rows), step)  # as many rows, with the least padding


def _run(
    model: Model, trees: Sequence[Tree], features: Sequence[Feature], length: int, progress: Callable[[float], object]
) -> list[Pooled]:
    """Each feature's mean over every span of the trees, in order."""
    arch, offsets = model.checkpoint.architecture, np.cumsum([0, *(len(tree.last) for tree in trees)])
    last = np.concatenate([tree.depth[tree.last] for tree in trees])
    first = np.concatenate([tree.depth[tree.first] for tree in trees])
    since = [first if feature.pooling == "mean" else last for feature in features]
    totals = [np.zeros((len(last), feature.width(arch)), np.float32) for feature in features]
    for spans, sums in _one_ahead(_launch(model, trees, offsets, features, since, length)):
        for total, part in zip(totals, sums, strict=True):
            for own, values in zip(spans, np.asarray(part).reshape(len(spans), -1, total.shape[1]), strict=True):
                total[own] += values[: len(own)]
        progress(1 / -(-max(len(tree.token) for tree in trees) // length))
    return [total / (last - depth + 1).astype(np.float32)[:, None] for total, depth in zip(totals, since, strict=True)]


def _launch(
    model: Model,
    trees: Sequence[Tree],
    offsets: Int[np.ndarray, " trees_and_one"],
    features: Sequence[Feature],
    since: Sequence[Int[np.ndarray, " spans"]],
    length: int,
) -> Iterator[Launched]:
    """Starts a row on each device, and yields each row's spans with the sums to come."""
    decoder, count, cached = model.decoder, jax.local_device_count(), max(tree.cache_size for tree in trees)
    finals = jnp.zeros((cached, decoder.arch.width), jnp.float32) if LOG_PROB in features else None
    forward = functools.partial(_forward, decoder, model.head if LOG_PROB in features else None, features)
    cache = decoder.empty_cache(cached)
    if count > 1:
        forward = jax.vmap(forward)
        zeros, finals = devices.spread(
            jax.tree.map(lambda x: np.broadcast_to(x, (count, *x.shape)), (cache[0], finals))
        )
        cache = [zeros] * len(cache)
    for rows in lanes.abreast(trees, count, length, min(TILE, length)):
        spans = [row.spans + offsets[min(lane, len(trees))] for lane, row in enumerate(rows)]
        size, inputs = round_up(max(map(len, spans)), max(64, length // 16)), []
        for row, own in zip(rows, spans, strict=True):
            last, *depths = (np.pad(x, (0, size - len(x))) for x in (row.last, *(depth[own] for depth in since)))
            inputs.append((row.tokens, (row.position, row.end, row.keys), row.keep, row.parent, depths, last))
        stacked = devices.spread(jax.tree.map(lambda *x: np.stack(x), *inputs)) if count > 1 else None
        tokens, described, *rest = stacked or jax.device_put(inputs[0])
        sums, cache, finals = forward(cache, finals, tokens, Mask(*described), *rest)
        yield spans, sums


def _forward(
    decoder: Decoder,
    head: Float[Array, "vocabulary width"] | None,
    features: Sequence[Feature],
    cache: Sequence[Cached],
    finals: Float[Array, "cached width"] | None,
    tokens: Int[Array, " tokens"],
    mask: Mask,
    keep: Int[Array, " cached"],
    parent: Int[Array, " tokens"],
    since: Sequence[Int[Array, " spans"]],
    last: Int[Array, " spans"],
) -> tuple[list[Float[Array, "spans width"]], list[Cached], Float[Array, "cached width"] | None]:
    """One row's sums for each feature, and what the next row needs of it."""
    top = decoder.arch.layers
    wanted = {layer for feature in features for layer in feature.layers or (top,)}
    states, kept = decoder(tokens, mask, cache, keep, wanted)
    sums = []
    for feature, depth in zip(features, since, strict=True):
        values = [states[layer] for layer in feature.layers]
        if feature == LOG_PROB:
            logs, finals = log_probs(head, finals, states[top], tokens, parent, keep)
            values = [logs]
        sums.append(span_sums(values, mask, depth, last))
    return sums, kept, finals


def _one_ahead(rows: Iterable[Launched]) -> Iterator[Launched]:
    """Keeps the next row running on the device while the host waits for this one."""
    waiting = []
    for row in rows:
        yield from waiting
        waiting = [row]
    yield from waiting
