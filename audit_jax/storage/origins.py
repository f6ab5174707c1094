"""Carries on a run folder of audit_jax 0.1.0 with the data that it was begun with.

That release recorded no text layout. So each later run lists the states that it makes in a seed's origins.json, and
states that no such file lists are known to be from 0.1.0.
"""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from audit_jax.data.pool import units_of
from audit_jax.data.text_layout import Layout
from audit_jax.data.trace import Trace, digest, read_stored
from audit_jax.storage import files, identities
from audit_jax.storage.run_folder import RunFolder

_NAME = "origins.json"


def read(seed: Path) -> dict[str, Any]:
    return files.read_json(seed / _NAME) if files.exists(seed / _NAME) else {}


def record_layout(seed: Path, keys: Iterable[str], layout: Layout) -> None:
    """Lists the text layout of the states with these keys. It must be called before those states are written."""
    origins = read(seed)
    if (listed := dict.fromkeys(keys, layout.to_dict()) | origins.get("states", {})) != origins.get("states"):
        files.write_json(seed / _NAME, origins | {"states": listed})


def announce(folder: Path, kept: str) -> None:
    """Tells the user what a folder keeps from 0.1.0."""
    way_on = "CHANGELOG.md says what has changed since. To start afresh, choose another --workdir."
    print(f"{folder} was begun by audit_jax 0.1.0, and keeps {kept}. {way_on}", file=sys.stderr)


def is_unfinished(settings: Mapping[str, Any], folder: RunFolder, seed: int) -> bool:
    """Whether 0.1.0 began this seed with the same settings, and left its traces but no results."""
    place = folder.seed(seed)
    if identities.RELEASED not in folder.identity(place) or files.exists(place / "results.json"):
        return False
    changed = folder.changes(place, identities.of_settings(settings))
    return changed <= {"measurement"} and files.exists(place / "traces.jsonl")


def resumed_traces(settings: Mapping[str, Any], folder: RunFolder, seed: int, traces: list[Trace]) -> list[Trace]:
    """Returns `traces`, or an unfinished seed's stored traces if they are the same as 0.1.0 read and split them."""
    if not files.exists((place := folder.seed(seed)) / "traces.jsonl"):
        return traces
    given = digest(traces)
    was_resumed = read(place).get("traces", {}).get("in_place_of") == given
    if not (was_resumed or is_unfinished(settings, folder, seed)):
        return traces
    stored = read_stored(place / "traces.jsonl")
    if digest(stored) == given or len(stored) != len(traces) or not all(map(_could_be, stored, traces)):
        return traces
    units = units_of(traces)
    if len({(unit, trace.split == "test") for unit, trace in zip(units, stored, strict=True)}) > len(set(units)):
        return traces  # the stored test split shares a problem or a group with the others
    files.write_json(place / _NAME, read(place) | {"traces": {"in_place_of": given}})
    announce(place, "its stored traces")
    return stored


def _could_be(stored: Trace, fresh: Trace) -> bool:
    """0.1.0 dropped some formats' outcomes, and counted a shared step's label in each trace that holds the step."""
    unknown = [None] * len(fresh.steps)
    labels = zip(stored.labels or unknown, fresh.labels or unknown, strict=False)
    same_labels = all(now in (None, then) for then, now in labels) and stored.outcome in (None, fresh.outcome)
    return (stored.prompt, stored.steps) == (fresh.prompt, fresh.steps) and same_labels
