"""Trains and measures one seed's variants. Each has a folder, so a finished one is never done again."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from audit_jax.config.coupling_fields import CouplingConfig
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
_INFERENCE_BATCHES = 2  # With no gradient to hold, this many training batches fit at once.


@dataclasses.dataclass(frozen=True)
class Study:
    """The variants of one seed at one mismatch rate."""

    config: CouplingConfig
    checkpoint: Checkpoint | None
    ladder: Ladder
    models: Path
    mismatch: float

    def require_possible(self, name: str) -> None:
        networks.architecture(self.config.model, self.checkpoint, self.ladder.corpus.vocabulary)
        if name == "verified_rationales" and self.ladder.corpus.setting.read is None:
            raise InputError("verified_rationales needs a setting with a `read` function. text_bottleneck needs none.")
        if name == "drop_mismatched" and self._planted[1].all():
            raise InputError(f"At a mismatch of {self.mismatch:g}, drop_mismatched has no example left to train on.")

    def measure(self, names: Sequence[str], recipe: str) -> dict[str, dict[str, Any]]:
        """Measures the named variants, and returns the curves, samples and findings of those and of all stored ones.

        `recipe` is a key for the code. Findings under another recipe are measured again, on the stored weights.
        """
        documents = {}
        for name, path in ((name, self._folder(name) / "ladder.json") for name in VARIANTS):
            if name in names or files.exists(path):
                if (files.sound_json(path) or {}).get("recipe") != recipe:
                    files.write_json(path, self._measured(name) | {"recipe": recipe})
                document = files.read_json(path)
                documents[name] = document | {"findings": [_finding(*stored) for stored in document["findings"]]}
        return documents

    def _measured(self, name: str) -> dict[str, Any]:
        network, curves = self.trained(name)
        runner, about = self._runner(network, name), {"method": name, "mismatch": self.mismatch}
        findings = [
            (metric, conditions, outcome if isinstance(outcome, str) else _listed(outcome.T))
            for metric, conditions, outcome in self.ladder.climb(runner, self._planted[0])
        ]
        points = [dict(zip(CURVES, point, strict=True)) for point in _listed(curves)]
        return {
            "curves": [about | {"epoch": epoch, **point} for epoch, point in enumerate(points, 1)],
            "samples": [about | sample for sample in self.ladder.shown(runner)],
            "findings": findings,
        }

    def trained(self, name: str) -> tuple[Network, np.ndarray]:
        """Trains a variant, or reads its finished checkpoint. Returns the network, and its curves by epoch."""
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
        """The training rows as the models see them, and which of them have a planted explanation."""
        return self.ladder.corpus.planted(self.mismatch, self.ladder.seed)

    @functools.cached_property
    def _words_reader(self) -> remedies.Judge:
        return remedies.words_reader(self.ladder.corpus, self._planted[0], self.ladder.seed)

    def _runner(self, network: Network, name: str) -> Runner:
        return Runner(network, self._arrays(name), _INFERENCE_BATCHES * self.config.training.batch)

    def _arrays(self, name: str) -> VariantArrays:
        variant = VARIANTS[name]
        if not self.ladder.corpus.setting.claims_see_input:
            variant = dataclasses.replace(variant, claims_see_input=False)
        return VariantArrays.of(variant, self.config.training.consistency_weight)

    def _folder(self, name: str) -> Path:
        return self.models / f"mismatch{self.mismatch:g}" / name


def _finding(metric: str, conditions: list[str], outcome: str | list[list[float | None]]) -> Finding:
    return Finding(metric, tuple(conditions), outcome if isinstance(outcome, str) else np.array(outcome, float).T)


def _listed(values: np.ndarray) -> list[list[float | None]]:
    """Puts None in place of NaN, which JSON lacks."""
    return [[None if np.isnan(value) else value for value in row] for row in values.tolist()]
