"""Trains and measures one seed's variants. Each has a folder, so a finished one is never done again."""

import contextlib
import dataclasses
import functools
import re
from pathlib import Path
from typing import Any

import numpy as np

from audit_jax.coupling import network as networks
from audit_jax.coupling import remedies
from audit_jax.coupling.findings import Finding
from audit_jax.coupling.inference import Runner
from audit_jax.coupling.ladder import Ladder
from audit_jax.coupling.network import Network
from audit_jax.coupling.objective import Batch
from audit_jax.coupling.row_layout import VariantArrays
from audit_jax.coupling.training import CURVES, TrainingPlan, train
from audit_jax.coupling.variants import VARIANTS
from audit_jax.errors import InputError
from audit_jax.model.checkpoint import Checkpoint
from audit_jax.storage import files

_RATE_TIMES_WIDTH = {"scratch": 0.5, "pretrained": 0.25}
_INFERENCE_BATCHES = 2  # with no gradient to hold, this many training batches fit at once
_LADDER = "ladder.json"
_MEASURED = re.compile(r"mismatch(?P<rate>\d+(\.\d+)?(e-\d+)?)/\w+/ladder\.json")


@dataclasses.dataclass(frozen=True)
class Study:
    """One seed at one mismatch rate."""

    config: Any
    checkpoint: Checkpoint | None
    ladder: Ladder
    mismatch: float
    models: Path

    def require_possible(self, name: str) -> None:
        """Fails before anything in the run folder is displaced."""
        networks.architecture(self.config.model, self.checkpoint, self.ladder.corpus.vocabulary)
        if name == "verified_rationales" and self.ladder.corpus.setting.read is None:
            raise InputError("verified_rationales needs a setting with a `read` function. text_bottleneck needs none.")
        if name == "drop_mismatched" and self._planted[1].all():
            raise InputError(f"At a mismatch of {self.mismatch:g}, drop_mismatched has no example left to train on.")

    def stored(self) -> list[str]:
        """The variants that this job or an earlier one has measured."""
        return [name for name in VARIANTS if files.exists(self._folder(name) / _LADDER)]

    def measure(self, name: str, recipe: str) -> None:
        """Findings that other code made, under another `recipe`, are measured again on the stored weights."""
        path = self._folder(name) / _LADDER
        with contextlib.suppress(files.Damaged):  # or missing
            if files.read_json(path).get("recipe") == recipe:
                return
        network, curves = self.trained(name)
        runner, about = self._runner(network, name), {"method": name, "mismatch": self.mismatch}
        findings = [
            (metric, conditions, outcome if isinstance(outcome, str) else _listed(outcome.T))
            for metric, conditions, outcome in self.ladder.climb(runner, self._planted[0])
        ]
        points = [dict(zip(CURVES, point, strict=True)) for point in _listed(curves)]
        document = {
            "curves": [about | {"epoch": epoch, **point} for epoch, point in enumerate(points, 1)],
            "samples": [about | sample for sample in self.ladder.shown(runner)],
        }
        files.write_json(path, document | {"findings": findings, "recipe": recipe})

    def finished(self) -> dict[str, dict[str, Any]]:
        """The curves, samples and findings of each stored variant."""
        found = {name: files.read_json(self._folder(name) / _LADDER) for name in self.stored()}
        for document in found.values():
            document["findings"] = [
                Finding(metric, tuple(conditions), outcome if isinstance(outcome, str) else np.array(outcome, float).T)
                for metric, conditions, outcome in document["findings"]
            ]
        return found

    def trained(self, name: str) -> tuple[Network, np.ndarray]:
        config, corpus, seed, variant = self.config, self.ladder.corpus, self.ladder.seed, VARIANTS[name]
        tokens, mismatched = self._planted
        places = corpus.places[corpus.rows("train")]
        places = np.random.default_rng([seed, 5]).permutation(places) if variant.shuffled else places
        data = Batch(tokens, places, np.ones(len(tokens), np.float32))

        def shuffled(_: Network, rng: np.random.Generator) -> Batch:
            rows = np.resize(rng.permutation(np.flatnonzero(~(mismatched & variant.matched_only))), len(tokens))
            return Batch(*(array[rows] for array in data))

        def sampled(network: Network, rng: np.random.Generator) -> Batch:
            judge = corpus.read if name == "verified_rationales" else self._words_reader
            runner = self._runner(network, name)
            return remedies.accepted_samples(runner, corpus, data, judge, config.remedy.samples, rng)

        network = self.trained("consistency")[0] if variant.remedy else self._initial(variant.surface)
        start = "pretrained" if self.checkpoint and config.model.pretrained else "scratch"
        rate = config.training.learning_rate or _RATE_TIMES_WIDTH[start] / network.decoder.arch.width
        plan = TrainingPlan(
            name=f"{name}, seed {seed}, mismatch {self.mismatch:g}",
            data=data,
            epoch_data=sampled if variant.remedy else shuffled,
            validate=lambda network: self.ladder.curves(self._runner(network, name)),
            epochs=config.remedy.rounds if variant.remedy else config.training.epochs,
            batch=config.training.batch,
            learning_rate=rate / 2 if variant.remedy else rate,
            seed=seed,
        )
        path = self._folder(name) / "checkpoint"
        return train(network, self._arrays(name), plan, path, config.training.save_seconds)

    def _initial(self, surface: bool) -> Network:
        model, corpus, seed = self.config.model, self.ladder.corpus, self.ladder.seed
        arch = networks.architecture(model, self.checkpoint, corpus.vocabulary)
        network = networks.initial(arch, corpus.layout, surface, model.dtype, seed)
        if self.checkpoint and model.pretrained:
            networks.take_pretrained(network, self.checkpoint, corpus.words, seed)
        return network

    @functools.cached_property
    def _planted(self) -> tuple[np.ndarray, np.ndarray]:
        return self.ladder.corpus.planted(self.mismatch, self.ladder.seed)

    @functools.cached_property
    def _words_reader(self) -> remedies.Judge:
        corpus = self.ladder.corpus
        return remedies.words_reader(corpus, self._planted[0], self.ladder.seed)

    def _runner(self, network: Network, name: str) -> Runner:
        return Runner(network, self._arrays(name), _INFERENCE_BATCHES * self.config.training.batch)

    def _arrays(self, name: str) -> VariantArrays:
        variant = VARIANTS[name]
        if not self.ladder.corpus.setting.claims_see_input:
            variant = dataclasses.replace(variant, claims_see_input=False)
        return VariantArrays.of(variant, self.config.training.consistency_weight)

    def _folder(self, name: str) -> Path:
        return self.models / f"mismatch{self.mismatch:g}" / name


def stored_rates(models: Path) -> list[float]:
    """The mismatch rates at which some variant has been measured."""
    found = (_MEASURED.fullmatch(files.name_in(models, path) or "") for path in files.under(models))
    return sorted({float(match["rate"]) for match in found if match})


def _listed(values: np.ndarray) -> list[list[float | None]]:
    """JSON has no NaN."""
    return [[None if np.isnan(value) else value for value in row] for row in values.tolist()]
