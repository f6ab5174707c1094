"""Trains a network epoch by epoch, with checkpoints from which a killed job goes on to the same result."""

import dataclasses
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import Float
from tqdm import tqdm

from audit_jax.coupling.inference import MEMORY_ADVICE
from audit_jax.coupling.network import Network
from audit_jax.coupling.objective import Batch
from audit_jax.coupling.optimizer import fresh_optimizer, learning_rates, update
from audit_jax.coupling.row_layout import VariantArrays
from audit_jax.errors import InputError
from audit_jax.runtime import devices, stopping
from audit_jax.storage import checkpoints, files

CURVES = ("lm_loss", "consistency_loss", "head_acc", "claim_acc", "prose_faithful", "bleu1")


@dataclasses.dataclass(frozen=True)
class TrainingPlan:
    """What a network is trained on. Every epoch has as many rows as `data`."""

    name: str
    data: Batch
    epoch_data: Callable[[Network, np.random.Generator], Batch]  # It reorders `data`, or samples from the network.
    validate: Callable[[Network], Sequence[float]]  # It measures the CURVES that follow the two losses.
    epochs: int
    batch: int
    learning_rate: float
    seed: int


def train(
    network: Network, variant: VariantArrays, plan: TrainingPlan, path: Path, save_seconds: float
) -> tuple[Network, Float[np.ndarray, "epochs curves"]]:
    """Trains from the checkpoint at `path`, if there is one, and returns the network with its curves by epoch."""
    per_epoch = -(-len(plan.data.tokens) // plan.batch)
    total, curves = plan.epochs * per_epoch, np.zeros((plan.epochs, len(CURVES)), np.float32)
    state = _restored(path, (network, fresh_optimizer(network), plan.data, curves, np.int32(0)))
    (network, optimizer), (data, curves, done), saved = devices.replicated(state[:2]), state[2:], time.monotonic()
    rates = learning_rates(plan.learning_rate, total)
    with stopping.deferred() as stop_asked, devices.out_of_memory(MEMORY_ADVICE):
        bar = tqdm(range(done, total), plan.name, total, initial=int(done), unit="step", delay=2, mininterval=1)
        for step in bar:
            epoch, within = divmod(step, per_epoch)
            if not within:
                data = plan.epoch_data(network, np.random.default_rng([plan.seed, 3, epoch]))
            batch = Batch(*(array[within * plan.batch :][: plan.batch] for array in data))
            network, optimizer, terms = update(network, optimizer, batch, variant, rates[step], plan.batch)
            if not np.isfinite(terms := np.asarray(terms)).all():
                raise InputError(
                    f"{plan.name}: the loss or its gradient is not finite at step {step + 1:,}. Lower "
                    f"training.learning_rate from {plan.learning_rate:.3g}. Any earlier checkpoint stays in {path}."
                )
            curves[epoch, :2] += terms[:2] / per_epoch
            if within == per_epoch - 1:
                curves[epoch, 2:] = plan.validate(network)
            stopped = stop_asked()
            if stopped or step + 1 == total or time.monotonic() - saved >= save_seconds:
                checkpoints.save(path, jax.tree.leaves((network, optimizer, data, curves, np.int32(step + 1))))
                saved = time.monotonic()
            if stopped:
                break
    return network, curves


def _restored(path: Path, state: tuple[Any, ...]) -> tuple[Any, ...]:
    """Leaves are stored by their order, since the names that Flax and optax give them may change."""
    leaves, structure = jax.tree.flatten(jax.tree.map(np.asarray, state))
    try:
        leaves = checkpoints.load(path, leaves) if checkpoints.exists(path) else leaves
    except files.Damaged:
        checkpoints.set_aside(path)
    return jax.tree.unflatten(structure, map(np.array, leaves))
