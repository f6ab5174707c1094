"""How extraction divides a device's free memory between the cache, whose size the longest trace sets, and the row."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import jax
import jax.numpy as jnp

from audit_jax.errors import InputError
from audit_jax.model.architecture import Architecture
from audit_jax.model.attention import most_logits
from audit_jax.model.loading import Model
from audit_jax.runtime import devices
from audit_jax.states.features import LOG_PROB, Feature, layers_needed
from audit_jax.states.forward import TILE
from audit_jax.states.tree import Tree, round_up

_CPU_ROW, _LONGEST_ROW = 512, 16384


@dataclasses.dataclass(frozen=True)
class Budget:
    arch: Architecture
    dtype: str
    tokens: int  # of the largest tree
    longest: int  # the tokens of the longest trace
    cache: int  # bytes
    free: int  # bytes, with the weights in place

    @classmethod
    def of(cls, model: Model, trees: Sequence[Tree], features: Sequence[Feature]) -> Self:
        """Measures the cache, and fails if it alone would not fit. On a CPU, all the caches share one memory."""
        arch, places = model.decoder.arch, max(tree.cache_size for tree in trees)
        place = max(layers_needed(arch, features)) * _key_and_value(arch, model.dtype)
        if LOG_PROB in features:
            place, _ = place + 4 * arch.width, model.head  # the head is loaded before the free memory is read
        caches = max(len(trees), jax.local_device_count()) if devices.on_cpu() else 1
        tokens, longest = max(len(tree.token) for tree in trees), max(int(tree.depth.max()) + 1 for tree in trees)
        budget = cls(arch, model.dtype, tokens, longest, caches * places * place, devices.free_memory())
        if budget.cache > budget.free:
            raise InputError(f"Out of memory. {budget.advice(TILE)}")
        return budget

    def row_length(self) -> int:
        """Chooses the tokens in a row: the fastest number on a CPU, and elsewhere what half the spare memory holds."""
        length = _CPU_ROW if devices.on_cpu() else _LONGEST_ROW
        while not devices.on_cpu() and length > TILE and self._row(length) > (self.free - self.cache) // 2:
            length //= 2
        rows = -(-self.tokens // length)
        step = TILE if self.tokens > TILE else 16  # a tree smaller than a tile is one short tile
        return round_up(-(-self.tokens // rows), step)  # as many rows, with the least padding

    def advice(self, length: int) -> str:
        """Says what can help if rows of this length do not fit. A shorter row leaves the cache as it is."""
        sentences = [f"Lower features.row_tokens (row_tokens in Python) from {length}."] if length > TILE else []
        if length <= TILE or self.cache > self._row(length):
            ways = ["bfloat16"] * (self.dtype == "float32")
            ways += ["--shard_weights"] * (jax.local_device_count() > 1 and not devices.shard_weights)
            sentences.append(
                f"A trace of {self.longest:,} tokens needs {self.cache / 1e9:.1f} GB for its keys and values, and "
                f"{self.free / 1e9:.1f} GB is free beside the weights. {devices.advice_on_share()}"
                f"Use {', '.join([*ways, 'shorter traces', 'earlier layers'])} or a device with more memory."
            )
        return " ".join([*sentences, "Finished chunks are kept."])

    def _row(self, length: int) -> int:
        """Estimates the bytes that a row takes: one layer's activations, every layer's output, and attention."""
        arch, keys = self.arch, round_up(self.longest, TILE)
        floats = 3 * arch.hidden + 3 * arch.heads * arch.head_dim + (arch.layers + 4) * arch.width
        logits = TILE * arch.heads * keys  # of one tile
        tiles = max(min(length // TILE, most_logits() // logits), 1)
        return 4 * floats * length + tiles * 8 * logits + (tiles + 2) * keys * _key_and_value(arch, self.dtype)


def _key_and_value(arch: Architecture, dtype: str) -> int:
    """Returns the bytes that one token has in one layer's cache."""
    return 2 * arch.kv_heads * arch.head_dim * jnp.dtype(dtype).itemsize
