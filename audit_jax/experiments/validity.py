"""The counterfactual validity audit, on arithmetic, logic or GSM8K worlds, or on a user's own."""

import sys
from pathlib import Path
from typing import Any

from audit_jax.data import splits
from audit_jax.data.pool import Pool
from audit_jax.data.results import Results
from audit_jax.data.trace import digest
from audit_jax.experiments import migration, probing
from audit_jax.storage.run_folder import RunFolder
from audit_jax.worlds import custom, gsm8k, integrity, synthetic


def run(config: Any, folder: RunFolder, until: str | None) -> Results | None:
    config = migration.resumed_config(config, folder)
    data = {seed: _checked(config, seed) for seed in config.seeds}  # all seeds, before any model is opened
    print("All integrity checks passed.")
    return probing.run(config, folder, until, data)


def run_own(config: Any, folder: RunFolder, until: str | None) -> Results | None:
    """A check that fails on a user's world does not stop the run. It becomes part of the verdict."""
    data, program = {}, None
    for seed in config.seeds:
        dataset = custom.generate(Path(config.data.path), config.data.pairs, seed, config.data.edits)
        traces, facts = splits.held_out_of_training(dataset.traces)
        data[seed] = probing.Data(config, seed, Pool.of(traces), digest(traces), {"notes": dataset.notes, **facts})
        program = dataset.notes["sha256"]
        for check in data[seed].auditor.checks:
            if not check.passed:
                print(f"Seed {seed}: {check.failure}", file=sys.stderr)
    return probing.run(config, folder, until, data, world=program)


def _checked(config: Any, seed: int) -> probing.Data:
    data = config.data
    if data.domain == "gsm8k":
        dataset = gsm8k.generate(data.path, data.pairs or None, seed, data.edits)
    else:
        dataset = synthetic.generate(data.domain, data.pairs, data.renderers, seed, data.edits)
    pool = Pool.of(dataset.traces)
    integrity.require(checks := integrity.run(dataset, pool))
    facts = {"integrity": [c._asdict() for c in checks], "renderers": dict(dataset.renderers), "notes": dataset.notes}
    checked = probing.Data(config, seed, pool, dataset.version, facts)
    integrity.require(checked.auditor.checks)
    return checked
