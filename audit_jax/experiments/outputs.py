"""What an experiment leaves in its run folder."""

import contextlib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

import audit_jax
from audit_jax import formats
from audit_jax.config.audit_fields import AuditConfig, Gsm8kConfig
from audit_jax.config.section import ExperimentConfig
from audit_jax.coupling import verdict
from audit_jax.data.counts import description
from audit_jax.data.pool import Pool
from audit_jax.data.results import Results
from audit_jax.data.trace import Trace, digest
from audit_jax.errors import InputError
from audit_jax.metrics.auditor import Auditor
from audit_jax.metrics.seeds import across_seeds
from audit_jax.report import examples, page
from audit_jax.storage import files, identities, ledgers, recipes
from audit_jax.storage.identities import Identity
from audit_jax.storage.run_folder import Dependence, RunFolder
from audit_jax.worlds.outdated import outdated_seeds

_TRACES = "traces.jsonl"


def identity(config: ExperimentConfig, **inputs: Any) -> dict[str, str]:
    """Makes the keys of what all seeds share. `inputs` must stand for the content of the config's input files."""
    if isinstance(config, Gsm8kConfig):
        inputs["source"] = [files.checksum(Path(config.data.path, name)) for name in ("train.jsonl", "test.jsonl")]
    parts = {"version": audit_jax.__version__, **inputs}
    return identities.of_settings(config.to_dict()) | {name: files.key_of(value) for name, value in parts.items()}


def auditor_of(config: AuditConfig, pool: Pool, seed: int) -> Auditor:
    """Makes the auditor of a seed. Its verdicts call the data by the name of their world, or else of their file."""
    data = config.to_dict()["data"]
    name = data.get("domain") or (data.get("test_path") or data["path"])
    return Auditor(pool, config.semantics, config.resamples, seed, config.threshold, name)


def claim_seed(
    config: ExperimentConfig,
    folder: RunFolder,
    run: Identity,
    seed: int,
    version: str,
    outdated: Collection[Path] = (),
    depends: Dependence | None = None,
) -> None:
    """Moves other results out of the way, as `RunFolder.claim` describes, and stores the config."""
    folder.claim(run, seed, {"data": version}, outdated, depends)
    with folder.shared():
        files.write_json(folder.path / "config.json", config.to_dict())


def require_exportable(folder: RunFolder, seed: int, traces: Sequence[Trace]) -> bool:
    """Whether the seed's traces.jsonl is to be written. If that file is an input, it must hold these traces already."""
    if not folder.reads(path := folder.seed(seed) / _TRACES) or not files.exists(path):
        return True
    with contextlib.suppress(InputError):
        if digest(formats.read_traces(path)) == digest(traces):
            return False
    raise ledgers.refusal(path, "is an input of this run")


def begin_seed(
    config: ExperimentConfig, folder: RunFolder, run: Identity, seed: int, traces: Sequence[Trace], version: str
) -> None:
    """Claims a seed and writes its traces, whose digest is `version`."""
    is_due = require_exportable(folder, seed, traces)
    outdated = outdated_seeds(config, folder, run) if seed == config.seeds[0] else ()
    claim_seed(config, folder, run, seed, version, outdated)
    if is_due:
        with files.replacing(folder.seed(seed) / _TRACES) as path:
            formats.write_traces(path, traces)


def finish_seed(
    folder: Path, auditor: Auditor, scores: Mapping[str, np.ndarray], results: Results, facts: Mapping[str, Any]
) -> None:
    """Writes a seed's examples for the page, and then its results, with `facts` in their provenance."""
    pool, seeds, seed = auditor.pool, results.provenance["seeds"], str(auditor.seed)
    checks = [*facts.get("integrity", ()), *seeds[seed]["integrity"]]
    seeds[seed] = {**description(pool), **seeds[seed], **facts, "integrity": checks}
    files.write_json(folder / "examples.json", examples.choose(auditor, scores, results.scorers))
    recipes.mark_finished(folder, results)


def publish(config: ExperimentConfig, folder: RunFolder, run: Identity, **facts: Any) -> Results:
    """Joins every finished seed of this run, whichever job ran it, and writes results.json and the page."""
    with folder.shared():
        results = across_seeds([Results.read(seed / "results.json") for seed in folder.finished(run)])
        settings = config.to_dict() | {"seeds": results.seeds}
        results.provenance |= {
            "config": settings,
            "packages": {"audit_jax": audit_jax.__version__} | recipes.dependency_versions(),
            "device": jax.local_devices()[0].device_kind,
            **facts,
        }
        if config.experiment == "coupling":
            results.coupling_verdicts = verdict.decide(results)
        files.write_json(folder.path / "config.json", settings)
        results.write(folder.path / "results.json")
        page.write([folder.path], folder.path)
    return results
