"""The states of a list of traces as one array in memory, for users of the Python API."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from audit_jax.data.known import Source, keys_of, known
from audit_jax.data.trace import Trace
from audit_jax.formats import as_traces
from audit_jax.model.loading import Model
from audit_jax.states.extract import Pooled, extract
from audit_jax.states.features import Feature
from audit_jax.states.store import stored_states
from audit_jax.states.tokens import Tokens
from audit_jax.storage import files


def step_states(
    model: Model,
    traces: Sequence[Trace] | Any,
    layers: int | Sequence[int] = (-4, -3, -2, -1),
    pooling: str = "mean",
    row_tokens: int = 0,
    cache: str | os.PathLike[str] | None = None,
) -> Pooled:
    """Runs the model on traces, and pools its hidden states over each step.

    Args:
        model: what `load_model` gives.
        traces: a list of traces, or anything that `read_traces` takes, such as a DataFrame.
        layers: the layers to average, numbered as Hugging Face's `hidden_states`.
        pooling: "mean" over the step's tokens, or its "last" token.
        row_tokens: how many tokens run at once, a multiple of 64. By default the device's memory decides.
        cache: a folder to store the states in as they come. A later call with the same model, text, layers and
            pooling reads them back, and computes only those that are missing or damaged.

    Returns:
        A float32 array with one row for each step, in the order of the traces.

    Example:
        >>> from audit_jax import load_model
        >>> trace = Trace("What is 2 + 2?", ["Add them.", "That makes 4."])
        >>> step_states(load_model(model_folder), [trace], layers=-1, cache="states").shape
        (2, 48)
    """
    arch, traces = model.checkpoint.architecture, as_traces(traces)
    feature, tokens = Feature.of(arch, layers, pooling), Tokens.of(model, traces)
    if cache is not None and len(tokens):
        states = stored_states(model, tokens, [feature], files.path_of(cache), row_tokens=row_tokens)[feature][:]
    else:
        states = np.empty((len(tokens), arch.width), np.float32)
        for start, (pooled,) in extract(model, tokens, [feature], row_tokens=row_tokens):
            states[start : start + len(pooled)] = pooled
    return known(states, Source(keys_of(traces), features_of(model, feature)))


def features_of(model: Model, feature: Feature) -> dict[str, Any]:
    """Returns all that a step's state depends on, apart from its trace."""
    described = model.describe()
    return {
        "layers": list(feature.layers),
        "pooling": feature.pooling,
        "text layout": described["text"],
        **{part: described[part] for part in ("dtype", "weights", "tokenizer")},
    }
