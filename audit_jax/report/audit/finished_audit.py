"""A finished audit: its scorers, controls and verdicts."""

import dataclasses
import functools
from typing import Any

from audit_jax.data.results import Verdict
from audit_jax.report.finished_run import Run
from audit_jax.report.text.matrix import Matrix


@dataclasses.dataclass(frozen=True)
class Audit(Run):
    examples: dict[str, Any]

    @property
    def semantics(self) -> str:
        return self.results.provenance["semantics"]

    @property
    def domain(self) -> str:
        return self.config.get("data", {}).get("domain", "")

    @property
    def is_external(self) -> bool:
        return self.config.get("experiment", "external") == "external"

    @property
    def threshold(self) -> float | None:
        """The threshold that the user fixed, in the config or in a call of `audit`."""
        return (self.config or self.results.provenance.get("arguments", {})).get("threshold")

    @property
    def controls(self) -> list[str]:
        return self.results.controls

    @property
    def scorers(self) -> list[str]:
        return self.matrix.scorers

    @functools.cached_property
    def matrix(self) -> Matrix:
        return Matrix(self.results)

    @property
    def layers(self) -> dict[int, str]:
        """The name of each layer's slice in a sweep over layers."""
        names = (name for name in self.slices if name.startswith("layer=") and "," not in name)
        return dict(sorted((int(name.removeprefix("layer=")), name) for name in names))

    @property
    def renderer_c(self) -> str | None:
        """Says whether the paper's renderer C was seen before the test. It is None if the run has no such slice."""
        if "renderers" not in self.first or "renderer=C" not in self.slices:
            return None
        splits = {"train": "training", "val": "validation"}
        seen = [word for split, word in splits.items() if "C" in self.first["renderers"][split]]
        return f"seen in {' and '.join(seen)}" if seen else "held out"

    def verdict(self, method: str, seed: int | None = None) -> Verdict:
        return next(v for v in self.results.verdicts if (v["seed"], v["method"]) == (self._seed(seed), method))
