"""What is checked before an experiment does any work. Nothing here imports JAX."""

from collections.abc import Sequence
from pathlib import Path

from audit_jax import config
from audit_jax.config.audit_fields import ValidityConfig
from audit_jax.config.coupling_fields import CouplingConfig
from audit_jax.config.section import ExperimentConfig
from audit_jax.coupling.variants import VARIANTS
from audit_jax.data.dotted import fields
from audit_jax.errors import InputError
from audit_jax.storage import checksums, identities
from audit_jax.storage.run_folder import RunFolder


def validated(given: object) -> ExperimentConfig:
    """Turns a ConfigDict into typed settings, and checks the names in it that only the higher packages know."""
    match settings := config.validate(given):
        case ValidityConfig(data=data):
            from audit_jax.worlds import synthetic  # only here, since it brings in SciPy and pyarrow

            synthetic.generate(data.domain, (0, 0, 0), data.renderers, seed=0)  # no pairs, so it only checks the names
        case CouplingConfig(variants=variants) if variants != ("all",) and not VARIANTS.keys() >= set(variants):
            raise config.refusal("variants", variants, f"all, or some of {', '.join(VARIANTS)}")
    return settings


def require_stage(experiment: str, stages: Sequence[str], until: str | None) -> None:
    if until and not stages:
        raise InputError(f"The {experiment} experiment has no stage to stop at. Leave out --until.")
    if until and until not in stages:
        raise InputError(f"The {experiment} experiment stores no {until}. Use --until=data, or leave out --until.")


def free_folder(
    settings: ExperimentConfig,
    workdir: Path,
    run_files: Sequence[str],
    seed_data: Sequence[str],
    seed_results: Sequence[str],
) -> RunFolder:
    """Opens the run folder, and refuses it if the run would write over an input or over someone else's file."""
    values = dict(fields(settings.to_dict()))
    folder = RunFolder(workdir, [values[field] for field in identities.INPUT_FIELDS if values.get(field)])
    names, seed_names = [identities.NAME, "config.json", *run_files], [identities.NAME, *seed_data]
    if seed_results:
        names += ["results.json", "report.html", "figures/", "tables/"]
        seed_names += ["results.json", checksums.NAME, *seed_results]
    folder.require_free(names, settings.seeds if seed_data else (), seed_names)
    return folder
