"""Finds the stored seeds whose inputs have changed without their keys showing it, by making their problems again.

audit_jax 0.1.0 kept no key of GSM8K's files, and a user's world may read any file.
"""

from pathlib import Path

from audit_jax.config.audit_fields import Gsm8kConfig, WorldConfig
from audit_jax.config.section import ExperimentConfig
from audit_jax.data.trace import read_stored
from audit_jax.storage import files
from audit_jax.storage.identities import Identity
from audit_jax.storage.run_folder import RunFolder, number_of
from audit_jax.worlds import custom, gsm8k


def outdated_seeds(config: ExperimentConfig, folder: RunFolder, run: Identity) -> list[Path]:
    if not isinstance(config, Gsm8kConfig | WorldConfig):
        return []
    outdated, data = [], config.data
    for place in folder.seeds():
        known, seed = folder.identity(place), number_of(place)
        if folder.changes(place, run) or "source" in known or not files.exists(place / "traces.jsonl"):
            continue
        if isinstance(config, Gsm8kConfig):
            made = gsm8k.generate(data.path, data.pairs or None, seed).traces
            stored = (trace for trace in read_stored(place / "traces.jsonl") if not trace.edit)
            is_same = [(t.prompt, t.steps) for t in stored] == [(t.prompt, t.steps) for t in made]
        else:
            arguments = Path(data.path), data.pairs, seed, data.edits
            is_same = seed in config.seeds or custom.generate(*arguments).version == known["data"]
        if not is_same:
            outdated.append(place)
    return outdated
