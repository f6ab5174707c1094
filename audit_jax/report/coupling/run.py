"""A finished coupling run: its variants, controls, chance levels, curves and samples."""

import dataclasses
import functools
import statistics
from typing import Any

from audit_jax.coupling.variants import VARIANTS
from audit_jax.report.run import Run
from audit_jax.report.table import Number

CHANCE, CEILING = ("majority", "most_common_prose"), "reference"
CONTROLS = (*CHANCE, CEILING)
REMEDIES = tuple(name for name, variant in VARIANTS.items() if variant.remedy)  # trained in rounds
CURVES = ("head_acc", "claim_acc", "prose_faithful", "bleu1", "lm_loss", "consistency_loss")
SOURCES = ("head", "stated", "read")  # of the claims that a sample sets against the verdict
HEAD_GENERATED = "head_acc_generated"  # short for head_acc in the slice text=generated
_CONDITIONS = ("mismatch", "split", "text", "decoding", "layer", "claims", "claim", "grain")  # in a slice's order


@dataclasses.dataclass(frozen=True)
class Coupling(Run):
    curves: list[dict[str, Any]]  # of every seed
    samples: list[dict[str, Any]]  # of the first seed

    @property
    def setting(self) -> str:
        return self.config["data"]["setting"]

    @property
    def mismatch(self) -> float:
        return self.config["data"]["mismatch"]

    @property
    def claims(self) -> list[str]:
        return [claim["name"] for claim in self.results.provenance["claims"]]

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
        """A number by its slice's conditions. If it follows from causal order alone, its note says so."""
        caveat = self.caveats(method).get(metric)
        if metric == HEAD_GENERATED:
            metric = "head_acc"
            if method not in CHANCE:  # chance is the same on any text
                conditions["text"] = "generated"
        if not self._is_configured(rate := conditions.pop("mismatch", self.mismatch)):
            conditions["mismatch"] = f"{rate:g}"
        slice = ",".join(f"{key}={conditions[key]}" for key in sorted(conditions, key=_CONDITIONS.index))
        number = self.number(method, metric, slice or "all", seed, baseline)
        if number and number.value is not None and caveat:
            return dataclasses.replace(number, note=caveat)
        return number

    def caveats(self, method: str) -> dict[str, str]:
        return self.results.provenance.get("caveats", {}).get(method, {})

    def chance(self, metric: str) -> Number | None:
        """The best that a control which ignores the input scores."""
        found = (self.at(method, metric) for method in CHANCE)
        return max((one for one in found if one and one.value is not None), key=lambda n: n.value or 0, default=None)

    def curve(self, method: str) -> dict[int, dict[str, Number]]:
        """By epoch and metric, at the configured mismatch: the mean over seeds, from their least to their greatest."""
        epochs: dict[int, list[dict[str, Any]]] = {}
        for point in self.curves:
            if point["method"] == method and self._is_configured(point["mismatch"]):
                epochs.setdefault(point["epoch"], []).append(point)
        return {epoch: _spread(epochs[epoch], self.caveats(method)) for epoch in sorted(epochs)}

    @functools.cached_property
    def examples(self) -> list[list[dict[str, Any]]]:
        """For each test example shown, what each variant wrote at the configured mismatch."""
        own = [sample for sample in self.samples if self._is_configured(sample["mismatch"])]
        each = [found for method in self.variants if (found := [one for one in own if one["method"] == method])]
        return [list(samples) for samples in zip(*each, strict=False)]

    def _is_configured(self, rate: float) -> bool:
        return f"{rate:g}" == f"{self.mismatch:g}"

    def _values(self, key: str) -> set[str]:
        conditions = (condition.partition("=") for slice in self.slices for condition in slice.split(","))
        return {value for name, _, value in conditions if name == key}


def _spread(points: list[dict[str, Any]], caveats: dict[str, str]) -> dict[str, Number]:
    found = {}
    for metric in CURVES:
        if values := [point[metric] for point in points if point[metric] is not None]:
            low, high = (min(values), max(values)) if values[1:] else (None, None)
            found[metric] = Number(statistics.fmean(values), low, high, caveats.get(metric, ""))
    return found
