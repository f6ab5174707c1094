"""Fits and audits the scorers on a user's own traces."""

from typing import Any

from audit_jax import formats
from audit_jax.config.audit_fields import TracesConfig
from audit_jax.data import splits
from audit_jax.data.pool import Pool
from audit_jax.data.results import Results
from audit_jax.data.trace import Trace, digest
from audit_jax.experiments import probing
from audit_jax.storage import origins
from audit_jax.storage.run_folder import RunFolder


def run(config: TracesConfig, folder: RunFolder, until: str | None) -> Results | None:
    source = config.data
    traces = formats.read_traces(source.path, source.format, source.fields)
    if source.test_path:
        fields = source.test_fields if any(source.test_fields.values()) else source.fields
        traces = splits.with_test(traces, formats.read_traces(source.test_path, source.format, fields))
    traces, facts = splits.held_out_of_training(traces)
    data = {seed: _split(config, folder, traces, seed, facts) for seed in config.seeds}
    return probing.run(config, folder, until, data, traces=digest(traces))


def _split(
    config: TracesConfig, folder: RunFolder, traces: list[Trace], seed: int, facts: dict[str, Any]
) -> probing.Data:
    folds = config.data.folds
    traces = origins.resumed_traces(config.to_dict(), folder, seed, traces if folds else splits.completed(traces, seed))
    rotations = splits.rotations(traces, folds, seed) if folds else ()
    facts = facts | {"folds": folds} if folds else facts
    return probing.Data(config, seed, Pool.of(traces), digest(traces), facts, rotations=rotations)
