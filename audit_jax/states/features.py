"""What is taken from the model for each step, and the pooling that takes it."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from audit_jax.errors import InputError
from audit_jax.model.architecture import Architecture
from audit_jax.model.attention import Mask
from audit_jax.runtime.products import product

POOLINGS = ("mean", "last")
_LOGIT_ROWS = 64


@dataclasses.dataclass(frozen=True)
class Feature:
    """The average of some layers, pooled over a step. With no layers it is the step's mean log-probability."""

    layers: tuple[int, ...]
    pooling: str = "mean"

    @classmethod
    def of(cls, arch: Architecture, layers: int | Sequence[int], pooling: str = "mean") -> Self:
        """Layers are numbered as Hugging Face's `hidden_states`: 0 is the embedding and -1 the last, after the norm."""
        given, count = np.atleast_1d(layers), arch.layers + 1
        if not given.size or given.dtype.kind not in "iu" or (given < -count).any() or (given >= count).any():
            raise InputError(f"The layers are {layers}. This model has 0 to {count - 1}, or {-count} to -1.")
        if len(set(given % count)) < given.size:
            raise InputError(f"The layers {layers} name one layer twice: -1 is layer {count - 1}.")
        if pooling not in POOLINGS:
            raise InputError(f"The pooling is {pooling!r}. Use mean or last.")
        return cls(tuple(sorted((given % count).tolist())), pooling)

    def width(self, arch: Architecture) -> int:
        return arch.width if self.layers else 1


LOG_PROB = Feature(())


def layers_needed(arch: Architecture, features: Sequence[Feature]) -> set[int]:
    """Returns the layers whose states these features are made from. Log-probabilities come from the last."""
    return {layer for feature in features for layer in feature.layers or (arch.layers,)}


@jax.jit
def span_sums(
    layers: Sequence[Float[Array, "tokens width"]], mask: Mask, since: Int[Array, " spans"], last: Int[Array, " spans"]
) -> Float[Array, "spans width"]:
    """Sums the layers' mean over each span's tokens in this row: the path to `last`, from depth `since` on."""
    entries = mask.row_entries(len(layers[0]))
    member = mask.visible(last, entries) & (mask.position[entries] >= since[:, None])
    return product("st,tw->sw", member.astype(jnp.float32), sum(layers[1:], layers[0]) / len(layers))


def log_probs(
    head: Float[Array, "vocabulary width"],
    cached: Float[Array, "cached width"],
    final: Float[Array, "tokens width"],
    tokens: Int[Array, " tokens"],
    parent: Int[Array, " tokens"],
    keep: Int[Array, " cached"],
) -> tuple[Float[Array, "tokens 1"], Float[Array, "cached width"]]:
    """Returns each token's log-probability given its parent, and the final states that the next row needs."""

    def of_token(inputs: tuple[Array, Array]) -> Array:
        state, token = inputs
        return jax.nn.log_softmax(product("w,vw->v", state.astype(head.dtype), head))[token]

    entries = jnp.concatenate([cached, final])
    return jax.lax.map(of_token, (entries[parent], tokens), batch_size=_LOGIT_ROWS)[:, None], entries[keep]
