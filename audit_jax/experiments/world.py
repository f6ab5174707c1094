"""The validity audit on a world that a user's Python file defines."""

import sys
from pathlib import Path

from audit_jax.config.audit_fields import WorldConfig
from audit_jax.data import splits
from audit_jax.data.pool import Pool
from audit_jax.data.results import Results
from audit_jax.data.trace import digest
from audit_jax.experiments import probing
from audit_jax.storage.run_folder import RunFolder
from audit_jax.worlds import custom


def run(config: WorldConfig, folder: RunFolder, until: str | None) -> Results | None:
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
