"""A seed's examples in examples.jsonl, and going on with those that audit_jax 0.1.0 stored.

Settings have since changed how they deal, group and label examples, and stored weights are of use only with their own.
"""

import contextlib
import dataclasses
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from audit_jax.coupling.corpus import Corpus
from audit_jax.formats import read_records
from audit_jax.settings.interface import Example, Setting
from audit_jax.storage import files

NAME = "examples.jsonl"
_FIELDS = ("input", "explanation", "claims", "split", "group")
_PATHS = {"data": ("path", "symmetric_path"), "katago": ("network",)}


def lines(setting: Setting) -> str:
    records = ({name: getattr(e, name) for name in _FIELDS} | {"claims": dict(e.claims)} for e in setting.examples)
    return "".join(json.dumps(record) + "\n" for record in records)


def version(corpus: Corpus) -> str:
    """A key for the examples and their tokens."""
    parts = (lines(corpus.setting).encode(), *(own.tobytes() for own in (corpus.tokens, corpus.places, corpus.words)))
    program = corpus.setting.notes.get("sha256")  # of a user's Python file, which holds `read`
    return files.key_of([program, *(hashlib.sha256(part).hexdigest() for part in parts)])


def released_setting(seed: Path, config: Any, fresh: Setting, is_pinned: bool) -> Setting | None:
    """The setting with the examples stored in a seed's folder, or None if the input files have changed since.

    Args:
        seed: the folder.
        config: this run's config.
        fresh: the setting as it is made today. If it is a user's own, it must be for the same seed.
        is_pinned: whether an earlier run has matched the seed to input files with this content.
    """
    try:
        examples = [Example(**json.loads(line)) for line in (files.read(seed / NAME) or b"").splitlines()]
    except (json.JSONDecodeError, UnicodeDecodeError, TypeError):
        return None
    notes = _notes(seed)
    if config.data.setting == "own":
        is_same = _texts(examples) == _texts(fresh.examples) and _has_given_splits(examples, config.data.path)
        notes = dict(fresh.notes)
    else:
        is_same = is_pinned or (
            _inputs(notes) == _inputs(fresh.notes) if notes else _has_same_paths(seed.parent, config)
        )
    if not examples or not is_same:
        return None
    if examples == list(fresh.examples):
        return fresh
    return dataclasses.replace(fresh, examples=examples, notes=notes | {"examples": "as stored by audit_jax 0.1.0"})


def _notes(seed: Path) -> dict[str, Any]:
    """Only a finished seed has any."""
    with contextlib.suppress(files.Damaged, KeyError):
        return files.read_json(seed / "results.json")["provenance"]["seeds"][seed.name.removeprefix("seed")]["notes"]
    return {}


def _texts(examples: Sequence[Example]) -> list[tuple[str, str, dict[str, Any]]]:
    return [(example.input, example.explanation, dict(example.claims)) for example in examples]


def _has_given_splits(examples: Sequence[Example], path: str) -> bool:
    """Val and test may have been dealt from train. A program's splits are under the key of its code."""
    records = () if path.endswith(".py") else (record for _, record in read_records(path) if not record.get("declare"))
    return all(r.get("split") in (None, "train", e.split) for r, e in zip(records, examples, strict=False))


def _inputs(notes: Any) -> list[Any]:
    """What the notes of FEVER and Go say of their input files."""
    counts = [notes.get(name, {}).get("records") for name in ("fever", "symmetric")]
    return [*counts, notes.get("network_sha256"), notes.get("source") == "records" and notes.get("games")]


def _has_same_paths(run: Path, config: Any) -> bool:
    stored, own = files.sound_json(run / "config.json") or {}, config.to_dict()
    pairs = ((section, field) for section, names in _PATHS.items() for field in names)
    return all(stored.get(section, {}).get(field) == own.get(section, {}).get(field) for section, field in pairs)
