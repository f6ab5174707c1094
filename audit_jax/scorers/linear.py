"""A fitted linear scorer."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import expit

from audit_jax.data.known import Source, known, source_of
from audit_jax.data.tensors import to_numpy
from audit_jax.errors import InputError
from audit_jax.scorers.design import States, slices

_SURE = 20.0

Logits = Float[np.ndarray, " steps"]


@dataclasses.dataclass(frozen=True)
class Scorer:
    """Logistic regression on raw states: the standardisation is folded into the weights and the bias.

    Attributes:
        features: what made the states that it was fitted on, if that is known.
        fitted_on: the problems that it was fitted or tuned on.
        hold_out: if it was fitted without splits, replaces the logits of its own training rows by held-out ones, and
            says which rows those are.
    """

    method: str
    weights: Float[np.ndarray, " width"]
    bias: float
    l2: float
    features: Mapping[str, Any] | None = dataclasses.field(default=None, repr=False)
    fitted_on: Set[str] = dataclasses.field(default=frozenset(), repr=False)
    hold_out: Callable[[Logits], tuple[Logits, Bool[np.ndarray, " steps"]]] | None = dataclasses.field(
        default=None, repr=False
    )

    def __call__(self, states: Any) -> Float[np.ndarray, " steps"]:
        """Each row's probability of being valid or, for an outcome scorer, of its trace ending well."""
        source = source_of(states := as_states(states))
        _require_same_features(self.features, source.features, "The scorer was fitted on states", "these")
        own, held_out = logits([self], states)[0], None
        if self.hold_out:
            own, held_out = self.hold_out(own)
        return known(_squashed(own), Source(source.traces, fitted_on=self.fitted_on, held_out=held_out))


def as_states(states: Any) -> States:
    """Takes a NumPy, JAX or stored array, a PyTorch tensor, or a list with one of those for each trace or step."""
    if hasattr(states, "detach") or not hasattr(states, "shape"):
        states = _converted(states)
    if len(states.shape) != 2:
        raise InputError(f"The states have shape {tuple(states.shape)}. Give [steps, width]: one row per step.")
    return states


def _converted(states: Any) -> np.ndarray:
    try:
        is_by_trace = isinstance(states, list | tuple) and len(states) and to_numpy(states[0], np.float32).ndim == 2
        return _joined(states) if is_by_trace else to_numpy(states, np.float32)
    except InputError:
        raise
    except (TypeError, ValueError):
        raise InputError("The states are not numbers of one width. Give [steps, width]: one row per step.") from None


def _joined(parts: Sequence[Any]) -> np.ndarray:
    states, sources = np.concatenate([to_numpy(part, np.float32) for part in parts]), list(map(source_of, parts))
    for source in sources:
        _require_same_features(sources[0].features, source.features, "The list starts with states", "later ones")
    if any(source.traces is None for source in sources):
        return states
    return known(states, Source([key for source in sources for key in source.traces or ()], sources[0].features))


def _require_same_features(own: Mapping[str, Any] | None, other: Mapping[str, Any] | None, one: str, two: str) -> None:
    if own and other and (part := next((part for part in own if own[part] != other[part]), None)):
        raise InputError(
            f"{one} with the {part} {own[part]}, and {two} have {other[part]}. "
            "Use the same model, text layout, layers and pooling for all."
        )


def logits(scorers: Sequence[Scorer], states: States) -> Float[np.ndarray, "scorers steps"]:
    weights = np.stack([scorer.weights for scorer in scorers])
    if weights.shape[1] != states.shape[1]:
        raise InputError(f"The states are {states.shape[1]} wide, but the scorer was fitted on {weights.shape[1]}.")
    # einsum, unlike BLAS, sums every row in the same order, so equal states tie exactly.
    blocks = slices(states, np.ones(states.shape[0], bool))
    sums = np.concatenate([np.einsum("rw,sw->sr", rows.astype(np.float64), weights) for rows in blocks], axis=1)
    return sums + np.array([scorer.bias for scorer in scorers])[:, None]


def probabilities(scorers: Sequence[Scorer], states: States) -> Float[np.ndarray, "scorers steps"]:
    return _squashed(logits(scorers, states))


def _squashed(logits: np.ndarray) -> np.ndarray:
    # Past a logit of 37 even float64 rounds to 1. Slowing the logits past 20 keeps their order, and moves no
    # probability by as much as 3e-9.
    excess = np.maximum(np.abs(logits) - _SURE, 0)
    return expit(logits + np.sign(logits) * (np.log1p(excess) - excess))
