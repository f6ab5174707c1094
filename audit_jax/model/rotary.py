"""Rotary position embedding, with the linear, llama3, YaRN and LongRoPE schemes for long contexts."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

Angles = tuple[Float[Array, "tokens 1 half"], Float[Array, "tokens 1 half"]]


@dataclasses.dataclass(frozen=True)
class Rotary:
    frequencies: tuple[float, ...]
    scale: float

    @classmethod
    def of(cls, settings: Mapping[str, Any], head_dim: int, context: int, share: float = 1.0) -> Self:
        """Works out the frequencies from `settings`, which is the `rope_parameters` of a transformers config."""
        if settings.get("partial_rotary_factor", 1) != share:
            raise ValueError("a partial_rotary_factor other than 1 is not supported for this model_type.")
        head_dim = int(head_dim * share)
        frequencies = float(settings["rope_theta"]) ** -(np.arange(0, head_dim, 2) / head_dim)
        # The schemes slow a share of each frequency by `factor`, and differ in the share.
        match settings["rope_type"]:
            case "default" | "dynamic":  # the dynamic scheme sets in only past the context, where traces are refused
                factor, slowed, scale = 1.0, 0.0, 1.0
            case "linear":
                factor, slowed, scale = settings["factor"], 1.0, 1.0
            case "llama3":
                turns = settings["original_max_position_embeddings"] * frequencies / math.tau
                slowed = np.interp(turns, [settings["low_freq_factor"], settings["high_freq_factor"]], [1, 0])
                factor, scale = settings["factor"], 1.0
            case "yarn":
                factor = settings["factor"] or context / settings["original_max_position_embeddings"]
                slowed, scale = _yarn_share(settings, head_dim), _yarn_scale(settings, factor)
            case "longrope":  # these are the factors for short texts, and `context_of` admits no others
                original = settings["original_max_position_embeddings"]
                growth = math.log(max(settings.get("factor") or context / original, 1), original)
                factor, slowed = np.array(settings["short_factor"]), 1.0
                scale = settings.get("attention_factor") or math.sqrt(1 + growth)
            case other:
                schemes = "default, linear, dynamic, llama3, yarn and longrope"
                raise ValueError(f"the rotary scheme {other!r} is not supported. Only {schemes} are.")
        return cls(tuple((frequencies * (1 - slowed + slowed / factor)).tolist()), scale)

    def angles(self, positions: Int[Array, " tokens"]) -> Angles:
        """Returns the cosine and the sine of each frequency at each position."""
        angle = positions[:, None, None].astype(jnp.float32) * jnp.array(self.frequencies, jnp.float32)
        turn = jnp.exp(1j * angle)  # XLA takes a sine for cheap, and would work it out again for each head and layer
        return self.scale * turn.real, self.scale * turn.imag


def context_of(settings: Mapping[str, Any], positions: int, stretches: bool) -> int:
    """Returns the most tokens in a trace. The linear and YaRN schemes may stretch `positions`, which the config states.

    Past the original context, LongRoPE changes every token's frequencies, so a state would depend on later steps.
    """
    if settings["rope_type"] == "longrope":
        return min(positions, settings["original_max_position_embeddings"])
    if not stretches or settings["rope_type"] not in ("linear", "yarn"):
        return positions
    original = settings.get("original_max_position_embeddings") or positions
    return max(positions, int(original * (settings["factor"] or 1)))


def rotate(x: Float[Array, "tokens heads dim"], angles: Angles) -> Float[Array, "tokens heads dim"]:
    (cos, sin), half = angles, angles[0].shape[-1]
    first, second, unrotated = x[..., :half], x[..., half : 2 * half], x[..., 2 * half :]
    return jnp.concatenate([first * cos - second * sin, second * cos + first * sin, unrotated], axis=-1)


def _yarn_share(settings: Mapping[str, Any], head_dim: int) -> np.ndarray:
    turns = np.array([settings.get("beta_fast") or 32, settings.get("beta_slow") or 1])
    wavelengths = settings["original_max_position_embeddings"] / turns
    low, high = head_dim / 2 * np.log(wavelengths / math.tau) / math.log(settings["rope_theta"])
    if settings.get("truncate", True):
        low, high = math.floor(low), math.ceil(high)
    low, high = max(low, 0), min(high, head_dim - 1)
    return np.clip((np.arange(head_dim // 2) - low) / (high - low or 1e-3), 0, 1)


def _yarn_scale(settings: Mapping[str, Any], factor: float) -> float:
    if settings.get("attention_factor") is not None:
        return settings["attention_factor"]
    growth = 0.1 * math.log(max(factor, 1))
    if settings.get("mscale") and settings.get("mscale_all_dim"):
        return (1 + growth * settings["mscale"]) / (1 + growth * settings["mscale_all_dim"])
    return 1 + growth
