"""The table of experiments. Each has a short module whose `run` calls the rest of the package, in order."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from audit_jax.data.results import Results

if TYPE_CHECKING:
    from ml_collections import ConfigDict


class Experiment(NamedTuple):
    """What an experiment can do and writes. The name of a folder ends in a slash."""

    stages: tuple[str, ...] = ()  # where --until can stop it
    seed_data: tuple[str, ...] = ("traces.jsonl",)  # written in each seed's folder at the first stage
    seed_results: tuple[str, ...] = ()  # written there besides results.json, if the experiment measures anything
    run_files: tuple[str, ...] = ()  # written in the run folder besides the results and the report


_PROBING = Experiment(("data", "states"), seed_results=("scores.jsonl", "examples.json", "scorers/", "fits/"))
EXPERIMENTS = {
    "validity": _PROBING,
    "world": _PROBING,
    "traces": _PROBING,
    "external": Experiment(seed_results=("scores.jsonl", "examples.json")),
    "edits": Experiment(("data",), ("traces.jsonl", "edits.json")),
    "score": Experiment(seed_data=(), run_files=("scores.jsonl",)),
    "coupling": Experiment(
        ("data",), ("examples.jsonl",), ("curves.json", "samples.json", "models/", "models/vocabulary.json")
    ),
}


def run(config: "ConfigDict", workdir: Path, until: str | None = None) -> Results | None:
    """Runs the experiment of a config in the folder `workdir`, and returns its results if it has any."""
    from audit_jax.experiments import checks  # `audit_jax.audit` lives in this package, and needs no config

    settings = checks.validated(config)
    experiment = EXPERIMENTS[settings.experiment]
    checks.require_stage(settings.experiment, experiment.stages, until)
    seed_results = () if until else experiment.seed_results
    folder = checks.free_folder(settings, workdir, experiment.run_files, experiment.seed_data, seed_results)
    # Only this experiment is imported, so that an external audit does not wait for Flax and transformers.
    module = importlib.import_module(f"{__name__}.{settings.experiment}")
    return module.run(settings, folder, until) if experiment.stages else module.run(settings, folder)
