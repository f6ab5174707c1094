"""A finished run as the page sees it, and the refusal of runs that can't share a page."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from audit_jax import files
from audit_jax.errors import InputError
from audit_jax.report.table import Number
from audit_jax.results import CONTROLS, Results, Row, Verdict

_AUDITS = ("validity", "traces", "external")


@dataclasses.dataclass(frozen=True)
class Run:
    name: str
    prefix: str  # of its files, such as "run2-"; empty if it is alone on the page
    results: Results
    examples: dict[str, Any]

    @property
    def config(self) -> dict[str, Any]:
        return self.results.provenance.get("config", {})

    @property
    def semantics(self) -> str:
        return self.results.provenance["semantics"]

    @property
    def facts(self) -> dict[str, dict[str, Any]]:
        """The provenance of each seed."""
        return self.results.provenance["seeds"]

    @property
    def first(self) -> dict[str, Any]:
        return next(iter(self.facts.values()))

    @property
    def domain(self) -> str:
        return self.config.get("data", {}).get("domain", "")

    @property
    def model(self) -> str:
        return self.config.get("model", {}).get("name", "")

    @property
    def is_external(self) -> bool:
        return self.config.get("experiment") == "external"

    @functools.cached_property
    def seeds(self) -> list[int]:
        return self.results.seeds

    @functools.cached_property
    def controls(self) -> list[str]:
        users = ("shuffled_labels", "log_prob") if self.is_external else ()  # names that outside scores may take
        return [method for method in self.results.methods if method in CONTROLS and method not in users]

    @functools.cached_property
    def scorers(self) -> list[str]:
        return [method for method in self.results.methods if method not in self.controls]

    @functools.cached_property
    def slices(self) -> list[str]:
        return list(dict.fromkeys(row["slice"] for row in self.results.rows))

    @property
    def layers(self) -> dict[int, str]:
        """The sweep's slices, by layer."""
        found = (name for name in self.slices if name.startswith("layer=") and "," not in name)
        return dict(sorted((int(name.removeprefix("layer=")), name) for name in found))

    @property
    def renderer_c(self) -> str | None:
        """Where the paper's renderer C was seen before the test. None if the run has no such slice."""
        if "renderers" not in self.first or "renderer=C" not in self.slices:
            return None
        splits = {"train": "training", "val": "validation"}
        seen = [word for split, word in splits.items() if "C" in self.first["renderers"][split]]
        return f"seen in {' and '.join(seen)}" if seen else "held out"

    def number(
        self, method: str, metric: str, slice: str = "all", seed: int | None = None, baseline: str | None = None
    ) -> Number | None:
        """By default across seeds, or of the only seed. With a baseline, the paired difference from it."""
        row = self._rows.get((self._seed(seed), method, baseline, slice, metric))
        return row and Number(row["value"], row["low"], row["high"], row.get("note", ""))

    def verdict(self, method: str, seed: int | None = None) -> Verdict:
        return self._verdicts[self._seed(seed), method]

    def _seed(self, seed: int | None) -> int | None:
        return self.seeds[0] if seed is None and len(self.seeds) == 1 else seed

    @functools.cached_property
    def _rows(self) -> dict[tuple[Any, ...], Row]:
        rows = (*self.results.rows, *self.results.differences)
        return {(row["seed"], row["method"], row.get("baseline"), row["slice"], row["metric"]): row for row in rows}

    @functools.cached_property
    def _verdicts(self) -> dict[tuple[int | None, str], Verdict]:
        return {(verdict["seed"], verdict["method"]): verdict for verdict in self.results.verdicts}


def load(folders: Sequence[Path]) -> list[Run]:
    if not folders:
        raise InputError("Give at least one run folder.")
    found = [_results(folder) for folder in folders]
    for index, (folder, results) in enumerate(zip(folders, found, strict=True)):
        for other, earlier in zip(folders, found[:index], strict=False):
            if results == earlier:
                raise InputError(f"{other} and {folder} are the same run. Give each run once.")
            if (own := results.provenance["semantics"]) != (theirs := earlier.provenance["semantics"]):
                raise InputError(
                    f"{other} has {theirs} semantics and {folder} has {own}, so their numbers mean different things. "
                    "Put them on separate pages."
                )
    runs = []
    for index, (folder, name, results) in enumerate(zip(folders, _names(folders), found, strict=True), 1):
        path = folder / f"seed{results.seeds[0]}" / "examples.json"
        examples = files.read_json(path) if path.exists() else {}
        runs.append(Run(name, f"run{index}-" if folders[1:] else "", results, examples))
    return runs


def _names(folders: Sequence[Path]) -> list[str]:
    """The shortest end of each path that no other path has."""
    if len(folders) == 1:
        return ["This run"]
    paths = [folder.resolve().parts for folder in folders]
    ends = ((own[-n:] for n in range(1, len(own) + 1) if sum(p[-n:] == own[-n:] for p in paths) == 1) for own in paths)
    return [Path(*next(own)).as_posix() for own in ends]


def _results(folder: Path) -> Results:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the --workdir of a finished run.")
    path, config = folder / "results.json", folder / "config.json"
    experiment = files.read_json(config).get("experiment") if config.exists() else None
    if experiment not in (None, *_AUDITS):
        raise InputError(f"{folder} is a {experiment} run, which has no audit to show. Leave it out.")
    if not path.exists():
        raise InputError(f"{folder} has no results.json. Give the --workdir of a finished run.")
    try:
        results = Results.read(path)
        whole = _is_whole(results)
    except (TypeError, KeyError, AttributeError):
        results, whole = Results(), False
    if not whole:
        raise InputError(f"{path} does not hold an audit's results. Run its experiment again.")
    return results


def _is_whole(results: Results) -> bool:
    rows, facts = (*results.rows, *results.differences), results.provenance["seeds"].values()
    numbers = (row[key] for row in rows for key in ("value", "low", "high"))
    return (
        bool(results.seeds and facts and results.provenance["semantics"])
        and all(own["counts"] for own in facts)
        and all(row.keys() >= Row.__required_keys__ for row in rows)
        and all(number is None or math.isfinite(number) for number in numbers)
        and {(v["seed"], v["method"]) for v in results.verdicts}
        >= {(seed, method) for seed in (*results.seeds, results.headline_seed) for method in results.methods}
    )
