"""The model, the features and the tokens that an audit's config asks for."""

import itertools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool

from audit_jax.config.audit_fields import ProbingConfig
from audit_jax.data.trace import Trace
from audit_jax.model.checkpoint import Checkpoint
from audit_jax.model.loading import Model
from audit_jax.states.features import LOG_PROB, Feature
from audit_jax.states.tokens import Tokens

STATE_FOLDERS = ("states", "twin_states")


def model_of(config: ProbingConfig) -> Model:
    return Model(Checkpoint(config.model.name, config.model.revision), config.model.dtype, config.text.layout())


def features_of(config: ProbingConfig, model: Model) -> tuple[Feature, dict[str, Feature]]:
    """Returns the main feature, and each feature of the sweep by the name of its slice, such as "layer=12"."""
    arch, pooling = model.checkpoint.architecture, config.features.pooling
    layers = range(arch.layers + 1) if config.features.sweep == ("all",) else map(int, config.features.sweep)
    sweep = (Feature.of(arch, layer, pooling) for layer in layers)
    return Feature.of(arch, config.features.layers, pooling), {f"layer={swept.layers[0]}": swept for swept in sweep}


def stored_features(config: ProbingConfig, model: Model) -> list[Feature]:
    """Lists every feature that the run extracts, with the main one first."""
    main, sweep = features_of(config, model)
    return list(dict.fromkeys([main, *sweep.values(), *[LOG_PROB] * config.features.log_prob]))


def tokens_of(model: Model, traces: Sequence[Trace], parts: Sequence[Bool[np.ndarray, " traces"]]) -> list[Tokens]:
    """Tokenizes each part of the traces. A part is a mask of the traces whose states are stored together."""
    return [Tokens.of(model, list(itertools.compress(traces, part))) for part in parts]
