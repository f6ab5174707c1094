"""The integrity check that a seed's stored files are the ones that its numbers were made from."""

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Bool

from audit_jax.data.trace import digest, read_stored
from audit_jax.errors import InputError
from audit_jax.metrics.leaks import Check
from audit_jax.model.loading import Model
from audit_jax.states.configured import tokens_of
from audit_jax.states.features import Feature
from audit_jax.states.store import StoredStates, made_from
from audit_jax.storage import files


def check(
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
        parts: for each entry of `states`, a mask of the traces that those states belong to.
        scores: what was measured, for each trace that is in a part.
    """

    def agreements() -> Iterator[bool]:
        traces = read_stored(seed / "traces.jsonl")
        yield digest(traces) == version
        for tokens, stores in zip(tokens_of(model, traces, parts), states, strict=True):
            for store in stores.values():
                yield files.read_json(store.folder / "manifest.json").items() >= made_from(model, tokens).items()
        ids = (trace.id for trace in itertools.compress(traces, np.any(parts, axis=0)))
        measured = ((id, {name: each[at].tolist() for name, each in scores.items()}) for at, id in enumerate(ids))
        with (seed / "scores.jsonl").open("rb") as lines:
            stored = ((line["id"], line["scores"]) for line in map(json.loads, lines))
            yield all(line == expected for line, expected in itertools.zip_longest(stored, measured))

    statistic = "the number of stored files that differ from what the states and scores were made from"
    try:
        return Check("provenance", statistic, sum(not agrees for agrees in agreements()), 0)
    except (ValueError, LookupError) as error:
        raise InputError(f"Integrity check provenance failed: {error}") from None
