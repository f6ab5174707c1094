"""The counterfactual validity audit, on arithmetic, logic or GSM8K worlds."""

from typing import Any

from audit_jax.experiments import probing
from audit_jax.pool import Pool
from audit_jax.runs import RunFolder
from audit_jax.worlds import gsm8k, integrity, synthetic


def run(config: Any, folder: RunFolder, until: str | None) -> None:
    data = {seed: _checked(config.data, seed) for seed in config.seeds}  # all seeds, before any model is opened
    print(f"All {len(integrity.CHECKS)} integrity checks passed.\n")
    probing.run(config, folder, until, data)


def _checked(data: Any, seed: int) -> probing.Data:
    if data.domain == "gsm8k":
        dataset = gsm8k.generate(data.path, data.pairs or None, seed)
    else:
        dataset = synthetic.generate(data.domain, data.pairs, data.renderers, seed)
    pool = Pool.of(dataset.traces)
    checks = [check._asdict() for check in integrity.require(dataset, pool)]
    facts = {"integrity": checks, "renderers": dict(dataset.renderers), "notes": dict(dataset.notes)}
    return probing.Data.by_splits(pool, dataset.version, facts, dataset.links)
