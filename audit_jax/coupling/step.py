"""One step of AdamW. The gradient is summed over pieces of the batch, each with no more padding than it needs."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from audit_jax import devices
from audit_jax.coupling.inference import pieces
from audit_jax.coupling.layout import Rules
from audit_jax.coupling.network import Network
from audit_jax.coupling.objective import Batch, Goals, losses

_OPTIMIZER = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.98), optax.add_decayed_weights(0.01))
_CPU_TOKENS = 1024  # more than this at once leaves the cache, and costs page faults at every step

fresh_optimizer = jax.jit(_OPTIMIZER.init)


def update(
    network: Network, optimizer: Any, batch: Batch, rules: Rules, rate: np.float32, size: int
) -> tuple[Network, Any, Float[Array, " three"]]:
    """Also returns the two losses and the gradient's norm. `size` is a full batch's number of rows."""
    goals, layout, total = Goals.of(batch, network.layout, rules), network.layout, devices.replicated(_zeros(network))
    count = -(-size * layout.length // _CPU_TOKENS) if devices.on_cpu() else 1
    for rows, real, kept in pieces(batch.tokens, layout, -(-size // count)):
        tokens, following, token_weights, places, claim_weights = (array[rows] for array in goals)
        piece = Goals(tokens[:, kept], following, token_weights * real[:, None], places, claim_weights * real[:, None])
        total = _add(total, network, devices.spread(piece), rules)
    return _apply(network, optimizer, *total, rate)


_zeros = jax.jit(lambda network: (optax.tree.zeros_like(network), jnp.zeros(2)))


@functools.partial(jax.jit, donate_argnums=0)
def _add(total: tuple[Any, Array], network: Network, goals: Goals, rules: Rules) -> tuple[Any, Array]:
    return optax.tree.add(total, jax.grad(losses, has_aux=True)(network, goals, rules))


@functools.partial(jax.jit, donate_argnums=(0, 1))
def _apply(network: Any, optimizer: Any, gradient: Any, terms: Array, rate: Array) -> tuple[Any, Any, Array]:
    changes, optimizer = _OPTIMIZER.update(gradient, optimizer, network)
    network = optax.apply_updates(network, optax.tree.scale(-rate, changes))
    return network, optimizer, jnp.append(terms, optax.tree.norm(gradient))
