"""One short module per experiment. Each calls the rest of the package, in order."""

from pathlib import Path
from typing import Any

from audit_jax.data.dotted import fields
from audit_jax.data.results import Results
from audit_jax.errors import InputError
from audit_jax.storage import checksums, identities
from audit_jax.storage.run_folder import RunFolder


def run(config: Any, workdir: Path, until: str | None = None) -> Results | None:
    """`config` is validated. `until` is None, "data" or "states". Returns the results, if there are any."""
    if (until and config.experiment in ("external", "score")) or (until == "states" and config.experiment == "edits"):
        raise InputError(f"The {config.experiment} experiment has no stage to stop at. Leave out --until.")
    if until == "states" and config.experiment == "coupling":
        raise InputError("The coupling experiment stores no states. Use --until=data, or leave out --until.")
    given = dict(fields(config.to_dict()))
    folder = RunFolder(workdir, [given[field] for field in identities.INPUT_FIELDS if given.get(field)])
    names, seed_names = _outputs(config.experiment, until)
    folder.require_free(names, config.seeds if seed_names else (), seed_names)
    # Imported as needed: an external audit does not wait for Flax and transformers.
    match config.experiment:
        case "validity" | "world":
            from audit_jax.experiments import validity

            return (validity.run if config.experiment == "validity" else validity.run_own)(config, folder, until)
        case "traces":
            from audit_jax.experiments import traces

            return traces.run(config, folder, until)
        case "coupling":
            from audit_jax.experiments import coupling

            return coupling.run(config, folder, until)
        case "external":
            from audit_jax.experiments import external

            return external.run(config, folder)
        case "edits":
            from audit_jax.experiments import edits

            return edits.run(config, folder)
        case _:
            from audit_jax.experiments import score

            return score.run(config, folder)


def _outputs(experiment: str, until: str | None) -> tuple[list[str], list[str]]:
    """The names that an experiment writes in the run folder, and in each seed's. Those of folders end in a slash."""
    names = [identities.NAME, "config.json"]
    seed_names = [identities.NAME, "examples.jsonl" if experiment == "coupling" else "traces.jsonl"]
    if experiment == "score":
        return [*names, "scores.jsonl"], []
    if experiment == "edits":
        return names, [*seed_names, "edits.json"]
    if until:
        return names, seed_names
    own = {
        "coupling": ("curves.json", "samples.json", "models/", "models/vocabulary.json"),
        "external": ("scores.jsonl", "examples.json"),
    }.get(experiment, ("scores.jsonl", "examples.json", "scorers/", "fits/"))
    return [*names, "results.json", "report.html", "figures/", "tables/"], [
        *seed_names,
        "results.json",
        checksums.NAME,
        *own,
    ]
