"""The contents of results.json, as plain data."""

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

    seed: int | None  # It is None in a row across seeds.
    method: str
    slice: str
    metric: str
    value: float | None  # It is None where the data can't support the metric, and the note then says why.
    low: float | None
    high: float | None
    n: int
    note: NotRequired[str]  # Beside a FlipAcc that has a value, it gives the share of flips that tie.
    baseline: NotRequired[str]  # A paired difference subtracts this method.


class Verdict(TypedDict):
    """What the audit concludes about one method."""

    seed: int | None
    method: str
    verdict: str  # It is a key of `grades.VERDICTS`.
    semantics: str
    data: str  # This names the traces that the verdict was earned on.
    abilities: dict[str, str]  # Each fault that was tested has a grade here, and so has `location`.
    swayed_by: list[str]  # These harmless edits lower the method's AUROC.
    leaks: list[str]  # These integrity checks failed.
    missing: list[str]  # These sentences say what keeps the method from "verifies steps".
    withdrawn: NotRequired[dict[str, Any]]  # A verdict from before faults were graded is kept here as it was stored.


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
        path = results_file(path)
        try:
            results = cls(**files.read_json(path))
            if any("abilities" not in verdict for verdict in results.verdicts):
                results._withdraw_verdicts()
        except (TypeError, KeyError, AttributeError):
            raise files.Damaged(f"{path} does not hold a run's results. Run its experiment again.") from None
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

    def contents(self) -> dict[str, Any]:
        """Returns the fields as results.json holds them. An audit's file has no entry for coupling verdicts."""
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return {name: value for name, value in fields.items() if value or name != "coupling_verdicts"}

    def write(self, path: Path) -> None:
        files.write_json(path, {"provenance": self.provenance} | self.contents())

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
        """The seed whose rows sum up the run. With several seeds it is None, which marks the rows across seeds."""
        return self.seeds[0] if len(self.seeds) == 1 else None

    def get(self, method: str, metric: str, slice: str = "all", seed: int | None = None) -> Row:
        """Finds one number with its interval.

        Args:
            method: a scorer or a control.
            metric: a name such as "step_auroc".
            slice: a part of the test data, such as "edit=premise".
            seed: by default the row is across seeds, or of the only seed.

        Returns:
            The row, whose `value`, `low` and `high` are None if the data can't support the metric.
        """
        wanted = (self.headline_seed if seed is None else seed, method, slice, metric)
        for row in self.rows:
            if (row["seed"], row["method"], row["slice"], row["metric"]) == wanted:
                return row
        raise KeyError(wanted)

    def indexed(self) -> dict[tuple[int | None, str, str | None, str, str], Row]:
        """Returns the rows and the paired differences by their seed, method, baseline, slice and metric."""
        rows = (*self.rows, *self.differences)
        return {(row["seed"], row["method"], row.get("baseline"), row["slice"], row["metric"]): row for row in rows}


def results_file(path: str | os.PathLike[str]) -> Path:
    """Returns the path itself if it names a file, and otherwise that of the results.json in the folder."""
    path = files.path_of(path)
    is_file = path.suffix == ".json" if files.in_bucket(path) or not path.exists() else path.is_file()
    return path if is_file else path / "results.json"
