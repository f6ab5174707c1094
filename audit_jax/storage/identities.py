"""Content keys of what a result depends on, in parts, so that a change redoes what depends on it and nothing else.

| Part | A key for |
| --- | --- |
| source, traces, scores, world | The content of the input files. Where they lie plays no part. |
| data | One seed's traces or examples. |
| config, model, version | All that training or fitting depends on besides. |
| consistency, remedy | The settings that only some coupling variants are trained with. |
| measurement | The settings that nothing is trained with. |
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from audit_jax.data.dotted import fields
from audit_jax.storage import files

NAME, MIGRATED = "identity.json", "migrated.json"
RELEASED = "released"  # a part that marks a seed as begun by audit_jax 0.1.0

Identity = Mapping[str, str]
"""A key for each part. A part that is not known yet, such as the model's, is left out."""

_PARTS = {
    # Each mismatch rate's models have a folder of their own, and `data.mismatch` only says which rate comes first.
    "measurement": ("resamples", "threshold", "data.mismatch"),
    "consistency": ("training.consistency_weight",),
    "remedy": ("remedy.rounds", "remedy.samples"),
}
_NOT_PART_OF_THE_RESULT = (
    *("seeds", "features.row_tokens", "training.save_seconds", "variants", "data.sweep"),
    # What these lead to is in the keys of the source and of each seed's data.
    *("lean.program", "lean.seconds", "katago.program", "katago.network", "katago.seconds"),
)
INPUT_FIELDS = ("data.path", "data.test_path", "data.symmetric_path", "scores")
_LEFT_OUT_AT = {
    "data.edits": True,
    "text.template": "chat",
    "text.thinking": "auto",
    "text.separator": "\n",
    "text.tags": ["all"],
}
"""A field is left out of the keys at its value here, or else while empty, so a new field changes no stored key."""


def of_settings(settings: Mapping[str, Any]) -> dict[str, str]:
    """The parts that follow from a config."""
    unused = (*_NOT_PART_OF_THE_RESULT, *INPUT_FIELDS)
    if settings.get("experiment") == "coupling":
        unused += ("model.name", "model.revision")  # the key of its weights is known from the start
    parts: dict[str, dict[str, Any]] = {"config": {}, "measurement": {}}
    for field, value in fields(dict(settings)):
        value = list(value) if isinstance(value, tuple) else value
        if field not in unused and value not in ([_LEFT_OUT_AT[field]] if field in _LEFT_OUT_AT else [None, "", []]):
            part = next((part for part, members in _PARTS.items() if field in members), "config")
            parts.setdefault(part, {})[field] = value
    return {part: files.key_of(values) for part, values in parts.items()}


def stored(run: Path, folder: Path) -> dict[str, str]:
    """The identity of the run folder `run`, or of a seed's folder in it. It is empty if there is none.

    audit_jax 0.1.0 kept one key for the whole config. A finished seed's file has a recorded checksum, so it stays
    as it is. Its parts are worked out from config.json, and `migrate` stores them before that file changes.
    """
    if not files.exists(folder / NAME):
        return {}
    identity = files.read_json(folder / NAME)
    if not _is_released(identity):
        return identity
    settings = files.sound_json(run / "config.json") or {}  # read first, since another job may be migrating
    if migrated := _migrated(run).get(files.key_of(identity)):
        return migrated
    whole = {field: value for field, value in fields(settings) if field not in _NOT_PART_OF_THE_RESULT}
    if files.key_of(whole) != identity["config"]:
        return identity
    return identity | of_settings(settings) | ({RELEASED: "0.1.0"} if folder != run else {})


def changes(run: Path, folder: Path, identity: Identity) -> set[str]:
    """The parts in which the folder's identity differs. If it has no sound identity, that is every part."""
    try:
        known = stored(run, folder)
    except files.Damaged:
        known = {}
    return {part for part, key in identity.items() if not known or known.get(part, key) != key}


def migrate(run: Path, seeds: list[Path], source: str | None) -> None:
    """Stores the parts of the released seeds' identities, with the key of the source that they have been matched to."""
    table = _migrated(run)
    updated = dict(table)
    for seed in seeds:
        if _is_released(identity := files.sound_json(seed / NAME) or {}):
            updated[files.key_of(identity)] = ({"source": source} if source else {}) | stored(run, seed)
    if updated != table:
        files.write_json(run / MIGRATED, {"identities": updated})


def _is_released(identity: Identity) -> bool:
    return "config" in identity and "measurement" not in identity


def _migrated(run: Path) -> dict[str, dict[str, str]]:
    return (files.sound_json(run / MIGRATED) or {}).get("identities", {})
