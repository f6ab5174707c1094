"""The contents of results.json."""

import dataclasses
import os
from pathlib import Path
from typing import Any, NotRequired, Self, TypedDict

from audit_jax.data.grades import UNDECIDED
from audit_jax.storage import files

_FIRST_CONTROLS = ("text_only", "position_only", "slot_only", "never_flag", "outcome_oracle")
_UNGRADED = "This result was made before faults were graded, by a rule that string matching passes."


class Row(TypedDict):
    """One metric with its 95% interval. `n` counts the steps, flips or traces behind it."""

    seed: int | None  # None across seeds
    method: str
    slice: str
    metric: str
    value: float | None  # None where the data can't support the metric; the note then says why
    low: float | None
    high: float | None
    n: int
    note: NotRequired[str]  # on a FlipAcc that has a value, the share of flips that tie
    baseline: NotRequired[str]  # in a paired difference, the method that is subtracted


class Verdict(TypedDict):
    seed: int | None
    method: str
    verdict: str  # one of catalog.grades.VERDICTS
    semantics: str
    data: str  # what it was earned on
    abilities: dict[str, str]  # the grade on each fault tested, and on location
    swayed_by: list[str]  # harmless edits
    leaks: list[str]  # the integrity checks that failed
    missing: list[str]  # what keeps it from "verifies steps"
    withdrawn: NotRequired[dict[str, Any]]  # in results from before faults were graded, the verdict as it was stored


class CouplingVerdict(TypedDict):
    """What a coupling run shows about one variant. docs/coupling.md gives the rules."""

    seed: int | None  # None across seeds
    method: str
    decodable: bool  # The head or a fresh probe reads the verifier's labels from the states.
    faithful: bool | None  # The generated prose states those labels. None means undecided.
    gap: bool  # The model knows labels that its prose gets wrong.
    judge: str | None  # This metric judged the prose, if any could.


@dataclasses.dataclass
class Results:
    rows: list[Row] = dataclasses.field(default_factory=list)
    differences: list[Row] = dataclasses.field(default_factory=list)
    verdicts: list[Verdict] = dataclasses.field(default_factory=list)
    provenance: dict[str, Any] = dataclasses.field(default_factory=dict)
    coupling_verdicts: list[CouplingVerdict] = dataclasses.field(default_factory=list)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        """Reads a results.json, or the one in a run folder."""
        results = cls(**files.read_json(results_file(path)))
        if any("abilities" not in verdict for verdict in results.verdicts):
            results._withdraw_verdicts()
        return results

    def _withdraw_verdicts(self) -> None:
        """Migrates results from before faults were graded. Their rows stand, but their verdicts were not earned."""
        for verdict in self.verdicts:
            stored = {key: value for key, value in verdict.items() if key in ("verdict", "missing")}
            verdict.update({"verdict": UNDECIDED, "missing": [_UNGRADED], "withdrawn": stored})
            verdict.update({"data": "these traces", "abilities": {}, "swayed_by": [], "leaks": []})
        is_external = self.provenance.get("config", {}).get("experiment") == "external"
        names = _FIRST_CONTROLS if is_external else (*_FIRST_CONTROLS, "shuffled_labels", "log_prob")
        self.provenance["controls"] = [method for method in self.methods if method in names]

    def write(self, path: Path) -> None:
        fields = {name: value for name, value in vars(self).items() if value or name != "coupling_verdicts"}
        files.write_json(path, {"provenance": self.provenance} | fields)

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(row["method"] for row in self.rows))

    @property
    def controls(self) -> list[str]:
        return self.provenance.get("controls", [])

    @property
    def scorers(self) -> list[str]:
        return [method for method in self.methods if method not in self.controls]

    @property
    def seeds(self) -> list[int]:
        return sorted({row["seed"] for row in self.rows if row["seed"] is not None})

    @property
    def headline_seed(self) -> int | None:
        """The seed whose rows sum up the run: the only one, or None for the rows across seeds."""
        return self.seeds[0] if len(self.seeds) == 1 else None

    def get(self, method: str, metric: str, slice: str = "all", seed: int | None = None) -> Row:
        """One row; by default across seeds, or of the only seed."""
        wanted = (self.headline_seed if seed is None else seed, method, slice, metric)
        for row in self.rows:
            if (row["seed"], row["method"], row["slice"], row["metric"]) == wanted:
                return row
        raise KeyError(wanted)


def results_file(path: str | os.PathLike[str]) -> Path:
    """Returns the path itself if it names a file, and otherwise that of the results.json in the folder."""
    path = files.path_of(path)
    is_file = path.suffix == ".json" if files.in_bucket(path) or not path.exists() else path.is_file()
    return path if is_file else path / "results.json"
