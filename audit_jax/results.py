"""The contents of results.json, and the same as a table."""

import dataclasses
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NotRequired, Self, TypedDict

from tabulate import tabulate

from audit_jax import files

CONTROLS = ("text_only", "position_only", "slot_only", "shuffled_labels", "log_prob", "never_flag", "outcome_oracle")
TRACKS, READOUT, UNDECIDED = "tracks local validity", "outcome readout", "undecided"

_COLUMNS = {
    "trace_auroc": "TraceAUROC",
    "flip_acc": "FlipAcc",
    "pvs": "PVS",
    "localization": "Localization",
    "localization_f1": "Loc. F1",
    "reb": "REB",
}
_LADDER = ("head_acc", "probe_acc", "swap_follow", "swap_keep", "patch_effect", "patch_control")
_FLIPS = ("flip_acc", "flip_both")
_PROSE = ("claim_acc", "prose_faithful", "reader_acc", "bleu1", "gap")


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
    note: NotRequired[str]
    baseline: NotRequired[str]  # in a paired difference, the method that is subtracted


class Verdict(TypedDict):
    seed: int | None
    method: str
    verdict: str  # TRACKS, READOUT or UNDECIDED
    semantics: str
    missing: list[str]  # what keeps it from TRACKS


@dataclasses.dataclass
class Results:
    rows: list[Row] = dataclasses.field(default_factory=list)
    differences: list[Row] = dataclasses.field(default_factory=list)
    verdicts: list[Verdict] = dataclasses.field(default_factory=list)
    provenance: dict[str, Any] = dataclasses.field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(**files.read_json(path))

    def write(self, path: Path) -> None:
        files.write_json(path, {"provenance": self.provenance} | vars(self))

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(row["method"] for row in self.rows))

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

    def __str__(self) -> str:
        seed = self.headline_seed
        scope = f"seed {seed}" if seed is not None else f"mean of seeds {', '.join(map(str, self.seeds))}"
        shown = (*_LADDER, *_PROSE, *_FLIPS) if "claims" in self.provenance else tuple(_COLUMNS)
        rows = [row for row in self.rows if row["seed"] == seed and row["metric"] in shown]
        notes: dict[str, dict[str, None]] = {}
        for row in rows:
            if "note" in row and row["slice"] == "all":
                notes.setdefault(row["note"], {})[_COLUMNS.get(row["metric"], row["metric"])] = None
        parts = [
            f"Test results, {scope}, with 95% intervals",
            *(self._ladder(rows) if "claims" in self.provenance else self._audit(rows)),
            "\n".join(f"{', '.join(metrics)}: {note}" for note, metrics in notes.items()),
        ]
        return "\n\n".join(part for part in parts if part)

    def _ladder(self, rows: list[Row]) -> list[str]:
        pooled = [row for row in rows if row["slice"] == "all"]
        parts = [_table([row for row in pooled if row["metric"] in own], ["method"], own) for own in (_LADDER, _PROSE)]
        if flips := [r for r in rows if r["metric"] in _FLIPS and re.fullmatch(r"all|split=\w+", r["slice"])]:
            parts.append(_table(flips, ["method", "slice"], _FLIPS))
        mismatch = self.provenance.get("config", {}).get("data", {}).get("mismatch")
        planted = f" The gap is planted: {mismatch:.0%} of training explanations are wrong." if mismatch else ""
        return [*parts, f"A hit needs every claim right. `majority` is chance.{planted}"]

    def _audit(self, rows: list[Row]) -> list[str]:
        seed = self.headline_seed
        parts = [_table([row for row in rows if row["slice"] == "all"], ["method"], tuple(_COLUMNS))]
        slices = [r for r in rows if r["slice"].startswith(("renderer=", "layer=")) and "," not in r["slice"]]
        if slices := [row for row in slices if row["method"] not in CONTROLS]:
            parts.append(_table(slices, ["method", "slice"], ("flip_acc", "pvs", "localization")))
        if gaps := [row for row in self.differences if row["seed"] == seed and row["slice"] == "all"]:
            parts.append(_table(gaps, ["method", "baseline"], ("flip_acc", "pvs", "localization")))
        verdicts = [v for v in self.verdicts if v["seed"] == seed and v["method"] not in CONTROLS]
        return [*parts, "\n".join(_sentence(verdict) for verdict in verdicts)]


def cell(row: Row, digits: int = 3) -> str:
    if row["value"] is None:
        return "n/a"
    return f"{row['value']:.3f}" + (
        "" if row["low"] is None else f" [{row['low']:.{digits}f}, {row['high']:.{digits}f}]"
    )


def _table(rows: Iterable[Any], keys: Sequence[str], metrics: Sequence[str]) -> str:
    lines: dict[tuple[str, ...], dict[str, str]] = {}
    for row in rows:
        lines.setdefault(tuple(_printable(row[key]) for key in keys), {})[row["metric"]] = cell(row, 2)
    body = [[*names, *(cells.get(metric, "") for metric in metrics)] for names, cells in lines.items()]
    headers = ["minus" if key == "baseline" else key for key in keys] + [_COLUMNS.get(name, name) for name in metrics]
    return tabulate(body, headers, disable_numparse=True)


def _sentence(verdict: Verdict) -> str:
    missing = f". {' '.join(verdict['missing'])}" if verdict["verdict"] == UNDECIDED else ""
    return f"{_printable(verdict['method'])}: {verdict['verdict']} ({verdict['semantics']} semantics){missing}"


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)
