"""The states of a list of traces as one array in memory, for users of the Python API."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from audit_jax.data.known import Source, keys_of, known
from audit_jax.data.trace import Trace
from audit_jax.model.loading import Model
from audit_jax.states.extract import Pooled, extract
from audit_jax.states.features import Feature
from audit_jax.states.tokens import Tokens


def step_states(
    model: Model,
    traces: Sequence[Trace],
    layers: int | Sequence[int] = (-4, -3, -2, -1),
    pooling: str = "mean",
    row_tokens: int = 0,
) -> Pooled:
    """One float32 vector per step, in input order: the average of `layers`, pooled over the step's tokens.

    Args:
        layers: numbered as Hugging Face's `hidden_states`.
        pooling: "mean" over the step's tokens, or its "last" token.
        row_tokens: tokens run at once, a multiple of 64. By default it follows from the device's memory.
    """
    arch = model.checkpoint.architecture
    feature, tokens = Feature.of(arch, layers, pooling), Tokens.of(model, traces)
    states = np.empty((len(tokens), arch.width), np.float32)
    for start, (pooled,) in extract(model, tokens, [feature], row_tokens=row_tokens):
        states[start : start + len(pooled)] = pooled
    return known(states, Source(keys_of(traces), features_of(model, feature)))


def features_of(model: Model, feature: Feature) -> dict[str, Any]:
    """All that decides a state, but for its trace."""
    described = model.describe()
    return {
        "layers": list(feature.layers),
        "pooling": feature.pooling,
        "text layout": described["text"],
        **{part: described[part] for part in ("dtype", "weights", "tokenizer")},
    }
