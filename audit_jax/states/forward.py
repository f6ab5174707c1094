"""Runs the rows of prefix trees through the decoder, one tree on each device, and sums each span's states there."""

from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int

from audit_jax.model.attention import Mask
from audit_jax.model.decoder import Cached, Layer, Stages, embedded
from audit_jax.model.loading import Model
from audit_jax.runtime import devices
from audit_jax.states import partition
from audit_jax.states.features import LOG_PROB, Feature, layers_needed, log_probs, span_sums
from audit_jax.states.tree import Tree, round_up

TILE = 64

Launched = tuple[list[Int[np.ndarray, " spans"]], list[Float[Array, "spans_of_all_devices width"]]]

# A row's cache is donated, so that the next row's takes its place and memory never holds both.
_embed = devices.on_each(embedded, whole=1, static_argnames="arch")
_layer = devices.on_each(Layer.__call__, whole=1, static_argnames="since", donate_argnames="cached")
_norm = devices.on_each(nnx.RMSNorm.__call__, whole=1)
_log_probs = devices.on_each(log_probs, whole=1, donate_argnames="cached")
_span_sums = devices.on_each(span_sums)
_zeros = devices.on_each(lambda shape, dtype: jnp.zeros(shape, dtype), static_argnames=("shape", "dtype"))


def launch(
    model: Model,
    trees: Sequence[Tree],
    offsets: Int[np.ndarray, " trees"],
    features: Sequence[Feature],
    since: Sequence[Int[np.ndarray, " spans"]],
    length: int,
) -> Iterator[Launched]:
    """Starts a row on each device, and yields the rows' spans and each feature's sums, which are not ready yet.

    `offsets` gives each tree's first span, and `since` the depth from which each feature sums each span.
    """
    decoder, count, cached = model.decoder, jax.local_device_count(), max(tree.cache_size for tree in trees)
    arch, wanted = decoder.arch, layers_needed(decoder.arch, features)
    head = model.head if LOG_PROB in features else None
    finals = None if head is None else _zeros(shape=(cached, arch.width), dtype="float32")
    empty = {"shape": (cached, arch.kv_heads, arch.head_dim), "dtype": decoder.dtype}
    cache = [Cached(_zeros(**empty), _zeros(**empty)) for _ in range(max(wanted))]

    def forward(row: Any, depths: Sequence[Int[Array, " spans"]]) -> list[Float[Array, "spans _"]]:
        """Returns each feature's sums, and moves the cache on. `row` is the devices' Rows, laid end to end."""
        nonlocal cache, finals
        mask, sums = Mask(row.position, row.end, row.keys), []
        states, cache = decoder(row.tokens, mask, cache, row.keep, wanted, stages=Stages(_embed, _layer, _norm))
        for feature, depth in zip(features, depths, strict=True):
            values = [states[layer] for layer in feature.layers]
            if feature == LOG_PROB:
                logs, finals = _log_probs(head, finals, states[arch.layers], row.tokens, row.parent, row.keep)
                values = [logs]
            sums.append(_span_sums(values, mask, depth, row.last))
        return sums

    for rows in partition.rows_for_devices(trees, count, length, min(TILE, length)):
        spans = [row.spans + offsets[min(device, len(trees) - 1)] for device, row in enumerate(rows)]
        size, inputs = round_up(max(map(len, spans)), max(64, length // 16)), []
        for row, places in zip(rows, spans, strict=True):
            last, *depths = (np.pad(x, (0, size - len(x))) for x in (row.last, *(depth[places] for depth in since)))
            inputs.append((row._replace(spans=None, last=last), depths))
        joined = devices.spread(jax.tree.map(lambda *x: np.concatenate(x), *inputs)) if count > 1 else None
        yield spans, forward(*(joined or jax.device_put(inputs[0])))
