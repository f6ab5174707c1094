"""Fits and audits the scorers on a user's own traces."""

from typing import Any

from audit_jax import formats, splits
from audit_jax.experiments import probing
from audit_jax.pool import Pool
from audit_jax.records import Trace, digest
from audit_jax.results import Results
from audit_jax.runs import RunFolder


def run(config: Any, folder: RunFolder, until: str | None) -> Results | None:
    traces = formats.read_traces(config.data.path, config.data.format)
    if config.data.test_path:
        traces = splits.with_test(traces, formats.read_traces(config.data.test_path, config.data.format))
    data = {seed: _split(config, traces, seed) for seed in config.seeds}
    return probing.run(config, folder, until, data, traces=digest(traces))


def _split(config: Any, traces: list[Trace], seed: int) -> probing.Data:
    if folds := config.data.folds:
        rotations = splits.rotations(traces, folds, seed)
        return probing.Data(config, seed, Pool.of(traces), digest(traces), {"folds": folds}, rotations=rotations)
    traces = splits.completed(traces, seed)
    return probing.Data(config, seed, Pool.of(traces), digest(traces), {})
