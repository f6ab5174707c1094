"""Goes on with runs that audit_jax 0.1.0 began, on the examples that it stored.

Settings have since changed how they split, group and label examples, and stored weights fit only their own examples.
"""

import contextlib
import dataclasses
import json
import sys
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from audit_jax.config.coupling_fields import CouplingConfig, CustomData
from audit_jax.coupling.corpus import EXAMPLES_FILE, Corpus
from audit_jax.coupling.inputs import Inputs, is_program
from audit_jax.errors import InputError
from audit_jax.formats import read_records
from audit_jax.model.checkpoint import Checkpoint
from audit_jax.settings.interface import Example, Setting
from audit_jax.storage import files
from audit_jax.storage.identities import RELEASED
from audit_jax.storage.run_folder import TRAINING_OUTLIVES, RunFolder, number_of

_PATHS = (("data", "path"), ("data", "symmetric_path"), ("katago", "network"))


def resume(inputs: Inputs, folder: RunFolder) -> tuple[Inputs, dict[Path, Corpus]]:
    """Returns the inputs to go on with, and by folder the stored corpus of each seed that audit_jax 0.1.0 began.

    If there is such a seed, the model is opened as it was then, which is without an adapter.
    """
    if not (begun := [seed for seed in folder.seeds() if RELEASED in folder.identity(seed)]):
        return inputs, {}
    model, resumed = inputs.config.model, {}
    try:
        checkpoint = Checkpoint(model.name, model.revision, adapter=False) if model.name else None
        earlier = dataclasses.replace(inputs, checkpoint=checkpoint, is_released=True)
        identity = earlier.identity
    except InputError:  # That version can have begun nothing on such a model, say a folder with only an adapter.
        return inputs, {}
    for seed in begun:
        stored = folder.identity(seed)
        if folder.changes(seed, identity) <= TRAINING_OUTLIVES and (setting := _setting(seed, inputs, stored)):
            with contextlib.suppress(InputError, KeyError, TypeError, ValueError):  # The examples may have been edited.
                if (corpus := earlier.corpus(setting)).version == stored["data"]:
                    resumed[seed] = corpus
    if not resumed:
        return inputs, {}
    adapter = ", without the adapter" if inputs.checkpoint and inputs.checkpoint.adapter else ""
    print(
        f"{folder.path} was begun by audit_jax 0.1.0, so it keeps the examples of "
        f"{', '.join(seed.name for seed in resumed)}, its tokens and its model{adapter}. "
        "To start afresh, choose another --workdir.",
        file=sys.stderr,
    )
    return earlier, resumed


def outdated_seeds(inputs: Inputs, folder: RunFolder, resumed: Collection[Path]) -> list[Path]:
    """Finds the seeds whose inputs have changed although their keys do not show it.

    audit_jax 0.1.0 kept no key of its inputs, and a user's program may read any file.
    """

    def is_outdated(seed: Path) -> bool:
        stored = folder.identity(seed)
        return RELEASED in stored or (
            is_program(inputs.config.data) and inputs.corpus(inputs.setting(number_of(seed))).version != stored["data"]
        )

    others = (seed for seed in folder.seeds() if seed not in resumed)
    return [seed for seed in others if folder.changes(seed, inputs.identity) <= TRAINING_OUTLIVES and is_outdated(seed)]


def _setting(seed: Path, inputs: Inputs, identity: dict[str, str]) -> Setting | None:
    """Returns the setting with the examples stored in a seed's folder, or None if the input files have changed."""
    try:
        examples = [Example(**json.loads(line)) for line in (files.read(seed / EXAMPLES_FILE) or b"").splitlines()]
    except (json.JSONDecodeError, UnicodeDecodeError, TypeError):
        return None
    config = inputs.config
    if isinstance(config.data, CustomData):
        fresh = inputs.setting(number_of(seed))
        is_same = _texts(examples) == _texts(fresh.examples) and _has_given_splits(examples, config.data)
        notes = dict(fresh.notes)
    else:
        # An identity has a source if an earlier run has matched the seed to input files with this content.
        fresh, notes = inputs.setting(config.seeds[0]), _notes(seed)
        is_same = "source" in identity or (
            _input_facts(notes) == _input_facts(fresh.notes) if notes else _has_same_paths(seed.parent, config)
        )
    if not examples or not is_same:
        return None
    if examples == list(fresh.examples):
        return fresh
    return dataclasses.replace(fresh, examples=examples, notes=notes | {"examples": "as stored by audit_jax 0.1.0"})


def _notes(seed: Path) -> dict[str, Any]:
    """Reads the setting's notes from a seed's results. An unfinished seed has none."""
    with contextlib.suppress(files.Damaged, KeyError):
        return files.read_json(seed / "results.json")["provenance"]["seeds"][seed.name.removeprefix("seed")]["notes"]
    return {}


def _texts(examples: Sequence[Example]) -> list[tuple[str, str, dict[str, Any]]]:
    return [(example.input, example.explanation, dict(example.claims)) for example in examples]


def _has_given_splits(examples: Sequence[Example], data: CustomData) -> bool:
    """Val and test may have been drawn from train. A program's splits are covered by the key of its code."""
    records = () if is_program(data) else (record for _, record in read_records(data.path) if not record.get("declare"))
    return all(r.get("split") in (None, "train", e.split) for r, e in zip(records, examples, strict=False))


def _input_facts(notes: Any) -> list[Any]:
    """Returns what the notes of FEVER and Go say of their input files."""
    counts = [notes.get(name, {}).get("records") for name in ("fever", "symmetric")]
    return [*counts, notes.get("network_sha256"), notes.get("source") == "records" and notes.get("games")]


def _has_same_paths(run: Path, config: CouplingConfig) -> bool:
    stored, given = files.sound_json(run / "config.json") or {}, config.to_dict()
    return all(stored.get(section, {}).get(field) == given.get(section, {}).get(field) for section, field in _PATHS)
