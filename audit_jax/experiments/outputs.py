"""What an experiment leaves in its run folder."""

import functools
import hashlib
import importlib.metadata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

import audit_jax
from audit_jax import files, formats, seals
from audit_jax.config import fields
from audit_jax.metrics.audit import Auditor
from audit_jax.metrics.seeds import across_seeds
from audit_jax.pool import Pool
from audit_jax.records import SPLITS, Trace
from audit_jax.report import examples, page, worst
from audit_jax.results import Results
from audit_jax.runs import IDENTITY, Identity, RunFolder

_NOT_PART_OF_THE_RESULT = (
    *("seeds", "features.row_tokens", "training.save_seconds", "variants", "data.sweep"),
    # What these lead to is in each seed's data, which has a key of its own.
    *("lean.program", "lean.seconds", "katago.program", "katago.network", "katago.seconds"),
)
_PACKAGES = ("jax", "flax", "optax", "transformers", "tokenizers", "numpy")


def identity(config: Any, **inputs: Any) -> dict[str, str]:
    """The config and the inputs that all seeds share."""
    settings = {name: value for name, value in fields(config.to_dict()) if name not in _NOT_PART_OF_THE_RESULT}
    parts = {"config": settings, "version": audit_jax.__version__, **inputs}
    return {name: files.key_of(value) for name, value in parts.items()}


def recipe(seed: Path) -> str:
    """A key for all that a claimed seed's numbers come from. Work is skipped only if it was done under this key."""
    return files.key_of([files.read_json(seed / IDENTITY), _packages(), _source()])


@functools.cache
def _source() -> list[str]:
    """An install from git may change the code and keep the version."""
    modules = sorted(Path(audit_jax.__file__).parent.rglob("*.py"))
    return [hashlib.sha256(module.read_bytes()).hexdigest() for module in modules]


def _packages() -> dict[str, str]:
    return {"audit_jax": audit_jax.__version__} | {name: importlib.metadata.version(name) for name in _PACKAGES}


def counts(pool: Pool) -> dict[str, dict[str, int]]:
    """The paper's Table 1, by split; under "all" if there are no splits. Twins are not in it."""
    table, pool = {}, pool if pool.edited.all() else pool.ordinary
    for split in (*SPLITS, ""):
        if (traces := pool.split == split).any():
            steps = traces[pool.trace]
            table[split or "all"] = {
                "groups": len(np.unique(pool.group[traces])),
                "traces": int(traces.sum()),
                "steps": int(steps.sum()),
                "flips": int(steps[pool.flips[:, 0]].sum()),
            }
    return table


def auditor_of(config: Any, pool: Pool, seed: int, links: Mapping[str, str] | None = None) -> Auditor:
    data = config.data.to_dict()
    name = data.get("domain") or (data.get("test_path") or data["path"])
    return Auditor(pool, config.semantics, config.resamples, seed, links, config.get("threshold"), name)


def claim_seed(config: Any, folder: RunFolder, run: Identity, seed: int, version: str) -> None:
    folder.claim(run, seed, {"data": version})
    with folder.shared():
        files.write_json(folder.path / "config.json", config.to_dict())


def begin_seed(config: Any, folder: RunFolder, run: Identity, seed: int, traces: Sequence[Trace], version: str) -> None:
    claim_seed(config, folder, run, seed, version)
    with files.replacing(folder.seed(seed) / "traces.jsonl") as path:
        formats.write_traces(path, traces)


def finish_seed(
    folder: Path, auditor: Auditor, scores: Mapping[str, np.ndarray], results: Results, facts: Mapping[str, Any]
) -> None:
    """`facts` go into the provenance."""
    pool, seeds, seed = auditor.pool, results.provenance["seeds"], str(auditor.seed)
    kinds = sorted({trace.kind for trace in pool.traces if trace.kind})
    checks = [*facts.get("integrity", ()), *seeds[seed]["integrity"]]
    seeds[seed] = {"counts": counts(pool), "kinds": kinds, **seeds[seed], **facts, "integrity": checks}
    shown = examples.choose(pool, scores) | {
        "worst": worst.choose(auditor, {m: scores[m] for m in scores if m in results.scorers})
    }
    files.write_json(folder / "examples.json", shown)
    seal_results(folder, results)


def seal_results(folder: Path, results: Results) -> None:
    """Writes a seed's results, which mark it as finished, and then the checksums of its files."""
    for name in ("results.json", seals.NAME):
        files.remove(folder / name)
    results.write(folder / "results.json")
    seals.write(folder, recipe(folder))


def publish(config: Any, folder: RunFolder, run: Identity, **facts: Any) -> Results:
    """Joins every finished seed of this run, whichever job ran it."""
    with folder.shared():
        results = across_seeds([Results.read(seed / "results.json") for seed in folder.finished(run)])
        settings = config.to_dict() | {"seeds": results.seeds}
        results.provenance |= {
            "config": settings,
            "packages": _packages(),
            "device": jax.local_devices()[0].device_kind,
            **facts,
        }
        files.write_json(folder.path / "config.json", settings)
        results.write(folder.path / "results.json")
        page.write([folder.path], folder.path)
    return results
