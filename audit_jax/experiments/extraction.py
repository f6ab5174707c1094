"""An audit's model and states: opening the one, storing the other, and checking what they were made from."""

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool

from audit_jax.config.audit_fields import ProbingConfig
from audit_jax.data.trace import Trace, digest, read_stored
from audit_jax.errors import InputError
from audit_jax.metrics.leaks import Check
from audit_jax.model.checkpoint import Checkpoint
from audit_jax.model.loading import Model
from audit_jax.states.features import LOG_PROB, Feature
from audit_jax.states.store import StoredStates
from audit_jax.states.tokens import Tokens
from audit_jax.storage import files

STATE_FOLDERS = ("states", "twin_states")
_SAMPLES, _SAMPLE_CHARACTERS = 4, 4000


def model_of(config: ProbingConfig) -> Model:
    return Model(Checkpoint(config.model.name, config.model.revision), config.model.dtype, config.text.layout())


def features_of(config: ProbingConfig, model: Model) -> tuple[Feature, dict[str, Feature]]:
    """The configured feature, and the sweep's by slice."""
    arch, pooling = model.checkpoint.architecture, config.features.pooling
    layers = range(arch.layers + 1) if config.features.sweep == ("all",) else map(int, config.features.sweep)
    sweep = (Feature.of(arch, layer, pooling) for layer in layers)
    return Feature.of(arch, config.features.layers, pooling), {f"layer={one.layers[0]}": one for one in sweep}


def stored_features(config: ProbingConfig, model: Model) -> list[Feature]:
    """Every feature that the run extracts, with the configured one first."""
    main, sweep = features_of(config, model)
    return list(dict.fromkeys([main, *sweep.values(), *[LOG_PROB] * config.features.log_prob]))


def tokens_of(model: Model, traces: Sequence[Trace], parts: Sequence[Bool[np.ndarray, " traces"]]) -> list[Tokens]:
    return [Tokens.of(model, list(itertools.compress(traces, part))) for part in parts]


def samples(model: Model, traces: Sequence[Trace]) -> list[dict[str, Any]]:
    """For the page: the exact text of one trace for each kind of opening, such as with a system prompt and without."""
    kinds: dict[object, tuple[int, Trace]] = {}
    for trace in traces:
        opening = model.layout.opening(trace)
        kind = tuple(role for role, _ in opening.turns), opening.thought
        size = max(sum(len(text) for _, text in opening.turns) + sum(map(len, trace.steps)), _SAMPLE_CHARACTERS)
        if kind not in kinds or size < kinds[kind][0]:  # the first that is short enough, or else the shortest
            kinds[kind] = size, trace
    return [
        {"id": trace.id, "pieces": [text for text, _ in model.tokenizer.pieces(trace)]}
        for _, trace in list(kinds.values())[:_SAMPLES]
    ]


def provenance(
    seed: Path,
    version: str,
    model: Model,
    parts: Sequence[Bool[np.ndarray, " traces"]],
    states: Sequence[Mapping[Feature, StoredStates]],
    scores: Mapping[str, Sequence[np.ndarray]],
) -> Check:
    """Reads a seed's files back, and counts those that are not what its numbers were made from.

    Args:
        version: the digest of the traces that were measured.
        parts: for each entry of `states`, the traces that it is of.
        scores: what was measured, for each trace that is in a part.
    """

    def agreements() -> Iterator[bool]:
        traces = read_stored(seed / "traces.jsonl")
        yield digest(traces) == version
        for tokens, stores in zip(tokens_of(model, traces, parts), states, strict=True):
            made_from = {"checkpoint": model.checkpoint.fingerprint, "dtype": model.dtype, "tokens": tokens.digest}
            for store in stores.values():
                yield files.read_json(store.folder / "manifest.json").items() >= made_from.items()
        ids = (trace.id for trace in itertools.compress(traces, np.any(parts, axis=0)))
        measured = ((id, {method: own[at].tolist() for method, own in scores.items()}) for at, id in enumerate(ids))
        with (seed / "scores.jsonl").open("rb") as lines:
            stored = ((line["id"], line["scores"]) for line in map(json.loads, lines))
            yield all(one == other for one, other in itertools.zip_longest(stored, measured))

    statistic = "the number of stored files that differ from what the states and scores were made from"
    try:
        return Check("provenance", statistic, sum(not agrees for agrees in agreements()), 0)
    except (ValueError, LookupError) as error:
        raise InputError(f"Integrity check provenance failed: {error}") from None
