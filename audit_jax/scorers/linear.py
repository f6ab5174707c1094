"""A fitted linear scorer."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy.special import expit

from audit_jax.errors import InputError
from audit_jax.scorers.design import States, slices

_SURE = 20.0


@dataclasses.dataclass(frozen=True)
class Scorer:
    """Logistic regression on raw states: the standardisation is folded into the weights and the bias."""

    method: str
    weights: Float[np.ndarray, " width"]
    bias: float
    l2: float

    def __call__(self, states: Any) -> Float[np.ndarray, " steps"]:
        """Each row's probability of being valid or, for an outcome scorer, of its trace ending well."""
        return probabilities([self], as_states(states))[0]


def as_states(states: Any) -> States:
    """Takes a NumPy, JAX or stored array, or a PyTorch tensor on any device."""
    if hasattr(states, "detach"):
        states = states.detach().float().cpu().numpy()
    states = states if hasattr(states, "shape") else np.asarray(states)
    if len(states.shape) != 2:
        raise InputError(f"The states have shape {tuple(states.shape)}. Give [steps, width]: one row per step.")
    return states


def probabilities(scorers: Sequence[Scorer], states: States) -> Float[np.ndarray, "scorers steps"]:
    weights = np.stack([scorer.weights for scorer in scorers])
    if weights.shape[1] != states.shape[1]:
        raise InputError(f"The states are {states.shape[1]} wide, but the scorer was fitted on {weights.shape[1]}.")
    # einsum, unlike BLAS, sums every row in the same order, so equal states tie exactly.
    blocks = slices(states, np.ones(states.shape[0], bool))
    logits = np.concatenate([np.einsum("rw,sw->sr", rows.astype(np.float64), weights) for rows in blocks], axis=1)
    logits += np.array([scorer.bias for scorer in scorers])[:, None]
    # Past a logit of 37 even float64 rounds to 1. Slowing the logits past 20 keeps their order, and moves no
    # probability by as much as 3e-9.
    excess = np.maximum(np.abs(logits) - _SURE, 0)
    return expit(logits + np.sign(logits) * (np.log1p(excess) - excess))
