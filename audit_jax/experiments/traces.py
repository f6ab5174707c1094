"""Fits and audits the scorers on a user's own traces."""

from typing import Any

from audit_jax import formats, splits
from audit_jax.experiments import probing
from audit_jax.pool import Pool
from audit_jax.records import Trace, digest
from audit_jax.runs import RunFolder


def run(config: Any, folder: RunFolder, until: str | None) -> None:
    traces = formats.read_traces(config.data.path, config.data.format)
    if config.data.test_path:
        traces = splits.with_test(traces, formats.read_traces(config.data.test_path, config.data.format))
    data = {seed: _split(traces, config.data.folds, seed) for seed in config.seeds}
    probing.run(config, folder, until, data, traces=digest(traces))


def _split(traces: list[Trace], folds: int, seed: int) -> probing.Data:
    if folds:
        return probing.Data(Pool.of(traces), digest(traces), splits.rotations(traces, folds, seed), {"folds": folds})
    traces = splits.completed(traces, seed)
    return probing.Data.by_splits(Pool.of(traces), digest(traces), {})
