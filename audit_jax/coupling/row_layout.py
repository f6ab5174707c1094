"""Where an example's tokens lie in its row, and which of them see which.

    | padding, input, START | explanation, padding | tag 1, value 1, tag 2, value 2, ... |

Each part has the same slots in every row, so a batch is sampled in step and one row's span patches another's.
Positions skip the padding. The first tag ends the explanation, and is a claim token.
"""

import dataclasses
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from audit_jax.coupling.variants import CLAIM, EXPLANATION, INPUT, PAD, Variant
from audit_jax.model.attention import Mask
from audit_jax.states.tree import round_up

BLANK, START, FIRST_TAG = range(3)  # After these tokens come the other tags, each claim's values, and the words.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class VariantArrays:
    """A variant as arrays rather than constants, so that most variants share their compiled programs."""

    allow: Bool[Array | np.ndarray, "roles roles"]  # A token with the row's role may see one with the column's.
    claims_see_claims: Bool[Array | np.ndarray, ""]
    pooled: Bool[Array | np.ndarray, " roles"]
    consistency_weight: Float[Array | np.ndarray, ""]
    prose_weight: Float[Array | np.ndarray, ""]
    pools_input: bool = dataclasses.field(metadata={"static": True})  # If not, the input skips the top layer.

    @classmethod
    def of(cls, variant: Variant, weight: float = 1.0) -> Self:
        allow = np.ones((4, 4), bool)
        allow[INPUT:, PAD] = False
        allow[CLAIM, INPUT] = variant.claims_see_input
        weights = (np.array(value, np.float32) for value in (weight * variant.coupled, variant.prose_loss))
        pooled = np.isin(range(4), variant.pooled)
        return cls(allow, np.array(variant.claims_see_claims), pooled, *weights, pools_input=bool(pooled[INPUT]))


@dataclasses.dataclass(frozen=True)
class RowLayout:
    prose: int  # This is the explanation's first slot.
    claims: int  # This is the first tag's slot.
    sizes: tuple[int, ...]  # Each claim has this many values.
    scalar: tuple[bool, ...]

    @property
    def length(self) -> int:
        return self.claims + 2 * len(self.sizes)

    @property
    def first_values(self) -> Int[np.ndarray, " claims"]:
        return FIRST_TAG + len(self.sizes) + np.cumsum((0, *self.sizes[:-1]))

    @property
    def first_word(self) -> int:
        return FIRST_TAG + len(self.sizes) + sum(self.sizes)

    def trimmed(self, length: int) -> Self:
        """Returns the layout of rows that have been cut to this length by dropping padding on their left."""
        lost = self.length - length
        return dataclasses.replace(self, prose=self.prose - lost, claims=self.claims - lost)

    def roles(self, tokens: Int[Array | np.ndarray, "*rows slots"]) -> Int[Array, "*rows slots"]:
        parts = np.repeat([INPUT, EXPLANATION, CLAIM], np.diff([0, self.prose, self.claims, self.length]))
        return jnp.where(tokens == BLANK, PAD, parts)

    def mask(self, tokens: Int[Array | np.ndarray, " slots"], variant: VariantArrays) -> Mask:
        slots, role = np.arange(self.length), self.roles(tokens)
        apart = np.where(slots < self.claims, self.length, slots + 2 - (slots - self.claims) % 2)
        end = jnp.where(variant.claims_see_claims, self.length, apart)
        return Mask(jnp.cumsum(role != PAD) - 1, end, role=role, allow=jnp.asarray(variant.allow))

    def explanation_lengths(self, tokens: Int[np.ndarray, "rows slots"]) -> Int[np.ndarray, " rows"]:
        return (tokens[:, self.prose : self.claims] != BLANK).sum(axis=1)

    def explanation_slots(self, tokens: Int[np.ndarray, "rows slots"]) -> Int[np.ndarray, " rows"]:
        """Counts the slots that each explanation needs, rounded up so that few shapes are compiled."""
        lengths = self.explanation_lengths(tokens).tolist()
        return np.minimum([round_up(length, 16) for length in lengths], self.claims - self.prose)

    def stated(self, tokens: Int[np.ndarray, "rows slots"]) -> Int[np.ndarray, "rows claims"]:
        """Reads the value after each tag, or -1 where that token is not one of the claim's values."""
        index = tokens[:, self.claims + 1 :: 2] - self.first_values
        return np.where((index >= 0) & (index < self.sizes), index, -1)

    def with_prose(self, tokens: np.ndarray, source: np.ndarray) -> Int[np.ndarray, "rows slots"]:
        """Returns the rows of `tokens`, each with the explanation of the same row of `source`."""
        return np.hstack([tokens[:, : self.prose], source[:, self.prose : self.claims], tokens[:, self.claims :]])
