"""Applies a fitted scorer to new traces."""

from audit_jax import formats
from audit_jax.config.audit_fields import ScoreConfig
from audit_jax.data.trace import digest
from audit_jax.errors import InputError
from audit_jax.experiments import outputs
from audit_jax.storage import files
from audit_jax.storage.run_folder import RunFolder
from audit_jax.verifiers.probe import load_verifier


def run(config: ScoreConfig, folder: RunFolder) -> None:
    if files.path_of(config.verifier).resolve() == folder.path.resolve():
        raise InputError(f"{folder.path} holds the verifier. Choose another --workdir for the scores.")
    traces = formats.read_traces(config.data.path, config.data.format, config.data.fields)
    model = config.model
    verifier = load_verifier(config.verifier, config.method, config.seeds[0], model.name or None, model.revision)
    scores = verifier.score(traces, config.features.row_tokens)
    flagged = [{"first_flagged": verifier.first_flagged(values)} for values in scores]
    folder.claim(outputs.identity(config, traces=digest(traces), scorer=verifier.identity()))
    with folder.shared(), files.replacing(folder.path / "scores.jsonl") as path:
        files.write_json(folder.path / "config.json", config.to_dict())
        formats.write_scores(path, traces, {config.method: scores}, flagged)
    count = sum(line["first_flagged"] is not None for line in flagged)
    print(f"Flagged a step in {count:,} of {len(traces):,} traces. Wrote {folder.path / 'scores.jsonl'}")
