"""The counterfactual validity audit, on one of the package's generated worlds or on GSM8K."""

from audit_jax.config.audit_fields import Gsm8kConfig, Gsm8kData, ValidityConfig
from audit_jax.data.pool import Pool
from audit_jax.data.results import Results
from audit_jax.experiments import probing
from audit_jax.storage import origins
from audit_jax.storage.run_folder import RunFolder
from audit_jax.worlds import gsm8k, integrity, synthetic


def run(config: ValidityConfig | Gsm8kConfig, folder: RunFolder, until: str | None) -> Results | None:
    if config.data.edits and any(origins.is_unfinished(config.to_dict(), folder, seed) for seed in config.seeds):
        origins.announce(folder.path, "its stored traces")  # which have no twins
        config = config.model_copy(update={"data": config.data.model_copy(update={"edits": False})})
    data = {seed: _checked(config, seed) for seed in config.seeds}  # all seeds, before any model is opened
    print("All integrity checks passed.")
    return probing.run(config, folder, until, data)


def _checked(config: ValidityConfig | Gsm8kConfig, seed: int) -> probing.Data:
    """Generates a seed's traces, and refuses them if any integrity check fails."""
    data = config.data
    if isinstance(data, Gsm8kData):
        dataset = gsm8k.generate(data.path, data.pairs or None, seed, data.edits)
    else:
        dataset = synthetic.generate(data.domain, data.pairs, data.renderers, seed, data.edits)
    pool = Pool.of(dataset.traces)
    integrity.require(checks := integrity.run(dataset, pool))
    facts = {"integrity": [c._asdict() for c in checks], "renderers": dict(dataset.renderers), "notes": dataset.notes}
    checked = probing.Data(config, seed, pool, dataset.version, facts)
    integrity.require(checked.auditor.checks)
    return checked
