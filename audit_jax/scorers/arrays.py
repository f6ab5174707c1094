"""The states that users give, in any of their forms, as one array with a row for each step."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from audit_jax.data.known import Source, known, source_of
from audit_jax.data.tensors import to_numpy
from audit_jax.errors import InputError
from audit_jax.scorers.design import States

Features = Mapping[str, Any] | None


def as_states(states: Any) -> States:
    """Takes a NumPy, JAX or stored array, a PyTorch tensor, or a list with one of those for each trace or step."""
    if hasattr(states, "detach") or not hasattr(states, "shape"):
        states = _converted(states)
    if len(states.shape) != 2:
        raise InputError(f"The states have shape {tuple(states.shape)}. Give [steps, width]: one row per step.")
    return states


def require_same_features(expected: Features, given: Features, expected_name: str, given_name: str) -> None:
    """Refuses states of another model, text layout, set of layers or pooling, where those of both sides are known."""
    if expected and given and (part := next((part for part in expected if expected[part] != given[part]), None)):
        raise InputError(
            f"{expected_name} with the {part} {expected[part]}, and {given_name} have {given[part]}. "
            "Use the same model, text layout, layers and pooling for all."
        )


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
        require_same_features(sources[0].features, source.features, "The list starts with states", "later ones")
    if any(source.traces is None for source in sources):
        return states
    return known(states, Source([key for source in sources for key in source.traces or ()], sources[0].features))
