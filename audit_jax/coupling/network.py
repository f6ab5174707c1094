"""The decoder with an output layer and a consistency head, new or from a checkpoint."""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int

from audit_jax.config.coupling_fields import NetworkConfig
from audit_jax.coupling.row_layout import RowLayout, VariantArrays
from audit_jax.errors import InputError
from audit_jax.model.architecture import Architecture
from audit_jax.model.attention import Mask
from audit_jax.model.checkpoint import Checkpoint
from audit_jax.model.decoder import Decoder, Hidden
from audit_jax.model.loading import Model
from audit_jax.model.rotary import Rotary
from audit_jax.runtime.products import precision_of
from audit_jax.states.features import span_sums

HEAD_DIM, SCRATCH_LAYERS = 32, 2

Row = Int[Array | np.ndarray, " slots"]


class Forward(NamedTuple):
    logits: Float[Array, "predictions vocabulary"]  # START, each explanation slot and each tag predict a token.
    pooled: Float[Array, " width"]  # This is the mean final state of the variant's span.
    head: Float[Array, "claims values"]  # A scalar claim's estimate is its first column.


class Network(nnx.Module):
    def __init__(self, arch: Architecture, layout: RowLayout, surface: bool, dtype: str, rngs: nnx.Rngs) -> None:
        self.layout, self.surface = layout, surface
        self.decoder = Decoder(arch, dtype, rngs)
        linear = functools.partial(nnx.Linear, precision=precision_of("float32"), rngs=rngs)
        self.output = linear(arch.width, arch.vocabulary, use_bias=False)
        self.head = linear(arch.vocabulary if surface else arch.width, len(layout.sizes) * max(layout.sizes))

    def states(
        self, tokens: Row, variant: VariantArrays, since: int = 0, layout: RowLayout | None = None
    ) -> list[Hidden]:
        """Returns each layer's states, as Hugging Face's `hidden_states`. The top layer's start at the slot `since`."""
        decoder, mask = self.decoder, (layout or self.layout).trimmed(len(tokens)).mask(tokens, variant)
        layers = range(decoder.arch.layers + 1)
        states, _ = decoder(jnp.asarray(tokens), mask, decoder.empty_cache(0), None, layers, since=since)
        return list(states.values())

    def __call__(self, tokens: Row, variant: VariantArrays, layout: RowLayout | None = None) -> Forward:
        """Runs one row. `layout` is needed only if padding has been cut from the explanation."""
        layout = (layout or self.layout).trimmed(len(tokens))
        since = 0 if variant.pools_input else layout.prose - 1
        final, layout = self.states(tokens, variant, since, layout)[-1], layout.trimmed(len(tokens) - since)
        role = layout.roles(tokens[since:])
        logits = self.output(jnp.concatenate([final[layout.prose - 1 : layout.claims], final[layout.claims :: 2]]))
        pooled = seen = _mean(final, role, variant)
        if self.surface:
            # The scale gives a sure distribution the length of a normalised state.
            words = jax.nn.softmax(logits[1 : -len(layout.sizes)]) * logits.shape[1] ** 0.5
            seen = _mean(words, role[layout.prose : layout.claims], variant)
        head = self.head(seen).reshape(len(layout.sizes), -1)
        exists = np.arange(head.shape[1]) < np.array(layout.sizes)[:, None]
        return Forward(logits, pooled, jnp.where(exists, head, -1e9))


def _mean(
    values: Float[Array, "slots width"], role: Int[Array, " slots"], variant: VariantArrays
) -> Float[Array, " width"]:
    """Averages over the tokens whose role is pooled, and gives zeros if there are none."""
    size, pooled = len(role), jnp.asarray(variant.pooled)
    span = Mask(jnp.zeros(size, int), jnp.full(size, size), role=role, allow=jnp.tile(pooled, (len(pooled), 1)))
    return span_sums([values], span, jnp.zeros(1, int), jnp.full(1, size - 1))[0] / jnp.maximum(pooled[role].sum(), 1)


def architecture(model: NetworkConfig, checkpoint: Checkpoint | None, vocabulary: int) -> Architecture:
    """Returns the shape of the checkpoint's first layers or, without a checkpoint, of a small Llama."""
    if checkpoint:
        arch = checkpoint.architecture
        if model.layers > arch.layers:
            raise InputError(f"config.model.layers is {model.layers}, but {checkpoint.name} has {arch.layers}.")
        return dataclasses.replace(arch, vocabulary=vocabulary, windows=arch.windows[: model.layers or None])
    return Architecture(
        vocabulary=vocabulary,
        width=model.width,
        hidden=2 * model.width,
        heads=model.width // HEAD_DIM,
        kv_heads=1,
        head_dim=HEAD_DIM,
        context=model.context,
        epsilon=1e-6,
        rotary=Rotary.of({"rope_type": "default", "rope_theta": 1e4}, HEAD_DIM, model.context),
        windows=(None,) * (model.layers or SCRATCH_LAYERS),
        qk_norm=False,
        qkv_bias=False,
        out_bias=False,
        mlp_bias=False,
        tied=False,
    )


def initial(arch: Architecture, layout: RowLayout, surface: bool, dtype: str, seed: int) -> Network:
    """Draws a network. Its weights are float32 whatever `dtype` the products take, so small updates are kept."""
    network = Network(arch, layout, surface, dtype, nnx.Rngs(seed))
    return jax.tree.map(lambda weight: weight.astype(jnp.float32), network)


def take_pretrained(network: Network, checkpoint: Checkpoint, words: Int[np.ndarray, " words"], seed: int) -> None:
    """Copies in the checkpoint's first layers, and its embeddings of `words`. Claim tokens are drawn like those."""
    source, decoder, rng = Model(checkpoint, "float32"), network.decoder, np.random.default_rng(seed)
    for ours, given in zip(
        [decoder.norm, *decoder.layers], [source.decoder.norm, *source.decoder.layers], strict=False
    ):
        nnx.update(ours, jax.tree.map(np.array, nnx.state(given)))
    noise = rng.normal(size=(network.layout.first_word, decoder.arch.width)).astype(np.float32)

    def cut(embedding: Array) -> Array:
        known = np.asarray(embedding)[words]
        return jnp.concatenate([known.mean(axis=0) + noise * known.std(axis=0), known])

    decoder.embed.embedding.set_value(cut(source.decoder.embed.embedding[...]))
    network.output.kernel.set_value(cut(source.head).T)
