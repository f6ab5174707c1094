"""The language-model loss and the consistency loss."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, ArrayLike, Float, Int

from audit_jax.coupling.layout import BLANK, FIRST_TAG, Layout, Rules
from audit_jax.coupling.network import Network
from audit_jax.coupling.setting import BINS

_SPREAD = BINS / 12**0.5  # a scalar spread evenly over its bounds then has variance 1


class Batch(NamedTuple):
    tokens: Int[np.ndarray, "rows slots"]
    places: Float[np.ndarray, "rows claims"]  # the head's labels
    weights: Float[np.ndarray, " rows"]  # 0 leaves a row out


def losses(network: Network, batch: Batch, rules: Rules) -> tuple[Float[Array, ""], Float[Array, " two"]]:
    """The objective, and its two terms: the mean loss over predicted tokens, and over the head's claims."""
    layout, tokens, weights = network.layout, jnp.asarray(batch.tokens), batch.weights[:, None]
    forward = jax.vmap(lambda row: network(row, rules))(tokens)
    # The explanation's last token predicts the first tag. The later tags are given, so only their values count.
    following = tokens[:, layout.prose : layout.claims + 1]
    following, values = jnp.where(following == BLANK, FIRST_TAG, following), tokens[:, layout.claims + 1 :: 2]
    counted = (tokens[:, layout.prose - 1 : layout.claims] != BLANK) * jnp.where(
        following == FIRST_TAG, 1, rules.prose_weight
    )
    language = _mean(
        optax.softmax_cross_entropy_with_integer_labels(forward.logits, jnp.hstack([following, values])),
        jnp.hstack([counted, jnp.ones(values.shape)]) * weights,
    )
    categorical = optax.softmax_cross_entropy_with_integer_labels(forward.head, batch.places.astype(int))
    scalar = optax.squared_error(forward.head[..., 0], (batch.places - BINS / 2) / _SPREAD)
    consistency = _mean(jnp.where(np.array(layout.scalar), scalar, categorical), jnp.ones(values.shape) * weights)
    return language + rules.consistency_weight * consistency, jnp.stack([language, consistency])


def decided(head: Float[ArrayLike, "*rows claims values"], layout: Layout) -> Int[Array, "*rows claims"]:
    """The value that the head picks for each claim; for a scalar one, the tenth that its estimate falls in."""
    head = jnp.asarray(head)
    tenth = jnp.clip(jnp.floor(head[..., 0] * _SPREAD + BINS / 2), 0, BINS - 1).astype(int)
    return jnp.where(np.array(layout.scalar), tenth, head.argmax(axis=-1))


def _mean(values: Array, weights: Array) -> Array:
    return (values * weights).sum() / jnp.maximum(weights.sum(), 1)
