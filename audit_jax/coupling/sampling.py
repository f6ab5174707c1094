"""Generates explanations and claims for a batch, with a key-value cache, and with another run's states patched in."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from audit_jax.coupling.network import Network
from audit_jax.coupling.row_layout import BLANK, FIRST_TAG, VariantArrays
from audit_jax.model.decoder import Cached, Patch

GREEDY = -1.0  # In place of a uniform draw, this chooses the likeliest token.
_BLOCK = 32

Tokens = Int[Array, "rows slots"]


class Donors(NamedTuple):
    """Says for each row whose states are patched into it, at which slots, and at which layer."""

    tokens: Tokens
    where: Bool[Array, "rows slots"]
    layer: Int[Array, " rows"]


class _State(NamedTuple):
    slot: Int[Array, ""]
    tokens: Tokens
    writing: Bool[Array, " rows"]  # The row's explanation has not ended.
    final: Float[Array, "rows width"]  # This state predicts the token at the slot.
    cache: list[Cached]


@functools.partial(jax.jit, static_argnames="given")
def generate(
    network: Network,
    variant: VariantArrays,
    tokens: Tokens,
    draws: Float[Array, "rows slots"],
    donors: Donors | None = None,
    given: int = 0,
    temperature: float = 1.0,
) -> Tokens:
    """Keeps each row's input and its first `given` explanation slots, and generates the rest.

    Each slot's token is set by its own draw from [0, 1), so a row does not depend on its batch or device. An
    explanation ends when the model emits the first tag. One that fills its slots without doing so states no claims.
    """
    layout, decoder = network.layout.trimmed(tokens.shape[1]), network.decoder
    first, top, slots = layout.prose + given, decoder.arch.layers, np.arange(layout.length)
    is_value = (slots > layout.claims) & ((slots - layout.claims) % 2 == 1)

    def run(
        row: Array, cache: list[Cached], start: Array | int, count: int, patch: Patch | None = None
    ) -> tuple[Array, list[Cached]]:
        mask = layout.mask(row, variant)._replace(start=start)
        states, cache = decoder(jax.lax.dynamic_slice_in_dim(row, start, count), mask, cache, None, {top}, patch)
        return states[top][-1], cache

    def begin(row: Array, donor: Donors | None) -> tuple[Array, list[Cached]]:
        """The last token runs apart, so that the others need no more of the top layer than its keys and values."""
        states = None if donor is None else jnp.stack(network.states(donor.tokens, variant)[:-1])[donor.layer]

        def patch(part: slice) -> Patch | None:
            return None if donor is None or states is None else Patch(donor.layer, donor.where[part], states[part])

        _, cache = run(row, decoder.empty_cache(first - 1), 0, first - 1, patch(slice(first - 1)))
        cache = jax.tree.map(lambda kept: jnp.pad(kept, ((0, layout.length - len(kept)), (0, 0), (0, 0))), cache)
        return run(row, cache, first - 1, 1, patch(slice(first - 1, first)))

    def step(state: _State) -> _State:
        slot, in_prose = state.slot, state.slot < layout.claims
        drawn = choose(network.output(state.final) / temperature, draws[:, slot])
        writing = state.writing & ~((drawn == FIRST_TAG) & (slot <= layout.claims))
        token = jnp.where(jnp.asarray(is_value)[slot], drawn, state.tokens[:, slot])
        tokens = state.tokens.at[:, slot].set(jnp.where(in_prose & writing, drawn, token))
        final, cache = jax.vmap(lambda row, cache: run(row, cache, slot, 1))(tokens, state.cache)
        return _State(jnp.where(in_prose & ~writing.any(), layout.claims, slot + 1), tokens, writing, final, cache)

    tokens = jnp.where((slots >= first) & (slots < layout.claims), BLANK, tokens)
    writing = (tokens[:, first - 1] != BLANK) & (first < layout.claims)
    start = _State(jnp.asarray(first), tokens, writing, *jax.vmap(begin)(tokens, donors))
    last = jax.lax.while_loop(lambda state: state.slot < layout.length, step, start)
    return jnp.where(last.writing[:, None] & is_value, BLANK, last.tokens)


def choose(logits: Float[Array, "rows vocabulary"], draws: Float[Array, " rows"]) -> Int[Array, " rows"]:
    """Picks the token at each draw's place in the cumulative distribution, or the likeliest for GREEDY, never padding.

    It finds a block of tokens and then a token in it, since running sums over a whole vocabulary are slow.
    """
    logits = jnp.where(np.arange(logits.shape[1]) == BLANK, -jnp.inf, logits)
    weights = jnp.exp(logits - logits.max(axis=1, keepdims=True))
    weights = jnp.where((draws[:, None] == GREEDY) & (weights < 1), 0, weights)
    blocks = jnp.pad(weights, ((0, 0), (0, -weights.shape[1] % _BLOCK))).reshape(len(weights), -1, _BLOCK)
    totals, rows = blocks.sum(axis=2), np.arange(len(weights))
    block, rest = _find(totals, jnp.maximum(draws, 0) * totals.sum(axis=1))
    return (block * _BLOCK + _find(blocks[rows, block], rest)[0]).astype(jnp.int32)


def _find(weights: Array, place: Array) -> tuple[Array, Array]:
    """Finds the last entry with weight that starts at or before `place`, and how far into it that lies."""
    before = jnp.pad(jnp.cumsum(weights, axis=1), ((0, 0), (1, 0)))[:, :-1]
    index = jnp.where((weights > 0) & (before <= place[:, None]), np.arange(weights.shape[1]), 0).max(axis=1)
    return index, place - before[np.arange(len(weights)), index]
