"""One step of AdamW. The gradient is summed over pieces of the batch, each with no more padding than it needs.

Weights, gradients and moments are held as lists of leaves: taking a Flax module apart for every call costs a small
model a fifth of its step.
"""

import functools
import math
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from audit_jax.coupling.inference import pieces
from audit_jax.coupling.network import Network
from audit_jax.coupling.objective import Batch, LossTargets, losses
from audit_jax.coupling.row_layout import RowLayout, VariantArrays
from audit_jax.metrics import kernels
from audit_jax.runtime import devices

_WARMUP, _DECAY = 5, 40  # The learning rate rises, and later falls, over these percentages of the steps.
_CPU_TOKENS = 1024  # More than this at once leaves the cache, and costs page faults at every step.

# A small model's operations take less time than sharing them out would. So each of two streams keeps to one core.
_SMALL_WIDTH = 256
_ON_ONE_CORE = {
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_enable_concurrency_optimized_scheduler": False,
}

Total = tuple[list[Array], Float[Array, " two"]]  # It holds the gradient and the two losses.


def learning_rates(peak: float, steps: int) -> Float[np.ndarray, " steps"]:
    """Returns the rate at the middle of each step. It rises from 0 to `peak`, stays there, and falls to 0."""
    rise, fall = optax.linear_schedule(0, peak, _WARMUP), optax.linear_schedule(peak, 0, _DECAY)
    percents = 100 * (np.arange(steps) + 0.5) / steps
    with kernels.exact():
        return np.asarray(optax.join_schedules([rise, fall], [100 - _DECAY])(percents), np.float32)


def _adamw(rate: Array | float) -> optax.GradientTransformation:
    """The rate is an argument, not a schedule, so that runs share one program and the state holds one count."""
    return optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(rate, b2=0.98, weight_decay=0.01))


@jax.jit
def fresh_optimizer(network: Network) -> Any:
    return _adamw(0.0).init(jax.tree.leaves(network))


def update(
    network: Network, optimizer: Any, batch: Batch, variant: VariantArrays, rate: np.float32, size: int
) -> tuple[Network, Any, Float[Array, " three"]]:
    """Takes one step at the learning rate `rate`. `size` is the number of rows in a full batch.

    Returns:
        The new network, the optimiser's new state, and an array of the two losses and the gradient's norm.
    """
    targets, (weights, structure) = LossTargets.of(batch, network.layout, variant), jax.tree.flatten(network)
    small = devices.streams() > 1 and network.decoder.arch.width <= _SMALL_WIDTH
    streams, add = (devices.streams(), _add_on_one_core) if small else (1, _add)
    count = streams * math.ceil(size * network.layout.length / _CPU_TOKENS / streams) if devices.on_cpu() else 1
    cut = list(pieces(batch.tokens, network.layout, math.ceil(size / count), by_explanation=True))
    totals = [_zeros(weights) for _ in range(streams)]

    def stream(index: int) -> Iterator[None]:
        """The pieces come in order of length. Streams take them in the order 0, 1, 1, 0, so as to end together."""
        for rows, real, kept in cut[index :: 2 * streams] + cut[2 * streams - 1 - index :: 2 * streams]:
            piece, layout = targets.piece(rows, real, kept, network.layout)
            totals[index] = add(totals[index], weights, devices.spread(piece), variant, structure, layout)
            yield

    devices.side_by_side(list(map(stream, range(streams))))
    weights, optimizer, terms = _apply(weights, optimizer, totals, rate)
    return jax.tree.unflatten(structure, weights), optimizer, terms


def _added(
    total: Total, weights: list[Array], targets: LossTargets, variant: VariantArrays, structure: Any, layout: RowLayout
) -> Total:
    def loss(leaves: list[Array]) -> tuple[Array, Array]:
        return losses(jax.tree.unflatten(structure, leaves), targets, variant, layout)

    return optax.tree.add(total, jax.grad(loss, has_aux=True)(weights))


# The unused weights are kept as arguments, so that the zeros are made on their devices.
_zeros = jax.jit(lambda weights: (optax.tree.zeros_like(weights), jnp.zeros(2)), keep_unused=True)
_add = jax.jit(_added, donate_argnums=0, static_argnums=(4, 5))
_add_on_one_core = jax.jit(_added, donate_argnums=0, static_argnums=(4, 5), compiler_options=_ON_ONE_CORE)


@functools.partial(jax.jit, donate_argnums=(0, 1))
def _apply(weights: Any, optimizer: Any, totals: list[Total], rate: Array) -> tuple[Any, Any, Array]:
    gradient, terms = functools.reduce(optax.tree.add, totals)
    changes, optimizer = _adamw(rate).update(gradient, optimizer, weights)
    return optax.apply_updates(weights, changes), optimizer, jnp.append(terms, optax.tree.norm(gradient))
