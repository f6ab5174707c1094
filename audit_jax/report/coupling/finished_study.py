"""A finished coupling run: its variants, controls, chance levels, curves and samples."""

import dataclasses
import functools
import statistics
from typing import Any

from audit_jax.coupling.variants import CHANCE, CONTROLS, VARIANTS
from audit_jax.coupling.verdict import Evidence
from audit_jax.report.coupling import setting_notes
from audit_jax.report.coupling.setting_notes import HEAD_GENERATED
from audit_jax.report.finished_run import Run
from audit_jax.report.table import Number

REMEDIES = tuple(name for name, variant in VARIANTS.items() if variant.remedy)  # trained in rounds
CURVES = ("head_acc", "claim_acc", "prose_faithful", "bleu1", "lm_loss", "consistency_loss")
SOURCES = ("head", "stated", "read")  # of the claims that a sample sets against the verdict
CLAIM_GIVEN, INPUT_PROSE, INPUT_CLAIM = "claim_acc_given", "patch_prose_input", "patch_claim_input"
SHORT_FOR = {  # columns that are a metric under a condition
    HEAD_GENERATED: ("head_acc", {"text": "generated"}),
    CLAIM_GIVEN: ("claim_acc", {"text": "reference"}),
    INPUT_PROSE: ("patch_prose", {"patched": "input"}),
    INPUT_CLAIM: ("patch_claim", {"patched": "input"}),
}
_ORDER = ("mismatch", "split", "text", "decoding", "patched", "layer", "claims", "claim", "grain")  # within a slice


@dataclasses.dataclass(frozen=True)
class Coupling(Run):
    curves: list[dict[str, Any]]  # of every seed
    samples: list[dict[str, Any]]  # of the first seed

    @functools.cached_property
    def setting(self) -> setting_notes.SettingNotes:
        return setting_notes.of(self.config["data"])

    @functools.cached_property
    def evidence(self) -> Evidence:
        return Evidence(self.results, self.results.headline_seed)

    @property
    def mismatch(self) -> float:
        return self.config["data"]["mismatch"]

    @property
    def claims(self) -> list[str]:
        return [claim["name"] for claim in self.results.provenance["claims"]]

    @property
    def unspoken(self) -> list[str]:
        """The claims that no explanation states."""
        return self.results.provenance.get("unspoken", [])

    @functools.cached_property
    def splits(self) -> list[str]:
        """Those beside the test split."""
        return sorted(self._values("split"))

    @functools.cached_property
    def variants(self) -> list[str]:
        return [method for method in self.results.methods if method not in CONTROLS]

    @functools.cached_property
    def controls(self) -> list[str]:
        return [method for method in CONTROLS if method in self.results.methods]

    @functools.cached_property
    def rates(self) -> list[float]:
        """Every mismatch rate that was trained, the configured one included."""
        return sorted({self.mismatch, *map(float, self._values("mismatch"))})

    @functools.cached_property
    def layers(self) -> dict[int, str]:
        """The patched layers in order, after "none", which stands before layer 0."""
        return dict(sorted((-1 if layer == "none" else int(layer), layer) for layer in self._values("layer")))

    def at(
        self, method: str, metric: str, seed: int | None = None, baseline: str | None = None, **conditions: Any
    ) -> Number | None:
        """A number by its slice's conditions. If causal order or the setting qualifies it, its note says so."""
        note = self._note(method, metric, conditions.get("claim", ""))
        metric, implied = SHORT_FOR.get(metric, (metric, {}))
        if method not in CHANCE:  # chance is the same on any text, and under any patch
            conditions |= implied
        if not self._is_configured(rate := conditions.pop("mismatch", self.mismatch)):
            conditions["mismatch"] = f"{rate:g}"
        slice = ",".join(f"{key}={conditions[key]}" for key in sorted(conditions, key=_ORDER.index))
        number = self.number(method, metric, slice or "all", seed, baseline)
        if number and number.value is not None and note:
            return dataclasses.replace(number, note=note)
        return number

    def caveats(self, method: str) -> dict[str, str]:
        return self.results.provenance.get("caveats", {}).get(method, {})

    def curve(self, method: str) -> dict[int, dict[str, Number]]:
        """By epoch and metric, at the configured mismatch: the mean over seeds, from their least to their greatest."""
        epochs: dict[int, list[dict[str, Any]]] = {}
        for point in self.curves:
            if point["method"] == method and self._is_configured(point["mismatch"]):
                epochs.setdefault(point["epoch"], []).append(point)
        notes = {metric: self._note(method, metric) for metric in CURVES}
        return {epoch: _spread(epochs[epoch], notes) for epoch in sorted(epochs)}

    @functools.cached_property
    def examples(self) -> list[list[dict[str, Any]]]:
        """For each test example shown, what each variant wrote at the configured mismatch."""
        own = [sample for sample in self.samples if self._is_configured(sample["mismatch"])]
        each = [found for method in self.variants if (found := [one for one in own if one["method"] == method])]
        return [list(samples) for samples in zip(*each, strict=False)]

    def _note(self, method: str, metric: str, claim: str = "") -> str:
        if method in CONTROLS:
            return ""
        own = (
            self.caveats(method).get(metric),
            self.setting.metric_notes.get(metric),
            self.setting.claim_notes.get(claim),
        )
        return " ".join(filter(None, own))

    def _is_configured(self, rate: float) -> bool:
        return f"{rate:g}" == f"{self.mismatch:g}"

    def _values(self, key: str) -> set[str]:
        return {own[key] for own in map(conditions_of, self.slices) if key in own}


def conditions_of(slice: str) -> dict[str, Any]:
    parts = (condition.partition("=") for condition in slice.split(","))
    return {name: value for name, equals, value in parts if equals}


def _spread(points: list[dict[str, Any]], notes: dict[str, str]) -> dict[str, Number]:
    found = {}
    for metric in CURVES:
        if values := [point[metric] for point in points if point[metric] is not None]:
            low, high = (min(values), max(values)) if values[1:] else (None, None)
            found[metric] = Number(statistics.fmean(values), low, high, notes[metric])
    return found
