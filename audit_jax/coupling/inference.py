"""Runs a trained network on any number of rows, in batches of one shape that are spread over the devices."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from audit_jax import devices
from audit_jax.coupling.corpus import Labels, Rows
from audit_jax.coupling.layout import Rules
from audit_jax.coupling.network import Network
from audit_jax.coupling.objective import decided
from audit_jax.coupling.sampling import GREEDY, Donors, generate

MEMORY_ADVICE = "Lower training.batch, or use a smaller model or shorter examples."


@dataclasses.dataclass(frozen=True)
class Runner:
    network: Network
    rules: Rules
    batch: int

    def read(self, tokens: Rows) -> tuple[Float[np.ndarray, "rows width"], Labels]:
        """The pooled states, and what the head makes of them. An empty span has no answer."""
        return self._batched(_read, tokens)

    def generate(
        self, tokens: Rows, rng: np.random.Generator | None, donors: Donors | None = None, given: int = 0
    ) -> Rows:
        """Samples at temperature 1, or greedily without `rng`."""
        draws = rng.random(tokens.shape, np.float32) if rng else np.full(tokens.shape, GREEDY, np.float32)
        return self._batched(functools.partial(generate, given=given), tokens, draws, donors)

    def _batched(self, function: Callable[..., Any], *arrays: Any) -> Any:
        count, size, parts = len(arrays[0]), whole_batch(self.batch), []
        with devices.out_of_memory(MEMORY_ADVICE):
            for start in range(0, count, size):
                rows = np.arange(start, start + size).clip(max=count - 1)
                batch = devices.spread(jax.tree.map(lambda array, rows=rows: array[rows], arrays))
                parts.append(jax.device_get(function(self.network, self.rules, *batch)))
        return jax.tree.map(lambda *part: np.concatenate(part)[:count], *parts)


def whole_batch(rows: int) -> int:
    """The next size that the devices share evenly."""
    return rows + -rows % devices.mesh().size


@jax.jit
def _read(network: Network, rules: Rules, tokens: Array) -> tuple[Array, Array]:
    forward = jax.vmap(lambda row: network(row, rules))(tokens)
    spanned = jnp.asarray(rules.pooled)[network.layout.roles(tokens)].any(axis=1, keepdims=True)
    return forward.pooled, jnp.where(spanned, decided(forward.head, network.layout), -1)
