"""Reads the stored scores of audits that ran on the same traces, and has their scorers compared."""

from collections.abc import Sequence
from pathlib import Path

from audit_jax import formats
from audit_jax.data import splits
from audit_jax.data.results import Row
from audit_jax.data.trace import digest
from audit_jax.errors import InputError
from audit_jax.metrics import between_runs
from audit_jax.metrics.auditor import Auditor
from audit_jax.metrics.seeds import means
from audit_jax.report.audit.finished_audit import Audit
from audit_jax.storage import checksums


def differences(folders: Sequence[Path], runs: Sequence[Audit]) -> list[Row]:
    """Compares the runs whose seeds all have the same traces, if their scores are still in their folders."""
    alike: dict[tuple[str, ...], list[tuple[Path, Audit]]] = {}
    for folder, run in zip(folders, runs, strict=True):
        versions = tuple(run.facts[str(seed)].get("data_version", "") for seed in run.seeds)
        stored = (folder / f"seed{seed}" / name for seed in run.seeds for name in ("traces.jsonl", "scores.jsonl"))
        if all(versions) and all(path.exists() for path in stored):
            alike.setdefault(versions, []).append((folder, run))
    rows = []
    for versions, group in alike.items():
        if group[1:]:
            each = [row for index, version in enumerate(versions) for row in _of_seed(group, index, version)]
            rows += means(each, len(versions)) if versions[1:] else each
    return rows


def _of_seed(runs: Sequence[tuple[Path, Audit]], index: int, version: str) -> list[Row]:
    places, first = [folder / f"seed{run.seeds[index]}" for folder, run in runs], runs[0][1]
    traces = formats.read_traces(places[0] / "traces.jsonl")
    if digest(traces) != version:
        raise InputError(f"{places[0] / 'traces.jsonl'} has changed since its run. Run its experiment again.")
    auditor = Auditor(
        splits.held_out_of_test(traces)[0], first.semantics, first.config["resamples"], first.seeds[index]
    )
    compared = []
    for place, (_, run) in zip(places, runs, strict=True):
        checksums.require_unbroken(place, "scores.jsonl")
        scores = formats.read_scores(place / "scores.jsonl", traces)
        named = {f"{run.name}: {name}": scores[name] for name in run.scorers if name in scores}
        compared.append((named, run.config.get("threshold")))
    return between_runs.paired(auditor, compared)
