"""Attention over a prefix tree, one tile of queries at a time, against only the keys that the tile can see.

A row is the tokens that run at once, and a tile is an equal part of a row. The entries are the cached tokens followed
by the row's tokens. Nothing here grows with the square of a trace's length.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from audit_jax.runtime.products import product

# The most attention logits held at once. On a CPU, more than this leaves the cache and costs page faults.
_CPU_LOGITS, _ACCELERATOR_LOGITS = 2**21, 2**27
_PARTS = 4  # past that limit a CPU takes a few tiles at a time, against as many quarters of the keys as they need

Queries = Float[Array, "tiles queries heads dim"]
Keys = Float[Array, "tiles keys kv_heads dim"]  # values have this shape too


class Mask(NamedTuple):
    """With the tree in depth-first order, entry i sees entry j when j <= i < end[j] and allow[role[i], role[j]]."""

    position: Int[Array, " entries"]
    end: Int[Array, " entries"]
    keys: Int[Array, "tiles keys"] | None = None  # what each equal tile of the row may see; None for one short row
    role: Int[Array, " entries"] | None = None
    allow: Bool[Array, "roles roles"] | None = None
    start: Int[Array, ""] | int | None = None  # if given, the row overwrites the cache from this entry on

    def row_entries(self, tokens: int) -> Int[Array, " tokens"]:
        """Returns the indices that a row of this many tokens has among the entries."""
        return jnp.arange(tokens) + (len(self.end) - tokens if self.start is None else self.start)

    def visible(
        self, queries: Int[Array, "*tiles queries"], keys: Int[Array, "*tiles keys"], window: int | None = None
    ) -> Bool[Array, "*tiles queries keys"]:
        queries, keys = queries[..., :, None], keys[..., None, :]
        seen = (keys <= queries) & (queries < self.end[keys])
        if self.role is not None and self.allow is not None:
            seen &= self.allow[self.role[queries], self.role[keys]]
        return seen if window is None else seen & (self.position[queries] - self.position[keys] < window)


def attend(
    q: Float[Array, "tokens heads dim"],
    k: Float[Array, "entries kv_heads dim"],
    v: Float[Array, "entries kv_heads dim"],
    mask: Mask,
    window: int | None,
) -> Float[Array, "tokens heads dim"]:
    """Attends with queries that are already scaled. Every token sees itself, so no query is left without a key."""
    if mask.keys is None:
        visible = mask.visible(mask.row_entries(len(q)), jnp.arange(len(k)), window)
        return grouped(q[None], k[None], v[None], visible[None])[0]
    (tiles, keys), (tokens, heads, dim) = mask.keys.shape, q.shape
    kernel = fused if _cudnn_suits(q) else grouped
    per_tile, most = tokens // tiles * heads * keys, most_logits()
    parts = _PARTS if jax.default_backend() == "cpu" and tiles * per_tile > most and keys % _PARTS == 0 else 1

    def against(width: int, q: Array, queries: Array, seen: Array) -> Array:
        seen = seen[:, :width]
        return kernel(q, _gathered(k, seen), _gathered(v, seen), mask.visible(queries, seen, window))

    def some_tiles(batch: tuple[Array, Array, Array]) -> Array:
        """Attends with the fewest parts of the keys that hold each tile's last key. Only padding follows that key."""
        widths = [functools.partial(against, keys // parts * (part + 1)) for part in range(parts)]
        return jax.lax.switch(batch[2].argmax(axis=1).max() // (keys // parts), widths, *batch)

    count = max(n for n in range(1, tiles + 1) if tiles % n == 0 and n <= max(most // parts // per_tile, 1))
    shape = (tiles // count, count, tokens // tiles)
    batches = q.reshape(*shape, heads, dim), mask.row_entries(tokens).reshape(shape), mask.keys.reshape(-1, count, keys)
    return jax.lax.map(some_tiles, batches).reshape(q.shape)


def most_logits() -> int:
    """Returns how many attention logits are held at once, unless one tile alone has more."""
    return _CPU_LOGITS if jax.default_backend() == "cpu" else _ACCELERATOR_LOGITS


def _gathered(x: Float[Array, "entries kv_heads dim"], keys: Int[Array, "tiles keys"]) -> Keys:
    """Gathers each tile's keys or values one head at a time, so that `grouped` need not copy a head again."""
    heads, rows = x.shape[1], x.reshape(-1, x.shape[2])
    each_head = (rows.at[keys * heads + head] for head in range(heads))
    return jnp.stack([head.get(mode="promise_in_bounds", wrap_negative_indices=False) for head in each_head], axis=2)


def grouped(q: Queries, k: Keys, v: Keys, visible: Bool[Array, "tiles queries keys"]) -> Queries:
    """The heads that share a key are stacked as rows, and each such group is a plain batched product.

    In this form XLA's CPU backend fuses a group into one kernel and keeps its products in bfloat16. Given one
    product over all heads, it widens the inputs to float32.
    """
    (tiles, queries, _, dim), keys, outputs = q.shape, k.shape[1], []
    bias = jnp.where(visible, 0, -jnp.inf).astype(jnp.float32)[:, None]
    for index, group in enumerate(jnp.split(q, k.shape[2], axis=2)):
        rows = group.swapaxes(1, 2).reshape(tiles, -1, dim)
        logits = product("tqd,tkd->tqk", rows, k[:, :, index]).reshape(tiles, -1, queries, keys) + bias
        weights = jnp.exp(logits - jax.lax.stop_gradient(logits).max(axis=-1, keepdims=True)).reshape(tiles, -1, keys)
        weights = weights.astype(v.dtype)  # rounded before the sum, so that no float32 copy is written out
        mixed = product("tqk,tkd->tqd", weights, v[:, :, index]) / weights.sum(-1, jnp.float32, keepdims=True)
        outputs.append(mixed.reshape(tiles, -1, queries, dim).swapaxes(1, 2))
    return jnp.concatenate(outputs, axis=2).astype(v.dtype)


def fused(q: Queries, k: Keys, v: Keys, visible: Bool[Array, "tiles queries keys"]) -> Queries:
    """Runs cuDNN's flash attention on a GPU, and JAX's own version of the same arithmetic elsewhere."""
    implementation = "cudnn" if jax.default_backend() == "gpu" else "xla"
    return jax.nn.dot_product_attention(q, k, v, mask=visible[:, None], scale=1.0, implementation=implementation)


def _cudnn_suits(q: Array) -> bool:
    device, dim = jax.local_devices()[0], q.shape[-1]
    ampere = "NVIDIA" in device.device_kind and float(device.compute_capability) >= 8
    return ampere and q.dtype == jnp.bfloat16 and dim <= 128 and dim % 8 == 0
