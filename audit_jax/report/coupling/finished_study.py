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

REMEDIES = tuple(name for name, variant in VARIANTS.items() if variant.remedy)  # These are trained in rounds.
CURVES = ("head_acc", "claim_acc", "prose_faithful", "bleu1", "lm_loss", "consistency_loss")
SOURCES = ("head", "stated", "read")  # A sample sets the claims from these sources against the verifier's.
CLAIM_GIVEN, INPUT_PROSE, INPUT_CLAIM = "claim_acc_given", "patch_prose_input", "patch_claim_input"
SHORT_FOR = {  # Each of these columns is a metric under a condition.
    HEAD_GENERATED: ("head_acc", {"text": "generated"}),
    CLAIM_GIVEN: ("claim_acc", {"text": "reference"}),
    INPUT_PROSE: ("patch_prose", {"patched": "input"}),
    INPUT_CLAIM: ("patch_claim", {"patched": "input"}),
}
_CONDITION_ORDER = ("mismatch", "split", "text", "decoding", "patched", "layer", "claims", "claim", "grain")


@dataclasses.dataclass(frozen=True)
class Coupling(Run):
    curves: list[dict[str, Any]]  # These are every seed's.
    samples: list[dict[str, Any]]  # These are the first seed's.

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
        """The splits that were tested besides the test split."""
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
        """Finds a number by its slice's conditions. Its note says if causal order or the setting qualifies it."""
        note = self._note(method, metric, conditions.get("claim", ""))
        metric, implied = SHORT_FOR.get(metric, (metric, {}))
        if method not in CHANCE:  # Chance is the same on any text and under any patch.
            conditions |= implied
        if not self._is_configured(rate := conditions.pop("mismatch", self.mismatch)):
            conditions["mismatch"] = f"{rate:g}"
        slice = ",".join(f"{key}={conditions[key]}" for key in sorted(conditions, key=_CONDITION_ORDER.index))
        number = self.number(method, metric, slice or "all", seed, baseline)
        if number and number.value is not None and note:
            return dataclasses.replace(number, note=note)
        return number

    def caveats(self, method: str) -> dict[str, str]:
        return self.evidence.caveats.get(method, {})

    def curve(self, method: str) -> dict[int, dict[str, Number]]:
        """Returns the seeds' mean, least and greatest value, by epoch and metric, at the configured mismatch rate."""
        epochs: dict[int, list[dict[str, Any]]] = {}
        for point in self.curves:
            if point["method"] == method and self._is_configured(point["mismatch"]):
                epochs.setdefault(point["epoch"], []).append(point)
        notes = {metric: self._note(method, metric) for metric in CURVES}
        return {epoch: _spread(epochs[epoch], notes) for epoch in sorted(epochs)}

    @functools.cached_property
    def examples(self) -> list[list[dict[str, Any]]]:
        """For each test example shown, what each variant wrote at the configured mismatch."""
        shown = [sample for sample in self.samples if self._is_configured(sample["mismatch"])]
        by_variant = ([sample for sample in shown if sample["method"] == method] for method in self.variants)
        return [list(samples) for samples in zip(*filter(None, by_variant), strict=False)]

    def _note(self, method: str, metric: str, claim: str = "") -> str:
        if method in CONTROLS:
            return ""
        of_setting = self.setting.metric_notes.get(metric), self.setting.claim_notes.get(claim)
        return " ".join(filter(None, (self.caveats(method).get(metric), *of_setting)))

    def _is_configured(self, rate: float) -> bool:
        return f"{rate:g}" == f"{self.mismatch:g}"

    def _values(self, key: str) -> set[str]:
        return {conditions[key] for conditions in map(conditions_of, self.slices) if key in conditions}


def conditions_of(slice: str) -> dict[str, Any]:
    parts = (condition.partition("=") for condition in slice.split(","))
    return {name: value for name, equals, value in parts if equals}


def _spread(points: list[dict[str, Any]], notes: dict[str, str]) -> dict[str, Number]:
    numbers = {}
    for metric in CURVES:
        if values := [point[metric] for point in points if point[metric] is not None]:
            low, high = (min(values), max(values)) if values[1:] else (None, None)
            numbers[metric] = Number(statistics.fmean(values), low, high, notes[metric])
    return numbers
