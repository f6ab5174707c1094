"""Audits scores made anywhere. No model is loaded."""

import hashlib

from audit_jax import formats
from audit_jax.config.audit_fields import ExternalConfig
from audit_jax.data import splits
from audit_jax.data.results import Results
from audit_jax.data.trace import digest
from audit_jax.errors import InputError
from audit_jax.experiments import outputs
from audit_jax.metrics.user_scores import flatten
from audit_jax.storage import files
from audit_jax.storage.run_folder import RunFolder


def run(config: ExternalConfig, folder: RunFolder) -> Results:
    (seed,) = config.seeds
    traces = formats.read_traces(config.data.path, config.data.format, config.data.fields)
    pool, facts = splits.held_out_of_test(traces)
    auditor = outputs.auditor_of(config, pool, seed)
    given = formats.read_scores(config.scores, pool.traces)
    try:
        scores = flatten(pool, given)
    except InputError as error:
        raise InputError(f"{config.scores}: {error}") from None
    results, version = auditor.run(scores), digest(pool.traces)
    keys = {name: hashlib.sha256(flat.tobytes()).hexdigest() for name, flat in scores.items()}
    identity = outputs.identity(config, traces=version, scores=keys)
    with folder.working_on(seed) as place:
        outputs.begin_seed(config, folder, identity, seed, pool.traces, version)
        scored = [index for index in range(len(traces)) if all(each[index] is not None for each in given.values())]
        with files.replacing(place / "scores.jsonl") as path:
            kept = {name: [each[index] for index in scored] for name, each in given.items()}
            formats.write_scores(path, [traces[index] for index in scored], kept)
        outputs.finish_seed(place, auditor, scores, results, {"data_version": version, **facts})
    return outputs.publish(config, folder, identity)
