"""Carries on a run folder of audit_jax 0.1.0 with the text layout and the data that it was begun with.

That release recorded no text layout. So each later run lists, in a seed's origins.json, the states that it makes, and
states that no such file lists are known to be from 0.1.0.
"""

import contextlib
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from audit_jax.config.audit_fields import Gsm8kConfig, ProbingConfig, ValidityConfig
from audit_jax.data.pool import units_of
from audit_jax.data.text_layout import FIRST_LAYOUT, Layout
from audit_jax.data.trace import Trace, digest, read_stored
from audit_jax.errors import InputError
from audit_jax.model.loading import Model
from audit_jax.states.features import Feature
from audit_jax.states.store import manifests_of
from audit_jax.states.tokens import Tokens
from audit_jax.storage import files, identities
from audit_jax.storage.run_folder import RunFolder

_ORIGINS = "origins.json"
_WAY_ON = "CHANGELOG.md says what has changed since. To start afresh, choose another --workdir."


def resumed_model(
    folder: RunFolder, model: Model, seeds: Iterable[Sequence[Trace]], feature: Feature, chunk_steps: int
) -> Model:
    """The model in the first layout, if the folder has states of some seed's traces in it, and none in today's."""
    stored = {path.name for path in folder.path.glob("seed*/states/*")}
    layouts = {key: layout for seed in folder.seeds() for key, layout in _origins(seed).get("states", {}).items()}
    unlisted = {key for key in stored if layouts.get(key, FIRST_LAYOUT.to_dict())["version"] == 1}
    if not unlisted or model.layout != Layout():
        return model
    first = model.with_layout(FIRST_LAYOUT)

    def key(model: Model, traces: Sequence[Trace]) -> str | None:
        with contextlib.suppress(InputError):  # traces that a layout refuses have no states in it
            return next(iter(manifests_of(model, Tokens.of(model, traces), [feature], chunk_steps)))

    if not any(key(first, traces) in unlisted and key(model, traces) not in stored for traces in seeds):
        return model
    print(f"{folder.path} was begun by audit_jax 0.1.0, and keeps that text layout. {_WAY_ON}", file=sys.stderr)
    return first


def record_layout(seed: Path, keys: Iterable[str], layout: Layout) -> None:
    """Call this before the states are written."""
    origins = _origins(seed)
    if (listed := dict.fromkeys(keys, layout.to_dict()) | origins.get("states", {})) != origins.get("states"):
        files.write_json(seed / _ORIGINS, origins | {"states": listed})


def resumed_config(config: ValidityConfig | Gsm8kConfig, folder: RunFolder) -> ValidityConfig | Gsm8kConfig:
    """The config without twins, if it carries on a generated world whose stored traces have none."""
    if not config.data.edits or not any(_is_unfinished(config, folder, seed) for seed in config.seeds):
        return config
    print(f"{folder.path} was begun by audit_jax 0.1.0, and keeps its stored traces. {_WAY_ON}", file=sys.stderr)
    return config.model_copy(update={"data": config.data.model_copy(update={"edits": False})})


def resumed_traces(config: ProbingConfig, folder: RunFolder, seed: int, traces: list[Trace]) -> list[Trace]:
    """An unfinished seed's stored traces, if they are `traces` as 0.1.0 read and split them. Otherwise `traces`."""
    place, given = folder.seed(seed), digest(traces)
    was_resumed = _origins(place).get("traces", {}).get("in_place_of") == given
    if not files.exists(place / "traces.jsonl") or not (was_resumed or _is_unfinished(config, folder, seed)):
        return traces
    stored = read_stored(place / "traces.jsonl")
    if digest(stored) == given or len(stored) != len(traces) or not all(map(_could_be, stored, traces)):
        return traces
    units = units_of(traces)
    if len({(unit, trace.split == "test") for unit, trace in zip(units, stored, strict=True)}) > len(set(units)):
        return traces  # the stored test split shares a problem or a group with the others
    files.write_json(place / _ORIGINS, _origins(place) | {"traces": {"in_place_of": given}})
    print(f"{place} was begun by audit_jax 0.1.0, and keeps its stored traces. {_WAY_ON}", file=sys.stderr)
    return stored


def _is_unfinished(config: ProbingConfig, folder: RunFolder, seed: int) -> bool:
    """Whether 0.1.0 began this seed with the same settings, and left its traces but no results."""
    place = folder.seed(seed)
    if identities.RELEASED not in folder.identity(place) or files.exists(place / "results.json"):
        return False
    changed = folder.changes(place, identities.of_settings(config.to_dict()))
    return changed <= {"measurement"} and files.exists(place / "traces.jsonl")


def _could_be(stored: Trace, read: Trace) -> bool:
    """0.1.0 dropped some formats' outcomes, and counted a shared step's label in each trace that holds the step."""
    unknown = [None] * len(read.steps)
    labels = zip(stored.labels or unknown, read.labels or unknown, strict=False)
    same_labels = all(now in (None, then) for then, now in labels) and stored.outcome in (None, read.outcome)
    return (stored.prompt, stored.steps) == (read.prompt, read.steps) and same_labels


def _origins(seed: Path) -> dict[str, Any]:
    return files.read_json(seed / _ORIGINS) if files.exists(seed / _ORIGINS) else {}
