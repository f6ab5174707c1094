"""Makes twins of a user's right solutions. No model is loaded."""

from tabulate import tabulate

from audit_jax import formats
from audit_jax.config.audit_fields import EditsConfig
from audit_jax.data.trace import digest
from audit_jax.experiments import outputs
from audit_jax.storage import files
from audit_jax.storage.run_folder import RunFolder
from audit_jax.worlds.natural import edit_traces


def run(config: EditsConfig, folder: RunFolder, until: str | None) -> None:
    """Writes the traces with their twins. That is the only stage, so `until` changes nothing."""
    (seed,) = config.seeds
    given = formats.read_traces(config.data.path, config.data.format, config.data.fields)
    traces, counts = edit_traces(given, seed)
    with folder.working_on(seed) as place:
        outputs.begin_seed(config, folder, outputs.identity(config, traces=digest(given)), seed, traces, digest(traces))
        files.write_json(place / "edits.json", {"counts": counts})
    lines = [(name, end, count) for name, endings in counts.items() for end, count in endings.items()]
    print(tabulate(lines, ["edit", "", "traces"], intfmt=","))
    print(f"\nWrote {place / 'traces.jsonl'}: your {len(given):,} traces, and {len(traces) - len(given):,} more.")
    print("Score every line of it, and audit the scores with configs/external.py.")
