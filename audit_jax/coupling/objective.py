"""The language-model loss and the consistency loss."""

import dataclasses
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int

from audit_jax.coupling.network import Network
from audit_jax.coupling.row_layout import BLANK, FIRST_TAG, RowLayout, VariantArrays
from audit_jax.settings.interface import BINS

_SPREAD = BINS / 12**0.5  # Divided by this, a scalar that is spread evenly over its bounds has variance 1.


class Batch(NamedTuple):
    tokens: Int[np.ndarray, "rows slots"]
    places: Float[np.ndarray, "rows claims"]  # The head learns these labels.
    weights: Float[np.ndarray, " rows"]  # A weight of 0 leaves a row out.


class LossTargets(NamedTuple):
    """A batch with what each prediction should be. Weights sum to 1 over the batch, so its pieces' losses add up."""

    tokens: Int[np.ndarray, "rows slots"]
    following: Int[np.ndarray, "rows predictions"]
    token_weights: Float[np.ndarray, "rows predictions"]
    places: Float[np.ndarray, "rows claims"]
    claim_weights: Float[np.ndarray, "rows claims"]

    @classmethod
    def of(cls, batch: Batch, layout: RowLayout, variant: VariantArrays) -> Self:
        """The explanation's last token predicts the first tag. The later tags are given, so only their values count."""
        tokens, each = batch.tokens, np.ones_like(batch.places)
        following, values = tokens[:, layout.prose : layout.claims + 1], tokens[:, layout.claims + 1 :: 2]
        following = np.where(following == BLANK, FIRST_TAG, following)
        counted = np.where(following == FIRST_TAG, 1, variant.prose_weight)
        counted *= tokens[:, layout.prose - 1 : layout.claims] != BLANK

        def shares(counts: np.ndarray) -> np.ndarray:
            weights = (counts * batch.weights[:, None]).astype(np.float32)
            return weights / max(weights.sum(), 1)

        token_weights = shares(np.hstack([counted, each]))
        return cls(tokens, np.hstack([following, values]), token_weights, batch.places, shares(each))

    def piece(
        self, rows: np.ndarray, real: np.ndarray, kept: slice, layout: RowLayout
    ) -> tuple["LossTargets", RowLayout]:
        """Cuts out one piece of the batch, without the padding that none of its rows needs.

        `rows`, `real` and `kept` are what `inference.pieces` yields. Returns the piece's targets and its layout.
        """
        tokens, following, token_weights, places, claim_weights = (array[rows] for array in self)
        whole, needed = layout.claims - layout.prose, int(layout.explanation_slots(tokens).max())
        tokens = np.delete(tokens, np.s_[layout.prose + needed : layout.claims], axis=1)[:, kept]
        unused = np.s_[needed + 1 : whole + 1]
        following, token_weights = np.delete(following, unused, axis=1), np.delete(token_weights, unused, axis=1)
        targets = LossTargets(tokens, following, token_weights * real[:, None], places, claim_weights * real[:, None])
        return targets, dataclasses.replace(layout, claims=layout.prose + needed)


def losses(
    network: Network, targets: LossTargets, variant: VariantArrays, layout: RowLayout | None = None
) -> tuple[Float[Array, ""], Float[Array, " two"]]:
    """Returns the objective, and its two terms: the mean loss over predicted tokens, and over the head's claims."""
    forward = jax.vmap(lambda row: network(row, variant, layout))(jnp.asarray(targets.tokens))
    entropy = optax.softmax_cross_entropy_with_integer_labels
    language = (entropy(forward.logits, targets.following) * targets.token_weights).sum()
    scalar = optax.squared_error(forward.head[..., 0], (targets.places - BINS / 2) / _SPREAD)
    claims = jnp.where(np.array(network.layout.scalar), scalar, entropy(forward.head, targets.places.astype(int)))
    consistency = (claims * targets.claim_weights).sum()
    return language + variant.consistency_weight * consistency, jnp.stack([language, consistency])


def support(
    head: Float[Array | np.ndarray, "*rows claims values"], layout: RowLayout
) -> Float[Array, "*rows claims values"]:
    """Scores each value by the head's logit or, for a scalar claim, by how near its estimate is to that tenth."""
    places = np.arange(head.shape[-1])
    near = jnp.where(places < BINS, -jnp.square(head[..., :1] * _SPREAD + BINS / 2 - (places + 0.5)), -jnp.inf)
    return jnp.where(np.array(layout.scalar)[:, None], near, head)
