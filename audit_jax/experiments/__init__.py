"""One short module per experiment. Each calls the rest of the package, in order."""

from pathlib import Path
from typing import Any

from audit_jax.errors import InputError
from audit_jax.runs import RunFolder


def run(config: Any, workdir: Path, until: str | None = None) -> None:
    """`config` is validated. `until` is None, "data" or "states"."""
    if until and config.experiment in ("external", "score"):
        raise InputError(f"The {config.experiment} experiment has no stage to stop at. Leave out --until.")
    if until == "states" and config.experiment == "coupling":
        raise InputError("The coupling experiment stores no states. Use --until=data, or leave out --until.")
    folder = RunFolder(workdir)
    # Imported as needed: an external audit does not wait for Flax and transformers.
    match config.experiment:
        case "validity":
            from audit_jax.experiments import validity

            validity.run(config, folder, until)
        case "traces":
            from audit_jax.experiments import traces

            traces.run(config, folder, until)
        case "coupling":
            from audit_jax.experiments import coupling

            coupling.run(config, folder, until)
        case "external":
            from audit_jax.experiments import external

            external.run(config, folder)
        case _:
            from audit_jax.experiments import score

            score.run(config, folder)
