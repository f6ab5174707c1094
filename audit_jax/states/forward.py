"""Runs the rows of prefix trees through the decoder, one tree on each device, and sums each span's states there."""

import functools
from collections.abc import Iterator, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from audit_jax import devices
from audit_jax.model import Model
from audit_jax.model.attention import Mask
from audit_jax.model.decoder import Cached, Decoder
from audit_jax.states import lanes
from audit_jax.states.features import LOG_PROB, Feature, log_probs, span_sums
from audit_jax.states.tree import Tree, round_up

TILE = 64

Launched = tuple[list[Int[np.ndarray, " spans"]], list[Float[Array, "*devices spans width"]]]


def launch(
    model: Model,
    trees: Sequence[Tree],
    offsets: Int[np.ndarray, " trees"],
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
        spans = [row.spans + offsets[min(lane, len(trees) - 1)] for lane, row in enumerate(rows)]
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
